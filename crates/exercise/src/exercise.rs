//! An exercise: what the learner is told, and how the answer is judged.

use crate::attempt::{Attempt, CheckError};
use crate::generation::Generation;
use crate::judge::{self, Handout, Judge};
use crate::kernel::KernelTask;
use crate::language::Language;
use crate::program::ProgramTask;
use crate::report::Report;

/// The course's own are made from their folders in `kernels/`, by `crates/course`.
pub struct Exercise {
    pub name: &'static str,
    pub lab: &'static str,
    pub title: &'static str,
    /// Markdown with no heading. The sheet adds the signatures, the target and the scenario.
    pub task: &'static str,
    pub minutes: u32,
    /// The others are electives.
    pub is_core: bool,
    /// The lab with which the syllabus assesses it: as a rule, its own.
    pub counts_with: &'static str,
    /// The exercises to do first.
    pub needs: &'static [&'static str],
    /// From a nudge to a recipe.
    pub hints: [&'static str; 3],
    /// Where the task is to find a fault, what the starter's report must show: a finding's kind,
    /// or a part of its message. Only the tests use it.
    pub diagnosis: Option<&'static str>,
    pub grading: Grading,
}

pub enum Grading {
    /// Device code that the grader launches, or a host function that launches its own.
    Kernel(KernelTask),
    /// A whole program, with host code of its own.
    Program(ProgramTask),
    /// A file that describes or deploys something.
    Config(&'static dyn Judge),
}

impl Exercise {
    pub fn check(&self, attempt: &Attempt) -> Result<Report, CheckError> {
        judge::check(self.name, self.generation(), attempt, &|attempt, report| {
            self.judge().judge(attempt, report)
        })
    }

    pub fn generation(&self) -> Generation {
        self.kernel_task().map_or(Generation::Any, |task| task.generation)
    }

    /// As `list --json` names it.
    pub fn kind(&self) -> &'static str {
        match self.grading {
            Grading::Kernel(_) => "kernel",
            Grading::Program(_) => "program",
            Grading::Config(_) => "config",
        }
    }

    pub fn kernel_task(&self) -> Option<&KernelTask> {
        match &self.grading {
            Grading::Kernel(task) => Some(task),
            Grading::Program(_) | Grading::Config(_) => None,
        }
    }

    pub fn program_task(&self) -> Option<&ProgramTask> {
        match &self.grading {
            Grading::Program(task) => Some(task),
            Grading::Kernel(_) | Grading::Config(_) => None,
        }
    }

    /// Such as `matmul.cu`.
    pub fn file_name(&self) -> String {
        format!("{}.{}", self.name, self.judge().extension())
    }

    /// Such as `matmul.py`, for an exercise in CUDA that may be answered in Python too.
    pub fn python_file_name(&self) -> Option<String> {
        self.kernel_task().filter(|task| task.language() == Language::Cuda)?;
        Some(format!("{}.{}", self.name, Language::Python.extension()))
    }

    /// The name for an answer in this language, or else the usual one.
    pub fn file_name_in(&self, language: Option<Language>) -> String {
        let in_python = self.python_file_name().filter(|_| language == Some(Language::Python));
        in_python.unwrap_or_else(|| self.file_name())
    }

    pub fn scenario(&self, seed: u64) -> String {
        self.judge().scenario(seed)
    }

    pub fn handouts(&self, seed: u64) -> Vec<Handout> {
        self.judge().handouts(seed)
    }

    pub fn starter(&self, seed: u64) -> String {
        self.judge().starter(seed)
    }

    pub fn solution(&self, seed: u64) -> String {
        self.judge().solution(seed)
    }

    fn judge(&self) -> &dyn Judge {
        match &self.grading {
            Grading::Kernel(task) => task,
            Grading::Program(task) => task,
            Grading::Config(judge) => *judge,
        }
    }
}
