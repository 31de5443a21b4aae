//! The size that a learner asks for, and the cases that have it.

use std::str::FromStr;

use warpcamp_text::layout::shortened;
use warpcamp_text::spelling::suggestion;

use super::problem::{Case, Dimension, Problem};

/// Of all a case's buffers together. The timed cases are under this.
const MAX_BYTES: f64 = (1u64 << 30) as f64;

/// As `--size` takes it, and as a report prints it: `rows = 40, cols = 70`, `m=n=k=512` or `40x70`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    Named(Vec<(String, usize)>),
    InOrder(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error("`{}` is not a whole number; a size is written like rows=40,cols=70", shortened(.0))]
    NotANumber(String),
    #[error("`{}` needs a name, like the others", shortened(.0))]
    Unnamed(String),
    #[error("`{0}` is given twice")]
    Repeated(String),
    #[error("only a kernel's cases have sizes to choose")]
    NoSizes,
    #[error("it has no size called `{}`{}; its sizes are {}", shortened(.name), guess(.name, .known), .known.join(", "))]
    Unknown { name: String, known: Vec<&'static str> },
    #[error("it needs a value for each of its sizes: {}", .0.join(", "))]
    Incomplete(Vec<&'static str>),
    #[error("`{}` must be {}, and {value} is not", .dimension.name, allowed(.dimension))]
    OutOfRange { dimension: Dimension, value: usize },
    #[error("{0}")]
    Refused(String),
    #[error("that case would take more than 1 GiB")]
    TooLarge,
}

fn guess(name: &str, known: &[&str]) -> String {
    let guess = suggestion(name, known.iter().copied());
    guess.map_or_else(String::new, |guess| format!(" (did you mean `{guess}`?)"))
}

fn allowed(Dimension { range, multiple_of, .. }: &Dimension) -> String {
    let range = format!("from {} to {}", range.start(), range.end());
    if *multiple_of == 1 { range } else { format!("a multiple of {multiple_of} {range}") }
}

fn number(text: &str) -> Result<usize, SizeError> {
    text.trim().replace('_', "").parse().map_err(|_| SizeError::NotANumber(text.trim().into()))
}

impl FromStr for Size {
    type Err = SizeError;

    fn from_str(text: &str) -> Result<Self, SizeError> {
        if !text.contains('=') {
            return text
                .split([',', 'x', '×'])
                .map(number)
                .collect::<Result<_, _>>()
                .map(Self::InOrder);
        }
        let mut named: Vec<(String, usize)> = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (names, value) =
                part.rsplit_once('=').ok_or_else(|| SizeError::Unnamed(part.trim().into()))?;
            for name in names.split('=').map(str::trim) {
                if named.iter().any(|(known, _)| known == name) {
                    return Err(SizeError::Repeated(name.into()));
                }
                named.push((name.into(), number(value)?));
            }
        }
        Ok(Self::Named(named))
    }
}

/// `rows=40,cols=70`. `None` if the problem's sizes have no names.
pub fn spell(problem: &dyn Problem, values: &[usize]) -> Option<String> {
    let dimensions = problem.dimensions();
    let pairs = dimensions.iter().zip(values);
    let parts: Vec<_> =
        pairs.map(|(dimension, value)| format!("{}={value}", dimension.name)).collect();
    (!parts.is_empty()).then(|| parts.join(","))
}

impl Size {
    /// A check's own small cases of this size, so that what it found comes back with the same data.
    /// If it has none, a new case.
    pub fn cases(&self, problem: &dyn Problem, seed: u64) -> Result<Vec<Box<dyn Case>>, SizeError> {
        let dimensions = problem.dimensions();
        let values = self.values(&dimensions)?;
        let mut own = problem.small_cases(seed);
        own.retain(|case| case.size_values() == values && !case.is_secret());
        if !own.is_empty() {
            return Ok(own);
        }
        for (dimension, &value) in dimensions.into_iter().zip(&values) {
            if !dimension.range.contains(&value) || !value.is_multiple_of(dimension.multiple_of) {
                return Err(SizeError::OutOfRange { dimension, value });
            }
        }
        // A case counts its elements as soon as it is made, and that count must not overflow.
        let product: f64 = values.iter().map(|&value| value.max(1) as f64).product();
        if product > 2f64.powi(50) || values.iter().any(|&value| value as f64 > MAX_BYTES / 4.0) {
            return Err(SizeError::TooLarge);
        }
        let case = problem.case_with(&values, seed).map_err(SizeError::Refused)?;
        let elements =
            |extents: Vec<usize>| extents.iter().map(|&extent| extent as f64).product::<f64>();
        let args = (0..problem.kernels().len()).flat_map(|kernel| case.args(kernel));
        let extents = args.filter_map(|arg| match arg {
            warpcamp_launch::Arg::Buffer(buffer) => case.extents(buffer),
            _ => None,
        });
        // A buffer may hold far more than the problem has to read.
        if case.work().bytes > MAX_BYTES
            || extents.map(elements).any(|count| count > MAX_BYTES / 4.0)
        {
            return Err(SizeError::TooLarge);
        }
        Ok(vec![case])
    }

    fn values(&self, dimensions: &[Dimension]) -> Result<Vec<usize>, SizeError> {
        let known: Vec<_> = dimensions.iter().map(|dimension| dimension.name).collect();
        let values = match self {
            _ if known.is_empty() => return Err(SizeError::NoSizes),
            Self::InOrder(values) => values.clone(),
            Self::Named(named) => {
                if let Some((name, _)) = named.iter().find(|(name, _)| !known.contains(&&**name)) {
                    return Err(SizeError::Unknown { name: name.clone(), known });
                }
                let value_of =
                    |wanted: &&str| Some(named.iter().find(|(name, _)| name == wanted)?.1);
                known.iter().filter_map(value_of).collect()
            }
        };
        if values.len() == known.len() { Ok(values) } else { Err(SizeError::Incomplete(known)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<Vec<usize>, SizeError> {
        text.parse::<Size>()?.values(&["m", "n", "k"].map(Dimension::new))
    }

    #[test]
    fn a_size_may_be_typed_or_pasted_from_a_report() {
        for text in
            ["m=2,n=3,k=5", "k = 5, m = 2, n = 3", "2x3x5", "2×3×5", "2, 3, 5", "m=2,n=3,k=5,"]
        {
            assert_eq!(values(text), Ok(vec![2, 3, 5]), "{text}");
        }
        assert_eq!(values("m = n = k = 1_024"), Ok(vec![1024; 3]));
    }

    #[test]
    fn a_size_that_leaves_any_doubt_is_refused() {
        assert_eq!(values("m=2,n=3"), Err(SizeError::Incomplete(vec!["m", "n", "k"])));
        assert_eq!(values("2x3x5x7"), Err(SizeError::Incomplete(vec!["m", "n", "k"])));
        assert_eq!(values("m=2,m=3,k=5"), Err(SizeError::Repeated("m".into())));
        assert_eq!(values("m=1,024,n=1,k=1"), Err(SizeError::Unnamed("024".into())));
        assert_eq!(values("m=-2,n=3,k=5"), Err(SizeError::NotANumber("-2".into())));
        assert!(matches!(values("m=2,n=3,z=5"), Err(SizeError::Unknown { .. })));
    }
}
