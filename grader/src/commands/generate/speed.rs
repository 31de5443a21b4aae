//! What one new token takes, against what the memory allows.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use warpcamp_exercise::Usage;
use warpcamp_launch::{Basis, Bound, Device};
use warpcamp_model::Seconds;
use warpcamp_text::layout;

/// Each figure is the mean for one new token.
#[derive(Serialize)]
pub struct Speed {
    basis: Basis,
    stages: Vec<Stage>,
    seconds: f64,
    tokens_per_second: f64,
    /// Of the weights and the KV cache.
    bytes: usize,
    bytes_per_second: f64,
    limit_tokens_per_second: f64,
}

#[derive(Serialize)]
struct Stage {
    name: &'static str,
    launches: usize,
    seconds: f64,
}

impl Speed {
    /// `None` unless the device timed every launch: measured and predicted times are never added.
    pub fn of(
        usage: &[Usage],
        tokens: usize,
        bytes: usize,
        device: &dyn Device,
    ) -> Result<Option<Self>> {
        let basis = device.basis();
        let mut stages = Vec::new();
        for one in usage {
            let seconds = match (basis, one.measured, one.predicted) {
                (Basis::Measured, Some(seconds), None)
                | (Basis::Predicted, None, Some(seconds)) => seconds / tokens as f64,
                _ => return Ok(None),
            };
            stages.push(Stage { name: one.stage, launches: one.launches / tokens, seconds });
        }
        let seconds = stages.iter().map(|stage| stage.seconds).sum();
        let bytes_per_second = device.ceiling(Bound::Bandwidth)?.per_second;
        Ok(Some(Self {
            basis,
            stages,
            seconds,
            tokens_per_second: 1.0 / seconds,
            bytes,
            bytes_per_second,
            limit_tokens_per_second: bytes_per_second / bytes as f64,
        }))
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { basis, tokens_per_second, limit_tokens_per_second, .. } = *self;
        let launches = self.stages.iter().map(|stage| stage.launches).sum();
        let all = Stage { name: "all", launches, seconds: self.seconds };
        let row = |stage: &Stage| {
            let share = format!("{:.1}%", 100.0 * stage.seconds / self.seconds);
            let time = Seconds(stage.seconds).to_string();
            vec![stage.name.into(), stage.launches.to_string(), time, share]
        };
        let time = format!(">{basis} time");
        let header = ["for each token", ">launches", &time, ">share"];
        for line in layout::table(&header, self.stages.iter().chain([&all]).map(row)) {
            writeln!(out, "  {line}")?;
        }
        writeln!(out, "\n  speed  {tokens_per_second:.0} tokens/s, {basis}")?;
        writeln!(
            out,
            "  limit  {limit_tokens_per_second:.0} tokens/s = {:.0} GB/s ÷ {:.1} MB of weights and KV \
             cache",
            self.bytes_per_second / 1e9,
            self.bytes as f64 / 1e6
        )?;
        write!(
            out,
            "  share  {:.1}% of the limit",
            100.0 * tokens_per_second / limit_tokens_per_second
        )
    }
}
