//! A manifest as a [`Problem`].

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use warpcamp_exercise::{Case, Dimension, Param, Problem, Signature};

use crate::answer::Answers;
use crate::case::AuthoredCase;
use crate::element::Element;
use crate::manifest::{Manifest, Setting};
use crate::reference::Reference;

/// Where a problem's inputs and right answers come from. For each buffer, the first that has it
/// counts. An input that none has is random.
#[derive(Default)]
pub struct Oracle {
    /// A bundle's, by each case's size.
    pub stored: BTreeMap<String, StoredCase>,
    /// The `.npy` files of the cases' data folders, by their paths.
    pub files: BTreeMap<String, Vec<u8>>,
    /// The text of `reference.py`.
    pub script: Option<String>,
    pub reference: Option<Reference>,
}

pub struct StoredCase {
    /// The `.npy` files of the inputs that are not random, by their buffers' names.
    pub inputs: BTreeMap<String, Vec<u8>>,
    pub answers: Answers,
}

#[derive(Clone)]
pub struct Authored {
    pub manifest: &'static Manifest,
    kernels: &'static [Signature],
    pub(crate) oracle: Arc<Oracle>,
    /// Why the inputs or the right answers could not be had. The check's verdict then means nothing.
    pub trouble: Arc<OnceLock<String>>,
}

impl Authored {
    /// Leaks the manifest: exercises last as long as the program, which loads only a few.
    pub fn new(manifest: Manifest, oracle: Oracle) -> Self {
        let manifest: &Manifest = Box::leak(Box::new(manifest));
        let params =
            manifest.parameters.iter().map(|one| Param::new(one.cpp_type().leak(), &one.name));
        let params = params.collect::<Vec<_>>().leak();
        let name = manifest.kernel.as_deref().unwrap_or_default();
        Self {
            manifest,
            kernels: vec![Signature { name, params }].leak(),
            oracle: Arc::new(oracle),
            trouble: Arc::default(),
        }
    }

    pub fn case(&self, setting: &Setting, seed: u64) -> AuthoredCase {
        AuthoredCase::new(self.clone(), setting.clone(), seed)
    }
}

impl Problem for Authored {
    fn kernels(&self) -> &'static [Signature] {
        self.kernels
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let cases = self.manifest.cases.public.iter().chain(&self.manifest.cases.secret);
        cases.map(|setting| Box::new(self.case(setting, seed)) as _).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        vec![Box::new(self.case(&self.manifest.cases.timed, seed))]
    }

    fn dimensions(&self) -> Vec<Dimension> {
        self.manifest.sizes().map(Dimension::new).collect()
    }

    /// A student's bundle has no reference to ask about any other.
    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let cases = &self.manifest.cases;
        let timed = self.case(&cases.timed, seed);
        if timed.size_values() == values && !timed.is_secret() {
            return Ok(Box::new(timed));
        }
        let sizes: Vec<_> = cases.public.iter().map(|case| self.manifest.size(case)).collect();
        Err(format!("it has answers only for its own cases: {}", sizes.join("; ")))
    }

    fn needs_solve(&self) -> bool {
        self.manifest.kernel.is_none()
    }

    /// Where there are types that tensor cores take without losing precision.
    fn allows_tensor_cores(&self) -> bool {
        let mut elements = self.manifest.parameters.iter().map(|parameter| parameter.element);
        elements.any(|element| !matches!(element, Element::Int | Element::Float))
    }
}
