//! The `warpcamp` program, as its users run it.

mod advice;
mod cards;
mod class;
mod files;
mod fleet;
mod hidden_mistakes;
mod inspection;
mod kernels;
mod learner;
mod llm;
mod machine;
mod ml;
mod program;
mod programs;
mod reports;
mod rig;
mod run;
mod setup;
mod solve;
mod stored;
mod study;
mod timed_case;
mod timing;
mod triton;
mod vision;
mod web;
