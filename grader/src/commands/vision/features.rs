//! `warpcamp sift` and `warpcamp match`

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use warpcamp_vision::export::{self, View};
use warpcamp_vision::pipeline::matching::{self, Match, Options};
use warpcamp_vision::pipeline::{Needs, sift};
use warpcamp_vision::{Engine, PhotoFile};

use super::Extraction;
use super::folder::Folder;
use super::session::Session;
use crate::Status;
use crate::progress::Progress;

const MATCHES: &str = "matches.txt";

struct Images<'a> {
    files: Vec<PhotoFile>,
    /// What COLMAP will know them by.
    names: Vec<&'a str>,
    arguments: &'a Extraction,
}

pub fn sift(arguments: &Extraction, progress: &Progress) -> Result<Status> {
    let images = Images::open(arguments)?;
    let session = Session::open(&arguments.settings, &sift::STAGES, progress)?;
    let folder = images.prepare(&session)?;
    session.run(&images.files, images.needs(&session, session.limits.side), |engine| {
        (0..images.files.len())
            .try_for_each(|index| images.extract(index, &session, engine, &folder).map(drop))
    })
}

pub fn matching(arguments: &Extraction, is_guided: bool, progress: &Progress) -> Result<Status> {
    let images = Images::open(arguments)?;
    let count = images.files.len();
    ensure!(count > 1, "matching takes two images or more");
    if let Some(name) = images.names.iter().find(|name| name.contains(char::is_whitespace)) {
        bail!(
            "COLMAP's list of matches cannot hold a name with a space, such as {name:?}; rename it"
        );
    }
    ensure!(!images.names.contains(&"matches"), "an image's features would overwrite {MATCHES}");

    let stages = [&sift::STAGES[..], &matching::stages(is_guided)].concat();
    let session = Session::open(&arguments.settings, &stages, progress)?;
    let folder = images.prepare(&session)?;
    let options = Options { is_guided, max_matches: session.limits.matches };
    let pairs: Vec<_> = (0..count).flat_map(|a| (a + 1..count).map(move |b| [a, b])).collect();
    let likely = |index: usize| {
        let size = images.files[index].size_within(session.limits.side);
        sift::likely_features(size, images.max_features(&session))
    };
    let needs = pairs.iter().map(|pair| matching::needs(pair.map(likely)));
    let needs = needs.fold(images.needs(&session, session.limits.side), Needs::then);

    session.run(&images.files, needs, |engine| {
        let views = (0..count).map(|index| images.extract(index, &session, engine, &folder));
        let views = views.collect::<Result<Vec<_>>>()?;
        let mut text = String::new();
        let mut found = Vec::new();
        for (index, &pair) in pairs.iter().enumerate() {
            let [a, b] = pair.map(|at| &views[at]);
            session.kernels.doing(format!("pair {} of {}:", index + 1, pairs.len()));
            let matches = matching::matches(engine, [&a.features, &b.features], options)?;
            session.kernels.say(&format!(
                "{} and {}: {} matches",
                a.name,
                b.name,
                matches.len()
            ))?;
            text += &export::colmap_matches([a, b], &matches);
            found.push(matches);
        }
        folder.write(MATCHES, text)?;
        for index in best_pairs(&pairs, &found, count) {
            let [a, b] = pairs[index].map(|at| &views[at]);
            let picture = export::matches_picture([a, b], &found[index]);
            folder.write(&format!("{}--{}.matches.png", a.name, b.name), picture)?;
        }
        Ok(())
    })
}

/// For each image, the pair in which it has most matches. All pairs would be too many to draw.
fn best_pairs(pairs: &[[usize; 2]], matches: &[Vec<Match>], images: usize) -> BTreeSet<usize> {
    let best = |image| {
        let its = (0..pairs.len()).filter(|&index| pairs[index].contains(&image));
        its.max_by_key(|&index| matches[index].len())
    };
    (0..images).filter_map(best).collect()
}

fn picture_name(image: &str) -> String {
    format!("{image}.keypoints.png")
}

impl<'a> Images<'a> {
    fn open(arguments: &'a Extraction) -> Result<Self> {
        let mut files = Vec::new();
        let mut names = Vec::new();
        let mut seen = HashMap::new();
        for path in &arguments.images {
            files.push(PhotoFile::open(path)?);
            let name = path.file_name().and_then(|name| name.to_str());
            let name =
                name.with_context(|| format!("the name of {} is not UTF-8", path.display()))?;
            if let Some(other) = seen.insert(name, path) {
                let other = other.display();
                let path = path.display();
                bail!(
                    "{other} and {path} have the same name, so their features would share a file"
                );
            }
            names.push(name);
        }
        Ok(Self { files, names, arguments })
    }

    fn max_features(&self, session: &Session) -> usize {
        self.arguments.max_features.unwrap_or(session.limits.features)
    }

    fn needs(&self, session: &Session, side: usize) -> Needs {
        let of = |file: &PhotoFile| sift::needs(file.size_within(side), self.max_features(session));
        self.files.iter().map(of).fold(Needs::default(), Needs::then)
    }

    fn prepare(&self, session: &Session) -> Result<Folder> {
        session.limits.admit(&session.kernels.devices, |side| self.needs(session, side), "")?;
        let folder = Folder::create(&self.arguments.settings.out, &self.files)?;
        for name in &self.names {
            folder.reserve(&picture_name(name))?;
        }
        Ok(folder)
    }

    /// Finds one image's features, and writes its files.
    fn extract(
        &self,
        index: usize,
        session: &Session,
        engine: &mut Engine,
        folder: &Folder,
    ) -> Result<View> {
        let file = &self.files[index];
        let name = self.names[index];
        let limit = self.max_features(session);
        session.kernels.doing(format!("image {} of {}, {name}:", index + 1, self.files.len()));
        let photo = file.load(session.limits.side)?;
        let features = sift::extract(engine, &photo.grey, limit)?;
        folder.write(&format!("{name}.txt"), export::colmap_features(&photo, &features))?;
        folder.write(&picture_name(name), export::keypoints_picture(&photo.grey, &features))?;
        let size = session.limits.describe(file);
        let count = features.len();
        let capped = if count == limit { ", the most allowed" } else { "" };
        session.kernels.say(&format!("{name} ({size}): {count} features{capped}"))?;
        Ok(View::new(name, &photo.grey, features))
    }
}
