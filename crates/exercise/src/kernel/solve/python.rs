//! A `solve` in Python. `python/warpcamp/solve` calls it, in a fork for each case.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warpcamp_diagnostics::{Annotation, Finding, Kind, Location};
use warpcamp_launch::{Arg, Device, Role};
use warpcamp_python::Environment;
use warpcamp_runtime::{Checks, Forking, Invocation, Operation, Outcome, Settings};
use warpcamp_toolchain::Source;

use super::harness::{self, NAME};
use super::provenance;
use crate::attempt::{CheckError, Machine};
use crate::kernel::element::ElementType;
use crate::kernel::problem::{Case, Problem};
use crate::stop::Step;

const MAX_MESSAGE_BYTES: usize = 1000;
/// Each costs a compilation.
const MAX_REFILLS: usize = 16;

pub struct PythonSolve {
    program: Forking,
    source: Source,
    memory: RefCell<Memory>,
}

/// What one case leaves for the next.
#[derive(Default)]
struct Memory {
    /// The files of Triton's cache.
    compiled: BTreeMap<String, String>,
    small_cases: usize,
    /// The autotuner's choices for the largest case so far, and that case's bytes.
    winners: Vec<String>,
    tuned_bytes: f64,
    /// Those that are worth trying, and the one that is being tried.
    refills: Vec<Refill>,
    refill: Option<Refill>,
}

/// Another value for the places that the masks of some loads hide.
#[derive(Clone, Serialize, Deserialize)]
struct Refill {
    lines: Vec<u32>,
    other: Filler,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Filler {
    #[serde(rename = "-inf")]
    Lowest,
    #[serde(rename = "0")]
    Zero,
    #[serde(rename = "inf")]
    Highest,
}

#[derive(Serialize)]
struct Request<'a> {
    path: String,
    source: &'a str,
    parameters: Vec<Parameter>,
    compiled: &'a BTreeMap<String, String>,
    /// In a small case, which of an autotuner's configurations to take.
    turn: Option<usize>,
    winners: &'a [String],
    refill: Option<&'a Refill>,
}

#[derive(Serialize)]
struct Parameter {
    /// A tensor's dtype, or a number's format in Python's `struct`.
    r#type: String,
    shape: Option<Vec<usize>>,
}

/// The learner's code could write it, so nothing in it can improve a verdict.
#[derive(Deserialize)]
struct Reply {
    failure: Option<Failure>,
    compiled: BTreeMap<String, String>,
    winners: Vec<String>,
    refills: Vec<Refill>,
}

#[derive(Deserialize)]
struct Failure {
    cause: Cause,
    message: String,
    line: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Cause {
    Compile,
    NoSolve,
    Signature,
    /// A kernel needs more than an SM has.
    Resources,
    Library,
    Exception,
}

/// Such as `def solve(n, x, total)`. What CUDA gets in a `__constant__` array comes last.
pub fn python_declaration(problem: &dyn Problem) -> String {
    let mut names: Vec<_> = harness::parameter_names(problem).map(String::from).collect();
    if let Some(case) = problem.small_cases(0).first() {
        let constants = case.buffers().into_iter().filter(|buffer| buffer.role == Role::Constant);
        names.extend(constants.map(|buffer| buffer.name));
    }
    format!("def {NAME}({}): ...", names.join(", "))
}

impl PythonSolve {
    pub fn start(machine: &dyn Machine, source: &Source) -> Step<Self> {
        let ours = |error: &dyn std::error::Error| CheckError::Device(error.to_string());
        let environment = Environment::require(&machine.store()?).map_err(|error| ours(&error))?;
        let arguments = ["-m", "warpcamp.solve"].map(Into::into).into();
        let program = environment.program(machine.emulator()?.target().0, arguments);
        let program = program.map_err(|error| ours(&error))?.forking(&|command, readable| {
            machine.confine_fork_server(command, readable).map_err(std::io::Error::other)
        });
        let program = program.map_err(|error| ours(&error))?;
        Ok(Self { program, source: source.clone(), memory: RefCell::default() })
    }

    /// Triton has no constant memory, and its compiler sets the threads of a block.
    pub fn adapt(mut invocation: Invocation) -> Invocation {
        for (index, buffer) in invocation.buffers.iter_mut().enumerate() {
            if buffer.role == Role::Constant {
                buffer.role = Role::Input;
                invocation.args.push(Arg::Buffer(index));
            }
        }
        Invocation { keeps_block: true, ..invocation }
    }

    /// An exception becomes one of the outcome's findings, unless one of those caused it.
    pub fn call(
        &self,
        machine: &dyn Machine,
        problem: &dyn Problem,
        case: &dyn Case,
        settings: Settings,
    ) -> Step<Outcome> {
        let invocation = settings.invocation.as_ref().expect("a function is called");
        let describe = |&arg: &Arg| parameter(problem, case, invocation, arg);
        let mut memory = self.memory.borrow_mut();
        let is_small = !invocation.is_timed;
        // The case's own run starts a turn. One on other data, which has no sanitizer, shares it.
        memory.small_cases += usize::from(settings.checks == Checks::All);
        let is_largest = !is_small && case.work().bytes > memory.tuned_bytes;
        let request = Request {
            path: self.program.home().join(&self.source.name).display().to_string(),
            source: &self.source.text,
            parameters: invocation.args.iter().map(describe).collect(),
            compiled: &memory.compiled,
            turn: is_small.then(|| memory.small_cases - 1),
            winners: if is_largest { &[] } else { &memory.winners },
            refill: memory.refill.as_ref(),
        };
        let request = serde_json::to_vec(&request).expect("it is plain data");
        let ran = self.program.run(machine.emulator()?.gpu(), &settings, &request);
        let (mut outcome, reply) = ran.map_err(|error| CheckError::Device(error.to_string()))?;
        let Ok(reply) = serde_json::from_str::<Reply>(&reply) else { return Ok(outcome) };

        memory.refills = reply.refills;
        // A process that has seen a case's data must not pass them on to another.
        let mut operations = outcome.journal.iter().flat_map(|journal| &journal.operations);
        if !operations.any(|it| matches!(it, Operation::Download(_) | Operation::Library { .. })) {
            memory.compiled.extend(reply.compiled);
            if is_largest {
                memory.winners = reply.winners;
                memory.tuned_bytes = case.work().bytes;
            }
        }
        if let Some(failure) = reply.failure
            && !outcome.findings.iter().any(Finding::is_error)
        {
            outcome.findings.insert(0, self.finding(problem, failure));
        }
        Ok(outcome)
    }

    /// Tries other values for the masked loads' `other`, and gives the loads whose change made
    /// `is_right` true. That must call this `solve`.
    pub fn wrong_fillers(&self, is_right: impl Fn() -> bool) -> Vec<Annotation> {
        let refills = std::mem::take(&mut self.memory.borrow_mut().refills);
        let cure = refills.into_iter().take(MAX_REFILLS).find(|refill| {
            self.memory.borrow_mut().refill = Some(refill.clone());
            is_right()
        });
        self.memory.borrow_mut().refill = None;
        let Some(Refill { lines, other }) = cure else { return Vec::new() };
        let other = match other {
            Filler::Lowest => "-float(\"inf\")",
            Filler::Zero => "0",
            Filler::Highest => "float(\"inf\")",
        };
        let annotate = |line| Annotation {
            location: Location { file: self.source.name.clone(), line },
            label: format!("the masked places reach the result: with `other={other}`, it is right"),
        };
        lines.into_iter().take(MAX_REFILLS).map(annotate).collect()
    }

    fn finding(
        &self,
        problem: &dyn Problem,
        Failure { cause, mut message, line }: Failure,
    ) -> Finding {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let needed = format!("the exercise needs `{}`", python_declaration(problem));
        let finding = match cause {
            Cause::Compile => Finding::error(Kind::Compile, message),
            Cause::NoSolve => {
                let message = format!("the file has no function called `{NAME}`");
                Finding::error(Kind::MissingKernel, message).help(needed)
            }
            Cause::Signature => {
                let message = format!("`{NAME}` must be a plain function with these parameters");
                Finding::error(Kind::Signature, message).help(needed)
            }
            Cause::Resources => Finding::error(Kind::Launch, message),
            Cause::Library => provenance::work_of_library(&message),
            Cause::Exception => Finding::error(Kind::Crash, format!("Python raises {message}")),
        };
        finding.at(line.map(|line| Location { file: self.source.name.clone(), line }), "")
    }
}

fn parameter(
    problem: &dyn Problem,
    case: &dyn Case,
    invocation: &Invocation,
    arg: Arg,
) -> Parameter {
    let number = |format: &str| Parameter { r#type: format.into(), shape: None };
    let index = match arg {
        Arg::Int(_) => return number("i"),
        Arg::Float(_) => return number("f"),
        Arg::Double(_) => return number("d"),
        Arg::Buffer(index) => index,
    };
    // A `__constant__` array is no parameter in CUDA. Every exercise's holds floats.
    let element =
        ElementType::of_buffer(problem, case, index).or(ElementType::of_pointer("float*"));
    let element = element.expect("a float is an element");
    let scalars = invocation.buffers[index].bytes / element.scalar_bytes();
    let mut shape = case.extents(index).unwrap_or_else(|| vec![scalars / element.components]);
    if shape.iter().product::<usize>() * element.components == scalars && element.components > 1 {
        shape.push(element.components);
    }
    if shape.iter().product::<usize>() != scalars {
        shape = vec![scalars];
    }
    Parameter { r#type: element.dtype(), shape: Some(shape) }
}
