//! Mutants of Python with Triton: the slips of CUDA, and those in a mask or in what fills it.

use crate::cuda::{self, Rule, next_integer, other_fraction, other_operator};
use crate::mutant::Mutant;

const RULES: [Rule; 7] = [
    (r" (?<it>[<>]=?|[=!]=) ", other_operator),
    (r"\) (?<it>&) \(", |_| "|".into()),
    (r"\btl\.(?<it>min|max)(?:imum)?\(", |name| if name == "min" { "max" } else { "min" }.into()),
    (r"(?: [-+] |\brange\()(?<it>\d+)[,)\]\n]", next_integer),
    (r"\b(?<it>\d+\.\d+)\b", other_fraction),
    (r#"(?<it>-float\("inf"\))"#, |_| "0.0".into()),
    (r"\bmask=(?<it>)", |_| "(tl.program_id(0) >= 0) or ".into()),
];

/// Comments, docstrings, headings, and the constants that size tiles and list configurations.
const PASSED_OVER: &str = r#"(?m)#.*|""".*"""|^ *(?:def |@|triton\.Config|[A-Z_]+ = \d+$).*"#;

/// `sizes` are the names of the integer parameters of `solve`.
pub fn mutants(text: &str, sizes: &[&str]) -> Vec<Mutant> {
    cuda::by_rules(text, &RULES, PASSED_OVER, sizes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mask_is_widened_and_lifted_and_its_filler_is_changed() {
        let text = "def f(n):  # a < b\n    tl.load(x, mask=i < n, other=-float(\"inf\"))\n";
        let names: Vec<_> = super::mutants(text, &[]).into_iter().map(|it| it.name).collect();
        let expected = [
            "tl.load(x, mask=i <= n, other=-float(\"inf\"))",
            "tl.load(x, mask=i < n, other=0.0)",
            "tl.load(x, mask=(tl.program_id(0) >= 0) or i < n, other=-float(\"inf\"))",
        ];
        assert_eq!(names, expected);
    }
}
