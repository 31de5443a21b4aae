//! A few cheap rows of the accuracy table, each of which needs one part of the model.

use std::process::Command;

#[test]
fn predictions_are_within_a_third_of_published_times() {
    let cases = [
        ("chase A40", 3, "a lone block has the whole L1"),
        ("reduce_halving", 1, "guarded instructions are issued"),
        ("reduce_atomic", 1, "atomics on floats are slower"),
        ("histogram_words_shared", 3, "neighbouring atomics share a queue"),
        ("flash_d128_128x64_causal", 2, "blocks of every length are sampled"),
    ];
    for (words, count, reason) in cases {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcamp-measure"));
        let output = command.arg("accuracy").args(words.split(' ')).output().unwrap();
        let table = String::from_utf8_lossy(&output.stdout);
        let rows = table.lines().filter(|line| line.contains('`'));
        let cells = rows.filter_map(|row| row.strip_suffix("% |")?.rsplit(' ').next());
        let errors: Vec<f64> = cells.map(|error| error.parse().unwrap()).collect();
        assert_eq!(errors.len(), count, "{table}{}", String::from_utf8_lossy(&output.stderr));
        assert!(errors.iter().all(|error| error.abs() < 33.0), "{reason}:\n{table}");
    }
}
