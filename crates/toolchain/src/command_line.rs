//! nvcc's command line, as its manual describes it.

use std::ffi::OsString;

/// The long and the short name of each option that takes a value.
const WITH_VALUE: &[(&str, &str)] = &[
    ("archive-options", "Xarchive"),
    ("archiver-binary", "arbin"),
    ("compiler-bindir", "ccbin"),
    ("compiler-options", "Xcompiler"),
    ("compress-mode", "compress-mode"),
    ("cudadevrt", "cudadevrt"),
    ("cudafe-options", "Xcudafe"),
    ("cudart", "cudart"),
    ("default-stream", "default-stream"),
    ("define-macro", "D"),
    ("dependency-output", "MF"),
    ("dependency-target-name", "MT"),
    ("diag-suppress", "diag-suppress"),
    ("fatbin-options", "Xfatbin"),
    ("fmad", "fmad"),
    ("ftz", "ftz"),
    ("generate-code", "gencode"),
    ("gpu-architecture", "arch"),
    ("gpu-code", "code"),
    ("include-path", "I"),
    ("keep-dir", "keep-dir"),
    ("library", "l"),
    ("library-path", "L"),
    ("libdevice-directory", "ldir"),
    ("linker-options", "Xlinker"),
    ("maxrregcount", "maxrregcount"),
    ("nvlink-options", "Xnvlink"),
    ("optimize", "O"),
    ("options-file", "optf"),
    ("output-directory", "odir"),
    ("output-file", "o"),
    ("pre-include", "include"),
    ("prec-div", "prec-div"),
    ("prec-sqrt", "prec-sqrt"),
    ("ptxas-options", "Xptxas"),
    ("relocatable-device-code", "rdc"),
    ("run-args", "run-args"),
    ("std", "std"),
    ("system-include", "isystem"),
    ("threads", "t"),
    ("undefine-macro", "U"),
    ("Werror", "Werror"),
    ("x", "x"),
];

/// The options that end the compilation before anything is linked.
const EARLY_PHASES: &[(&str, &str)] = &[
    ("compile", "c"),
    ("cubin", "cubin"),
    ("cuda", "cuda"),
    ("device-c", "dc"),
    ("device-w", "dw"),
    ("fatbin", "fatbin"),
    ("generate-dependencies", "M"),
    ("generate-nonsystem-dependencies", "MM"),
    ("lib", "lib"),
    ("ltoir", "ltoir"),
    ("preprocess", "E"),
    ("ptx", "ptx"),
];

const OTHER_SWITCHES: &[(&str, &str)] = &[
    ("allow-unsupported-compiler", "allow-unsupported-compiler"),
    ("debug", "g"),
    ("device-debug", "G"),
    ("device-link", "dlink"),
    ("disable-warnings", "w"),
    ("dlink-time-opt", "dlto"),
    ("expt-extended-lambda", "expt-extended-lambda"),
    ("expt-relaxed-constexpr", "expt-relaxed-constexpr"),
    ("extended-lambda", "extended-lambda"),
    ("extra-device-vectorization", "extra-device-vectorization"),
    ("forward-unknown-to-host-compiler", "forward-unknown-to-host-compiler"),
    ("generate-line-info", "lineinfo"),
    ("link", "link"),
    ("lto", "lto"),
    ("m64", "m64"),
    ("resource-usage", "res-usage"),
    ("restrict", "restrict"),
    ("run", "run"),
    ("shared", "shared"),
    ("use_fast_math", "use_fast_math"),
    ("Wno-deprecated-declarations", "Wno-deprecated-declarations"),
    ("Wno-deprecated-gpu-targets", "Wno-deprecated-gpu-targets"),
];

/// The short names that a value may follow with nothing between, as in `-lm`.
const JOINED: [&str; 7] = ["D", "I", "L", "O", "U", "l", "t"];

/// One option with its value, or a word that is none that we know: a file, mostly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NvccArgument {
    /// The option's long name, without its dashes.
    pub option: Option<&'static str>,
    /// Empty for a switch.
    pub value: String,
    /// As it was written.
    pub words: Vec<OsString>,
}

impl NvccArgument {
    pub fn parse_all(words: impl IntoIterator<Item = OsString>) -> Vec<Self> {
        let mut words = words.into_iter();
        let mut arguments = Vec::new();
        while let Some(word) = words.next() {
            let mut argument = Self { option: None, value: String::new(), words: vec![word] };
            match recognise(&argument.words[0].to_string_lossy()) {
                Some((option, Some(value))) => {
                    argument.option = Some(option);
                    argument.value = value;
                }
                Some((option, None)) => {
                    if let Some(value) = words.next() {
                        argument.option = Some(option);
                        argument.value = value.to_string_lossy().into();
                        argument.words.push(value);
                    }
                }
                None => {}
            }
            arguments.push(argument);
        }
        arguments
    }

    pub fn is(&self, option: &str) -> bool {
        self.option == Some(option)
    }

    pub(crate) fn stops_before_linking(&self) -> bool {
        EARLY_PHASES.iter().any(|(long, _)| self.is(long))
    }

    /// Whether it asks for a default stream for each thread.
    pub fn is_per_thread(&self) -> bool {
        let macro_name = self.value.split('=').next();
        (self.is("default-stream") && self.value == "per-thread")
            || (self.is("define-macro") && macro_name == Some("CUDA_API_PER_THREAD_DEFAULT_STREAM"))
    }
}

/// The option's long name and its value, unless that is the next word.
fn recognise(word: &str) -> Option<(&'static str, Option<String>)> {
    let text = word.strip_prefix('-')?;
    let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b.into())));
    let find = |options: &[(&'static str, &str)]| {
        let is_named =
            |(long, short): &&(&str, &str)| name == *short || name.strip_prefix('-') == Some(long);
        options.iter().find(is_named).map(|(long, _)| *long)
    };
    if let Some(switch) = find(EARLY_PHASES).or(find(OTHER_SWITCHES)).filter(|_| value.is_none()) {
        return Some((switch, Some(String::new())));
    }
    if let Some(option) = find(WITH_VALUE) {
        return Some((option, value));
    }
    let mut joined = WITH_VALUE.iter().filter(|(_, short)| JOINED.contains(short));
    let (option, value) =
        joined.find_map(|(long, short)| Some((*long, text.strip_prefix(short)?)))?;
    // Other options start with `t`.
    let is_another = option == "threads" && value.parse::<u32>().is_err();
    (!is_another).then(|| (option, Some(value.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_in_each_of_their_spellings() {
        let line = "-arch sm_80 --std=c++17 -lineinfo -lm -DN=4 -Xcompiler -c a.cu -time -t4 -o";
        let arguments = NvccArgument::parse_all(line.split(' ').map(OsString::from));
        let read: Vec<_> = arguments.iter().map(|it| (it.option, it.value.as_str())).collect();
        let right = [
            (Some("gpu-architecture"), "sm_80"),
            (Some("std"), "c++17"),
            (Some("generate-line-info"), ""),
            (Some("library"), "m"),
            (Some("define-macro"), "N=4"),
            (Some("compiler-options"), "-c"),
            (None, ""),
            (None, ""),
            (Some("threads"), "4"),
            (None, ""),
        ];
        assert_eq!(read, right);
        let words: Vec<_> = arguments.into_iter().flat_map(|argument| argument.words).collect();
        assert_eq!(words.join(" ".as_ref()), line);
    }
}
