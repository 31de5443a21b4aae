//! The procedure that every check follows, whatever is being judged.

use warpcamp_launch::CardError;

use crate::attempt::{Attempt, CheckError};
use crate::fallback;
use crate::generation::Generation;
use crate::report::{Report, Verdict};
use crate::stop::{Step, Stop};

const MAX_PRINTED_BYTES: usize = 4096;
/// For a case that was asked for. The emulator and the runtime keep more than this.
const MAX_PRINTED_BYTES_ALONE: usize = 1 << 19;

/// A file that is handed out beside the task sheet, and is never graded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handout {
    /// With no folder in it.
    pub name: String,
    pub text: String,
}

/// One kind of exercise: kernels, a program or a configuration. The seed fixes the learner's data
/// and scenario.
pub trait Judge: Sync {
    /// Of the learner's file, without the dot.
    fn extension(&self) -> &'static str;

    /// Markdown: the part of the task that the judge supplies.
    fn scenario(&self, _seed: u64) -> String {
        String::new()
    }

    /// Files to read that come with the task, such as logs or a trace.
    fn handouts(&self, _seed: u64) -> Vec<Handout> {
        Vec::new()
    }

    fn starter(&self, seed: u64) -> String;

    fn solution(&self, seed: u64) -> String;

    /// Fills in the report, which starts as a pass. An error in the work is a [`Stop`]: its kind
    /// decides the verdict. Work that is right meets its target through [`crate::target`].
    fn judge(&self, attempt: &Attempt, report: &mut Report) -> Step<()>;
}

type Procedure<'a> = &'a dyn Fn(&Attempt, &mut Report) -> Step<()>;

/// `judge` is as [`Judge::judge`].
pub(crate) fn check(
    exercise: &str,
    generation: Generation,
    attempt: &Attempt,
    judge: Procedure,
) -> Result<Report, CheckError> {
    fallback::check_with_fallback(attempt.machine, generation, |machine| {
        check_once(exercise, judge, &Attempt { machine, ..*attempt })
    })
}

fn check_once(exercise: &str, judge: Procedure, attempt: &Attempt) -> Result<Report, CheckError> {
    let mut report = Report::new(exercise, "", "", attempt.seed);
    report.defines = attempt.submission.defines.clone();
    match judge(attempt, &mut report) {
        Ok(()) => {}
        Err(Stop::Error(CheckError::Card(error @ CardError::Timing(_))))
            if !attempt.machine.is_automatic() =>
        {
            report = fallback::inconclusive(report, &error);
        }
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::Verdict { verdict, findings, printed, attachments, case }) => {
            report.verdict = verdict;
            report.printed = printed;
            report.attachments.extend(attachments);
            report.drawings.extend(case.and_then(|case| case.map));
            report.findings.splice(0..0, findings);
        }
    }
    // A program that was refused a feature may have fallen short only for that.
    if report.verdict.is_learners_fault() && warpcamp_runtime::blame_gaps(&mut report.findings) {
        report.verdict = Verdict::Unsupported;
    }
    cut_printed(&mut report);
    Ok(report)
}

/// It ends after a whole line, if there is one.
fn cut_printed(report: &mut Report) {
    let limit = if report.is_of_one_size() { MAX_PRINTED_BYTES_ALONE } else { MAX_PRINTED_BYTES };
    if report.printed.len() > limit {
        let kept = &report.printed[..report.printed.floor_char_boundary(limit)];
        report.printed.truncate(kept.rfind('\n').map_or(kept.len(), |end| end + 1));
        report.printed_is_cut = true;
    }
}
