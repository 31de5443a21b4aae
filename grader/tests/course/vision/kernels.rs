//! The judges that allow for order and rounding must still tell wrong from right.

use warpcamp::devices::Devices;
use warpcamp::progress::Progress;
use warpcamp_exercise::{Kernels, Submission};
use warpcamp_launch::Device;

use crate::program::{check, check_text, edited, expect, report, run, warpcamp};

#[track_caller]
fn is_wrong(exercise: &str, from: &str, to: &str, cause: &str) {
    expect(&check_text(exercise, edited(exercise, from, to)), "wrong", "mismatch", cause);
}

#[test]
#[ignore = "slow"]
fn slips_in_sift_are_caught() {
    is_wrong("sift-blur", "d <= radius ?", "d < radius ?", "out[0][0] is");
    is_wrong("sift-extrema", "EDGE_RATIO = 10.0f", "EDGE_RATIO = 12.0f", "is one too many");
    is_wrong(
        "sift-extrema",
        "3.0f;\nconstexpr float EDGE",
        "2.5f;\nconstexpr float EDGE",
        "missing",
    );
    is_wrong(
        "sift-orientation",
        "vote * (position - bin)",
        "vote * (position - bin > 0.5f)",
        "angles[",
    );
    is_wrong("sift-descriptor", "CLIP = 0.2f", "CLIP = 0.21f", "descriptors[");
}

#[test]
#[ignore = "slow"]
fn slips_in_matching_are_caught() {
    is_wrong("match-nearest", "all.second = max(all.second, part.z);", "", "nearest[");
    is_wrong(
        "match-mutual",
        "passes = is_distinct(back[i])",
        "passes = true",
        "should not be kept",
    );
    is_wrong("match-mutual", "MAX_ANGLE = 0.7f", "MAX_ANGLE = 0.68f", "is missing");
    is_wrong("match-guided", "<= max_error", "<= max_error + 0.1f", "nearest[");
}

#[test]
#[ignore = "slow"]
fn slips_in_stereo_are_caught() {
    is_wrong("stereo-sgm", "i > 0 ? up[i - 1] : NEVER", "NEVER", "costs[");
    is_wrong("stereo-sgm", "- best) > 1", "- best) > 2", "disparity[");
    is_wrong("stereo-patchmatch", "NEIGHBOURS = 8", "NEIGHBOURS = 4", "next[");
    is_wrong("stereo-patchmatch", "if (first <= NEIGHBOURS) base", "base", "next[");
}

#[test]
fn an_overrun_that_only_the_last_disparity_reaches_is_found() {
    let overrun = edited("stereo-sgm", "i < EACH; ++i) near", "i <= EACH; ++i) near");
    let report = check_text("stereo-sgm", overrun);
    expect(&report, "faulty", "out-of-bounds", "the local variable `sums`");
}

#[test]
#[ignore = "slow"]
fn the_last_of_equal_neighbours_is_as_good_as_the_first() {
    let last = edited("match-guided", "if (score > best)", "if (score >= best && score > 0)");
    assert_eq!(check_text("match-guided", last)["verdict"], "passed");
}

/// With seed 16, a corner of the photograph is black but for rounding errors.
#[test]
#[ignore = "slow"]
fn starters_and_solutions_that_round_are_right_on_other_parts_of_the_photographs() {
    let devices = Devices::open(&"emu:a100-40gb".parse().unwrap(), &Progress::default()).unwrap();
    for name in ["sift-extrema", "sift-orientation", "sift-descriptor", "stereo-patchmatch"] {
        let task = warpcamp::course::find(name).unwrap().kernel_task().unwrap();
        for text in [task.starter, task.solution] {
            let file = Submission::of_text(&format!("{name}.cu"), text);
            let kernels = Kernels::build(&devices.emulator, task.problem, &file).unwrap();
            for case in [16, 17].into_iter().flat_map(|seed| task.problem.small_cases(seed)) {
                let job = kernels.job(&*case).unwrap();
                let outputs = devices.emulator.time(&kernels.code, &job).unwrap().outputs;
                let verdict = case.judge(&outputs).map_err(|mismatch| mismatch.message);
                assert!(verdict.is_ok(), "{name} with {}: {verdict:?}", case.size());
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn the_solution_with_a_path_for_older_gpus_is_right_there() {
    let report = report(&mut warpcamp("check stereo-sgm --solution --device emu:t4"));
    assert_eq!(report["verdict"], "passed", "{report}");
}

#[test]
fn a_failed_check_pictures_where_the_result_differs() {
    let last_row = "if (top + y < height - (height > 30)) census";
    let slips = [
        ("if (top + y < height) census", last_row, "never written"),
        ("x] = bits;", "x] = bits ^ (top + y == 36);", "census[36][0] is"),
    ];
    for (from, to, cause) in slips {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.cu"), edited("stereo-census", from, to)).unwrap();
        let told = run(check("stereo-census --file mine.cu").current_dir(folder.path()));
        let name = "stereo-census-differences.png";
        let text = told.stdout + &told.stderr;
        assert!(text.contains(cause) && text.contains(name), "{text}");

        let picture = image::open(folder.path().join("stereo-census.out").join(name));
        let picture = picture.unwrap().into_rgb8();
        let is_red = |y| picture.get_pixel(200, y)[0] > picture.get_pixel(200, y)[1];
        assert!(is_red(picture.height() - 5) && !is_red(picture.height() / 2));
    }
}
