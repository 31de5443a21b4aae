//! The parts of a [`crate::session::Session`]. Each owns its state, and none holds another.

pub mod block_cache;
pub mod call_log;
pub mod clock;
pub mod descriptors;
pub mod devices;
pub mod engine;
pub mod events;
pub mod graphs;
pub mod heap;
pub mod history;
pub mod image;
pub mod l2;
pub mod layout;
pub mod memory;
pub mod modules;
pub mod nccl;
pub mod pages;
pub mod polls;
pub mod pools;
pub mod races;
pub mod recorder;
pub mod recording;
pub mod streams;
pub mod tensors;
pub mod threads;
pub mod timers;
