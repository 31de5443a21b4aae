//! One case of an own exercise: its inputs and its right answers, each made when first asked for.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::json;
use sha2::{Digest, Sha256};
use warpcamp_exercise::{
    Arg, Case, Expected, HostBuffer, Mismatch, Output, Role, Work, each_element,
};

use crate::answer::{Answer, Answers};
use crate::element::{Element, little_endian};
use crate::manifest::{Buffer, Layout, Parameter, Setting, Use};
use crate::npy;
use crate::numpy::Call;
use crate::problem::Authored;

const SECRET_TROUBLE: &str =
    "the reference fails in a secret case: `warpcamp author check` says how";

/// The bytes of some buffers, by their names.
type Contents = BTreeMap<String, Vec<u8>>;

pub struct AuthoredCase {
    problem: Authored,
    setting: Setting,
    pub layout: Layout,
    seed: u64,
    inputs: OnceLock<Inputs>,
    answers: OnceLock<Result<Answers, String>>,
}

struct Inputs {
    buffers: Vec<HostBuffer>,
    /// The names of those that are not random, or why they could not be had.
    given: Result<Vec<String>, String>,
}

impl AuthoredCase {
    pub(crate) fn new(problem: Authored, setting: Setting, seed: u64) -> Self {
        let layout = problem.manifest.layout(&setting.scalars).expect("the cases are validated");
        Self { problem, setting, layout, seed, inputs: OnceLock::new(), answers: OnceLock::new() }
    }

    pub fn answers(&self) -> Result<&Answers, String> {
        let answers = self.answers.get_or_init(|| {
            self.inputs().given.clone()?;
            match self.problem.oracle.stored.get(&self.size()) {
                Some(stored) if self.are_whole(&stored.answers) => Ok(stored.answers.clone()),
                _ => self.work_out_answers(),
            }
        });
        answers.as_ref().map_err(|problem| format!("{problem} (with {})", self.size()))
    }

    /// The `.npy` file of each input that is not random, by its buffer's name.
    pub fn given_inputs(&self) -> BTreeMap<String, Vec<u8>> {
        let given = self.inputs().given.as_deref().unwrap_or_default();
        let chosen = self.input_bytes().filter(|(buffer, _)| given.contains(&buffer.name));
        chosen.map(|(buffer, bytes)| (buffer.name.clone(), npy::write(bytes, buffer))).collect()
    }

    fn inputs(&self) -> &Inputs {
        self.inputs.get_or_init(|| {
            let mut contents = self.read_inputs();
            let given =
                contents.as_ref().map(|it| it.keys().cloned().collect()).map_err(Clone::clone);
            let make = |buffer: &Buffer| {
                let bytes = contents.as_mut().ok().and_then(|all| all.remove(&buffer.name));
                self.host_buffer(buffer, bytes)
            };
            Inputs { buffers: self.layout.buffers.iter().map(make).collect(), given }
        })
    }

    fn input_bytes(&self) -> impl Iterator<Item = (&Buffer, &[u8])> {
        let pairs = self.layout.buffers.iter().zip(&self.inputs().buffers);
        let inputs = pairs.filter(|(buffer, _)| buffer.used_as.is_input());
        inputs.map(|(buffer, host)| (buffer, &bytemuck::cast_slice(&host.contents)[..host.bytes]))
    }

    fn host_buffer(&self, buffer: &Buffer, given: Option<Vec<u8>>) -> HostBuffer {
        let role = match buffer.used_as {
            Use::Input => Role::Input,
            Use::Output => Role::Output,
            Use::InPlace => Role::InPlace,
            Use::Total => Role::Total,
            Use::Scratch => Role::Scratch,
        };
        let bytes = match buffer.used_as.is_input() {
            true => given.unwrap_or_else(|| self.random_contents(buffer)),
            false => Vec::new(),
        };
        let words = bytes.chunks(4).map(|word| little_endian(word) as u32).collect();
        let Buffer { name, length, element, .. } = buffer;
        HostBuffer::of_elements(name, role, *length, element.bytes(), Arc::new(words))
    }

    fn read_inputs(&self) -> Result<Contents, String> {
        let stored = self.problem.oracle.stored.get(&self.size());
        let mut contents = Contents::new();
        for buffer in self.buffers_that(Use::is_input) {
            let bytes = match stored.and_then(|stored| stored.inputs.get(&buffer.name)) {
                Some(file) => {
                    Some(npy::read(file, buffer).map_err(|why| format!("an input {why}"))?)
                }
                None => self.read_file(buffer, &buffer.input_file())?,
            };
            contents.extend(bytes.map(|bytes| (buffer.name.clone(), bytes)));
        }
        self.fill_from_script(&mut contents, "inputs", Use::is_input, Vec::new())?;
        Ok(contents)
    }

    fn work_out_answers(&self) -> Result<Answers, String> {
        let mut contents = Contents::new();
        for buffer in self.buffers_that(Use::is_output) {
            let bytes = self.read_file(buffer, &buffer.answer_file())?;
            contents.extend(bytes.map(|bytes| (buffer.name.clone(), bytes)));
        }
        self.fill_from_script(
            &mut contents,
            "reference",
            Use::is_output,
            self.input_bytes().collect(),
        )?;
        if let Some(reference) = &self.problem.oracle.reference
            && self.lacks(&contents, Use::is_output)
        {
            for output in reference.outputs(&self.problem, self)? {
                let bytes =
                    &bytemuck::cast_slice(&output.words)[..output.length * output.element_bytes];
                let name = self.layout.buffers[output.buffer].name.clone();
                contents.entry(name).or_insert_with(|| bytes.to_vec());
            }
        }
        let outputs =
            self.layout.buffers.iter().enumerate().filter(|(_, it)| it.used_as.is_output());
        let answer = |(index, Buffer { name, element, .. }): (usize, &Buffer)| {
            let bytes =
                contents.remove(name).ok_or(format!("there are no answers for `{name}`"))?;
            Ok(Answer::whole(index, element.bytes(), bytes))
        };
        outputs.map(answer).collect()
    }

    fn buffers_that(&self, is_wanted: fn(Use) -> bool) -> impl Iterator<Item = &Buffer> {
        self.layout.buffers.iter().filter(move |buffer| is_wanted(buffer.used_as))
    }

    fn lacks(&self, contents: &Contents, is_wanted: fn(Use) -> bool) -> bool {
        self.buffers_that(is_wanted).any(|buffer| !contents.contains_key(&buffer.name))
    }

    /// `None` unless the case has a data folder with a file of this name.
    fn read_file(&self, buffer: &Buffer, name: &str) -> Result<Option<Vec<u8>>, String> {
        let Some(folder) = &self.setting.data_folder else { return Ok(None) };
        let path = format!("{folder}/{name}");
        let file = self.problem.oracle.files.get(&path);
        file.map(|file| npy::read(file, buffer).map_err(|why| format!("{path} {why}"))).transpose()
    }

    /// Adds what `function` gives of the buffers that `contents` still lacks.
    fn fill_from_script(
        &self,
        contents: &mut Contents,
        function: &'static str,
        is_wanted: fn(Use) -> bool,
        arrays: Vec<(&Buffer, &[u8])>,
    ) -> Result<(), String> {
        let script = self.problem.oracle.script.as_ref();
        let Some(source) = script.filter(|_| self.lacks(contents, is_wanted)) else {
            return Ok(());
        };
        let parameters = self.problem.manifest.parameters.iter();
        let scalars = parameters.filter_map(|parameter| {
            let value = match self.arg(parameter) {
                Arg::Int(value) => json!(value),
                Arg::Float(value) => json!(f64::from(value)),
                Arg::Double(value) => json!(value),
                Arg::Buffer(_) => return None,
            };
            Some((parameter.name.as_str(), value))
        });
        let wanted = self.buffers_that(is_wanted).collect();
        let seed = self.seed_for(function);
        let call = Call { source, function, scalars: scalars.collect(), seed, arrays, wanted };
        for (name, bytes) in call.make()? {
            contents.entry(name).or_insert(bytes);
        }
        Ok(())
    }

    /// Whether stored answers reach to the end of every output.
    fn are_whole(&self, answers: &Answers) -> bool {
        let is_covered = |(index, buffer): (usize, &Buffer)| {
            let last = |answer: &Answer| buffer.length - 1 - (buffer.length - 1) % answer.stride;
            !buffer.used_as.is_output()
                || answers.iter().any(|one| {
                    one.buffer == index && one.stride > 0 && one.bits(last(one)).is_some()
                })
        };
        self.layout.buffers.iter().enumerate().all(is_covered)
    }

    fn answer(&self, buffer: usize) -> Option<&Answer> {
        self.answers().ok()?.iter().find(|answer| answer.buffer == buffer)
    }

    fn arg(&self, parameter: &Parameter) -> Arg {
        let buffer = self.layout.buffers.iter().position(|one| one.name == parameter.name);
        let value = || self.setting.scalars[&parameter.name];
        match (buffer, parameter.element) {
            (Some(index), _) => Arg::Buffer(index),
            (None, Element::Int) => Arg::Int(value() as i32),
            (None, Element::Double) => Arg::Double(value()),
            (None, _) => Arg::Float(value() as f32),
        }
    }

    /// The student reads why their grade is held.
    fn note_trouble(&self, problem: &str) {
        let trouble = if self.is_secret() { SECRET_TROUBLE } else { problem };
        _ = self.problem.trouble.set(trouble.into());
    }

    /// The first 48 bits of a digest. A bundle's stored answers depend on it, so it never changes.
    fn seed_for(&self, name: &str) -> u64 {
        let mut hasher = Sha256::new();
        for part in [&self.seed.to_string(), name, &self.size()] {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        hasher.finalize()[..6].iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte))
    }

    /// SplitMix64, spelled out: a bundle's stored answers depend on these exact numbers.
    fn random_contents(&self, buffer: &Buffer) -> Vec<u8> {
        let Buffer { name, element, length, range: [low, high], .. } = buffer;
        let mut state = self.seed_for(name);
        let next = |_| {
            state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            let share = ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64;
            match element.is_integer() {
                true => (low + share * (high - low + 1.0)).floor(),
                false => low + share * (high - low),
            }
        };
        element.encode((0..*length).map(next))
    }
}

impl Case for AuthoredCase {
    fn size(&self) -> String {
        self.problem.manifest.size(&self.setting)
    }

    fn size_values(&self) -> Vec<usize> {
        self.problem.manifest.sizes().map(|name| self.setting.scalars[name] as usize).collect()
    }

    fn is_secret(&self) -> bool {
        let cases = &self.problem.manifest.cases;
        cases.secret.contains(&self.setting) && !cases.public.contains(&self.setting)
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let Inputs { buffers, given } = self.inputs();
        if let Err(problem) = given {
            self.note_trouble(problem);
        }
        buffers.clone()
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        self.problem.manifest.parameters.iter().map(|parameter| self.arg(parameter)).collect()
    }

    fn work(&self) -> Work {
        let Layout { bytes, operations, tensor_operations, .. } = self.layout;
        Work { tensor_operations, ..Work::fp32(bytes, operations) }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        self.answers().inspect_err(|problem| self.note_trouble(problem))?;
        each_element(self, outputs)?;
        let compared = |output: &Output| {
            let stride = self.answer(output.buffer).map_or(1, |answer| answer.stride);
            output.written().filter(|index| index.is_multiple_of(stride)).count() as u64
        };
        Ok(outputs.iter().map(compared).sum())
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let answer = self.answer(buffer);
        let element = self.layout.buffers[buffer].element;
        let expected = |&index: &usize| {
            let Some(bits) = answer.and_then(|answer| answer.bits(index)) else {
                return Expected { value: 0.0, tolerance: f64::INFINITY };
            };
            let value = element.value(bits);
            let tolerance = match element.is_integer() || !value.is_finite() {
                true => 0.0,
                false => self.layout.absolute + self.layout.relative * value.abs(),
            };
            Expected { value, tolerance }
        };
        indices.iter().map(expected).collect()
    }

    fn is_integer(&self, buffer: usize) -> bool {
        self.layout.buffers[buffer].element.is_integer()
    }

    fn value(&self, buffer: usize, bits: u64) -> f64 {
        self.layout.buffers[buffer].element.value(bits)
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        Some(self.layout.buffers[buffer].shape.clone())
    }
}
