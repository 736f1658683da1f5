//! Removing a worktree destroys no file that is the only copy, ignored or not.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::removal::worked_in;
use crate::sandbox::{Agent, Sandbox};

const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

fn remove(agent: &mut Agent, force: bool) -> Value {
    agent.ok("remove_worktree", json!({"id": "LOCAL-1", "force": force}))
}

#[track_caller]
fn kept_folder(removed: &Value) -> PathBuf {
    removed["keptFolder"].as_str().expect("a folder").into()
}

/// The files and links that a removal has kept.
#[track_caller]
fn kept_names(sandbox: &Sandbox, removed: &Value) -> String {
    let folder = kept_folder(removed);
    let folder = folder.strip_prefix(&sandbox.root).unwrap().display();
    sandbox.sh(&format!(
        "cd {folder}; find * .[!.]* ! -type d 2> /dev/null | sort | xargs"
    ))
}

fn all_objects(sandbox: &Sandbox) -> String {
    sandbox.sh("git cat-file --batch-all-objects --batch")
}

#[test]
fn an_edited_ignored_file_moves_to_a_private_folder_that_the_result_names() {
    for force in [false, true] {
        let (sandbox, mut agent) = worked_in(
            "echo '.env*' >> ../../../.git/info/exclude; echo KEY=sesame > .env.local; echo Sound > .dawg-review.md",
        );
        let removed = remove(&mut agent, force);
        assert_eq!(kept_names(&sandbox, &removed), ".dawg-review.md .env.local");
        let folder = kept_folder(&removed);
        assert_eq!(
            fs::read(folder.join(".env.local")).unwrap(),
            b"KEY=sesame\n"
        );
        assert_eq!(
            folder.metadata().unwrap().permissions().mode() & 0o777,
            0o700
        );
        sandbox.sh("rm .dawg/.gitignore; git add --all");
        assert!(!all_objects(&sandbox).contains("sesame"));
        assert_eq!(sandbox.sh("grep -ci includeif .git/config || :"), "0");
    }
}

#[test]
fn an_env_file_that_git_does_not_ignore_stays_out_of_the_saved_ref() {
    let (sandbox, mut agent) = worked_in("echo KEY=sesame > .env.local; echo leaf > new");
    let removed = remove(&mut agent, true);
    assert_eq!(kept_names(&sandbox, &removed), ".env.local");
    let saved = removed["savedRef"].as_str().unwrap();
    assert_eq!(
        sandbox.sh(&format!("git ls-tree --name-only {saved}")),
        "new\noak.txt"
    );
}

#[test]
fn only_what_a_build_makes_again_is_deleted() {
    let script = format!(
        "printf '%s\\n' node_modules/ '.next/*' target/ data/ '*.key' dist/ out/ > .gitignore
        mkdir -p web/node_modules/a .next target data coverage dist out
        touch web/node_modules/a/a.js .next/a target/a data/a coverage/a.key dist/ours dist/notes out/a
        chmod 500 web/node_modules/a
        echo '{CACHE_TAG}' > target/CACHEDIR.TAG; echo Not one > data/CACHEDIR.TAG
        git add -f .gitignore dist/ours; git commit -qm Ignore"
    );
    let always = "coverage/a.key data/CACHEDIR.TAG data/a dist/notes";
    for (config, kept) in [
        (json!({}), format!("{always} out/a")),
        (
            json!({"rebuiltFolders": ["out/", "web/node_modules", ""]}),
            format!(".next/a {always}"),
        ),
    ] {
        let (sandbox, mut agent) = worked_in(&script);
        sandbox.configure(config);
        assert_eq!(kept_names(&sandbox, &remove(&mut agent, false)), kept);
    }
}

#[test]
fn a_repository_among_installed_packages_is_kept_whole() {
    let (sandbox, mut agent) = worked_in(
        "echo node_modules >> ../../../.git/info/exclude
        mkdir -p node_modules/plain node_modules/@oak/fork; touch node_modules/plain/a.js
        cd node_modules/@oak/fork; git init -q; echo Mended > a.js; git add a.js
        git -c user.name=Ada -c user.email=ada@example.com commit -qm Mend; echo Draft > b.js",
    );
    let packages = kept_folder(&remove(&mut agent, false)).join("node_modules");
    assert!(!packages.join("plain").exists());
    let fork = packages.join("@oak/fork");
    let fork = fork.strip_prefix(&sandbox.root).unwrap().display();
    assert_eq!(
        sandbox.sh(&format!("cd {fork}; git show HEAD:a.js; cat b.js")),
        "Mended\nDraft"
    );
}

#[test]
fn a_file_of_which_git_stores_only_a_part_is_kept() {
    let (sandbox, mut agent) = worked_in(
        "git config filter.strip.clean 'sed /Output/d'; mkdir -p lab/deep
        printf '%s\n' '*.nb filter=strip' 'plain.nb -filter' > lab/.gitattributes
        printf 'Code\nOutput\n' | tee lab/deep/old.nb lab/plain.nb; git add lab; git commit -qm Lab
        cp lab/plain.nb lab/new.nb",
    );
    let removed = remove(&mut agent, true);
    assert_eq!(kept_names(&sandbox, &removed), "lab/deep/old.nb lab/new.nb");
    let kept = fs::read(kept_folder(&removed).join("lab/new.nb")).unwrap();
    assert_eq!(kept, b"Code\nOutput\n");
}

#[test]
fn links_pipes_and_odd_names_are_kept_and_nothing_is_followed() {
    let (sandbox, mut agent) = worked_in(
        r#"printf '%s\n' node_modules dist '*.own' '.env*' >> ../../../.git/info/exclude
        mkdir -p ~/shared dist db.own/empty; echo Ours > ~/shared/file; touch db.own/data
        ln -s ~/shared node_modules; ln -s ~/shared dist/link; mkfifo .env.pipe ../../../.env.pipe
        echo Odd > "$(printf '\377\n').own"; echo Odder > "$(printf '\377\n.own')"
        echo Only > .env.own; ln -s "$PWD/.env.own" ../../../.env.own"#,
    );
    let folder = kept_folder(&remove(&mut agent, false));
    assert_eq!(sandbox.read("../shared/file"), "Ours\n");
    assert!(folder.join("node_modules").is_symlink() && !folder.join("dist").exists());
    assert!(folder.join("db.own/empty").is_dir() && folder.join(".env.pipe").exists());
    assert_eq!(
        sandbox.sh("find .dawg/removed -name '*.own' -type f -exec cat {} + | sort"),
        "Odd\nOdder\nOnly"
    );
}

#[test]
fn the_ignored_files_of_repositories_inside_are_kept() {
    let (sandbox, mut agent) = worked_in(
        r#"git submodule add -q "$HOME/remote.git" inner; git submodule add -q "$HOME/remote.git" unused
        git commit -qm Graft; git submodule deinit -q unused; echo Stray > unused/stray
        mkdir -p ~/.config/git; printf '%s\n' '*.key' node_modules > ~/.config/git/ignore
        mkdir inner/node_modules; touch inner/a.key inner/node_modules/a
        git -C inner update-index --assume-unchanged oak.txt; echo bark > inner/oak.txt"#,
    );
    let removed = remove(&mut agent, false);
    assert_eq!(
        kept_names(&sandbox, &removed),
        "inner/a.key inner/oak.txt unused/stray"
    );

    let (sandbox, mut agent) =
        worked_in(r#"git clone -q "$HOME/remote.git" clone; git -C clone tag own"#);
    remove(&mut agent, true);
    assert_eq!(
        sandbox.sh("cd .dawg/removed/*/clone; git status -s; git tag"),
        "own"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn worktrees_on_another_file_system_keep_their_files_there() {
    let (sandbox, elsewhere) = (Sandbox::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    let device = |path: &Path| path.metadata().unwrap().dev();
    assert_ne!(device(&sandbox.root), device(elsewhere.path()));
    let target = elsewhere.path().display();
    sandbox.sh(&format!(
        "mkdir .dawg; ln -s {target} .dawg/worktrees; echo '*.key' >> .git/info/exclude"
    ));
    let mut agent = sandbox.agent();
    agent.worktree("LOCAL-1");
    sandbox.write(".dawg/worktrees/LOCAL-1/a.key", "sesame");
    let folder = kept_folder(&remove(&mut agent, false));
    assert_eq!(fs::read(folder.join("a.key")).unwrap(), b"sesame");
}

#[test]
fn what_is_written_during_a_removal_is_kept() {
    let (mut sandbox, _) = worked_in("true");
    let edit = "sleep 0.1; echo late | tee oak.txt > new";
    sandbox.wrap_git(&format!(
        r#"case "$*" in *--ignored=matching*) {edit};; esac"#
    ));
    let removed = remove(&mut sandbox.agent(), false);
    assert_eq!(kept_names(&sandbox, &removed), "new oak.txt");
}

#[test]
fn a_removal_that_is_killed_is_finished_by_the_next_which_names_what_was_kept() {
    for step in [
        r#"*update-ref*) kill -9 $PPID; exit 1"#,
        r#"*"worktree remove"*) kill -9 $PPID; exit 1"#,
        r#"*"worktree remove"*) "$GIT" "$@"; kill -9 $PPID; exit"#,
    ] {
        let (mut sandbox, mut second) = worked_in(
            "echo '*.key' >> ../../../.git/info/exclude; echo sesame > a.key; echo leaf > new",
        );
        sandbox.wrap_git(&format!(r#"case "$*" in {step};; esac"#));
        let arguments = json!({"id": "LOCAL-1", "force": true});
        assert!(!sandbox.agent().survives("remove_worktree", arguments));

        let removed = remove(&mut second, true);
        assert_eq!(
            fs::read(kept_folder(&removed).join("a.key")).unwrap(),
            b"sesame\n"
        );
        let saved = removed["savedRef"].as_str().unwrap();
        assert_eq!(sandbox.sh(&format!("git show {saved}:new")), "leaf");
        assert_eq!(second.worktree("LOCAL-1")["status"], "stopped");
    }
}

#[test]
fn a_failed_creation_is_cleared_with_the_same_care() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".git/hooks/post-checkout",
        "#!/bin/sh\necho sesame > a.key; exit 1",
    );
    sandbox.sh("chmod +x .git/hooks/post-checkout; echo '*.key' >> .git/info/exclude");
    let mut agent = sandbox.agent();
    assert!(agent.worktree("LOCAL-1")["statusMessage"].is_string());
    assert_eq!(kept_names(&sandbox, &remove(&mut agent, false)), "a.key");
}

/// xorshift64.
struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        choices[(self.0 >> 32) as usize % choices.len()]
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Tracked,
    Changed,
    StagedThenChanged,
    Untracked,
    Ignored,
    Rebuilt,
    /// Committed through a filter that leaves out all its text.
    Filtered,
}

#[test]
fn every_only_copy_is_found_after_any_removal_and_no_ignored_one_is_in_git() {
    use Kind::*;
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "*.log\n.env*\nprivate/\nnode_modules/\n");
    sandbox.write("../.config/git/ignore", "*.swp\n");
    sandbox.write(".gitattributes", "*.nb filter=strip\n");
    sandbox.sh("git config filter.strip.clean 'sed /Filtered/d'");
    sandbox.sh("echo '*.db' >> .git/info/exclude; git add .; git commit -qm Ignore; git push -q");
    let mut agent = sandbox.agent();
    for seed in 1..=16_u64 {
        let (mut dice, id) = (
            Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
            format!("tree-{seed}"),
        );
        agent.worktree(&id);
        let top = format!(".dawg/worktrees/{id}");
        let write = |name: &str, text: &str| sandbox.write(&format!("{top}/{name}"), text);
        let git = |commands: &str| sandbox.sh(&format!("cd {top}; {commands}"));
        let kinds = [
            Tracked,
            Ignored,
            Ignored,
            Rebuilt,
            Filtered,
            Changed,
            StagedThenChanged,
            Untracked,
        ];
        let kinds = if seed % 2 == 0 { &kinds[..5] } else { &kinds };
        let files = Vec::from_iter((0..14).map(|number| {
            let kind = dice.pick(kinds);
            let folder = dice.pick(&["", "src/", "src/a b/", "dist/", "été/[id]/", "-x/"]);
            let stem = format!("{}{number}", dice.pick(&["a", "*", ":!", "\"\n", "木 "]));
            let name = match kind {
                Ignored => dice.pick(&["%.log", ".env.%", "private/%", "%.swp", "%.db"]),
                Filtered => "%.nb",
                Rebuilt => "node_modules/%",
                _ => "%",
            };
            let name = format!("{folder}{}", name.replace('%', &stem));
            (kind, name, format!("<{kind:?} {seed} {number}>"))
        }));
        let of = |wanted: &'static [Kind]| files.iter().filter(move |it| wanted.contains(&it.0));
        of(&[Changed, StagedThenChanged]).for_each(|(_, name, _)| write(name, "first"));
        of(&[Tracked, Filtered]).for_each(|(_, name, text)| write(name, text));
        git("git add --all; git commit -q --allow-empty -m Grow");
        of(&[StagedThenChanged]).for_each(|(_, name, text)| write(name, &format!("staged {text}")));
        git("git add --all");
        files.iter().for_each(|(_, name, text)| write(name, text));

        let is_dirty = of(&[Changed, StagedThenChanged, Untracked]).count() > 0;
        if is_dirty {
            agent.fails("remove_worktree", json!({"id": id}), "uncommitted_changes");
            for (_, name, text) in &files {
                assert_eq!(sandbox.read(&format!("{top}/{name}")), *text, "seed {seed}");
            }
        }
        let force = is_dirty || dice.pick(&[false, true]);
        let removed = agent.ok("remove_worktree", json!({"id": id, "force": force}));
        assert!(!sandbox.root.join(&top).exists());
        let saved = removed["savedRef"].as_str().unwrap_or(&id);
        let (history, objects) = (
            sandbox.sh(&format!("git log -m -p {saved}")),
            all_objects(&sandbox),
        );
        for (kind, name, text) in &files {
            let kept = removed["keptFolder"]
                .as_str()
                .map(|it| Path::new(it).join(name));
            let kept = kept.and_then(|it| fs::read_to_string(it).ok());
            let context = format!("seed {seed}, {name:?}, {removed}");
            assert_eq!(
                kept.as_ref(),
                Some(text).filter(|_| matches!(kind, Ignored | Filtered)),
                "{context}"
            );
            match kind {
                Ignored | Rebuilt | Filtered => assert!(!objects.contains(text), "{context}"),
                _ => assert!(history.contains(&format!("+{text}")), "{context}"),
            }
            assert!(
                *kind != StagedThenChanged || history.contains(&format!("+staged {text}")),
                "{context}"
            );
        }
    }
}
