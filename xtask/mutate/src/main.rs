//! Mutation testing of the exercises' cases: `cargo xtask mutants`.
//!
//! Each solution is changed in one small way at a time, and checked. A mutant that passes must
//! compile to the solution's own PTX, or be listed as right in the exercise's `mutants.toml`.
//! Any other shows that the cases are too weak.
//!
//! Most mutants of a kernel fail a small case, and are judged by that alone. They are spared what
//! takes most of a check's time: the debug build, the disassembler and the search for the cause.

mod config;
mod cuda;
mod listed;
mod mutant;
mod python;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use warpcamp::course;
use warpcamp::devices::LazyDevices;
use warpcamp::progress::Progress;
use warpcamp_exercise::{
    Answer, Attempt, Exercise, Grading, Language, Problem, Step, Stop, Submission, Verdict,
    build_answer,
};

use crate::mutant::Mutant;

#[derive(Parser)]
struct Arguments {
    /// Only these exercises
    exercises: Vec<String>,
    /// Only the mutants of these lines
    #[arg(long, value_delimiter = ',')]
    lines: Vec<usize>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print the mutants, and check none
    #[arg(long)]
    list: bool,
}

/// What became of a mutant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Failed,
    /// The compiler refused it, which says nothing about the cases.
    Invalid,
    Right,
    /// It passed and is not known to be right; or it is listed as right, and did not pass.
    Misjudged,
}

/// What the compiler and the small cases make of a mutant.
enum Screened {
    SameCode,
    Fails(Verdict),
    /// It needs the whole check.
    Undecided,
}

#[derive(Default)]
struct Tally(Vec<Fate>);

struct Trial<'a> {
    exercise: &'a Exercise,
    machine: &'a LazyDevices,
    seed: u64,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let exercises: Vec<_> = match &arguments.exercises[..] {
        [] => course::exercises().collect(),
        names => names.iter().map(|name| course::find(name)).collect::<Result<_>>()?,
    };
    let mut total = Tally::default();
    for exercise in exercises {
        let mut mutants = mutants_of(exercise, arguments.seed);
        if !arguments.lines.is_empty() {
            mutants.retain(|mutant| arguments.lines.contains(&mutant.number));
        }
        if arguments.list {
            for mutant in mutants {
                println!("{}:{}: {}", exercise.name, mutant.number, mutant.name);
            }
            continue;
        }
        let device = format!("emu:{}", exercise.generation().reference()).parse()?;
        let machine = &LazyDevices::new(&device, &Progress::default());
        let tally = Trial { exercise, machine, seed: arguments.seed }.judge_all(&mutants)?;
        println!("{}: {tally}", exercise.name);
        total.0.extend(tally.0);
    }
    if !arguments.list {
        println!("in all: {total}");
    }
    let advice = "strengthen the cases, or list the right mutants in the exercise's mutants.toml";
    ensure!(total.count(Fate::Misjudged) == 0, advice);
    Ok(())
}

fn mutants_of(exercise: &Exercise, seed: u64) -> Vec<Mutant> {
    let solution = exercise.solution(seed);
    let mutants = match Language::of_name(&exercise.file_name()) {
        Some(Language::Python) => python::mutants,
        _ => cuda::mutants,
    };
    match &exercise.grading {
        Grading::Kernel(task) => {
            let mut sizes = Vec::new();
            for param in task.problem.kernels().iter().flat_map(|kernel| kernel.params) {
                if param.ty == "int" && !sizes.contains(&param.name) {
                    sizes.push(param.name);
                }
            }
            mutants(&solution, &sizes)
        }
        Grading::Program(_) => mutants(&solution, &[]),
        Grading::Config(_) => config::mutants(&solution),
    }
}

impl Trial<'_> {
    fn judge_all(&self, mutants: &[Mutant]) -> Result<Tally> {
        let name = self.exercise.name;
        let solution = self.exercise.solution(self.seed);
        ensure!(self.verdict(&solution)? == Verdict::Passed, "{name}'s own solution does not pass");
        let solutions_ptx = match self.cuda_problem() {
            Some(problem) => self.with_answer(problem, &solution, |answer| Ok(ptx_of(answer))).ok(),
            None => None,
        };
        let listed = listed::right_mutants(self.exercise)?;

        let mut tally = Tally::default();
        for mutant in mutants {
            let place = format!("{name}:{}", mutant.number);
            let verdict = match self.screen(&mutant.text, solutions_ptx.as_deref()) {
                Screened::SameCode => {
                    tally.0.push(Fate::Right);
                    continue;
                }
                Screened::Fails(verdict) => verdict,
                Screened::Undecided => {
                    self.verdict(&mutant.text).map_err(|error| anyhow!("{place}: {error}"))?
                }
            };
            let is_listed = listed.contains(&mutant.name);
            let fate = match verdict {
                Verdict::Passed if is_listed => Fate::Right,
                Verdict::Passed => Fate::Misjudged,
                Verdict::TooSlow => Fate::Failed,
                _ if is_listed || !verdict.is_learners_fault() => Fate::Misjudged,
                Verdict::CompileError => Fate::Invalid,
                _ => Fate::Failed,
            };
            if fate == Fate::Misjudged {
                println!("{place}: {verdict:?}: {}", mutant.name);
            }
            tally.0.push(fate);
        }
        Ok(tally)
    }

    fn attempt<T>(&self, text: &str, run: impl FnOnce(&Attempt) -> T) -> T {
        let submission = &Submission::of_text(&self.exercise.file_name(), text);
        run(&Attempt { submission, seed: self.seed, machine: self.machine, progress: &drop })
    }

    fn verdict(&self, text: &str) -> Result<Verdict> {
        Ok(self.attempt(text, |attempt| self.exercise.check(attempt))?.verdict)
    }

    /// Triton compiles afresh for each case, so it has no code to compare.
    fn cuda_problem(&self) -> Option<&'static dyn Problem> {
        let task = self.exercise.kernel_task().filter(|task| task.language() == Language::Cuda)?;
        Some(task.problem)
    }

    fn with_answer<T>(
        &self,
        problem: &dyn Problem,
        text: &str,
        run: impl FnOnce(&dyn Answer) -> Step<T>,
    ) -> Step<T> {
        self.attempt(text, |attempt| run(&*build_answer(attempt, problem)?))
    }

    fn screen(&self, text: &str, solutions_ptx: Option<&[String]>) -> Screened {
        let Some(problem) = self.cuda_problem() else { return Screened::Undecided };
        let outcome = self.with_answer(problem, text, |answer| {
            // The PTX says nothing of a change to host code.
            if !answer.is_host_function() && solutions_ptx == Some(&ptx_of(answer)) {
                return Ok(Screened::SameCode);
            }
            for case in problem.small_cases(self.seed) {
                answer.verify_sanitized(&*case)?;
            }
            Ok(Screened::Undecided)
        });
        match outcome {
            Ok(screened) => screened,
            Err(Stop::Verdict { verdict, .. }) if verdict.is_learners_fault() => {
                Screened::Fails(verdict)
            }
            Err(_) => Screened::Undecided,
        }
    }
}

/// Its instructions, without their places in the source.
fn ptx_of(answer: &dyn Answer) -> Vec<String> {
    let lines = answer.code().expect("CUDA is compiled once").binary().ptx.lines().map(str::trim);
    let is_place = |line: &&str| matches!(line.split_whitespace().next(), Some(".loc" | ".file"));
    lines.filter(|line| !is_place(line)).map(str::to_owned).collect()
}

impl Tally {
    fn count(&self, fate: Fate) -> usize {
        self.0.iter().filter(|&&other| other == fate).count()
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            to,
            "{} mutants: {} fail, {} do not compile, {} are right, {} are misjudged",
            self.0.len(),
            self.count(Fate::Failed),
            self.count(Fate::Invalid),
            self.count(Fate::Right),
            self.count(Fate::Misjudged),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change to a solution must not leave reasons for mutants that are no more.
    #[test]
    fn every_listed_mutant_is_one_that_is_made() {
        for exercise in course::exercises() {
            let mutants = mutants_of(exercise, 0);
            for name in listed::right_mutants(exercise).unwrap() {
                let is_made = mutants.iter().any(|mutant| mutant.name == name);
                assert!(is_made, "{}: {name}", listed::path(exercise).display());
            }
        }
    }
}
