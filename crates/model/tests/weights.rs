//! How often machine instructions are charged, for the shapes of code that the assembler makes.

use std::fmt::Write;

use warpcamp_model::{
    Activity, Class, Counts, Doubt, Footprint, Gpu, Instruction, Listing, Occupancy, Prediction,
    Shape, predict,
};

/// A PTX instruction that one warp ran so often, inside so many loops.
fn ran(ptx_line: u32, class: Class, loop_depth: u32, executions: f64) -> Instruction {
    let counts = Counts { executions, active_lanes: 32.0 * executions, ..Counts::default() };
    Instruction { block: 0, ptx_line, class, loop_depth, location: None, counts, example: None }
}

/// `code` has labels, and instructions after their PTX lines, with `;` between them.
fn predicted(code: &str, instructions: Vec<Instruction>) -> Prediction {
    let mut text = "\n//--------------------- .text.k\nk:\n".to_owned();
    for item in code.split(';').map(str::trim) {
        match item.split_once(' ') {
            Some((line, sass)) => {
                writeln!(text, "//## File \"k.ptx\", line {line}\n/*0000*/ {sass} ;").unwrap()
            }
            None => writeln!(text, "{item}").unwrap(),
        }
    }
    let activity = Activity {
        trace: None,
        instructions,
        blocks: 1.0,
        longest_block: 1.0,
        longest_pause: 0.0,
        local_bytes: 0.0,
        l2_miss_ratio: 1.0,
        dram_write_bytes: 0.0,
    };
    let gpu = Gpu::named("a100-40gb").unwrap();
    let shape = Shape::linear(1, 32);
    let occupancy = Occupancy::of(&gpu, Footprint::default(), &shape).unwrap();
    predict(&gpu, &shape, &occupancy, &Listing::parse(&text, "k"), &activity)
}

#[track_caller]
fn issued(code: &str, instructions: Vec<Instruction>) -> u64 {
    let prediction = predicted(code, instructions);
    assert_eq!(prediction.doubt, None);
    prediction.counters.instructions
}

#[test]
fn work_after_a_loop_that_is_never_entered_is_counted() {
    // The idle loop's set-up was moved above the branch that skips it.
    let code = "1 MOV; .L_outer:; 3 IADD3; 3 SHF; 3 LOP3; 2 @P0 BRA `(.L_work);
        .L_idle:; 4 STL; 5 @P1 BRA `(.L_idle);
        .L_work:; 6 FFMA; 7 FFMA; 8 @P2 BRA `(.L_outer); 9 EXIT";
    let instructions = vec![
        ran(1, Class::Other, 0, 1.0),
        ran(2, Class::Other, 1, 100.0),
        ran(3, Class::Other, 1, 0.0),
        ran(4, Class::Memory, 2, 0.0),
        ran(5, Class::Other, 2, 0.0),
        ran(6, Class::AddOrMultiply, 1, 100.0),
        ran(7, Class::AddOrMultiply, 1, 100.0),
        ran(8, Class::Other, 1, 100.0),
        ran(9, Class::Other, 0, 1.0),
    ];
    assert_eq!(issued(code, instructions), 1 + 100 * (4 + 3) + 1);
}

#[test]
fn a_loops_trip_count_decides_which_of_its_copies_run() {
    // Four iterations at a time, then two, then one.
    let code = "1 MOV; 4 @P0 BRA `(.L_two);
        .L_four:; 2 LDG; 2 LDG; 2 LDG; 2 LDG; 3 IADD3; 4 @P0 BRA `(.L_four);
        .L_two:; 4 @P1 BRA `(.L_test); 2 LDG; 2 LDG; 3 IADD3;
        .L_test:; 4 @P2 BRA `(.L_end);
        .L_one:; 2 LDG; 3 IADD3; 4 @P3 BRA `(.L_one);
        .L_end:; 5 EXIT";
    let for_trips = |trips| {
        let instructions = vec![
            ran(1, Class::Other, 0, 1.0),
            ran(2, Class::Memory, 1, trips),
            ran(3, Class::Other, 1, trips),
            ran(4, Class::Other, 1, trips),
            ran(5, Class::Other, 0, 1.0),
        ];
        issued(code, instructions) - 5
    };
    assert_eq!([1.0, 3.0, 4.0, 43.0].map(for_trips), [3, 3 + 3, 6, 60 + 3 + 3]);
}

#[test]
fn what_was_hoisted_from_a_loop_runs_once_for_each_entry() {
    let code = "1 MOV; .L_outer:; 2 IADD3; 3 FMUL; 4 FMUL; 5 FMUL;
        .L_inner:; 6 FFMA; 7 @P0 BRA `(.L_inner); 8 @P1 BRA `(.L_outer); 9 EXIT";
    let mut instructions = vec![
        ran(1, Class::Other, 0, 1.0),
        ran(2, Class::Other, 1, 10.0),
        ran(7, Class::Other, 2, 500.0),
        ran(8, Class::Other, 1, 10.0),
        ran(9, Class::Other, 0, 1.0),
    ];
    instructions.extend((3..=6).map(|line| ran(line, Class::AddOrMultiply, 2, 500.0)));
    assert_eq!(issued(code, instructions), 1 + 10 * (4 + 1) + 500 * 2 + 1);
}

#[test]
fn a_compare_and_swap_loop_goes_round_for_each_lane_on_one_address() {
    let code = "1 MOV; .L_again:; 2 LDS; 2 FADD; 2 ATOMS.CAST.SPIN; 2 @!P0 BRA `(.L_again); 3 EXIT";
    let mut atomic = ran(2, Class::Atomic { is_float: true }, 0, 1.0);
    atomic.counts.shared_requests = 1.0;
    atomic.counts.atomic_replays = 31.0;
    let instructions = vec![ran(1, Class::Other, 0, 1.0), atomic, ran(3, Class::Other, 0, 1.0)];
    assert_eq!(issued(code, instructions), 1 + 32 * 4 + 1);
}

#[test]
fn an_unknown_instruction_is_doubted_if_it_runs() {
    let code = "1 @P0 EXIT; 2 FROB.X; 3 EXIT";
    let doubt = |executions| {
        predicted(code, vec![ran(1, Class::Other, 0, 1.0), ran(2, Class::Other, 0, executions)])
            .doubt
    };
    assert_eq!(
        doubt(1.0),
        Some(Doubt::UnknownInstruction { opcode: "FROB".into(), location: None })
    );
    assert_eq!(doubt(0.0), None);
}

#[test]
fn work_that_was_emulated_and_not_charged_is_doubted() {
    let instructions = || vec![ran(1, Class::Other, 0, 1.0), ran(2, Class::AddOrMultiply, 0, 3.0)];
    let doubt = |code| predicted(code, instructions()).doubt;
    // A jump that we cannot follow, and machine code with other lines than the PTX has.
    assert_eq!(doubt("1 BRX R2; 2 FFMA"), Some(Doubt::Miscounted { share: 0.75, location: None }));
    assert_eq!(doubt("7 FFMA; 8 EXIT"), Some(Doubt::Miscounted { share: 1.0, location: None }));
}
