//! Says so when a file fails because the grader does not launch it as its author meant.

use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_launch::Function;

use super::answer::Answer;
use super::device_code::shape_kernel;
use super::problem::Problem;
use super::solve::solve_declaration;
use crate::report::Verdict;
use crate::stop::Stop;

/// Adds a word on each kernel of the file that is never launched, if that may be why it fails.
pub(super) fn explain(mut stop: Stop, answer: &dyn Answer, problem: &dyn Problem) -> Stop {
    if let Stop::Verdict { verdict: Verdict::Wrong | Verdict::Faulty, findings, .. } = &mut stop
        && matches!(findings[0].kind, Kind::Mismatch | Kind::Uninitialised)
        && !answer.is_host_function()
    {
        findings.extend(never_launched(answer, problem));
    }
    stop
}

fn never_launched(answer: &dyn Answer, problem: &dyn Problem) -> Vec<Finding> {
    let Some(code) = answer.code() else { return Vec::new() };
    let wanted = problem.kernels().iter();
    let names = wanted.clone().flat_map(|kernel| [kernel.name.to_owned(), shape_kernel(kernel)]);
    let launched: Vec<_> = names.filter_map(|name| code.symbol(&name).ok()).collect();
    let others = code.binary().kernels.keys().filter(|symbol| !launched.contains(&symbol.as_str()));
    let functions = others.filter_map(|symbol| code.function(symbol).ok());

    let only: Vec<_> = wanted.map(|kernel| format!("`{}`", kernel.name)).collect();
    let only = only.join(" and ");
    let help = match solve_declaration(problem) {
        Some(solve) => {
            format!("to launch kernels of your own choosing, write the host function `{solve}`")
        }
        None => format!("make it a `__device__` function, and call it from {only}"),
    };
    let advise = |function: Arc<Function>| {
        let message =
            format!("`{}` is never launched: the grader launches only {only}", function.name);
        Finding::advice(Kind::Launch, message).at(function.kernel.first_location(), "").help(&help)
    };
    functions.filter(|function| function.is_users).map(advise).collect()
}
