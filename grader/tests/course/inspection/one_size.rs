//! `check --size`, and what it saves and prints.

use std::fs;

use warpcamp::course;
use warpcamp_exercise::{Arg, ElementType, Size};

use super::{Bench, adding, transposing};
use crate::class::mentions;
use crate::learner::home::{FIRST, Home};

/// The header and the data of a `.npy` file.
fn array<T: Copy, const BYTES: usize>(
    bench: &Bench,
    name: &str,
    read: fn([u8; BYTES]) -> T,
) -> (String, Vec<T>) {
    let bytes = fs::read(bench.path(name)).unwrap();
    let (header, data) =
        bytes[10..].split_at(usize::from(u16::from_le_bytes([bytes[8], bytes[9]])));
    (
        String::from_utf8(header.into()).unwrap(),
        data.as_chunks().0.iter().copied().map(read).collect(),
    )
}

#[test]
fn neither_one_size_nor_a_macro_records_a_pass() {
    let home = Home::new();
    fs::write(home.file(FIRST), adding("c[i] = a[i] + b[i];")).unwrap();
    let text = home.say("check vector-add --size n=1000");
    mentions(&text, &["1000 outputs at n = 1000", "predicted", "right: at this size"]);
    assert!(!text.contains("passed"));
    home.say("check vector-add -D UNUSED");
    assert_eq!(home.status(FIRST), "todo");
    home.say("check vector-add");
    assert_eq!(home.status(FIRST), "passed");
}

#[test]
fn the_case_that_fails_is_saved_as_arrays() {
    let bench = Bench::new(&transposing("out[col * rows + row] = in[row * cols + col] + row;"));
    let outcome = bench.run("check transpose --file mine.cu --out saved");
    mentions(&outcome.stderr, &["`--size rows=2,cols=3` runs that case alone"]);
    let (header, input) = array(&bench, "saved/in.npy", f32::from_le_bytes);
    mentions(&header, &["'<f4'", "(2,3,)"]);
    let (header, output) = array(&bench, "saved/out.npy", f32::from_le_bytes);
    mentions(&header, &["(3,2,)"]);
    let (_, expected) = array(&bench, "saved/out.expected.npy", f64::from_le_bytes);
    assert_eq!(expected, [0, 3, 1, 4, 2, 5].map(|index| f64::from(input[index])));
    assert_eq!(output[..2], [input[0], input[3] + 1.0]);
}

#[test]
fn all_that_the_case_prints_is_shown_and_a_cut_says_so() {
    let bench = Bench::new(&adding(r#"c[i] = a[i] + b[i]; printf("element %d\n", i);"#));
    let text = bench.run("check vector-add --file mine.cu --size n=3000").stdout;
    assert_eq!(text.matches("  | element ").count(), 3000);
    assert!(!text.contains(" cut"));

    let report = bench.check("vector-add --size n=100000");
    assert!(
        report["printed_is_cut"] == true && report["printed"].as_str().unwrap().ends_with('\n')
    );

    let wrong = Bench::new(&adding(r#"c[i] = n < 31 ? a[i] + b[i] : 0; printf("%d\n", i);"#));
    mentions(&wrong.run("check vector-add --file mine.cu").stdout, &["11 more lines are cut"]);
}

#[test]
fn a_size_that_cannot_be_had_is_refused_with_its_cause() {
    let bench = Bench::new("");
    for (arguments, cause) in [
        ("softmax --size rows=4,colls=7", "did you mean `cols`?"),
        ("softmax --size rows=4", "each of its sizes: rows, cols"),
        ("softmax --size rows=0,cols=7", "`rows` must be from 1"),
        ("softmax --size rows=1,cols=60000", "from 1 to 50257"),
        ("matmul --size m=n=k=2000000000", "more than 1 GiB"),
        ("matmul --size m=n=100000,k=1", "more than 1 GiB"),
        ("grayscale --size width=9,height=9,pitch=8", "at least `width`"),
        ("mig-layout --size n=1", "only a kernel's cases"),
    ] {
        let outcome = bench.run(&format!("check {arguments} --solution"));
        assert_eq!(outcome.status, 2, "{arguments}");
        mentions(&outcome.stderr, &[cause]);
    }
}

#[test]
fn every_kernel_exercise_names_its_sizes_and_its_types() {
    for exercise in course::exercises() {
        let Some(task) = exercise.kernel_task() else { continue };
        let name = exercise.name;
        let problem = task.problem;
        mentions(&warpcamp_workspace::task(exercise, 0), &["The timed case has "]);
        let cases = problem.small_cases(3);
        for case in &cases {
            assert_eq!(case.size_values().len(), problem.dimensions().len().max(1), "{name}");
        }
        let last = cases.last().unwrap();
        let again = Size::InOrder(last.size_values()).cases(problem, 3).unwrap();
        assert!(again.iter().any(|case| case.size() == last.size()), "{name}");

        for (index, buffer) in last.buffers().iter().enumerate() {
            let is_passed = |kernel| last.args(kernel).contains(&Arg::Buffer(index));
            if !(0..problem.kernels().len()).any(is_passed) {
                continue;
            }
            let ty = ElementType::of_buffer(problem, &**last, index);
            let ty = ty.unwrap_or_else(|| panic!("{name}: the type of {}", buffer.name));
            if let Some(extents) = last.extents(index) {
                let bytes = extents.iter().product::<usize>() * ty.components * ty.scalar_bytes();
                assert_eq!(
                    bytes.div_ceil(4),
                    buffer.words,
                    "{name}: the extents of {}",
                    buffer.name
                );
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn every_solution_is_right_at_a_size_that_no_check_has() {
    let bench = Bench::new("");
    for exercise in course::exercises() {
        let Some(task) = exercise.kernel_task() else { continue };
        let name = exercise.name;
        let dimensions = task.problem.dimensions();
        let own: Vec<_> =
            task.problem.small_cases(0).iter().map(|case| case.size_values()).collect();
        let grown = |(values, axis): (&Vec<usize>, usize)| {
            let mut values = values.clone();
            values[axis] += dimensions[axis].multiple_of;
            let is_new = !own.contains(&values)
                && Size::InOrder(values.clone()).cases(task.problem, 0).is_ok();
            is_new.then_some(values)
        };
        let mut choices =
            own.iter().skip(2).flat_map(|values| (0..values.len()).map(move |axis| (values, axis)));
        let values = choices.find_map(grown).unwrap_or_else(|| panic!("{name}"));
        let size = values.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        let outcome = bench.run(&format!("check {name} --solution --size {size} --out {name}"));
        assert_eq!(outcome.status, 0, "{name} at {size}: {}{}", outcome.stdout, outcome.stderr);
        mentions(&outcome.stderr, &[".expected.npy"]);
    }
}
