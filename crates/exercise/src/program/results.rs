//! Whether a program's results are right, and were worked out on the GPU.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_runtime::{Outcome, Wanted};

use super::ProgramCase;

/// Sizes, offsets and constants: the values that any host sends along.
const FREE_VALUES: usize = 64;
/// The same, with their repetitions.
const FREE_WORDS: usize = 4096;
const ON_THE_GPU: &str = "the host may move the data, but only a GPU may compute with it";

pub fn objection(case: &ProgramCase, outcome: &Outcome) -> Option<Finding> {
    let nothing = vec![Vec::new(); case.expected.len()];
    let results = outcome.ledger.as_ref().map_or(&nothing, |ledger| &ledger.results);
    let mut arrays = case.brief.wanted.iter().zip(&case.expected).zip(results);
    let wrong = arrays
        .find_map(|((wanted, expected), got)| mismatch(wanted, expected, got, case.tolerance));
    // A card's library does not show what crosses the bus, and the emulator has seen that already.
    let ledger = outcome.ledger.as_ref().filter(|_| !outcome.timeline.is_measured);
    wrong.or_else(|| {
        let ledger = ledger?;
        let count: usize = case.expected.iter().map(Vec::len).sum();
        let sent = [
            (ledger.homemade_values(), FREE_VALUES + count / 8),
            (ledger.homemade_words(), FREE_WORDS + count),
        ];
        let too_many = sent.into_iter().find(|(sent, allowed)| sent > allowed);
        let message = match (ledger.homemade_results, too_many) {
            (0, None) => return None,
            (0, Some((sent, _))) => {
                format!("the host works out {sent} values of its own, and sends them to a GPU")
            }
            (made, _) => format!("{made} of the results never came from a GPU"),
        };
        Some(Finding::error(Kind::Requirement, message).help(ON_THE_GPU))
    })
}

fn mismatch(
    wanted: &Wanted,
    expected: &[f64],
    got: &[Option<u32>],
    tolerance: f64,
) -> Option<Finding> {
    let Wanted { name, count, .. } = *wanted;
    let missing = count - got.iter().flatten().count();
    if missing > 0 {
        let message = format!("{missing} of the {count} elements of `{name}` are never handed in");
        return Some(
            Finding::error(Kind::Mismatch, message)
                .help("hand results in with `warpcamp::output`, or in a script with `data.output`"),
        );
    }
    let allowed =
        tolerance * expected.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    let pairs = got.iter().flatten().map(|&bits| f32::from_bits(bits)).zip(expected);
    // Written so that NaN is wrong.
    let is_right = |got: f32, expected: f64| (f64::from(got) - expected).abs() <= allowed;
    let mut wrong = pairs.enumerate().filter(|(_, (got, expected))| !is_right(*got, **expected));
    let (index, (got, expected)) = wrong.next()?;
    let message = format!(
        "{name}[{index}] is {got}, and should be {}; {} of {count} are wrong",
        *expected as f32,
        1 + wrong.count()
    );
    Some(Finding::error(Kind::Mismatch, message))
}
