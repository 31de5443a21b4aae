//! The options of nvcc's that people paste after `warpcamp run`.
//!
//! clap cannot read a long option with one dash, such as `-arch`. So each is first spelled as
//! `--nvcc=NAME=VALUE`, with its long name.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use warpcamp_runtime::Recipe;
use warpcamp_toolchain::{Architectures, NvccArgument};

/// `run` has these too, under these names.
const SHARED: [(&str, &str); 5] = [
    ("default-stream", "--default-stream"),
    ("define-macro", "-D"),
    ("include-path", "-I"),
    ("optimize", "-O"),
    ("system-include", "-I"),
];

/// The compiler gets these as they are.
const PASSED_ON: [&str; 13] = [
    "compiler-options",
    "cudafe-options",
    "diag-suppress",
    "disable-warnings",
    "extra-device-vectorization",
    "fmad",
    "ftz",
    "maxrregcount",
    "prec-div",
    "prec-sqrt",
    "ptxas-options",
    "restrict",
    "Werror",
];

/// `run` does what these ask for anyway, or sees to the matter itself.
const NEEDLESS: [&str; 23] = [
    "allow-unsupported-compiler",
    "compiler-bindir",
    "compress-mode",
    "cudadevrt",
    "cudart",
    "debug",
    "dlink-time-opt",
    "expt-extended-lambda",
    "expt-relaxed-constexpr",
    "extended-lambda",
    "generate-code",
    "generate-line-info",
    "gpu-architecture",
    "gpu-code",
    "link",
    "m64",
    "output-file",
    "relocatable-device-code",
    "resource-usage",
    "run",
    "threads",
    "Wno-deprecated-declarations",
    "Wno-deprecated-gpu-targets",
];

/// The words that follow `run`, as clap can read them.
pub fn respell(mut words: Vec<OsString>) -> Vec<OsString> {
    let programs_own =
        words.split_off(words.iter().position(|it| it == "--").unwrap_or(words.len()));
    let mut respelled = Vec::new();
    for NvccArgument { option, value, words } in NvccArgument::parse_all(words) {
        match option {
            None => respelled.extend(words),
            Some("use_fast_math") => respelled.push("--use_fast_math".into()),
            Some(option) => {
                respelled.push(match SHARED.iter().find(|(nvccs, _)| *nvccs == option) {
                    Some((_, own)) => format!("{own}={value}").into(),
                    None => format!("--nvcc={option}={value}").into(),
                });
            }
        }
    }
    respelled.extend(programs_own);
    respelled
}

/// The values of `--nvcc`.
pub struct Pasted(Vec<NvccArgument>);

impl Pasted {
    pub fn new(options: &[String]) -> Self {
        let words =
            options.iter().map(|option| format!("--{}", option.trim_end_matches('=')).into());
        Self(NvccArgument::parse_all(words))
    }

    /// The lowest compute capability that they name.
    pub fn oldest_gpu(&self) -> Result<Option<u32>> {
        Ok(Architectures::asked_for(&self.0)?.oldest())
    }

    /// What a user would expect of them, and will not get.
    pub fn note(&self) -> Option<&'static str> {
        let is_debug = self.0.iter().any(|argument| argument.is("device-debug"));
        is_debug
            .then_some("-G is ignored: kernels are optimised, and --sanitize finds their faults.")
    }

    pub fn add_to(&self, recipe: &mut Recipe) -> Result<()> {
        for NvccArgument { option, value, words } in &self.0 {
            let word = words[0].to_string_lossy();
            match option.unwrap_or_default() {
                "std" => {
                    let year = value.strip_prefix("c++").and_then(|year| year.parse().ok());
                    let year = year.filter(|year| [11, 14, 17, 20].contains(year));
                    recipe.standard =
                        Some(year.context("-std takes c++11, c++14, c++17 or c++20")?);
                }
                "library" => recipe.libraries.extend(value.split(',').map(String::from)),
                "library-path" => {
                    let folder = std::path::absolute(value)?.display().to_string();
                    recipe.linker_options.push(format!("-L{folder}"));
                    recipe.linker_options.push(format!("-Wl,--enable-new-dtags,-rpath,{folder}"));
                }
                "linker-options" => recipe.linker_options.push(format!("-Wl,{value}")),
                "device-debug" => {}
                name if PASSED_ON.contains(&name) => recipe.compiler_options.push(word.into()),
                name => ensure!(
                    NEEDLESS.contains(&name),
                    "`run` does not take nvcc's {word}. Build with `warpcamp nvcc`, and run the result"
                ),
            }
        }
        Ok(())
    }
}
