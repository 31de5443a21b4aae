//! `warpcamp join` and `warpcamp submit`

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use warpcamp_classroom::Sources;
use warpcamp_classroom::client::{Client, Membership};
use warpcamp_classroom::protocol::{ExamResult, QuizAnswer, Quizzes, Work};
use warpcamp_exercise::Language;
use warpcamp_exercise::scenario_named_in;
use warpcamp_workspace::Workspace;

use super::setting;
use crate::commands::print;
use crate::progress::Progress;
use crate::render::plain;
use crate::{Status, course, files, here};

#[derive(Args, Default)]
pub struct Join {
    /// The server's address
    server: Option<String>,
    /// The class's code
    #[arg(long)]
    code: Option<String>,
    /// Yours, as the others will see it
    #[arg(long)]
    name: Option<String>,
    /// If you have joined before, or in a browser
    #[arg(long, conflicts_with_all = ["code", "name"])]
    token: Option<String>,
}

#[derive(Args)]
pub struct Submit {
    #[arg(required_unless_present = "quizzes")]
    exercise: Option<String>,
    /// Send this file, and not the workspace's
    #[arg(long, value_name = "F", requires = "exercise")]
    file: Option<PathBuf>,
    /// Send only your quiz results, which also go with each exercise
    #[arg(long, conflicts_with = "exercise")]
    quizzes: bool,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
}

/// Asks for what was not given, if somebody is there to ask.
fn given(value: Option<&str>, question: &str) -> Result<String> {
    if let Some(value) = value {
        return Ok(value.into());
    }
    let usage = "join a class with `warpcamp join ADDRESS --code CODE --name NAME`";
    ensure!(std::io::stdin().is_terminal(), usage);
    write!(std::io::stderr(), "{question}: ")?;
    let line = std::io::stdin().lines().next().transpose()?;
    line.filter(|line| !line.trim().is_empty()).context(usage)
}

pub fn join(Join { server, code, name, token }: &Join) -> Result<Status> {
    let server = given(server.as_deref(), "The class server's address")?;
    let client = match token.clone() {
        Some(token) => Client::new(Membership { server, token })?,
        None => {
            let code = given(code.as_deref(), "The class's code")?;
            Client::join(&server, &code, &given(name.as_deref(), "Your name")?)?
        }
    };
    let (profile, Membership { server, token }) = (client.profile()?, &client.membership);
    let mut text = format!(
        "You are in {} as {}, and your work is checked on {}.\nTo sign in at {server}, your token \
         is {}",
        plain(&profile.class),
        plain(&profile.name),
        plain(&profile.device),
        plain(token),
    );
    if let Some(seed) = profile.scenario {
        text += &format!("\nFor this class's scenarios, work in `warpcamp init --seed {seed}`.");
    }
    print(&text)?;
    client.membership.save()?;
    Ok(Status::Passed)
}

pub fn run(arguments: &Submit, progress: &Progress) -> Result<Status> {
    let workspace = here::workspace(progress)?;
    let Some(exercise) = &arguments.exercise else {
        let quizzes = quizzes(&workspace.context("quiz results are in a workspace: go to yours")?)?;
        client()?.send_quizzes(&quizzes)?;
        print(&format!("Quiz answers sent: {}.", quizzes.answers.len()))?;
        return Ok(Status::Passed);
    };
    let path = arguments.file.clone().map_or_else(|| file_of(exercise, workspace.as_ref()), Ok)?;
    let (sources, submission) = (Sources::read(&path)?, files::submission(&path)?);
    let named = arguments.file.as_ref().and_then(|_| scenario_named_in(&submission.bytes));
    let scenario = named.or(workspace.as_ref().map(Workspace::seed));
    let (client, work) = (client()?, Work { exercise: exercise.clone(), sources, scenario });

    let last = RefCell::new(String::new());
    let tell = |line: String| {
        if last.replace(line.clone()) != line {
            progress.note(&line);
        }
    };
    let waiting = |why: &str| tell(format!("The server does not answer ({why}). Trying again."));
    let mut ticket = client.submit(&work, &waiting)?;
    progress.note(&format!("The server has {} as submission {}.", path.display(), ticket.id));
    let sent =
        workspace.iter().try_for_each(|own| anyhow::Ok(client.send_quizzes(&quizzes(own)?)?));
    if let Err(error) = sent {
        progress.note(&format!("Your quiz results were not sent: {error:#}"));
    }
    let outcome = loop {
        match (&ticket.outcome, ticket.place) {
            (Some(outcome), _) => break outcome,
            (None, Some(place)) => tell(format!("It is number {place} in the queue.")),
            (None, None) => tell("It is being checked.".into()),
        }
        std::thread::sleep(Duration::from_millis(if ticket.place > Some(3) { 2000 } else { 500 }));
        ticket = client.ticket(ticket.id, &waiting)?;
    };
    if arguments.json {
        print(&serde_json::to_string(&ticket)?)?;
        return Ok(setting::status(outcome));
    }
    // The server's report knows the file by the exercise's name.
    let text = warpcamp_text::decode(&submission.bytes);
    let language = Language::of_file(&submission.name, &text);
    let name = match course::find(exercise) {
        Ok(exercise) => exercise.file_name_in(language),
        Err(_) => format!("{exercise}.{}", language.unwrap_or(Language::Cuda).extension()),
    };
    setting::show(outcome, &warpcamp_exercise::Submission { name, ..submission })
}

fn client() -> Result<Client> {
    if Membership::load()?.is_none() {
        join(&Join::default())?;
    }
    Ok(Client::new(Membership::load()?.context("the membership was not saved")?)?)
}

fn file_of(name: &str, workspace: Option<&Workspace>) -> Result<PathBuf> {
    let exercise = course::find(name);
    if let (Ok(exercise), Some(workspace)) = (&exercise, workspace) {
        return Ok(workspace.file(exercise));
    }
    let file = exercise.as_ref().map_or(format!("{name}.cu"), |exercise| exercise.file_name());
    // An instructor's own exercise is in its bundle's folder.
    let places = [Path::new(name).join(&file), PathBuf::from(&file)];
    places.into_iter().find(|path| path.is_file()).map_or_else(
        || exercise.and(Err(anyhow::anyhow!("there is no {file} here: name it with --file"))),
        Ok,
    )
}

fn quizzes(workspace: &Workspace) -> Result<Quizzes> {
    let (progress, mut seen) = (workspace.progress()?, BTreeSet::new());
    let first = progress.answers().filter(|(_, answer)| seen.insert(answer.question.clone()));
    let answers = first.map(|(_, answer)| QuizAnswer {
        question: answer.question.clone(),
        module: answer.module.clone(),
        is_correct: answer.is_correct,
    });
    let best = progress.exams().map(|(_, exam)| exam).max_by_key(|exam| exam.correct);
    let exam = best.map(|exam| ExamResult { correct: exam.correct, questions: exam.questions });
    Ok(Quizzes { answers: answers.collect(), exam })
}
