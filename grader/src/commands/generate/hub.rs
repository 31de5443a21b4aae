//! Finds a model's files: in a folder, or on Hugging Face by way of the cache.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use ureq::http::StatusCode;
use warpcamp_llm::{INDEX_FILE, SINGLE_FILE, shard_names};
use warpcamp_text::files::{Access, AtomicFile};

use crate::progress::Progress;

const HUB: &str = "https://huggingface.co";
/// For a connection, and then for the answer to begin.
const PATIENCE: Duration = Duration::from_secs(120);
const LARGE_BYTES: u64 = 10 << 20;

pub struct Model<'a> {
    folder: PathBuf,
    /// Where the folder's missing files come from.
    repository: Option<Repository<'a>>,
}

struct Repository<'a> {
    name: &'a str,
    is_offline: bool,
    progress: &'a Progress,
}

impl<'a> Model<'a> {
    pub fn find(model: &'a Path, progress: &'a Progress) -> Result<Self> {
        if model.is_dir() {
            return Ok(Self { folder: model.into(), repository: None });
        }
        let Some(name) = model.to_str().filter(|name| is_repository(name) && !model.exists())
        else {
            bail!(
                "{} is neither a folder nor a name on Hugging Face, which has the form OWNER/MODEL",
                model.display()
            );
        };
        let store = progress.store()?;
        let repository = Repository { name, is_offline: store.is_offline(), progress };
        Ok(Self { folder: store.root().join("models").join(name), repository: Some(repository) })
    }

    /// The folder, once this file has been fetched.
    pub fn with_file(&self, file: &str) -> Result<&Path> {
        if let Some(repository) = &self.repository {
            let is_there = repository.fetch(file, &self.folder)?;
            let name = repository.name;
            ensure!(is_there, "there is no folder {name}, and Hugging Face has no {name}/{file}");
        }
        Ok(&self.folder)
    }

    /// The folder, once the weights have been fetched, whether they are one file or several.
    pub fn with_weights(&self) -> Result<&Path> {
        let Some(repository) = &self.repository else { return Ok(&self.folder) };
        if !self.folder.join(INDEX_FILE).exists() && repository.fetch(SINGLE_FILE, &self.folder)? {
            return Ok(&self.folder);
        }
        let is_sharded = repository.fetch(INDEX_FILE, &self.folder)?;
        ensure!(is_sharded, "{} has no weights in the safetensors format", repository.name);
        for shard in shard_names(&self.folder)? {
            self.with_file(&shard)?;
        }
        Ok(&self.folder)
    }
}

fn is_repository(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Repository<'_> {
    /// Downloads a file unless the folder has it. `false` if the repository lacks it too.
    fn fetch(&self, file: &str, folder: &Path) -> Result<bool> {
        let name = self.name;
        let path = folder.join(file);
        if path.exists() {
            return Ok(true);
        }
        ensure!(
            !self.is_offline,
            "{} is missing, and WARPCAMP_OFFLINE forbids downloading it. Give --model a folder",
            path.display()
        );
        let hub = setting("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let failed = || format!("cannot download {url}");
        let settings = ureq::Agent::config_builder()
            .tls_config(warpcamp_classroom::client::tls()?)
            .http_status_as_error(false)
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE));
        let mut request = ureq::Agent::from(settings.build()).get(&url);
        if let Some(token) = setting("HF_TOKEN") {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = request.call().with_context(failed)?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_FOUND => return Ok(false),
            // The hub does not tell a stranger whether a private repository exists.
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!(
                "there is no folder {name}, and Hugging Face does not give out such a model. Check \
                 the name; if the model is gated or private, set HF_TOKEN"
            ),
            status => bail!("{}: the server answers {status}", failed()),
        }

        let body = response.into_body();
        let length = body.content_length().unwrap_or(0);
        if length > LARGE_BYTES {
            let size = HumanBytes(length);
            self.progress.note(&format!("Downloading {file} ({size}) into {}", folder.display()));
        }
        let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}")?;
        let bar = ProgressBar::new(length).with_style(style);
        let mut draft = AtomicFile::new(&path, Access::Default)?;
        let copied = io::copy(&mut bar.wrap_read(body.into_reader()), &mut draft);
        bar.finish_and_clear();
        copied.with_context(failed)?;
        draft.replace_durably()?;
        Ok(true)
    }
}
