//! The signature of `solve`, and the program that calls it.

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::{Arg, Device};
use warpcamp_runtime::{Backend, Build, Program};
use warpcamp_toolchain::Source;

use crate::attempt::Purpose;
use crate::host;
use crate::kernel::problem::{Case, Param, Problem, declare};
use crate::stop::Step;

pub const NAME: &str = "solve";
/// The file name under which the compiler reports errors in what we append.
const APPENDIX: &str = "warpcamp-harness";
/// The lines of the appendix that ask whether there is a `solve`, and whether it is the right one.
const DECLARED_LINE: u32 = 1;
const SIGNATURE_LINES: std::ops::RangeInclusive<u32> = 2..=3;

/// What the compiler says of a file's `solve`.
pub enum Declaration {
    Absent,
    Wrong,
    /// It is right, or the compiler did not get so far.
    Unchallenged,
}

/// A parameter of `solve`, and which parameter of which kernel it is.
struct Borrowed {
    param: Param,
    kernel: usize,
    index: usize,
}

/// The parameters of all the problem's kernels, each once, in the order in which they first come.
fn parameters(problem: &dyn Problem) -> Vec<Borrowed> {
    let mut all: Vec<Borrowed> = Vec::new();
    for (kernel, signature) in problem.kernels().iter().enumerate() {
        for (index, &param) in signature.params.iter().enumerate() {
            match all.iter_mut().find(|known| known.param.name == param.name) {
                // What one kernel reads and another writes must be writable.
                Some(known) if known.param.ty.starts_with("const ") => known.param = param,
                Some(_) => {}
                None => all.push(Borrowed { param, kernel, index }),
            }
        }
    }
    all
}

/// Such as `extern "C" void solve(int n, const float* x, float* sum)`. A problem whose own kernel
/// has that name has none.
pub fn solve_declaration(problem: &dyn Problem) -> Option<String> {
    if problem.kernels().iter().any(|kernel| kernel.name == NAME) {
        return None;
    }
    let parameters = parameters(problem);
    let list = declare(parameters.iter().map(|one| &one.param));
    Some(format!("extern \"C\" void {NAME}({list})"))
}

pub fn parameter_names(problem: &dyn Problem) -> impl Iterator<Item = &'static str> {
    parameters(problem).into_iter().map(|one| one.param.name)
}

pub fn arguments(problem: &dyn Problem, case: &dyn Case) -> Vec<Arg> {
    parameters(problem).iter().map(|one| case.args(one.kernel)[one.index]).collect()
}

pub fn wrong_signature(problem: &dyn Problem) -> Finding {
    let wanted = solve_declaration(problem).unwrap_or_default();
    Finding::error(Kind::Signature, format!("`{NAME}` has the wrong signature"))
        .help(format!("the exercise needs `{wanted}`"))
}

/// Builds the file as a program for the emulator, with machine code for `device`. The linker starts
/// it in our function, so the file may have a `main` of its own.
pub(crate) fn build(
    device: &dyn Device,
    problem: &dyn Problem,
    source: &Source,
    purpose: Purpose,
) -> Step<(Build, Declaration)> {
    let text = format!("{}\n\n#line 1 \"{APPENDIX}\"\n{}", source.text, appendix(problem));
    let mut recipe = host::recipe(&Source { text, ..source.clone() }, purpose);
    recipe.wraps_main = true;
    let (toolchain, sm) = device.target();
    let build = Program::build(toolchain, Backend::Emulator, sm, &recipe)?;

    let places = build.errors.iter().filter_map(|error| error.place.as_ref());
    let ours = places.filter(|(file, _)| file.ends_with(APPENDIX));
    let declaration = match ours.map(|(_, line)| *line).min() {
        Some(DECLARED_LINE) => Declaration::Absent,
        Some(line) if SIGNATURE_LINES.contains(&line) => Declaration::Wrong,
        _ => Declaration::Unchallenged,
    };
    Ok((build, declaration))
}

fn appendix(problem: &dyn Problem) -> String {
    let types: Vec<_> = parameters(problem).iter().map(|one| one.param.ty).collect();
    let count = types.len();
    let argument = |(index, ty)| format!("warpcamp_harness::argument<{ty}>(words[{index}])");
    let arguments: Vec<_> = types.iter().enumerate().map(argument).collect();
    let list = types.join(", ");
    let names: Vec<_> = (0..count).map(|index| format!("a{index}")).collect();
    let named: Vec<_> = types.iter().zip(&names).map(|(ty, name)| format!("{ty} {name}")).collect();
    let lines = [
        format!("namespace warpcamp_has {{ using ::{NAME}; }}"),
        format!("static_assert(sizeof(static_cast<void (*)({list})>(&{NAME})) > 0);"),
        // Only a host function can be called like this.
        format!("void warpcamp_call({}) {{ {NAME}({}); }}", named.join(", "), names.join(", ")),
        include_str!("harness.cuh").into(),
        "extern \"C\" int __wrap_main() {".into(),
        format!("  unsigned long long words[{count} + 1];"),
        format!("  warpcampArguments(words, {count});"),
        format!("  warpcamp_call({});", arguments.join(", ")),
        "  cudaDeviceSynchronize();".into(),
        "  return 0;".into(),
        "}\n".into(),
    ];
    lines.join("\n")
}
