//! A job's buffers in the emulator's memory.

use std::sync::Arc;

use warpcamp_emulator::{Buffer, DevicePtr, Instance, Memory, Watch, collect_in_huge_pages};

use crate::{DeviceCode, Failure, HostBuffer, Job, Output, Role};

/// A job that is ready to run, with the module's variables as they were compiled.
pub(crate) struct Loaded {
    /// A copy of it is cheap, since buffers are shared until they are written.
    pub memory: Memory,
    pub instance: Instance,
    /// One for each of the job's buffers.
    pub pointers: Vec<DevicePtr>,
}

impl Loaded {
    pub fn new(code: &DeviceCode, job: &Job) -> Result<Self, Failure> {
        let module = code.module()?;
        let mut memory = Memory::default();
        let instance = module.instantiate(&mut memory);
        let mut pointers = Vec::new();
        for buffer in &job.buffers {
            pointers.push(match buffer.role {
                Role::Constant => buffer
                    .copy_to_variable(module.variable(&instance, &buffer.name), &mut memory)?,
                _ => memory.allocate(buffer.emulated()),
            });
        }
        Ok(Self { memory, instance, pointers })
    }

    /// The job's outputs in `memory`, which is this job's or a copy of it.
    pub fn outputs(&self, job: &Job, memory: &Memory) -> Vec<Output> {
        let output = |(index, host): (usize, &HostBuffer)| {
            let buffer = memory.buffer(self.pointers[index]).expect("it was allocated");
            Output::of_emulated(index, host, buffer)
        };
        job.outputs().map(output).collect()
    }
}

impl HostBuffer {
    /// As the emulator holds it before the first launch.
    pub fn emulated(&self) -> Buffer {
        let words = match self.role.filling() {
            // Zeros take no memory until they are written.
            Some(0) => Arc::new(vec![0; self.words]),
            Some(word) => Arc::new(collect_in_huge_pages(std::iter::repeat_n(word, self.words))),
            None => self.contents.clone(),
        };
        Buffer {
            read_only: self.role == Role::Input,
            is_output: matches!(self.role, Role::Output | Role::List),
            is_total: matches!(self.role, Role::Total | Role::InPlace),
            bytes: self.bytes,
            watch: self
                .watched
                .map(|index| Box::new(Watch::new((index * self.element_bytes) as u64))),
            ..Buffer::new(&self.name, words)
        }
    }

    /// Fills the start of a [`Role::Constant`]'s variable, if the module has one that is so large.
    pub fn copy_to_variable(
        &self,
        variable: Option<DevicePtr>,
        memory: &mut Memory,
    ) -> Result<DevicePtr, Failure> {
        match variable {
            Some(address) if memory.write(address, bytemuck::cast_slice(&self.contents)) => {
                Ok(address)
            }
            _ => Err(Failure::NoConstant { name: self.name.clone(), words: self.words }),
        }
    }
}
