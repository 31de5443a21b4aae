//! `warpcamp generate`

mod hub;
mod speed;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use warpcamp_llm::{Config, Decoder, Format, Tokenizer, Weights, stages};

use self::hub::Model;
use self::speed::Speed;
use super::kernels::{Choice, Kernels};
use crate::progress::Progress;
use crate::{Status, render};

/// How much of the text the spinner shows.
const SHOWN_TOKENS: usize = 8;

#[derive(Args)]
pub struct Generate {
    /// The start of the text
    prompt: String,
    /// A folder, or a name on Hugging Face to download
    #[arg(long, value_name = "MODEL", default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// Add at most this many tokens
    #[arg(long, value_name = "N", default_value = "16")]
    tokens: NonZeroUsize,
    /// Quantise the layers' weights to 4 bits
    #[arg(long)]
    int4: bool,
    #[command(flatten)]
    choice: Choice,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Generate, progress: &Progress) -> Result<Status> {
    let format = if arguments.int4 { Format::Int4 } else { Format::Bf16 };
    let kernels = Kernels::open(&arguments.choice, stages::of_exercises(format), progress)?;
    let kernels = kernels.and(stages::activation());

    // The small files come first, so that nobody waits for weights that cannot be used.
    let model = Model::find(&arguments.model, progress)?;
    let config = Config::read(model.with_file(Config::FILE)?, format)?;
    let tokenizer = Tokenizer::read(model.with_file(Tokenizer::FILE)?, &config)?;
    let mut text = tokenizer.encode(&arguments.prompt)?;
    let prompt_length = text.len();
    let longest = prompt_length.saturating_add(arguments.tokens.get());
    ensure!(prompt_length > 0, "the prompt is empty: give the model some text to continue");
    ensure!(
        longest <= config.context,
        "the prompt has {prompt_length} tokens and --tokens asks for {} more, but this model can be \
         run on {} in all",
        arguments.tokens,
        config.context
    );
    let folder = model.with_weights()?;
    progress.spin("reading the weights".into());
    let weights = Weights::read(folder, &config, format)?;
    progress.clear();

    kernels.run(|mut engine, device| {
        let mut decoder = Decoder::new(&config, &weights, longest);
        for (index, &token) in text[..prompt_length - 1].iter().enumerate() {
            kernels.doing(format!("token {} of the prompt's {prompt_length}:", index + 1));
            decoder.read(&mut engine, token)?;
        }
        // A server would take the prompt with other kernels, so its time says nothing.
        engine.take_usage();

        let mut cache_bytes = 0;
        while text.len() < longest {
            let latest = tokenizer.decode(&text[text.len().saturating_sub(SHOWN_TOKENS)..])?;
            let count = text.len() - prompt_length + 1;
            kernels.doing(format!("token {count} of {}, after {latest:?}:", arguments.tokens));
            let token = decoder.predict(&mut engine, text[text.len() - 1])?;
            cache_bytes += decoder.cache_bytes();
            text.push(token);
            if config.stops.contains(&token) {
                break;
            }
        }

        let (prompt, added) = text.split_at(prompt_length);
        let bytes = weights.bytes_per_token() + cache_bytes / added.len();
        let speed = Speed::of(&engine.take_usage(), added.len(), bytes, device)?;
        let whole = tokenizer.decode(&text)?;
        let format = if arguments.int4 { "INT4" } else { "BF16" };
        if arguments.json {
            let report = json!({
                "text": whole,
                "prompt_tokens": prompt,
                "tokens": added,
                "weights": format.to_lowercase(),
                "device": device.label(),
                "speed": speed,
            });
            return Ok(report.to_string());
        }
        let lines: Vec<_> = whole.lines().map(render::plain).collect();
        let heading = kernels.heading(device);
        let unknown = "  Some launches were measured and some emulated, so there is no total time.";
        let speed = speed.map_or(unknown.into(), |speed| speed.to_string());
        Ok(format!("{}\n\n{heading}, with {format} weights\n{speed}", lines.join("\n").trim_end()))
    })
}
