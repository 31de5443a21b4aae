//! `warpcamp sift`, `warpcamp match` and `warpcamp stereo`

mod features;
mod folder;
mod plan;
mod session;
mod stereo;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Subcommand, ValueEnum};

use crate::Status;
use crate::commands::kernels::Choice;
use crate::progress::Progress;

#[derive(Subcommand)]
pub enum Command {
    /// Find the SIFT features of photographs, for COLMAP
    Sift(Extraction),
    /// Find the features of photographs and match every pair, for COLMAP
    Match {
        #[command(flatten)]
        extraction: Extraction,
        /// Match again along the epipolar lines of the first matches
        #[arg(long)]
        guided: bool,
    },
    /// Find the depth in a rectified pair of photographs
    Stereo(Stereo),
}

#[derive(Args)]
pub struct Extraction {
    /// JPEG or PNG files
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<PathBuf>,
    /// Keep at most this many features of each image, the largest [default: by --quality]
    #[arg(long, value_name = "N", value_parser = between(1, 1 << 22))]
    max_features: Option<usize>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
pub struct Stereo {
    /// A JPEG or PNG file
    left: PathBuf,
    /// Of the same size, with each point in the same row
    right: PathBuf,
    #[arg(long, value_enum, default_value_t = Method::Sgm)]
    method: Method,
    /// Search from 0 to N - 1 of the files' pixels [default: 128 after any scaling, or 256 if the
    /// images are then over 1024 wide]
    #[arg(long, value_name = "N", value_parser = between(1, 1 << 16))]
    disparities: Option<usize>,
    /// PatchMatch: the window's radius [default: 4]
    #[arg(long, value_name = "N", value_parser = between(1, 7))]
    radius: Option<usize>,
    /// PatchMatch: random planes for each pixel in each iteration [default: 4]
    #[arg(long, value_name = "N", value_parser = between(1, 64))]
    samples: Option<usize>,
    /// PatchMatch: how often each pixel is updated [default: 3]
    #[arg(long, value_name = "N", value_parser = between(1, 64))]
    iterations: Option<usize>,
    /// For the point cloud, in the files' pixels [default: 1.2 × the longer side]
    #[arg(long, value_name = "PIXELS", value_parser = positive)]
    focal_length: Option<f32>,
    /// For the point cloud: the distance between the cameras, in the unit that you want
    #[arg(long, value_name = "LENGTH", default_value_t = 1.0, value_parser = positive)]
    baseline: f32,
    #[command(flatten)]
    settings: Settings,
}

/// What all three tools take.
#[derive(Args)]
struct Settings {
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Limits the images' size, features and matches [default: medium on a GPU, and a preview of
    /// 1024 pixels on the emulator]
    #[arg(long, value_enum)]
    quality: Option<Quality>,
    /// Scale images down until no side is longer than this [default: by --quality]
    #[arg(long, value_name = "PIXELS", value_parser = between(16, 8192))]
    max_size: Option<usize>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quality {
    /// 2048 pixels, 16384 features, 65536 matches
    Low,
    /// 4096 pixels, 32768 features, 131072 matches
    Medium,
    /// 8192 pixels, 65536 features, 262144 matches
    High,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    /// Semi-global matching of census codes
    Sgm,
    /// Slanted planes, scored by bilateral NCC
    Patchmatch,
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn positive(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number: &f32| number.is_normal() && *number > 0.0);
    number.ok_or("it must be a number above 0")
}

pub fn run(command: Command, progress: &Progress) -> Result<Status> {
    match command {
        Command::Sift(extraction) => features::sift(&extraction, progress),
        Command::Match { extraction, guided } => features::matching(&extraction, guided, progress),
        Command::Stereo(arguments) => stereo::run(&arguments, progress),
    }
}
