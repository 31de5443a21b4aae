//! `warpcamp stereo`

use anyhow::{Result, ensure};
use warpcamp_vision::PhotoFile;
use warpcamp_vision::export::{self, Rig};
use warpcamp_vision::pipeline::stereo::{self, MAX_DISPARITIES, Method, PatchMatch};

use super::Stereo;
use super::folder::Folder;
use super::plan::dimensions;
use super::session::Session;
use crate::Status;
use crate::progress::Progress;

const DISPARITY: &str = "disparity.png";
const PICTURE: &str = "disparity-colour.png";
const CLOUD: &str = "points.ply";
/// COLMAP's guess for an unknown camera, in units of the longer side.
const USUAL_FOCAL_LENGTH: f32 = 1.2;
/// Up to this width, half of [`MAX_DISPARITIES`] is enough as a rule.
const NARROW: usize = 1024;

pub fn run(arguments: &Stereo, progress: &Progress) -> Result<Status> {
    let method = method(arguments)?;
    let files = [PhotoFile::open(&arguments.left)?, PhotoFile::open(&arguments.right)?];
    let [left, right] = &files;
    ensure!(
        left.size() == right.size(),
        "{} is {} and {} is {}, but the two views of a rectified pair have one size",
        left.path.display(),
        dimensions(left.size()),
        right.path.display(),
        dimensions(right.size())
    );
    let session = Session::open(&arguments.settings, &method.stages(), progress)?;

    let [width, height] = left.size();
    let side = session.limits.side;
    let disparities = |side| match (arguments.disparities, left.size_within(side)[0]) {
        (Some(asked), used) => (asked * used).div_ceil(width),
        (None, used) => MAX_DISPARITIES / if used <= NARROW { 2 } else { 1 },
    };
    let side_that_fits = || (16..side).rev().find(|&side| disparities(side) <= MAX_DISPARITIES);
    ensure!(
        disparities(side) <= MAX_DISPARITIES,
        "that is {} disparities at {}, and {DISPARITY} holds {MAX_DISPARITIES}. Lower \
         --disparities{}",
        disparities(side),
        dimensions(left.size_within(side)),
        side_that_fits().map_or(String::new(), |side| format!(", or give --max-size {side}"))
    );
    let needs = |side| method.needs(left.size_within(side), disparities(side));
    let also = if method == Method::Sgm { " or --disparities" } else { "" };
    session.limits.admit(&session.kernels.devices, needs, also)?;
    let folder = Folder::create(&arguments.settings.out, &files)?;
    [DISPARITY, PICTURE, CLOUD].iter().try_for_each(|name| folder.reserve(name).map(drop))?;

    session.run(&files, needs(side), |engine| {
        session.kernels.doing("finding the disparities:".into());
        let [first, second] = [left.load(side)?, right.load(side)?];
        let found =
            stereo::disparity(engine, [&first.grey, &second.grey], method, disparities(side))?;

        let usual = USUAL_FOCAL_LENGTH * width.max(height) as f32;
        let focal_length =
            arguments.focal_length.unwrap_or(usual) * found.width as f32 / width as f32;
        let rig = Rig { focal_length, baseline: arguments.baseline };
        folder.write(DISPARITY, export::disparity_png(&found))?;
        folder.write(PICTURE, export::disparity_picture(&found))?;
        folder.write(CLOUD, export::point_cloud(&found, &first.colours, rig))?;

        let known = found.values.iter().filter(|&&value| value >= 0.0).count();
        let share = known as f64 / found.values.len() as f64;
        let searched = method.searched(disparities(side));
        session.kernels.say(&format!("{DISPARITY} ({})", session.limits.describe(left)))?;
        let range = export::disparity_range(&found).map_or(String::new(), |[far, near]| {
            format!(", nearly all from {far:.1} to {near:.1}")
        });
        session.kernels.say(&format!(
            "{:.1}% of its pixels have one of the {searched} disparities searched{range}",
            100.0 * share
        ))?;
        if share < 0.5 {
            session.kernels.say(
                "That is few. Are the views rectified and in the right order, and is \
                 --disparities high enough?",
            )?;
        }
        Ok(())
    })
}

fn method(arguments: &Stereo) -> Result<Method> {
    let Stereo { radius, samples, iterations, .. } = *arguments;
    match arguments.method {
        super::Method::Sgm => {
            ensure!(
                radius.or(samples).or(iterations).is_none(),
                "--radius, --samples and --iterations go with `--method patchmatch`"
            );
            Ok(Method::Sgm)
        }
        super::Method::Patchmatch => {
            let usual = PatchMatch::default();
            Ok(Method::PatchMatch(PatchMatch {
                radius: radius.unwrap_or(usual.radius),
                samples: samples.unwrap_or(usual.samples),
                iterations: iterations.unwrap_or(usual.iterations),
            }))
        }
    }
}
