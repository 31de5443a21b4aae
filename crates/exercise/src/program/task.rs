//! What a program exercise is made of.

use std::sync::Arc;

use warpcamp_diagnostics::Finding;
use warpcamp_runtime::{Brief, Handover, Input, Outcome, Wanted};

pub struct ProgramTask {
    pub extension: &'static str,
    pub starter: &'static str,
    pub solution: &'static str,
    /// For a script that is not run by itself: the Python that imports it and uses what it defines.
    pub harness: Option<&'static str>,
    pub gpus: usize,
    /// It calls one of NVIDIA's libraries, which a machine with a GPU may not have.
    pub needs_library: bool,
    /// The last is the one that is timed. All that are not timed run under the whole sanitizer.
    pub cases: &'static [fn(u64) -> ProgramCase],
    pub target: Option<Target>,
    /// What the task asks beyond right results. It sees the last case's run.
    pub rule: fn(&Outcome) -> Option<Finding>,
}

/// As set on `emu:a100-40gb`.
#[derive(Clone, Copy)]
pub struct Target {
    /// The starter's time, divided by the program's.
    pub speedup: f64,
    pub busy: Option<f64>,
}

#[derive(Default)]
pub struct ProgramCase {
    pub brief: Brief,
    /// One for each result. An empty one is to be whatever the starter gives.
    pub expected: Vec<Vec<f64>>,
    /// How far a result may be from its reference, as a share of the largest of those.
    pub tolerance: f64,
    /// Those that the model itself needs, if it is a training run whose MFU is to be shown.
    pub model_operations: Option<f64>,
}

impl ProgramTask {
    /// For an exercise to fill in. Its module gives the GPUs, the cases and the rule, and its
    /// folder gives the rest.
    pub const CUDA: Self = Self {
        extension: "cu",
        starter: "",
        solution: "",
        harness: None,
        gpus: 1,
        needs_library: false,
        cases: &[],
        target: None,
        rule: |_| None,
    };

    pub(super) fn is_script(&self) -> bool {
        self.extension == "py"
    }

    /// The last case's inputs, and how many GPUs it has.
    pub fn inputs(&self) -> Option<(Brief, usize)> {
        Some((self.cases.last()?(0).brief, self.gpus))
    }
}

impl ProgramCase {
    pub fn of(sizes: &[(&'static str, usize)]) -> Self {
        let brief = Brief { sizes: sizes.into(), ..Brief::default() };
        Self { brief, tolerance: 1e-4, ..Self::default() }
    }

    /// Such as "n = 5".
    pub fn size(&self) -> String {
        let sizes = self.brief.sizes.iter().map(|(name, size)| format!("{name} = {size}"));
        sizes.collect::<Vec<_>>().join(", ")
    }

    pub fn words(mut self, name: &'static str, words: Vec<u32>, handover: Handover) -> Self {
        self.brief.inputs.push(Input { name, words: Arc::new(words), handover, is_timed: true });
        self
    }

    pub fn input(self, name: &'static str, values: &[f32], handover: Handover) -> Self {
        self.words(name, values.iter().map(|value| value.to_bits()).collect(), handover)
    }

    /// An input on the host that may be read before the clock starts.
    pub fn parameters(self, name: &'static str, values: &[f32]) -> Self {
        self.input(name, values, Handover::Host).untimed()
    }

    /// The last input may be read before the clock starts.
    pub fn untimed(mut self) -> Self {
        self.brief.inputs.last_mut().expect("there is an input").is_timed = false;
        self
    }

    pub fn result(mut self, name: &'static str, expected: Vec<f64>, handover: Handover) -> Self {
        self.brief.wanted.push(Wanted { name, count: expected.len(), handover });
        self.expected.push(expected);
        self
    }

    /// A result on the host, where the starter is right and only slow.
    pub fn starters_result(mut self, name: &'static str, count: usize) -> Self {
        self.brief.wanted.push(Wanted { name, count, handover: Handover::Host });
        self.expected.push(Vec::new());
        self
    }

    pub(super) fn needs_starters_results(&self) -> bool {
        self.brief.wanted.iter().zip(&self.expected).any(|(it, known)| it.count > known.len())
    }

    pub(super) fn adopt_results(&mut self, starter: &Outcome) {
        let results = starter.ledger.iter().flat_map(|ledger| &ledger.results);
        for (expected, result) in self.expected.iter_mut().zip(results).filter(|it| it.0.is_empty())
        {
            let value = |bits: &Option<u32>| f64::from(bits.map_or(f32::NAN, f32::from_bits));
            *expected = result.iter().map(value).collect();
        }
    }
}
