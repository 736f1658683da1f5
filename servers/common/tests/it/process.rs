use std::path::Path;
use std::time::Duration;

use grove_mcp_common::code;
use grove_mcp_common::process::Process;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(120);

/// Starts a grandchild that ignores SIGTERM and holds the named pipe `alive` open.
const STUBBORN_FAMILY: &str = "
    echo working >&2
    (trap '' TERM; exec 3>alive; touch started; exec sleep 600) &
    wait";

fn shell(script: &str) -> Process {
    Process::new("sh", DEADLINE).args(["-c", script])
}

async fn appearance_of(path: &Path) {
    let appeared = async {
        while !path.exists() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(DEADLINE, appeared).await.unwrap();
}

/// A folder with the named pipe `alive`, which reaches its end when its last writer has died.
async fn watched_folder() -> (TempDir, pipe::Receiver) {
    let dir = TempDir::new().unwrap();
    let mkfifo = shell("mkfifo alive").current_dir(dir.path());
    mkfifo.run().await.unwrap();
    let alive = pipe::OpenOptions::new().open_receiver(dir.path().join("alive"));
    (dir, alive.unwrap())
}

async fn assert_all_dead(mut alive: pipe::Receiver) {
    let end = timeout(DEADLINE, alive.read_to_end(&mut Vec::new())).await;
    end.expect("a grandchild is still running").unwrap();
}

#[tokio::test]
async fn reports_status_and_both_streams() {
    let script = r"echo out; printf '\033[1;31merr\033[m\n' >&2; exit 3";
    let output = shell(script).run().await.unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert_eq!(output.stdout, b"out\n");
    assert_eq!(output.stderr, "err");
}

#[tokio::test]
async fn children_get_agent_mode_and_no_way_to_prompt() {
    let script = "cat; echo $GW_AGENT_MODE $GIT_TERMINAL_PROMPT $SSH_ASKPASS_REQUIRE";
    assert_eq!(shell(script).run().await.unwrap().stdout, b"1 0 force\n");
}

#[tokio::test]
async fn stdout_is_cut_exactly_at_the_limit() {
    for (limit, kept, truncated) in [(3, "abc", true), (4, "abcd", false), (5, "abcd", false)] {
        let output = shell("printf abcd").stdout_limit(limit).run().await;
        let output = output.unwrap();
        assert_eq!(output.stdout, kept.as_bytes());
        assert_eq!(output.truncated, truncated);
    }
}

#[tokio::test]
async fn floods_leave_the_start_of_stdout_and_the_end_of_stderr() {
    let script = "echo first; seq 300000; seq 300000 >&2; echo last >&2";
    let output = shell(script).stdout_limit(6).run().await.unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout, b"first\n");
    assert!(output.stderr.len() <= 8192);
    assert!(output.stderr.ends_with("300000\nlast"));
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let missing = Process::new("grove-no-such-program", DEADLINE);
    let error = missing.run().await.unwrap_err();
    assert_eq!(error.code(), "process_not_started");
    assert!(error.message().contains("grove-no-such-program"));
}

#[tokio::test]
async fn a_background_job_that_holds_the_pipes_is_not_awaited() {
    let output = shell("sleep 600 & echo $!").run().await.unwrap();
    let job = String::from_utf8(output.stdout).unwrap();
    let kill = shell(&format!("kill {job}")).run().await.unwrap();
    assert!(kill.status.success(), "the job was left running");
}

#[tokio::test]
async fn the_deadline_ends_the_whole_group() {
    let (dir, alive) = watched_folder().await;
    let run = tokio::spawn(shell(STUBBORN_FAMILY).current_dir(dir.path()).run());
    appearance_of(&dir.path().join("started")).await;
    sleep(Duration::from_millis(1)).await;

    tokio::time::pause();
    tokio::time::advance(DEADLINE).await;
    tokio::time::resume();

    let error = run.await.unwrap().unwrap_err();
    assert_eq!(error.code(), code::PROCESS_TIMED_OUT);
    assert_eq!(error.message(), "sh was stopped after 120 s\nworking");
    assert_all_dead(alive).await;
}

#[tokio::test]
async fn dropping_the_future_ends_the_whole_group() {
    let (dir, alive) = watched_folder().await;
    let run = tokio::spawn(shell(STUBBORN_FAMILY).current_dir(dir.path()).run());
    appearance_of(&dir.path().join("started")).await;
    run.abort();
    assert_all_dead(alive).await;
}
