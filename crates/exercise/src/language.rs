//! Whether the answer to a kernel exercise is in CUDA or in Python.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cuda,
    Python,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Cuda => "cu",
            Self::Python => "py",
        }
    }

    /// Notepad's `.txt` is passed over.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let (_, extension) = name.strip_suffix(".txt").unwrap_or(&name).rsplit_once('.')?;
        [Self::Cuda, Self::Python].into_iter().find(|one| one.extension() == extension)
    }

    /// For a text that has no file, such as an editor's in a browser. The first line that only one
    /// of the languages could start so decides.
    pub fn of_text(text: &str) -> Option<Self> {
        const CUDA: [&str; 6] = ["#include <", "#include \"", "//", "/*", "extern ", "__global__ "];
        const PYTHON: [&str; 6] = ["import ", "from ", "def ", "@triton", "\"\"\"", "'''"];
        text.lines().find_map(|line| {
            let has_start = |starts: [&str; 6]| starts.iter().any(|start| line.starts_with(start));
            if has_start(CUDA) {
                Some(Self::Cuda)
            } else {
                has_start(PYTHON).then_some(Self::Python)
            }
        })
    }

    /// Its name decides, if that is one of theirs.
    pub fn of_file(name: &str, text: &str) -> Option<Self> {
        Self::of_name(name).or_else(|| Self::of_text(text))
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{self, Cuda, Python};

    #[test]
    fn a_comment_in_one_language_may_quote_the_other() {
        assert_eq!(Language::of_text("/*\nimport torch\n*/\nint x;"), Some(Cuda));
        assert_eq!(Language::of_text("\"\"\"\n#include <cstdio>\n\"\"\""), Some(Python));
        assert_eq!(Language::of_text("# include masks\n\nimport triton"), Some(Python));
        assert_eq!(Language::of_text("x = 1"), None);
    }

    #[test]
    fn a_name_counts_for_more_than_a_text() {
        assert_eq!(Language::of_file("Softmax.PY.txt", "// x"), Some(Python));
        assert_eq!(Language::of_file("softmax.cu", "import triton"), Some(Cuda));
        assert_eq!(Language::of_file("answer", "import triton"), Some(Python));
    }
}
