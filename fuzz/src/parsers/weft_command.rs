//! weft never passes a line in which a shell would start an unlisted program.
//!
//! No line is run. Each is built so that it is known whether the program is in a place that runs.
//! weft's own tests compare its reading with a real shell's.

use grove_conformance::outline::Outline;
use grove_mcp::TestClient;
use grove_mcp::code;
use serde_json::json;

use crate::dice::Dice;
use crate::sandbox;
use crate::stage::Stage;
use crate::subject::Subject;

const MAX_DEPTH: usize = 5;

const UNLISTED: [&str; 9] = [
    "touch",
    "'touch'",
    "to\"u\"ch",
    "\\touch",
    "tou\\\nch",
    "/bin/touch",
    "./echo",
    "$P",
    "${P:-touch}",
];
/// Each runs the command that stands for `@`.
const PLACES: [&str; 24] = [
    "@",
    "true; @",
    "true && @",
    "false || @",
    "true | @",
    "true & @",
    "true # a\n@",
    "echo \\#; @",
    "echo a#; @",
    "( @\n)",
    "{ @\n}",
    "if @\nthen true; fi",
    "if true; then @\nfi",
    "until true; do @\ndone",
    "for a in b; do @\ndone",
    "case a in (a) @\n;; esac",
    "echo $( @\n)",
    "echo \"a'$( @\n)'\"",
    "echo ${a:-$( @\n)}",
    "echo $(( $( @\n) ))",
    "a=$( @\n)",
    "cat < $( @\n)",
    "cat <<'E#'\n\\\nE#\n@",
    "cat <<E#\n'$( @\n)'\nE#",
];
/// Each starts the program that follows it.
const LAUNCHERS: [&str; 8] = [
    "",
    "a=b ",
    "env ",
    "env -i a=b ",
    "env -u a -- ",
    "find . -exec ",
    "2>&1 ",
    "sort --compress-program ",
];

pub(crate) fn run(input: &[u8]) {
    let stage = Stage::new(&Outline::default());
    let mut dice = Dice::new(input);
    let [launcher, program] = [&LAUNCHERS[..], &UNLISTED].map(|it| dice.pick(it));
    let mut line = format!("{launcher}{program} a \\;");
    let mut harmless = "echo a".to_owned();
    for depth in 0..dice.below(MAX_DEPTH) {
        let place = dice.pick(&PLACES).replace("E#", &format!("E{depth}"));
        [line, harmless] = [line, harmless].map(|inner| place.replace('@', &inner));
    }
    sandbox::block_on(async {
        let weft = TestClient::new(Subject::Weft.assemble(&stage, &[])).expect("it is sound");
        assert!(!passes(&weft, &stage, &line).await, "{line:?} was passed");
        // weft refuses a redirection whose target it cannot know, and what shells read differently.
        let is_plain = !["<", "$((", "${", "case", " # "]
            .iter()
            .any(|it| harmless.contains(it));
        assert!(
            passes(&weft, &stage, &harmless).await || !is_plain,
            "{harmless:?} was refused"
        );

        let text = String::from_utf8_lossy(input);
        // What comes first cannot be undone by what follows, since a shell runs line by line.
        let after = format!("touch a\n{text}");
        assert!(!passes(&weft, &stage, &after).await, "{after:?} was passed");
        passes(&weft, &stage, &text).await;
    });
}

async fn passes(weft: &TestClient, stage: &Stage, line: &str) -> bool {
    let outcome = weft.call_json("exec_shell", json!({"command": line})).await;
    let commands = std::mem::take(&mut stage.recorder.tape().commands);
    match outcome {
        Ok(_) => assert!(
            commands[0].iter().any(|word| word.ends_with(line)),
            "{commands:?}"
        ),
        Err(error) => {
            let is_refusal = ![code::INTERNAL_ERROR, "execution_failed"].contains(&error.code());
            assert!(is_refusal && commands.is_empty(), "{line:?}: {error}");
        }
    }
    !commands.is_empty()
}
