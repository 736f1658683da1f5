//! How cases and servers are named, on the command line and in a test.

use grove_conformance::assert_replays;

use crate::check::{Folder, exits, server};

const CASE: &str = "call echo\nreturns \"\"";

#[test]
fn any_file_name_works_and_folders_are_searched() {
    let folder = Folder::with_case(CASE);
    for name in ["a b.json", "more/deep/c.transcript"] {
        folder.write(name, folder.read("case.transcript"));
    }
    folder.write("more/shared.setup", "repository");
    folder.replay(&["a b.json", "more"], 0, &["6 passed"]);
}

#[test]
fn what_cannot_be_found_is_not_the_servers_fault() {
    let folder = Folder::with_case(CASE);
    folder.write("empty/notes.txt", "");
    folder.replay(&["empty"], 2, &["empty holds no .transcript file"]);
    folder.replay(&["absent"], 2, &["cannot read absent"]);
    exits(
        folder.command().args(["--", "./absent"]),
        2,
        &["cannot start ./absent"],
    );
}

#[test]
fn a_case_that_sets_aside_the_chosen_revision_is_named() {
    let folder = Folder::with_case(&format!("revisions legacy\n{CASE}"));
    let note = "--revision does not apply to case.transcript, which says `revisions 2025-11-25`";
    folder.replay(&["--revision", "modern"], 0, &[note, "1 passed"]);
}

#[test]
fn a_script_is_found_from_the_current_folder() {
    let folder = Folder::with_case(CASE);
    folder.write("start.sh", format!("exec {:?}", server()));
    exits(
        folder.command().args(["--", "sh", "start.sh"]),
        0,
        &["2 passed"],
    );
}

#[test]
fn a_server_that_crashes_on_its_way_out_fails() {
    let folder = Folder::with_case(CASE);
    folder.write("start.sh", format!("{:?}; exit 7", server()));
    let phrase = "after the last step: the server ended (exit status: 7)";
    exits(
        folder.command().args(["--", "sh", "start.sh"]),
        1,
        &[phrase],
    );
}

#[tokio::test]
async fn the_library_replays_a_folder_even_inside_a_runtime() {
    assert_replays(Folder::with_case(CASE).path(), server());
}

#[test]
#[should_panic(expected = "step 1 (call echo): `returns` differs at $")]
fn the_library_panics_with_the_report() {
    assert_replays(
        Folder::with_case("call echo\nreturns \"a\"").path(),
        server(),
    );
}

#[test]
fn bash_completes_a_flag_after_a_subcommand() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(grove-conformance replay --ble) COMP_CWORD=2
        _grove__conformance grove-conformance --ble replay; echo $COMPREPLY"#;
    let mut bash = std::process::Command::new("bash");
    bash.args(["-c", script, env!("CARGO_BIN_EXE_grove-conformance")]);
    assert_eq!(bash.output().unwrap().stdout, b"--bless\n");
}
