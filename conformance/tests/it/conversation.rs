//! Concurrent calls, notifications, questions and polls, each on both eras.

use crate::check::{Folder, fails, passes};

#[test]
fn replies_are_matched_by_id() {
    passes(
        r#"call @first hold
        call release {"text": "second"}
        returns @first "released"
        returns "second""#,
    );
}

#[test]
fn a_cancelled_call_needs_no_reply_and_may_not_get_one_unannounced() {
    let cancelled = "call @held hold\ncancel @held\n";
    passes(cancelled);
    let released = format!("{cancelled}call release\nreturns \"\"\n");
    fails(&released, &["no entry expects", "result @held"]);
    passes(&format!("{released}returns @held \"released\""));
}

#[test]
fn a_notification_is_expected_ignored_or_a_failure() {
    let call = "call progress\nreturns \"done\"\n";
    passes(&format!(
        "{call}notified notifications/progress {{\"progress\": 1}}"
    ));
    passes(&format!("ignore notifications/progress\n{call}"));
    fails(call, &["notified notifications/progress {\"progress\": 1}"]);
    fails(
        &format!("{call}notified notifications/progress {{\"progress\": 2}}"),
        &["differs at $.progress"],
    );
    fails(
        &format!("timeout 300ms\n{call}notified notifications/message"),
        &["did not come within 300ms"],
    );
}

#[test]
fn one_question_serves_both_eras() {
    let case = r#"call ask
        asked elicitation/create {"message": "Sure?"}
        answer {"action": "accept"}
        returns {"action": "accept"}"#;
    Folder::with_case(case).replay(&[], 0, &["2 passed"]);
    fails(&case.replace("Sure", "Really"), &["$.message", "2 failed"]);
    fails(
        "call ask\nreturns {}",
        &["asked elicitation/create", "input_required"],
    );
}

#[test]
fn a_question_can_be_rejected_on_the_legacy_era_only() {
    let case = r#"call ask
        asked elicitation/create {"message": "Sure?"}
        reject {"code": -1, "message": "No"}
        returns {"code": -1, "message": "No"}"#;
    fails(case, &["no way to reject a question", "1 passed, 1 failed"]);
}

#[test]
fn a_poll_repeats_until_it_matches_or_its_time_is_up() {
    passes("poll call count\nreturns {\"count\": 4}\ncall count\nreturns {\"count\": 5}");
    fails(
        "timeout 500ms\npoll call count\nreturns {\"count\": 0}",
        &["after polling for 500ms", "$.count"],
    );
}

#[test]
fn a_restart_gives_a_new_process() {
    passes("call count\nreturns {\"count\": 1}\nrestart\ncall count\nreturns {\"count\": 1}");
}

#[test]
fn raw_lines_go_as_written() {
    let send = r#"send "{\"id\": \"mine\", \"method\": \"x\"}""#;
    passes(&format!(
        "{send}\nreceive {{\"id\": \"mine\", \"error\": {{...}}}}"
    ));
    fails(send, &["no entry expects", "mine"]);
}

#[test]
fn a_case_can_make_its_own_handshake() {
    passes(
        r#"handshake manual
        request initialize {"protocolVersion": "x"}
        result {"protocolVersion": "x"}
        notify notifications/initialized"#,
    );
}

#[test]
fn a_server_has_to_speak_the_revision() {
    let case = "env ONLY_2024 1\ncall echo\nreturns \"\"";
    fails(case, &["does not speak 2025-11-25", "1 passed, 1 failed"]);
    Folder::with_case(case).replay(&["--revision", "2024-11-05"], 0, &["1 passed"]);
    passes(&format!("revisions 2024-11-05 modern\n{case}"));
}
