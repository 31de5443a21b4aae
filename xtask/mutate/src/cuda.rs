//! Mutants of CUDA or Rust: the slips that learners make in a comparison, a bound, a threshold, an
//! initial value or a name, and the waits that they forget.
//!
//! It relies on the solutions' formatting, in which only a binary operator has a space on each side.

use regex::{Captures, Regex};

use crate::mutant::Mutant;

/// Each pattern's group `it` is replaced by what the function makes of it.
pub type Rule = (&'static str, fn(&str) -> String);

const RULES: [Rule; 9] = [
    (r" (?<it>[<>]=?|[=!]=|&&|\|\|)[ \n]", other_operator),
    (r"\bf?(?<it>min|max)f?\(", |name| if name == "min" { "max" } else { "min" }.into()),
    // A whole number that starts a variable, is compared with, or moves a bound.
    (r" (?:[<>=!]=|[-+<>=?:]) (?<it>\d+)(?:[;,)\]]| [?:&|])", next_integer),
    (r"\b(?<it>\d+\.\d*(?:e-?\d+)?|\d+e-?\d+)f?\b", other_fraction),
    (r"(?<it>-INFINITY|-FLT_MAX|INT_MIN)\b", |_| "-1".into()),
    (r"[^-]\b(?<it>INFINITY|FLT_MAX|U?INT_MAX)\b", |_| "1000".into()),
    (r"(?m)^ *(?<it>__(?:sync|threadfence|pipeline_wait)\w*\([^()]*\));", never),
    // The waits and fences of `hopper.cuh`.
    (r"(?m)^ *(?<it>(?:\S+\.wait|\w+_(?:sync|fence|wait<\d>)|fence_\w+)\([^()]*\));", never),
    (r"(?<it>cuda\w*(?:Synchronize|WaitEvent)\([^()]*\))", never_in_host_code),
];

/// What is not mutated: comments, strings, directives, assertions, and the whole numbers that size
/// tiles and blocks. Many values of those are right, and the target is what tests them.
const PASSED_OVER: &str = r#"(?m)//.*|"(?:[^"\\\n]|\\.)*"|^ *#.*|static_assert.*|^ *constexpr (?:int|unsigned|size_t) .*"#;

/// `sizes` are the names of a kernel's integer parameters. Each is mistaken for the next.
pub fn mutants(text: &str, sizes: &[&str]) -> Vec<Mutant> {
    by_rules(text, &RULES, PASSED_OVER, sizes)
}

/// `passed_over` is the pattern of what is not mutated.
pub fn by_rules(text: &str, rules: &[Rule], passed_over: &str, sizes: &[&str]) -> Vec<Mutant> {
    let blank = |found: &Captures| " ".repeat(found[0].len());
    let code = pattern(passed_over).replace_all(text, blank);
    let mut mutants = Vec::new();
    for (rule, change) in rules {
        for found in pattern(rule).captures_iter(&code) {
            let found = found.name("it").expect("every rule has that group");
            mutants.push(Mutant::replacing(text, found.range(), &change(found.as_str())));
        }
    }
    for (index, size) in sizes.iter().enumerate().filter(|_| sizes.len() > 1) {
        let other = sizes[(index + 1) % sizes.len()];
        for found in pattern(&format!(r"\b{size}\b")).find_iter(&code) {
            let before = &code[..found.start()];
            let is_declared_or_field = before.ends_with("int ") || before.ends_with('.');
            if !is_declared_or_field {
                mutants.push(Mutant::replacing(text, found.range(), other));
            }
        }
    }
    mutants.sort_by_key(|mutant| mutant.number);
    mutants
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are valid")
}

pub fn other_operator(operator: &str) -> String {
    let pairs = [["<", "<="], [">", ">="], ["==", "!="], ["&&", "||"]];
    let pair = pairs.iter().find(|pair| pair.contains(&operator)).expect("the rule has no other");
    pair[usize::from(pair[0] == operator)].into()
}

pub fn next_integer(digits: &str) -> String {
    (digits.parse::<u64>().expect("they are digits") + 1).to_string()
}

/// A tenth more, or one in the place of zero.
pub fn other_fraction(digits: &str) -> String {
    let value: f64 = digits.parse().expect("it is a number");
    format!("{:?}", if value == 0.0 { 1.0 } else { (1.1 * value) as f32 })
}

/// The call stays in the line, so that the mutant's name says what was left out.
fn never(call: &str) -> String {
    format!("if (false) {call}")
}

fn never_in_host_code(call: &str) -> String {
    format!("(false ? {call} : cudaSuccess)")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, sizes: &[&str]) -> Vec<String> {
        mutants(text, sizes).into_iter().map(|mutant| mutant.name).collect()
    }

    #[test]
    fn each_kind_of_slip_is_made() {
        let expected = ["for (int i = 0; i <= n; ++i)", "for (int i = 1; i < n; ++i)"];
        assert_eq!(names("  for (int i = 0; i < n; ++i)", &[]), expected);
        assert_eq!(names("fmaxf(x, 0.5f)", &[]), ["fminf(x, 0.5f)", "fmaxf(x, 0.55f)"]);
        assert_eq!(names("float top = -INFINITY;", &[]), ["float top = -1;"]);
        assert_eq!(names("  __syncthreads();", &[]), ["if (false) __syncthreads();"]);
        assert_eq!(names("  full[at].wait(parity);", &[]), ["if (false) full[at].wait(parity);"]);
        assert_eq!(names("  wgmma_wait<0>(sums);", &[]), ["if (false) wgmma_wait<0>(sums);"]);
        assert_eq!(names("f(int h, int w) { g(w); }", &["h", "w"]), ["f(int h, int w) { g(h); }"]);
    }

    #[test]
    fn only_code_is_changed() {
        let text =
            "// a < b\nconstexpr int TILE = 32;\nputs(\"a < b\");\nvector<int> v;\nx = a > b;";
        let [only] = &mutants(text, &[])[..] else { panic!("{:?}", names(text, &[])) };
        assert_eq!(only.number, 5);
        assert_eq!(only.text, text.replace("a > b", "a >= b"));
    }
}
