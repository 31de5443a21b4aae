//! The estimates for PyTorch's eager operators, against published timings of them in FP32.

use anyhow::{Context, Result};
use serde::Deserialize;
use warpcamp_model::{Gpu, Seconds};
use warpcamp_runtime::{OperatorWork, Pipe};

use super::pages::{error_table, is_miss};
use super::{read, table};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operator {
    Linear,
    Bmm,
    Add,
    Gelu,
    Softmax,
    LayerNorm,
}

/// Its input is `batch` matrices of `m` by `n`. A product's other factor is `n` by `k`.
#[derive(Deserialize)]
struct Timing {
    operator: Operator,
    card: String,
    batch: u64,
    m: u64,
    n: u64,
    k: Option<u64>,
    seconds: f64,
}

pub struct Trial {
    timing: Timing,
    predicted: Seconds,
}

impl Operator {
    fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Bmm => "bmm",
            Self::Add => "add",
            Self::Gelu => "gelu",
            Self::Softmax => "softmax",
            Self::LayerNorm => "layer_norm",
        }
    }
}

impl Timing {
    /// As `python/warpcamp/pytorch/costs.py` counts it.
    fn work(&self) -> OperatorWork {
        let &Self { batch, m, n, .. } = self;
        let k = self.k.unwrap_or(0);
        let input = batch * m * n;
        let elements = match self.operator {
            Operator::Linear => input + n * k + k + batch * m * k,
            Operator::Bmm => input + batch * n * k + batch * m * k,
            Operator::Add => 3 * input,
            Operator::Gelu | Operator::Softmax => 2 * input,
            Operator::LayerNorm => 2 * (input + n + m),
        };
        OperatorWork { bytes: 4 * elements, operations: 2 * input * k, pipe: Pipe::Fp32 }
    }

    fn shape(&self) -> String {
        let sizes =
            [Some(self.batch).filter(|&batch| batch > 1), Some(self.m), Some(self.n), self.k];
        sizes.iter().flatten().map(u64::to_string).collect::<Vec<_>>().join(" × ")
    }
}

impl Trial {
    /// In percent.
    fn error(&self) -> f64 {
        100.0 * (self.predicted.0 / self.timing.seconds - 1.0)
    }
}

pub fn trials() -> Result<Vec<Trial>> {
    let cards: toml::Table = read("cards.toml")?.parse().context("in cards.toml")?;
    let predict = |timing: Timing| {
        let card = cards.get(&timing.card).and_then(toml::Value::as_table);
        let gpu = Gpu::from_toml(&card.context("cards.toml has no such card")?.to_string())?;
        Ok(Trial { predicted: timing.work().estimate(&gpu), timing })
    };
    table("operators.csv")?.into_iter().map(predict).collect()
}

/// Puts a table in place of each mark such as `{summary: operators}`.
pub fn fill(template: &str, trials: &[Trial]) -> String {
    let errors = |trials: &[Trial]| trials.iter().map(Trial::error).collect();
    let families = trials.chunk_by(|a, b| a.timing.operator == b.timing.operator);
    let families = families.map(|family| (family[0].timing.operator.name(), errors(family)));
    let summary = error_table(families.chain([("**all**", errors(trials))]));
    template
        .replace("{summary: operators}", summary.trim_end())
        .replace("{misses: operators}", &rows(trials.iter().filter(|it| is_miss(it.error()))))
        .replace("{rows: operators}", &rows(trials.iter()))
}

fn rows<'a>(trials: impl Iterator<Item = &'a Trial>) -> String {
    let mut text =
        "| Card | Operator | Sizes | Measured | Estimated | Error |\n|---|---|---|---|---|---|"
            .to_owned();
    for trial in trials {
        let Trial { timing, predicted } = trial;
        text += &format!(
            "\n| {} | `{}` | {} | {} | {predicted} | {:+.0}% |",
            timing.card,
            timing.operator.name(),
            timing.shape(),
            Seconds(timing.seconds),
            trial.error()
        );
    }
    text
}
