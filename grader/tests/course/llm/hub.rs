//! `warpcamp generate`, on a model that it downloads.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::tiny::{Tiny, UNTIED};
use crate::program::{Outcome, run, warpcamp};

/// Serves the folder as `course/tiny`, and as `course/cut` with the weights broken off.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let (name, file) = path.split_once("/resolve/main/").unwrap();
            let (status, body) = match fs::read(folder.join(file)) {
                _ if !["/course/tiny", "/course/cut"].contains(&name) => (401, Vec::new()),
                Ok(body) => (200, body),
                Err(_) => (404, Vec::new()),
            };
            let length = body.len();
            let is_cut = name == "/course/cut" && file.ends_with(".safetensors");
            let head = format!("HTTP/1.1 {status} \r\nContent-Length: {length}\r\n\r\n");
            let sent = &body[..if is_cut { length / 2 } else { length }];
            stream.write_all(&[head.as_bytes(), sent].concat()).unwrap();
        }
    });
    address
}

/// An empty cache, but for the compiler.
fn fresh_cache(folder: &Path) {
    let store = warpcamp_toolchain::Store::locate().unwrap();
    fs::create_dir(folder).unwrap();
    fs::create_dir_all(store.toolchains()).unwrap();
    std::os::unix::fs::symlink(store.toolchains(), folder.join("toolchains")).unwrap();
}

#[test]
#[ignore = "slow"]
fn a_model_is_downloaded_once_and_a_broken_download_leaves_nothing() {
    let desk = tempfile::tempdir().unwrap();
    let cache = desk.path().join("cache");
    fresh_cache(&cache);
    Tiny { shards: 2, ..Tiny::PLAIN }.save(&desk.path().join("hub"));
    let hub = serve(desk.path().join("hub"));
    let generate = |model: &str, offline: &str| -> Outcome {
        let mut command = warpcamp("generate warps --tokens 8 --device emu:a100-40gb --model");
        command.arg(model).current_dir(desk.path()).env("HF_ENDPOINT", &hub).env("NO_PROXY", "*");
        run(command
            .env_remove("HF_TOKEN")
            .env("WARPCAMP_CACHE", &cache)
            .env("WARPCAMP_OFFLINE", offline))
    };

    for offline in ["0", "1"] {
        let outcome = generate("course/tiny", offline);
        assert!(outcome.stdout.starts_with(UNTIED), "{}", outcome.stderr);
    }
    let refusals = [
        ("course/other", "1", "WARPCAMP_OFFLINE"),
        ("course/other", "0", "Check the name"),
        ("../tiny", "0", "neither a folder nor a name"),
        ("course/cut", "0", "cannot download"),
    ];
    for (model, offline, cause) in refusals {
        let outcome = generate(model, offline);
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
    let kept = fs::read_dir(cache.join("models/course/cut")).unwrap().flatten();
    assert!(kept.into_iter().all(|file| file.path().extension().is_some_and(|it| it == "json")));
}

/// The tokens are those of transformers' `generate`, in BF16 and in FP32 alike.
#[test]
#[ignore = "needs Hugging Face"]
fn the_default_model_writes_what_it_does_in_transformers() {
    let desk = tempfile::tempdir().unwrap();
    let cache = desk.path().join("cache");
    fresh_cache(&cache);
    let mut command = warpcamp("generate --tokens 6 --json --device emu:a100-40gb");
    let outcome = run(command.arg("Once upon a time").env("WARPCAMP_CACHE", cache));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(report["tokens"], json!([28, 339, 436, 253, 1805, 555]));
}
