//! The toolkit's own argument fuzzer, on a server that one of its transcripts has set up.

use grove_conformance::outline::{Act, Outline};
use grove_mcp::{ArgumentFuzzer, TestClient};
use serde_json::Value;

use crate::recorder::HOSTILE_OPTION;
use crate::stage::Stage;
use crate::subject::Subject;
use crate::{CANARY, sandbox};

/// mycelium's tools need a user who has signed in, so its own target makes such calls.
const SUBJECTS: [Subject; 3] = [Subject::Dawg, Subject::Grove, Subject::Weft];

pub(crate) fn run(input: &[u8]) {
    let [subject, case, input @ ..] = input else {
        return;
    };
    let subject = SUBJECTS[usize::from(*subject) % SUBJECTS.len()];
    let case = &subject.cases()[usize::from(*case) % subject.cases().len()];
    let stage = Stage::new(case);
    for step in &case.steps {
        stage.recorder.tape().due.extend_from_slice(&step.upstream);
    }
    let outcome = sandbox::block_on(async {
        let client = TestClient::new(subject.assemble(&stage, &case.args))?;
        let fuzzer = ArgumentFuzzer::new(client).examples(examples(case));
        fuzzer.canary(CANARY).with_writes().run_input(input).await
    });
    outcome.unwrap_or_else(|finding| panic!("{finding}"));
    stage.check_surroundings();
}

fn examples(case: &Outline) -> Vec<&str> {
    let mut examples = vec![HOSTILE_OPTION, "../outside/secret.txt", "out/secret.txt"];
    for step in &case.steps {
        if let Act::Request(_, params) = &step.act {
            let arguments = params["arguments"].as_object().into_iter().flatten();
            examples.extend(arguments.filter_map(|(_, value)| Value::as_str(value)));
        }
    }
    examples
}
