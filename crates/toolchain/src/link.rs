//! Links a program, and builds the shared library that it is linked against.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::build_folder::BuildFolder;
use crate::compile::Toolchain;
use crate::error::Error;
use crate::host::Object;
use crate::trial::Part;

/// A shared library, by the name under which programs look for it.
#[derive(Clone, Debug)]
pub struct Library {
    pub name: &'static str,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Linked {
    Executable(Vec<u8>),
    /// The functions and variables that nothing defines.
    Undefined(BTreeSet<String>),
    /// What the linker said of a library that is not installed.
    MissingLibrary(String),
    Failed(String),
}

impl Toolchain {
    /// Builds the `.cpp` files among `files`, which may include CUDA's headers.
    pub fn shared_library(
        &self,
        name: &'static str,
        files: &[(&str, &str)],
    ) -> Result<Library, Error> {
        let mut key = self.host_key(name)?;
        for (name, text) in files {
            key.add(name).add(text);
        }
        if let Some(bytes) = self.cache.get(&key) {
            return Ok(Library { name, bytes });
        }
        // Of several programs that start together, one builds it and the others wait.
        let _lock = self.cache.lock();
        if let Some(bytes) = self.cache.get(&key) {
            return Ok(Library { name, bytes });
        }
        let build = BuildFolder::new()?;
        for (name, text) in files {
            build.write(name, text)?;
        }
        let options = format!(
            "-std=c++17 -O1 -shared -fPIC -pthread -Wl,-soname,{name},-z,nodelete -o library.so"
        );
        let mut arguments: Vec<_> = options.split(' ').map(String::from).collect();
        arguments.extend(self.include_folders().iter().map(|path| format!("-I{}", path.display())));
        let units = files.iter().filter(|(name, _)| name.ends_with(".cpp"));
        arguments.extend(units.map(|(name, _)| name.to_string()).chain(["-ldl".into()]));
        let run = self.host_compiler()?.run(&build, arguments).map_err(Error::on_our_own_file)?;
        if !run.is_success {
            let error = Error::Trial { tool: "g++", reason: run.stderr };
            return Err(self.explain(Part::ProgramCompiler, error));
        }
        let bytes = build.read("library.so")?;
        self.cache.put(&key, &bytes);
        Ok(Library { name, bytes })
    }

    /// Links at fixed addresses, so that one in a stack trace names a line of the executable.
    pub fn link(
        &self,
        objects: &[Object],
        libraries: &[Library],
        options: &[String],
    ) -> Result<Linked, Error> {
        let mut key = self.host_key("link")?;
        for library in libraries {
            key.add(&library.bytes);
        }
        for file in objects.iter().flat_map(|object| &object.files) {
            key.add(file);
        }
        // Options name the machine's libraries, which may change.
        let key = options.is_empty().then_some(key);
        if let Some(known) = key.as_ref().and_then(|key| self.cache.get(key)) {
            return Ok(known);
        }
        let linked = self.run_linker(objects, libraries, options);
        let linked = linked.map_err(|error| self.explain(Part::Linker, error))?;
        if let (Some(key), Linked::Executable(_)) = (key, &linked) {
            self.cache.put(&key, &linked);
        }
        Ok(linked)
    }

    fn run_linker(
        &self,
        objects: &[Object],
        libraries: &[Library],
        options: &[String],
    ) -> Result<Linked, Error> {
        let build = BuildFolder::new()?;
        let mut arguments: Vec<String> =
            ["-no-pie", "-pthread", "-oprogram"].map(String::from).into();
        for (index, file) in objects.iter().flat_map(|object| &object.files).enumerate() {
            build.write(&format!("{index}.o"), file)?;
            arguments.push(format!("{index}.o"));
        }
        arguments.push("-Wl,--no-as-needed".into());
        for library in libraries {
            build.write(library.name, &library.bytes)?;
            arguments.push(format!("./{}", library.name));
        }
        arguments.extend_from_slice(options);
        if objects.iter().any(|object| object.uses_openmp) {
            arguments.push("-fopenmp".into());
        }
        let run = self.host_compiler()?.run(&build, arguments)?;
        if run.is_success {
            return Ok(Linked::Executable(build.read("program")?));
        }
        self.require_working(Part::Linker)?;
        Ok(link_failure(&run.stderr))
    }
}

/// Reads the log of GNU ld.
fn link_failure(log: &str) -> Linked {
    let undefined_name = |line: &str| {
        let (_, quoted) = line.split_once("undefined reference to `")?;
        quoted.strip_suffix('\'').map(String::from)
    };
    let undefined: BTreeSet<_> = log.lines().filter_map(undefined_name).collect();
    if !undefined.is_empty() {
        return Linked::Undefined(undefined);
    }
    if let Some(start) = log.find("multiple definition of") {
        let clause = log[start..].split([';', '\n']).next().unwrap_or_default();
        return Linked::Failed(clause.into());
    }
    if log.contains("cannot find -l") {
        return Linked::MissingLibrary(log.trim().into());
    }
    Linked::Failed(log.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linkers_failures_are_told_apart() {
        let undefined = link_failure("unit.cu:3: undefined reference to `f(int)'\nld returned 1");
        assert!(matches!(undefined, Linked::Undefined(names) if names.contains("f(int)")));
        let twice = link_failure("a.cu:1: multiple definition of `x'; 0.o: first defined here");
        assert!(matches!(twice, Linked::Failed(reason) if reason == "multiple definition of `x'"));
        let missing = link_failure("/usr/bin/ld: cannot find -lcublas: No such file or directory");
        assert!(matches!(missing, Linked::MissingLibrary(_)));
    }
}
