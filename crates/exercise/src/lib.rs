//! Exercises, and the one procedure that judges them.
//!
//! [`Exercise::check`] takes a learner's file to a [`Report`]. Each kind of exercise is a [`Judge`]:
//! a [`KernelTask`] around a lab's [`Problem`], a [`ProgramTask`], or a lab's own for a
//! configuration. They share the way in which errors become verdicts (`stop.rs`), and the rule for
//! targets (`target.rs`).

mod advice;
mod attempt;
mod compiled;
mod control;
mod data;
mod engine;
mod exercise;
mod fallback;
mod figures;
mod generation;
mod host;
mod judge;
mod kernel;
mod language;
pub mod npy;
mod profile;
mod program;
mod report;
mod scenario_line;
mod stop;
mod target;

pub use advice::{advise_on_kernel, typical_launch};
pub use attempt::{Attempt, CheckError, Machine, Stage, Submission};
pub use compiled::Compiled;
pub use data::{Floats, Random};
pub use engine::{Engine, EngineError, EngineEvent, StageFile, Usage};
pub use exercise::{Exercise, Grading};
pub use fallback::{Predicting, Unsuited, card_trouble, reference_beside};
pub use figures::{Predicted, Rates, Share};
pub use generation::Generation;
pub use judge::{Handout, Judge};
pub use kernel::{
    Answer, Case, Dimension, ElementType, Expected, KernelTask, Kernels, Mismatch, OneSize, Param,
    Problem, Signature, Size, SizeError, ToolRun, Work, WrongElements, build_answer, each_element,
    python_declaration, solve_declaration,
};
pub use language::Language;
pub use profile::kernel_report;
pub use program::{ProgramCase, ProgramTask, Target};
pub use report::{
    Attachment, CaseReport, CaseTime, Drawing, KernelReport, LineReport, Performance, Report,
    Timeline, Verdict, WorkUnit, is_gpu_file,
};
pub use scenario_line::{scenario_named_in, with_scenario_line};
pub use stop::{Step, Stop, require_no_errors};
pub use target::REFERENCE_GPU;
pub use warpcamp_diagnostics::{Annotation, Fact, Finding, Kind, Location, Severity};
pub use warpcamp_launch::{Arg, Basis, HostBuffer, Output, Role};
pub use warpcamp_model::Shape;
