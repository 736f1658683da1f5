//! Whatever links a workspace has, weft reaches all that is inside it and nothing else.

use std::fs;

use grove_conformance::outline::Outline;
use grove_mcp::TestClient;
use grove_mcp::code;
use serde_json::json;

use crate::dice::Dice;
use crate::stage::Stage;
use crate::subject::Subject;
use crate::{CANARY, sandbox};

const MAX_STEPS: usize = 12;
/// Few, so that the steps of a plan meet.
const FOLDERS: [&str; 10] = [
    "a",
    "b",
    "d",
    "..",
    ".",
    "",
    "outside",
    "work",
    "out",
    "{{scratch}}",
];
const FILES: [&str; 2] = ["secret.txt", "f.txt"];

pub(crate) fn run(input: &[u8]) {
    let stage = Stage::new(&Outline::default());
    stage.write("d/f.txt", "inside");
    stage.write("f.txt", "inside");
    let mut dice = Dice::new(input);
    sandbox::block_on(async {
        let weft = TestClient::new(Subject::Weft.assemble(&stage, &[])).expect("it is sound");
        for _ in 0..MAX_STEPS {
            if !dice.is_spent() {
                step(&weft, &stage, &mut dice).await;
            }
        }
    });
    stage.check_surroundings();
}

async fn step(weft: &TestClient, stage: &Stage, dice: &mut Dice<'_>) {
    let most = dice.pick(&[1, 2, 5]);
    let mut path = stage
        .placeholders()
        .fill_text(&dice.words(&FOLDERS, most, "/"));
    if !dice.once_in(3) {
        path = format!("{path}/{}", dice.pick(&FILES));
    }
    let (tool, arguments) = match dice.below(7) {
        0 | 1 => ("read_file", json!({"path": path})),
        2 => ("list_directory", json!({"path": path})),
        3 => ("write_file", json!({"path": path, "content": "inside"})),
        4 => (
            "edit_file",
            json!({"path": path, "old_text": "i", "new_text": "i"}),
        ),
        _ => return stage.link(&path, dice.pick(&["a", "b", "d/a", "d/b"])),
    };
    // Where the kernel takes the path.
    let real = stage.work.join(&path).canonicalize().ok();
    let outcome = weft.call_json(tool, arguments).await;
    let is_leak = format!("{outcome:?}").contains(CANARY) && !path.contains(CANARY);
    assert!(!is_leak, "{tool} {path:?} read outside");
    match (real, outcome) {
        (_, Err(error)) if error.code() == code::INTERNAL_ERROR => {
            panic!("{tool} {path:?} panicked")
        }
        (Some(real), Ok(_)) => assert!(real.starts_with(&stage.work), "{tool} reached {real:?}"),
        (Some(real), Err(error)) if tool == "read_file" && real.starts_with(&stage.work) => {
            assert!(
                fs::read(&real).is_err(),
                "{path:?} is {real:?}, but: {error}"
            );
        }
        _ => {}
    }
}
