//! Judges the answer to a kernel exercise: right and safe, then fast, then advice.

mod answer;
mod arrays;
mod card;
mod compare;
mod device_code;
mod diagnosis;
mod element;
mod floor;
mod interface;
mod one_size;
mod problem;
mod size;
mod solve;
mod starter;
mod timing;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{Basis, Device, DeviceCode, Execution};
use warpcamp_toolchain::Source;

pub use self::answer::{Answer, ToolRun, build_answer};
use self::card::OnCard;
pub(crate) use self::compare::Evidence;
pub use self::compare::{Mismatch, WrongElements, each_element};
pub use self::device_code::Kernels;
pub use self::element::ElementType;
use self::floor::Floor;
pub use self::one_size::OneSize;
pub use self::problem::{Case, Dimension, Expected, Param, Problem, Signature, Work};
pub use self::size::{Size, SizeError};
pub use self::solve::{python_declaration, solve_declaration};
use self::timing::{Timed, Timer, failed_among};
use crate::attempt::{Attempt, Purpose, Stage};
use crate::fallback::{self, Unsuited};
use crate::generation::Generation;
use crate::judge::Judge;
use crate::language::Language;
use crate::report::{CaseReport, Performance, Report, Verdict, WorkUnit};
use crate::stop::{Step, Stop};
use crate::target::{self, Score};
use crate::{advice, profile};

pub struct KernelTask {
    pub problem: &'static dyn Problem,
    /// Of the starter and the solution: `cu` or `py`. One in CUDA may be answered in Python too.
    pub extension: &'static str,
    pub starter: &'static str,
    pub solution: &'static str,
    pub generation: Generation,
    /// The utilisation to exceed, as set on [`Generation::reference`].
    pub target: f64,
    /// The rung below, whose solution misses this target.
    pub follows: Option<&'static str>,
}

struct Check<'a> {
    task: &'a KernelTask,
    attempt: &'a Attempt<'a>,
}

impl KernelTask {
    /// Of the starter and the solution.
    pub fn language(&self) -> Language {
        if self.extension == Language::Python.extension() {
            Language::Python
        } else {
            Language::Cuda
        }
    }

    /// An exercise on Triton takes no CUDA.
    fn require_language(&self, source: &Source) -> Step<()> {
        let given = Language::of_file(&source.name, &source.text);
        if self.language() == Language::Cuda || given == Some(Language::Python) {
            return Ok(());
        }
        let message =
            format!("this exercise is answered in Python, and {} is not a `.py` file", source.name);
        Err(Finding::error(Kind::Compile, message).into())
    }

    fn own_source(&self, stem: &str, text: &str) -> Source {
        Source::new(&format!("{stem}.{}", self.extension), text)
    }
}

impl Judge for KernelTask {
    fn extension(&self) -> &'static str {
        self.extension
    }

    fn starter(&self, _: u64) -> String {
        self.starter.into()
    }

    fn solution(&self, _: u64) -> String {
        self.solution.into()
    }

    fn judge(&self, attempt: &Attempt, report: &mut Report) -> Step<()> {
        let emulator = attempt.machine.emulator()?;
        report.set_device(attempt.machine.card()?.unwrap_or(emulator));
        Check { task: self, attempt }.run(report)
    }
}

impl<'a> Check<'a> {
    fn run(&self, report: &mut Report) -> Step<()> {
        let problem = self.task.problem;
        let source = self.attempt.submission.decoded()?;
        self.task.require_language(&source)?;
        let (answer, warnings) = answer::build(self.attempt, problem, &source, Purpose::Verdict)?;
        report.findings = warnings;
        report.has_solve = answer.is_host_function();
        let code = answer.code();
        let graded = std::thread::scope(|scope| {
            scope.spawn(|| code.map(DeviceCode::disassemble_early));
            self.grade(&*answer, source.text == self.task.solution, report)
        });
        graded.inspect_err(|stop| {
            let size = stop.failed_case().and_then(|case| size::spell(problem, &case.size_values));
            report.case = size.map(|size| CaseReport { size, is_alone: false, time: None });
            if let Some(code) = code {
                report.compiled.add_all_of(code);
            }
        })
    }

    fn grade(&self, answer: &dyn Answer, is_solution: bool, report: &mut Report) -> Step<()> {
        let Attempt { seed, machine, progress, .. } = *self.attempt;
        let problem = self.task.problem;
        self.run_small_cases(answer, report).map_err(|stop| {
            let failed = problem.small_cases(seed).swap_remove(report.cases_passed);
            let stop = diagnosis::with_known_mistakes(stop, answer, &*failed);
            let stop = diagnosis::explain_in_full(stop, problem, answer, &*failed);
            interface::explain(stop, answer, problem)
        })?;

        let mut cases = problem.timed_cases(seed);
        if problem.is_irregular() {
            // Two times can be compared only at one size.
            cases.drain(..cases.len() - 1);
        }
        let card = answer.measurable_on(machine.card()?, &**cases.last().expect("one is timed"))?;
        if card.is_none() && machine.card()?.is_some() {
            fallback::leave_card_out(machine, Unsuited::Solve, report)?;
        }
        report.set_device(card.unwrap_or(machine.emulator()?));
        let mut timer = Timer {
            emulator: machine.emulator()?,
            card: card.map(|device| self.on_card(device)),
            cases: &cases,
            seed,
            target: self.task.target,
            best_known: problem.is_irregular().then_some(Floor::UNBEATEN),
        };
        if problem.is_irregular() && !is_solution && card.is_none() {
            timer.best_known = Some(self.time_solution(&timer)?.total);
        }
        progress(Stage::Timing);
        let mut timed = timer.time(answer).map_err(|stop| timer.explain(stop, problem, answer))?;

        if timer.basis() == Basis::Predicted {
            target::require_reliable(&timed.profiles)?;
        }

        // On a card, whatever rests on our solution's time needs the two timed in turns.
        let mut our_time = None;
        if !is_solution && (problem.is_irregular() || timer.score(&timed)? <= self.task.target) {
            our_time = timer.beside_solution(answer, &mut timed)?;
        }
        if problem.is_irregular() && our_time.is_some() {
            timer.best_known = our_time;
        }

        let floor = timer.floor(&timed)?;
        let mut score = Score::new(floor.share_of(timed.total), self.task.target);
        let reached = score.reached;
        let ours = |our_time| match (timer.best_known, our_time) {
            _ if is_solution => Ok(reached),
            // An irregular problem's floor is our solution's time, wherever it runs.
            (Some(_), _) => Ok(1.0),
            (None, Some(time)) => Ok(floor.share_of(time)),
            (None, None) => timer.score(&self.time_solution(&timer)?),
        };
        let is_reference =
            target::is_reference(timer.emulator, self.task.generation, timer.basis());
        let scores = std::slice::from_mut(&mut score);
        report.verdict =
            target::settle(scores, timer.basis(), is_reference, || Ok(vec![ours(our_time)?]))?;
        if report.verdict == Verdict::Passed {
            let crowded = problem.crowded_cases(seed);
            timer.confirm(answer, &crowded, &mut timed).map_err(|stop| {
                match failed_among(&crowded, &stop) {
                    Some(case) => diagnosis::explain_in_full(stop, problem, answer, case),
                    None => stop,
                }
            })?;
        }
        if report.verdict == Verdict::Passed
            && !is_reference
            && let Some(starter) = self.starter_within_reach(&timer, score.target)?
        {
            if !is_solution && our_time.is_none() {
                our_time = timer.beside_solution(answer, &mut timed)?;
                score.reached = floor.share_of(timed.total);
            }
            let ours = score.eased_for.map_or_else(|| ours(our_time), Ok)?;
            let Some(raised) = target::above_starter(starter, ours, timer.basis()) else {
                return self.judge_on_reference(&timer, &timed, score, starter, report);
            };
            timed.notes.push(format!(
                "the starter already reaches {:.1}% here, so the target is halfway from that to our \
                 own solution's {:.1}%",
                100.0 * starter,
                100.0 * ours
            ));
            score = Score::new(score.reached, raised);
            report.verdict = if score.is_met() { Verdict::Passed } else { Verdict::TooSlow };
        }
        self.describe(timed, timer.basis(), floor, score, report)
    }

    fn run_small_cases(&self, answer: &dyn Answer, report: &mut Report) -> Step<()> {
        (self.attempt.progress)(Stage::SmallCases);
        for case in self.task.problem.small_cases(self.attempt.seed) {
            let run = self.run_small_case(answer, &*case);
            let Execution { printed, advice, .. } = run.map_err(|stop| match case.is_secret() {
                true => stop.in_secret_case(),
                false => stop.of_case(&*case),
            })?;
            // Its threads and offsets would tell of a secret case's size.
            if !case.is_secret() {
                report.add_new(advice);
            }
            if report.cases_passed == 0 {
                report.printed = printed;
            }
            report.cases_passed += 1;
        }
        Ok(())
    }

    fn run_small_case(&self, answer: &dyn Answer, case: &dyn Case) -> Step<Execution> {
        let run = answer.verify_sanitized(case)?;
        if let Some(card) = self.attempt.machine.card()? {
            self.on_card(card).verify(answer, case)?;
        }
        Ok(run)
    }

    fn on_card(&self, device: &'a dyn Device) -> OnCard<'a> {
        OnCard { device, task: self.task, attempt: self.attempt }
    }

    fn time_solution(&self, timer: &Timer) -> Step<Timed> {
        (self.attempt.progress)(Stage::TimingSolution);
        let quiet = Attempt { progress: &drop, ..*self.attempt };
        let time = || {
            let source = self.task.own_source("solution", self.task.solution);
            let (ours, _) = answer::build(&quiet, self.task.problem, &source, Purpose::Results)?;
            timer.time(&*ours)
        };
        time().map_err(|stop: Stop| stop.of_ours("solution"))
    }

    /// Puts the advice in the report. An answer that is fast enough is told only of costly faults,
    /// and if it has none this gives its next step.
    fn advise(
        &self,
        timed: &Timed,
        basis: Basis,
        floor: &Floor,
        score: Score,
        report: &mut Report,
    ) -> Step<Option<Finding>> {
        let problem = self.task.problem;
        let needs_speed = report.verdict == Verdict::TooSlow;
        // An irregular problem leaves lanes idle and scatters its loads however it is solved.
        if !needs_speed && problem.is_irregular() {
            return Ok(None);
        }
        let answer = advice::TimedAnswer {
            profiles: &timed.profiles,
            work: if problem.is_irregular() { None } else { Some(timed.work) },
            is_bound_by_arithmetic: floor.unit == WorkUnit::Flops,
            has_fixed_shape: problem.sets_shapes(),
            predicted: (basis == Basis::Predicted).then_some((timed.total, score.reached)),
        };
        let all = advice::on_answer(self.attempt.machine.emulator()?.gpu(), &answer);
        let (told, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|finding| needs_speed || advice::is_costly_fault(finding));
        let next_step = others.into_iter().next().filter(|_| told.is_empty());
        report.findings.extend(told);
        Ok(next_step)
    }

    /// Puts the figures and the advice in the report.
    fn describe(
        &self,
        mut timed: Timed,
        basis: Basis,
        floor: Floor,
        score: Score,
        report: &mut Report,
    ) -> Step<()> {
        if let Some(ours) = score.eased_for {
            timed.notes.push(format!(
                "our own solution reaches only {:.1}% here, so the target is 90% of that, not \
                 {:.0}%",
                100.0 * ours,
                100.0 * self.task.target
            ));
        }
        let next_step = self.advise(&timed, basis, &floor, score, report)?;
        let gpu = self.attempt.machine.emulator()?.gpu();
        for (profile, seconds) in timed.profiles.iter().zip(&timed.seconds) {
            report.kernels.extend(seconds.map(|time| profile::kernel_report(gpu, profile, time)));
        }
        report.compiled.set_launches(&timed.profiles, gpu);
        let predictions = timed.profiles.iter().map(|profile| &profile.prediction);
        let slowest = predictions.max_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0));
        report.performance = Some(Performance {
            basis,
            seconds: timed.total,
            utilisation: score.reached,
            target: score.target,
            limiter: slowest.expect("an answer launches a kernel").limiter,
            floor_seconds: floor.seconds(),
            work: floor.work,
            work_unit: floor.unit,
            flops: timed.work.fp32_operations + timed.work.tensor_operations,
            ceiling_per_second: floor.ceiling.per_second,
            ceiling: floor.ceiling.name,
            outputs_verified: timed.verified,
            outputs_required: timed.required,
            size: timed.size,
            notes: timed.notes,
            next_step,
        });
        Ok(())
    }
}
