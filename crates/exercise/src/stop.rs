//! How a check ends early, and the verdict that goes with each kind of error.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{CardError, Failure, findings};

use crate::attempt::CheckError;
use crate::kernel::{Case, Evidence};
use crate::report::{Attachment, Drawing, Verdict};

#[derive(Debug)]
pub enum Stop {
    Verdict {
        verdict: Verdict,
        findings: Vec<Finding>,
        printed: String,
        attachments: Vec<Attachment>,
        case: Option<Box<FailedCase>>,
    },
    Error(CheckError),
}

/// What is known of the kernel's case in which a check stopped.
#[derive(Debug, Default)]
pub struct FailedCase {
    pub(crate) size_values: Vec<usize>,
    /// Until it has been put into words, and into the map.
    pub(crate) evidence: Option<Evidence>,
    pub(crate) map: Option<Drawing>,
}

pub type Step<T> = Result<T, Stop>;

/// The verdict on work whose first error is of this kind.
fn verdict_of(kind: Kind) -> Verdict {
    use Kind::*;
    match kind {
        Compile | CompilerWarning | MissingKernel | Signature | Format => Verdict::CompileError,
        Launch | OutOfBounds | Misaligned | Uninitialised | Race | Barrier | Hang | Trap | Api
        | Leak | DoubleFree | Crash => Verdict::Faulty,
        Mismatch | InputModified | Precision | Requirement | Waste => Verdict::Wrong,
        Budget | Limiter | Uncoalesced | BankConflict | LocalMemory | Divergence | Idle
        | PageMigration | DefaultStream => Verdict::TooSlow,
        Unsupported | Prediction => Verdict::Unsupported,
        Contention => Verdict::Inconclusive,
    }
}

/// Gives the advice, unless there is an error. Advice goes with errors, as it is often their cause.
pub fn require_no_errors(mut findings: Vec<Finding>) -> Step<Vec<Finding>> {
    findings.sort_by_key(|finding| finding.severity);
    match findings.first() {
        Some(first) if first.is_error() => Err(Stop::of(findings)),
        _ => Ok(findings),
    }
}

impl Stop {
    /// The first finding must be an error.
    pub(crate) fn of(findings: Vec<Finding>) -> Self {
        let verdict = verdict_of(findings[0].kind);
        Self::Verdict {
            verdict,
            findings,
            printed: String::new(),
            attachments: Vec::new(),
            case: None,
        }
    }

    /// Says which case it happened in.
    pub fn in_case(mut self, size: &str) -> Self {
        if let Self::Verdict { verdict, findings, .. } = &mut self
            && *verdict != Verdict::CompileError
        {
            for finding in findings {
                finding.message += &format!(" (with {size})");
            }
        }
        self
    }

    /// The same for a kernel's case, which can then be asked for by its size.
    pub(crate) fn of_case(mut self, failed: &dyn Case) -> Self {
        if let Self::Verdict { case, .. } = &mut self {
            case.get_or_insert_default().size_values = failed.size_values();
        }
        self.in_case(&failed.size())
    }

    pub(crate) fn with_evidence(mut self, evidence: Option<Evidence>) -> Self {
        if let Self::Verdict { case, .. } = &mut self {
            case.get_or_insert_default().evidence = evidence;
        }
        self
    }

    pub(crate) fn failed_case(&self) -> Option<&FailedCase> {
        match self {
            Self::Verdict { case, .. } => case.as_deref(),
            Self::Error(_) => None,
        }
    }

    /// Keeps only the verdict, and the first finding's kind and lines. Its indices, thread numbers
    /// and buffer lengths would give the sizes away, as would whatever the kernel printed.
    pub(crate) fn in_secret_case(self) -> Self {
        let Self::Verdict { verdict, findings, .. } = self else { return self };
        let message = "this happens in a secret case, whose sizes and results are not shown";
        let mut finding = Finding::error(findings[0].kind, message)
            .help("the public cases pass: think of the sizes and values that they leave out");
        for annotation in &findings[0].locations {
            finding = finding.at(Some(annotation.location.clone()), "");
        }
        let findings = vec![finding];
        Self::Verdict {
            verdict,
            findings,
            printed: String::new(),
            attachments: Vec::new(),
            case: None,
        }
    }

    /// For what happened to one of the course's own files, which is never the learner's fault.
    pub(crate) fn of_ours(self, what: &str) -> Self {
        match self {
            Self::Verdict { verdict, findings, .. } if verdict.is_learners_fault() => {
                let cause = &findings[0].message;
                CheckError::Device(format!("our own {what} fails on this device: {cause}")).into()
            }
            other => other,
        }
    }

    /// The same on a real GPU, where the emulator can still judge.
    pub(crate) fn of_ours_on_card(self) -> Self {
        match self {
            Self::Verdict { mut findings, .. } => {
                CardError::OwnCode(findings.swap_remove(0).message).into()
            }
            other => other,
        }
    }

    pub(crate) fn having_printed(mut self, text: String) -> Self {
        if let Self::Verdict { printed, .. } = &mut self {
            *printed = text;
        }
        self
    }

    pub(crate) fn with_attachments(mut self, files: Vec<Attachment>) -> Self {
        if let Self::Verdict { attachments, .. } = &mut self {
            *attachments = files;
        }
        self
    }
}

impl From<Finding> for Stop {
    fn from(error: Finding) -> Self {
        Self::of(vec![error])
    }
}

impl From<CheckError> for Stop {
    fn from(error: CheckError) -> Self {
        Self::Error(error)
    }
}

impl From<CardError> for Stop {
    fn from(error: CardError) -> Self {
        Self::Error(CheckError::Card(error))
    }
}

impl From<warpcamp_toolchain::Error> for Stop {
    fn from(error: warpcamp_toolchain::Error) -> Self {
        match error {
            warpcamp_toolchain::Error::Runaway(runaway) => Finding::from(runaway).into(),
            error => Self::Error(error.into()),
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        if let Failure::Card(error) = failure {
            return error.into();
        }
        let Some(findings) = findings::of_failure(&failure) else {
            return CheckError::Device(failure.to_string()).into();
        };
        match failure {
            Failure::Fault { printed, .. } | Failure::Hazards { printed, .. } => {
                Self::of(findings).having_printed(printed)
            }
            _ => Self::of(findings),
        }
    }
}
