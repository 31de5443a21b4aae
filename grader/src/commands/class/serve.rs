//! `warpcamp class serve`

use std::net::{IpAddr, TcpListener};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use warpcamp_classroom::Tools;
use warpcamp_classroom::server::{Presenter, Room};

use super::setting::{self, Confinement, Setting};
use crate::commands::print;
use crate::progress::Progress;
use crate::web::EmbeddedBook;
use crate::{Status, render};

#[derive(Args)]
pub struct Serve {
    /// Where the class is kept. Give the same one again to go on with it
    #[arg(long, value_name = "DIR", default_value = "warpcamp-class")]
    data: PathBuf,
    #[command(flatten)]
    setting: Setting,
    /// The address to listen on; 0.0.0.0 lets the room in
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8470)]
    port: u16,
    /// How many checks run at once; by default one for each core, and one on a real GPU
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    confinement: Confinement,
}

pub fn run(arguments: &Serve, progress: &Progress) -> Result<Status> {
    let Serve { data, bind, port, .. } = arguments;
    let assignment = arguments.setting.load(None)?;
    let (name, device) = (assignment.name.clone(), assignment.device.clone());
    let jobs = setting::jobs(arguments.jobs, &device)?;
    let sandbox = arguments.confinement.sandbox(jobs, progress)?;
    let tools = Tools::fetch(&progress.store()?)?;
    let gpu = setting::open(&device, progress)?.emulator.gpu().clone();
    if assignment.has_weak_secret() {
        progress.note("The assignment's `seed` is short enough to guess: use a long phrase.");
    }
    let panels_gpu = gpu.clone();
    let presenter = Presenter {
        panel: Box::new(move |report, file| render::panel(report, file, Some(&panels_gpu))),
        page: Box::new(move |report, file| {
            render::page(&[], &[(report.clone(), file.clone())], &gpu)
        }),
        book: Box::new(EmbeddedBook::new()?),
        log: |line| Progress::default().note(line),
    };
    let room = Room::open(data, assignment, tools, sandbox, presenter)?;
    let listener = TcpListener::bind((*bind, *port));
    let listener = listener.with_context(|| format!("cannot listen on port {port} of {bind}"))?;
    progress.note(match bind.is_loopback() {
        true => {
            "Only this machine can reach the server. For a room, use --bind or a reverse proxy."
        }
        false => "This is plain HTTP: unless you trust the network, put a TLS proxy in front.",
    });
    print(&format!(
        "{name}, on {}\n\n  address     http://{}/\n  code        {}\n  instructor  {}\n\n\
         Show the address and the code. Sign in with the instructor's token, and keep it hidden.",
        device.name,
        listener.local_addr()?,
        room.code,
        room.instructor_token,
    ))?;
    room.serve(listener, jobs)?;
    Ok(Status::Passed)
}
