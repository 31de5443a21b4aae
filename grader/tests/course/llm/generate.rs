//! `warpcamp generate`, on a model in a folder.

use std::fs;
use std::path::PathBuf;

use safetensors::Dtype;
use serde_json::{Value, json};
use tempfile::TempDir;
use warpcamp_workspace::Workspace;

use super::tiny::{TIED, Tiny, UNTIED};
use crate::program::{Outcome, edited, run, warpcamp};

/// A folder with the model in `model`.
struct Desk(TempDir);

impl Desk {
    fn with(model: Tiny) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        model.save(&desk.path(""));
        desk
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join("model").join(file)
    }

    fn configure(&self, key: &str, value: Value) {
        let path = self.path("config.json");
        let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        config[key] = value;
        fs::write(path, config.to_string()).unwrap();
    }

    /// Makes the desk a workspace, if it is none yet, and `text` its file for an exercise.
    fn save(&self, name: &str, text: &str) {
        let workspace = Workspace::open(self.0.path()).unwrap();
        let workspace = workspace.unwrap_or_else(|| Workspace::create(self.0.path(), 0).unwrap());
        let exercise = warpcamp::course::find(name).unwrap();
        fs::create_dir_all(workspace.folder(exercise)).unwrap();
        fs::write(workspace.file(exercise), text).unwrap();
    }

    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> Outcome {
        let mut command = warpcamp(&format!("generate {arguments} --model model"));
        let outcome = run(command.args(["--device", "emu:a100-40gb"]).current_dir(self.0.path()));
        assert_eq!(outcome.status, status, "{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    /// For eight tokens after "warps".
    #[track_caller]
    fn report(&self, flags: &str) -> Value {
        serde_json::from_str(&self.run(&format!("warps --tokens 8 --json{flags}"), 0).stdout)
            .unwrap()
    }
}

#[test]
fn the_text_is_that_of_transformers_and_each_time_is_called_predicted() {
    let desk = Desk::with(Tiny::PLAIN);
    let told = desk.run("warps --tokens 8", 0).stdout;
    assert!(told.starts_with(&format!("{UNTIED}\n\nThe course's kernels on emu:a100")), "{told}");
    assert!(told.contains("predicted time") && told.contains("tokens/s, predicted"), "{told}");

    let speed = &desk.report("")["speed"];
    let stages = speed["stages"].as_array().unwrap().iter();
    let launches: Vec<_> = stages.map(|stage| json!([stage["name"], stage["launches"]])).collect();
    let expected =
        json!([["rmsnorm", 5], ["gemv", 9], ["rope", 2], ["attention-decode", 4], ["swiglu", 2]]);
    assert_eq!(json!(launches), expected);
    // Two layers, the head and five norms; and a cache of 5 to 12 tokens.
    let weights = 2 * (512 + 256 + 3 * 160) * 96 + 27 * 96 + 5 * 96;
    assert_eq!(speed["bytes"], 2 * weights + 1024 * 17 / 2);
}

#[test]
fn tied_weights_in_other_types_and_several_files_give_the_same_text() {
    for (dtype, shards) in [(Dtype::F16, 1), (Dtype::F32, 3)] {
        assert_eq!(Desk::with(Tiny { is_tied: true, dtype, shards }).report("")["text"], TIED);
    }
}

#[test]
fn a_stop_token_ends_the_text() {
    let desk = Desk::with(Tiny::PLAIN);
    desk.configure("eos_token_id", json!([0, 22]));
    assert_eq!(desk.report("")["tokens"], json!([13, 20, 13, 22]));
}

#[test]
fn int4_reads_fewer_bytes_and_keeps_a_clear_choice() {
    let desk = Desk::with(Tiny { is_tied: true, ..Tiny::PLAIN });
    let report = desk.report(" --int4");
    assert_eq!(report["tokens"][0], 1);
    let layers = 2 * (512 + 256 + 3 * 160) * 96;
    assert_eq!(report["speed"]["bytes"], layers * 9 / 16 + 2 * (27 + 5) * 96 + 1024 * 17 / 2);
}

#[test]
#[ignore = "slow"]
fn mine_runs_the_learners_kernels_for_better_or_worse() {
    let desk = Desk::with(Tiny::PLAIN);
    assert!(desk.run("warps --mine", 2).stderr.contains("warpcamp init"));
    for name in ["rmsnorm", "gemv", "rope", "attention-decode"] {
        desk.save(name, &warpcamp::course::find(name).unwrap().starter(0));
    }
    assert_eq!(desk.report(" --mine")["text"], UNTIED);

    desk.save("rope", &edited("rope", "- y * sines", "+ y * sines"));
    assert_ne!(desk.report(" --mine")["text"], UNTIED);

    let slips = [
        ("x * cosines.at[i] -", "x * cosines.at[i] / 0.0f -", "results that cannot be right"),
        ("head < end", "head <= end", "error[out-of-bounds]"),
    ];
    for (from, to, cause) in slips {
        desk.save("rope", &edited("rope", from, to));
        let told = desk.run("warps --mine", 1).stdout;
        assert!(told.contains(cause) && told.contains("warpcamp check rope"), "{told}");
    }
}

#[test]
fn what_cannot_be_run_is_refused_with_its_cause() {
    let refuses = |spoil: &dyn Fn(&Desk), arguments: &str, cause: &str| {
        let desk = Desk::with(Tiny::PLAIN);
        spoil(&desk);
        let told = desk.run(arguments, 2).stderr;
        assert_eq!(told.matches(cause).count(), 1, "{told}");
    };
    refuses(&|_| {}, "", "the prompt is empty");
    refuses(&|_| {}, "warps --tokens 60", "64 in all");
    refuses(&|desk| desk.configure("head_dim", json!(128)), "a", "128 dimensions");
    refuses(&|desk| desk.configure("vocab_size", json!(20)), "z", "token 25");
    refuses(&|desk| desk.configure("num_hidden_layers", json!(3)), "a", "model.layers.2.");
    refuses(&|desk| desk.configure("intermediate_size", json!(8)), "a", "shape [160, 96]");
    refuses(&|desk| fs::remove_file(desk.path("tokenizer.json")).unwrap(), "a", "tokenizer.json");
    let truncate = |desk: &Desk| {
        let file = fs::File::options().write(true).open(desk.path("model.safetensors"));
        file.unwrap().set_len(9000).unwrap();
    };
    refuses(&truncate, "a", "model.safetensors cannot be used");
}
