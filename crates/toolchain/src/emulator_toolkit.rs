//! A folder laid out like the CUDA toolkit, in which Make and CMake find what they look for. Its
//! compiler is NVIDIA's, and its libraries are the emulator's.
//!
//! `bin/nvcc` is a script that calls `warpcamp nvcc`. That starts NVIDIA's nvcc under the script's
//! name, so that nvcc takes this folder for its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use warpcamp_text::files::At;

use crate::architectures::{Architectures, NATIVE, UnknownArchitecture};
use crate::command_line::NvccArgument;
use crate::compile::Toolchain;
use crate::error::Error;
use crate::host_compiler::{CXX_CONFIG, Support};
use crate::link::Library;
use crate::source::Header;
use crate::toolkit::Toolkit;

/// The link to warpcamp, by which the folder is told from a real toolkit.
pub(crate) const PROGRAM: &str = "bin/warpcamp";
const HOST_COMPILER: &str = "host/g++";
/// The header that marks a program as having a default stream for each thread.
const PER_THREAD_HEADER: &str = "warpcamp/per_thread.h";
const EMPTY_ARCHIVE: &str = "!<arch>\n";
/// Builds link these out of habit. All that they would need of them is elsewhere.
const EMPTY_LIBRARIES: [&str; 2] = ["cudadevrt", "culibos"];

/// What takes the place of NVIDIA's headers and libraries.
pub struct StandIns<'a> {
    /// warpcamp itself.
    pub program: &'a Path,
    pub headers: &'a [Header],
    /// Each with the names that `-l` finds it by.
    pub libraries: &'a [(&'a Library, &'a [&'a str])],
}

pub struct EmulatorToolkit {
    root: PathBuf,
    nvcc: PathBuf,
    is_host_compiler_supported: bool,
}

impl Toolchain {
    /// It is made on first use, and named for its content.
    pub fn emulator_toolkit(&self, stand_ins: &StandIns) -> Result<EmulatorToolkit, Error> {
        let compiler = self.nvcc_toolkit()?;
        let host = self.host_compiler()?;
        let mut key = self.host_key(include_str!("emulator_toolkit.rs"))?;
        key.add(stand_ins.program.as_os_str().as_encoded_bytes()).add(host.program());
        key.add(compiler.root.as_os_str().as_encoded_bytes());
        for header in stand_ins.headers {
            key.add(header.name).add(header.text);
        }
        for (library, names) in stand_ins.libraries {
            key.add(&library.bytes).add(names.join(" "));
        }
        let root = self.store.toolchains().join(format!("emulator-{:.16}", key.digest()));
        if !root.is_dir() {
            let staging = self.store.stage()?;
            // Another process may have made it while we waited, and be using it.
            if !root.is_dir() {
                let tree = Tree { staged: staging.tree(), root: &root };
                tree.add_device_linker(&compiler, stand_ins.libraries)?;
                tree.add_tools(&compiler, stand_ins.program, host.program())?;
                tree.add_headers([&self.toolkit, &compiler], stand_ins.headers)?;
                tree.add_libraries(stand_ins.libraries)?;
                tree.add_nvvm(&compiler)?;
                staging.install_as(&root)?;
            }
        }
        Ok(EmulatorToolkit {
            root,
            nvcc: compiler.tool("nvcc"),
            is_host_compiler_supported: !matches!(host.support, Support::Untested { .. }),
        })
    }
}

impl EmulatorToolkit {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// NVIDIA's nvcc, with the user's arguments as the emulator needs them.
    pub fn nvcc(&self, words: Vec<OsString>) -> Result<Command, UnknownArchitecture> {
        let arguments = NvccArgument::parse_all(words);
        let has = |option| arguments.iter().any(|argument| argument.is(option));
        let mut command = Command::new(&self.nvcc);
        command.arg0(self.root.join("bin/nvcc"));

        // With these, findings have their lines.
        command.arg("-Xcompiler=-g1");
        if !has("device-debug") && !has("generate-line-info") {
            command.arg("-lineinfo");
        }
        if has("compiler-bindir") || std::env::var_os("NVCC_CCBIN").is_some() {
            command.arg(format!("-Xlinker=-rpath,\"{}\"", self.root.join("lib").display()));
        } else {
            command.arg("-ccbin").arg(self.root.join(HOST_COMPILER));
            if !self.is_host_compiler_supported {
                command.arg("--allow-unsupported-compiler").arg("-I").arg(self.root.join("host"));
            }
        }
        // The option would rename every call, so the emulator is told instead.
        if arguments.iter().any(NvccArgument::is_per_thread) {
            command.args(["-include", PER_THREAD_HEADER]);
        }
        let architectures = Architectures::asked_for(&arguments)?.emulated();
        command.args(architectures.options(!needs_only_ptx(&arguments)));

        let replaced = ["gpu-architecture", "gpu-code", "generate-code", "dlink-time-opt", "lto"];
        let is_kept = |it: &NvccArgument| !it.is_per_thread() && !replaced.iter().any(|o| it.is(o));
        command.args(arguments.into_iter().filter(is_kept).flat_map(|argument| argument.words));
        Ok(command)
    }
}

/// Relocatable device code is linked as the program starts, with the emulator's device runtime.
/// Given only virtual architectures, nvcc leaves that to the driver.
fn needs_only_ptx(arguments: &[NvccArgument]) -> bool {
    if arguments.iter().any(NvccArgument::stops_before_linking) {
        return arguments.iter().any(|argument| argument.is("ptx"));
    }
    let may_be_relocatable = |argument: &NvccArgument| match argument.option {
        Some("relocatable-device-code") => argument.value == "true",
        Some("device-link" | "options-file") => true,
        Some(_) => false,
        None => Path::new(&argument.words[0]).extension().is_some_and(|it| it == "o" || it == "a"),
    };
    arguments.iter().any(may_be_relocatable)
}

/// The folder while it is being made.
struct Tree<'a> {
    staged: PathBuf,
    /// Where it will be.
    root: &'a Path,
}

impl Tree<'_> {
    fn place(&self, name: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let path = self.staged.join(name);
        let folder = path.parent().unwrap_or(&self.staged);
        fs::create_dir_all(folder).at("create", folder)?;
        Ok(path)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        let path = self.place(name)?;
        Ok(fs::write(&path, contents).at("write", &path)?)
    }

    fn write_script(&self, name: &str, body: &str) -> Result<(), Error> {
        self.write(name, format!("#!/bin/sh\n{body}\n"))?;
        let path = self.staged.join(name);
        Ok(fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).at("write", &path)?)
    }

    fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) -> Result<(), Error> {
        let path = self.place(name)?;
        Ok(symlink(target, &path).at("create", &path)?)
    }

    /// Links to each entry of `source` that `folder` lacks.
    fn link_rest(&self, folder: &str, source: &Path) -> Result<(), Error> {
        for entry in fs::read_dir(source).at("read", source)? {
            let entry = entry.at("read", source)?;
            let name = Path::new(folder).join(entry.file_name());
            if self.staged.join(&name).symlink_metadata().is_err() {
                self.link(name, entry.path())?;
            }
        }
        Ok(())
    }

    fn add_tools(&self, compiler: &Toolkit, program: &Path, host: &str) -> Result<(), Error> {
        self.link(PROGRAM, program)?;
        self.write_script("bin/nvcc", &format!("exec {} nvcc -- \"$@\"", quoted(program)))?;
        self.write_script("bin/__nvcc_device_query", &format!("printf {NATIVE}"))?;
        self.write("bin/nvcc.profile", include_str!("../include/nvcc.profile"))?;
        self.link_rest("bin", &compiler.root.join("bin"))?;
        // CMake links with the compiler that nvcc would, but not with nvcc's options.
        let libraries = quoted(&self.root.join("lib"));
        self.write_script(HOST_COMPILER, &format!("exec {host} \"$@\" -Wl,-rpath,{libraries}"))?;
        self.write("host/bits/c++config.h", CXX_CONFIG)
    }

    /// nvlink would warn that our archives have no device code, so it is not told of them.
    fn add_device_linker(
        &self,
        compiler: &Toolkit,
        libraries: &[(&Library, &[&str])],
    ) -> Result<(), Error> {
        let scripts =
            libraries.iter().flat_map(|(_, names)| *names).map(|name| format!("{name}_static"));
        let archives = scripts.chain(EMPTY_LIBRARIES.map(String::from));
        let patterns: Vec<_> = archives.map(|name| format!("-l{name}|*/lib{name}.a")).collect();
        let script = format!(
            "for word; do\n  shift\n  case $word in {}) ;; *) set -- \"$@\" \"$word\" ;; esac\ndone\n\
             exec {} \"$@\"",
            patterns.join("|"),
            quoted(&compiler.tool("nvlink"))
        );
        self.write_script("bin/nvlink", &script)
    }

    fn add_headers(&self, toolkits: [&Toolkit; 2], headers: &[Header]) -> Result<(), Error> {
        let nvidias = toolkits.map(|toolkit| toolkit.root.join("include"));
        for Header { name, text } in headers {
            // A build names only this folder, so there is no next one in which to look.
            let original = nvidias[0].join(name);
            let text = match original.is_file() {
                true => text.replace(
                    &format!("#include_next <{name}>"),
                    &format!("#include \"{}\"", original.display()),
                ),
                false => text.to_string(),
            };
            self.write(&format!("include/{name}"), text)?;
        }
        nvidias.iter().try_for_each(|folder| self.link_rest("include", folder))
    }

    fn add_libraries(&self, libraries: &[(&Library, &[&str])]) -> Result<(), Error> {
        for (library, names) in libraries {
            self.write(&format!("lib/{}", library.name), &library.bytes)?;
            let path = self.root.join("lib").join(library.name);
            for name in *names {
                self.link(format!("lib/lib{name}.so"), library.name)?;
                // The linker takes a file that is no archive for a script.
                let script = format!("INPUT(\"{}\")\n", path.display());
                self.write(&format!("lib/lib{name}_static.a"), script)?;
            }
        }
        for name in EMPTY_LIBRARIES {
            self.write(&format!("lib/lib{name}.a"), EMPTY_ARCHIVE)?;
        }
        self.link("lib/stubs", ".")?;
        self.link("lib64", "lib")
    }

    /// The wheel keeps libNVVM and its header with the others, and a toolkit keeps them here.
    fn add_nvvm(&self, compiler: &Toolkit) -> Result<(), Error> {
        if let Some(library) = compiler.library("libnvvm.so") {
            self.link("nvvm/lib64/libnvvm.so", &library)?;
            self.link(
                Path::new("nvvm/lib64").join(library.file_name().unwrap_or_default()),
                &library,
            )?;
            self.link("nvvm/include/nvvm.h", compiler.root.join("include/nvvm.h"))?;
        }
        self.link_rest("nvvm", &compiler.root.join("nvvm"))
    }
}

/// For a shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
