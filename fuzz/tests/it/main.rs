//! The targets without libFuzzer: their seeds, and inputs from a fixed sequence.

use std::fs;
use std::path::Path;

use grove_fuzz::{TARGETS, Target};

const LONGEST_INPUT: usize = 96;

fn seeds() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds")
}

fn check(name: &str, inputs: usize) {
    let target = Target::named(name).expect("there is such a target");
    for seed in seeds()
        .join(name)
        .read_dir()
        .expect("it has seeds")
        .flatten()
    {
        println!("{}", seed.path().display());
        target.run(&fs::read(seed.path()).expect("a seed can be read"));
    }
    let mut state = 0x5eed_u64;
    let mut byte = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 56) as u8
    };
    for round in 0..inputs {
        let input = Vec::from_iter((0..LONGEST_INPUT * (round % 8 + 1) / 8).map(|_| byte()));
        println!("{input:?}");
        target.run(&input);
    }
}

macro_rules! targets_hold {
    ($($name:ident: $inputs:literal),* $(,)?) => {
        $(#[test]
        fn $name() {
            check(&stringify!($name).replace('_', "-"), $inputs);
        })*

        #[test]
        fn every_target_has_a_test_and_a_folder_of_seeds() {
            let names = Vec::from_iter(TARGETS.iter().map(|target| target.name));
            assert_eq!(names, [$(stringify!($name).replace('_', "-")),*]);
            assert_eq!(seeds().read_dir().unwrap().count(), names.len());
        }
    };
}

targets_hold! {
    arguments: 50,
    dawg: 30,
    git_output: 300,
    grove: 30,
    jira_document: 1000,
    mycelium: 20,
    redirect: 2000,
    sql: 300,
    transcript_reader: 100,
    weft: 50,
    weft_command: 100,
    weft_path: 100,
    weft_url: 100,
    wire: 100,
}

/// If a server changes what it asks of git, the recorder has to learn it, or fuzzing goes shallow.
#[test]
fn the_recorders_take_each_server_past_its_errors() {
    for (server, calls, successes) in grove_fuzz::successes_as_recorded() {
        println!("{server}: {successes} of {calls}");
        assert!(3 * successes > calls, "{server}: {successes} of {calls}");
    }
}
