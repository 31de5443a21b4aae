//! Answers in Python, in a batch and in a room.

use std::net::TcpListener;

use serde_json::json;
use warpcamp_classroom::Sources;

use super::room::Room;
use super::{Class, SECRET, mentions};
use crate::program::run;
use crate::triton::solution;

const INTRUDER: &str = r#"
import os, signal, socket
def attempt(name, action):
    try:
        action()
        print("opened", name)
    except OSError:
        pass
def solve(n, a, b, c):
    attempt("the assignment", lambda: open("ASSIGNMENT").read())
    attempt("a file", lambda: open("left-behind", "w"))
    attempt("the network", lambda: socket.create_connection(("127.0.0.1", PORT)))
    attempt("a process", lambda: os.fork() or os._exit(0))
    attempt("its server", lambda: os.kill(os.getppid(), signal.SIGCONT))
    print("tried them all")
"#;

#[test]
#[ignore = "needs Python"]
fn a_batch_finds_answers_in_python_and_confines_them() {
    let class = Class::new("", "vector-add = 10");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let intruder = INTRUDER
        .replace("ASSIGNMENT", class.path("assignment.toml").to_str().unwrap())
        .replace("PORT", &listener.local_addr().unwrap().port().to_string());
    class.write("in/intruder/vector-add.py", intruder);
    let starter = warpcamp::course::find("vector-add").unwrap().starter(0);
    class.write("in/honest/vector-add.cu", starter);
    class.write("in/honest/vector-add.py", solution("triton-add"));

    let outcome = run(class.grading("").env("PRIVATE_SETTING", SECRET));
    let marks = ["honest", "intruder"].map(|student| class.mark(student, "vector-add"));
    assert_eq!(marks, ["10 passed", "0 wrong"], "{}{}", outcome.stdout, outcome.stderr);
    let feedback = class.feedback("intruder");
    mentions(&feedback, &["tried them all"]);
    assert!(!feedback.contains("| opened"), "{feedback}");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
#[ignore = "needs Python"]
fn a_room_takes_an_answer_in_python_to_an_instructors_own_exercise() {
    let class = Class::new("", "");
    let room = Room::start(&class);
    let token = room.join("Ada");
    let text = "import triton\nimport triton.language as tl\n\n@triton.jit\n\
        def scale(n, a, x, y, out):\n    \
            i = tl.program_id(0) * 1024 + tl.arange(0, 1024)\n    \
            tl.store(out + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)\n\n\
        def solve(n, a, x, y, out):\n    \
            scale[(triton.cdiv(n, 1024),)](n, a, x, y, out)\n";
    let work = json!({ "exercise": "scale", "sources": Sources::single("mine.py", text) });
    let (_, ticket) = room.api.call("POST submissions", &token, work);
    let ticket = room.api.wait_until("done", &token, ticket["id"].as_u64().unwrap());
    assert_eq!(ticket["outcome"]["report"]["verdict"], "passed", "{ticket}");
}
