//! `class grade`, `class override` and `class replay`

use std::process::Stdio;

use serde_json::json;

use super::{BINARY, Class, Running, SECRET, all_text, mentions, replaced, wait_for, zip};
use crate::cards::MockCard;
use crate::program::run;

const DEADLINE: &str = r#"
[deadline]
due = "2027-03-01 23:59"
time_zone = "America/New_York"
penalty_per_day = 0.1
extensions = { dee = 2027-03-05, nobody = 2027-03-05 }"#;

#[test]
fn a_class_is_scored_regraded_overridden_and_replayed() {
    let class = Class::new("slow_credit = 0.25", DEADLINE);
    let with_header = replaced(&class.right(), "<warpcamp.cuh>", "\"../lib/mine.cuh\"");
    class.write("in/ann/Lab 1/src/SCALE.CU", with_header);
    class.write("in/ann/Lab 1/lib/mine.cuh", "#include <warpcamp.cuh>\n");
    class.write("in/ann/.warpcamp/attempts/scale.cu", class.wrong());
    class.write("in/bob.zip", zip(&[("deep/er/scale.cu", class.slow().as_bytes())]));
    for student in ["cyd", "dee", "=SUM(A1)"] {
        class.write(&format!("in/{student}/scale.cu"), class.right());
    }
    class.write("in/eve/scale.cu", class.wrong());
    class.write("in/fay/scale.cu", class.unsupported());
    class.write("in/gus/report.pdf", "");
    class.write("in/hal.zip", "cut short");
    // Ann is on time by her own clock, and not by UTC's.
    let times = "student,submitted\nann,2027-03-02T04:30:00Z\ncyd,03.03.2027 00:10\n\
                 dee,2027/03/05 11:00 PM\nbobb,2027-03-09 10:00";
    class.write("times.csv", times);

    let first = class.grade("--times times.csv", 2);
    for (student, mark) in [
        ("ann", "20 passed"),
        ("bob", "5 too-slow"),
        ("cyd", "16 passed"),
        ("dee", "20 passed"),
        ("'=SUM(A1)", "20 passed"),
        ("eve", "0 wrong"),
        ("fay", " unsupported"),
        ("gus", "0 missing"),
        ("hal", " held"),
    ] {
        assert_eq!(class.mark(student, "scale"), mark, "{student}");
    }
    assert_eq!(class.table("out/grades.csv")["fay"]["total"], "");
    mentions(&first.stderr, &["Files: 7. To check: 5.", "5 of 5 checks are done"]);
    let (_, held) = first.stdout.split_once("Held for you").unwrap();
    mentions(held, &["fay, scale: unsupported", "hal, scale"]);
    mentions(&first.stdout, &["1 × mismatch in scale", "extensions fit no submission: nobody"]);
    mentions(&first.stdout, &["rows of the times fit no submission: bobb"]);
    mentions(&class.feedback("cyd"), &["16 of 20 points", "2 days late", "predicted"]);
    mentions(&class.feedback("eve"), &["error[mismatch]", "out[0] is"]);
    assert!(!all_text(&class.path("out/students")).contains(SECRET));

    let results = class.json("out/students/bob/results.json");
    assert_eq!((&results["score"], &results["output_format"]), (&json!(5.0), &json!("text")));
    assert_eq!(results["tests"][0]["max_score"], 20.0);
    assert_eq!(class.json("out/students/fay/results.json")["tests"][0].get("score"), None);

    for (call, status) in [
        ("fay scale --points 18 --reason textures", 0),
        ("hal scale --points 0 --reason empty", 0),
        ("eve scale --points 21 --reason generous", 2),
        ("eva scale --points 1 --reason typo", 2),
    ] {
        assert_eq!(class.run(&format!("class override out {call}")).status, status, "{call}");
    }
    // Only Eve's file is new. Fay's is tried again, since it has no verdict of its own.
    class.write("in/eve/scale.cu", BINARY);
    class.edit("assignment.toml", "scale = 20", "scale = 40");
    mentions(&class.grade("--times times.csv", 0).stderr, &["To check: 2."]);
    assert_eq!(class.mark("bob", "scale"), "10 too-slow");
    assert_eq!(class.mark("eve", "scale"), "0 compile-error");
    assert_eq!(class.mark("fay", "scale"), "18 unsupported");
    mentions(&class.feedback("fay"), &["set by the instructor: textures"]);
    assert_eq!(class.run("class override out fay scale --withdraw --reason no").status, 0);
    assert_eq!(class.mark("fay", "scale"), " unsupported");

    for folder in ["in", "scale"] {
        std::fs::remove_dir_all(class.path(folder)).unwrap();
    }
    let replay = class.run("class replay out ann");
    assert_eq!(replay.status, 0, "{}", replay.stderr);
    mentions(&replay.stdout, &["passed", "the same in every figure", "nvrtc-13."]);
}

#[test]
fn a_replay_shows_a_record_that_was_tampered_with() {
    let class = Class::new("", "");
    class.write("in/ann/scale.cu", BINARY);
    class.grade("", 0);
    let roster = class.json("out/records/roster.json");
    let key = roster["students"][0]["items"]["scale"]["check"].as_str().unwrap();
    class.edit(&format!("out/records/checks/{key}.json"), "compile-error", "passed");
    let replay = class.run("class replay out ann scale");
    assert_eq!(replay.status, 1);
    mentions(&replay.stdout, &["it was passed, and now it is compile-error"]);
}

#[test]
fn a_killed_run_resumes() {
    let class = Class::new("", "");
    for index in 0..8 {
        class.write(&format!("in/s{index}/scale.cu"), format!("int x = {index} +;"));
    }
    let records = || {
        let files = class.path("out/records/checks").read_dir().into_iter().flatten();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.ends_with(".json") && !name.contains("request")).count()
    };
    let mut command = class.grading("--jobs 1");
    let first = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_for("two records", || (records() >= 2).then_some(()));
    drop(first);

    let left = 8 - records();
    mentions(&class.grade("", 0).stderr, &[&format!("To check: {left}.")]);
    let grades = class.table("out/grades.csv");
    assert_eq!(grades.values().filter(|row| row["scale verdict"] == "compile-error").count(), 8);
}

#[test]
fn with_no_assignment_the_exercises_are_those_handed_in_and_copies_keep_their_score() {
    let class = Class::new("", "");
    // A syntax error keeps the check short, and hides no copy.
    let solution = warpcamp::course::find("matmul").unwrap().solution(0) + "\n@";
    class.write("in/ann/Matmul (2).cu", solution.replace("row", "r").replace("  ", "\t"));
    class.write("in/ann/matmul.cu", BINARY);
    class.write("in/bob/Vector_Add.cu.txt", BINARY);
    class.write("in/README.txt", "");
    let outcome = class.run("class grade in --out in/out");
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    mentions(&outcome.stdout, &["like the solution: ann", "no student: README.txt"]);
    mentions(&outcome.stdout, &[r#""Matmul (2).cu" was graded, and not ["matmul.cu"]"#]);
    let expected = "student,name,total,maximum,vector-add,vector-add verdict,matmul,matmul verdict,\
                    days late,notes\nann,ann,0,20,0,missing,0,compile-error,0,\n\
                    bob,bob,0,20,0,compile-error,0,missing,0,\n";
    assert_eq!(class.read("in/out/grades.csv"), expected);
    mentions(&class.run("class grade in --out in/out").stderr, &["Students: 2.", "To check: 0."]);
}

#[test]
fn a_real_gpu_is_reached_from_inside_the_walls() {
    let class = Class::new("device = \"cuda:0\"", "");
    class.write("in/ann/scale.cu", class.right());
    let outcome = run(MockCard::new("").equip(&mut class.grading("")));
    assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
    mentions(&class.feedback("ann"), &["on cuda:0", "measured"]);
}

#[test]
#[ignore = "slow"]
fn a_class_is_graded_against_the_cublas_that_its_students_have() {
    let class = Class::new("device = \"cuda:0\"", "");
    class.edit("scale/exercise.toml", "\"2 * n\"", "\"2000 * n\"");
    class.write("in/ann/scale.cu", class.right());
    let card = MockCard::new("");
    let ceiling = |out: &str| {
        let mut command =
            class.command(&format!("class grade in --assignment assignment.toml --out {out}"));
        let outcome = run(card.equip(&mut command));
        assert_eq!(outcome.status, 0, "{}{}", outcome.stdout, outcome.stderr);
        class.read(&format!("{out}/students/ann/feedback.txt"))
    };
    mentions(&ceiling("without"), &["(cuBLAS, estimated as"]);
    // A link would lead to the driver's own file, which the check may read anyway.
    std::fs::create_dir(card.path("lib64")).unwrap();
    std::fs::copy(warpcamp_mock_driver::built(), card.path("lib64/libcublas.so.13")).unwrap();
    mentions(&ceiling("with"), &["(cuBLAS)"]);
}

#[test]
fn a_wrong_call_names_its_cause_and_grades_nothing() {
    let class = Class::new("", DEADLINE);
    class.write("in/ann/scale.cu", BINARY);
    class.write("times.csv", "student,submitted\nann,01/02/2027 10:00\n");
    let sound = class.read("assignment.toml");
    for (from, to, more, cause) in [
        ("scale = 20", "matmull = 20", "", "did you mean `matmul`?"),
        ("scale = 20", "scale = -1", "", "cannot be worth -1"),
        ("version = 1", "version = 2", "", "version 2"),
        ("version = 1", "slow_credit = 50", "", "from 0 to 1"),
        ("version = 1", "devise = 1", "", "unknown field `devise`"),
        ("version = 1", "device = \"auto\"", "", "name the device"),
        ("version = 1", "device = \"emu:b1\"", "", "is not a device"),
        ("America/New_York", "Mars/Olympus", "", "no time zone `Mars/Olympus`"),
        ("2027-03-01 23:59", "Friday", "", "`Friday` is not a time"),
        ("2027-03-01 23:59", "01/02/27 10:00", "", "is not a time"),
        ("Lab", "Lab", "--times times.csv", "`01/02/2027 10:00` is not a time"),
        ("Lab", "Lab", "--gradebook times.csv", "header of a Canvas gradebook"),
        ("Lab", "Lab", "--gres gpu:1", "need `--on slurm`"),
        ("Lab", "Lab", "--device cuda:0 --jobs 2", "one job at a time"),
    ] {
        class.write("assignment.toml", replaced(&sound, from, to));
        mentions(&class.grade(more, 2).stderr, &[cause]);
        assert!(!class.path("out").exists());
    }
    class.write("out/grades.csv", "last year's");
    mentions(&class.grade("", 2).stderr, &["would overwrite"]);
    assert_eq!(class.read("out/grades.csv"), "last year's");
}

#[test]
fn an_untouched_starter_earns_nothing() {
    let class = Class::new("", "");
    let starter = class.slow();
    class.write("scale/starter.cu", &starter);
    class.write("in/ann/scale.cu", &starter);
    let signed = format!("\u{feff}/* Bob, group 2 */\n{starter}// I ran out of time\n");
    class.write("in/bob/scale.cu", signed.replace("  ", "\t").replace('\n', " \r\n"));
    class.write("in/cyd/scale.cu", replaced(&starter, "dim3(1)", "dim3(2)"));
    class.grade("", 0);
    let marks = ["ann", "bob", "cyd"].map(|student| class.mark(student, "scale"));
    assert_eq!(marks, ["0 too-slow", "0 too-slow", "10 too-slow"]);
    mentions(&class.feedback("bob"), &["the starter, unchanged"]);
}

#[test]
fn feedback_keeps_a_secret_cases_sizes_secret() {
    let class = Class::new("", "");
    let secret = "{ n = 1000, alpha = 1.25 }, { n = 4099, alpha = 3 }";
    class.edit("scale/exercise.toml", secret, "{ n = 7717, alpha = 3 }");
    let store = "if (i < n) out[i] = alpha * x[i] + y[i];";
    for (student, fault) in [
        ("ann", "if (n > 300 && i == n - 1) out[i] = 0;"),
        ("bob", "if (n > 300 && i == n - 1) out[n] = 0;"),
        ("cyd", "if (n > 300 && i == 0) { printf(\"%d\\n\", n); out[0] = 9; }"),
        ("dee", "if (n == 257 && i == 0) out[0] = 9;"),
    ] {
        let kernel = replaced(&class.right(), store, &format!("{store}\n  {fault}"));
        class.write(&format!("in/{student}/scale.cu"), kernel);
    }
    class.grade("", 0);
    assert_eq!(class.mark("ann", "scale"), "0 wrong");
    assert_eq!(class.mark("bob", "scale"), "0 faulty");
    mentions(&class.feedback("bob"), &["error[out-of-bounds]", "secret case", "out[n] = 0"]);
    mentions(&class.feedback("dee"), &["with n = 257", "Map of out", "to out[0] here"]);
    assert!(["Map of", "thread ("].iter().all(|detail| !class.feedback("ann").contains(detail)));
    let handed_back = all_text(&class.path("out/students"));
    let numbers: Vec<_> = handed_back.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    // The size, the last index, and the buffers' bytes.
    for telling in ["7717", "7716", "30868"] {
        assert!(!numbers.contains(&telling), "{telling} is in:\n{handed_back}");
    }

    // Its author is told everything.
    class.write("scale/solution.cu", class.read("in/ann/scale.cu"));
    mentions(&class.run("author check scale").stdout, &["n = 7717"]);
}
