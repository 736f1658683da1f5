use super::*;

fn allowing(programs: &[&str]) -> CommandPolicy {
    let mut config = Config::default();
    config.tools.command_policy.allowlist = programs.iter().map(|&it| it.into()).collect();
    CommandPolicy::from(&config)
}

fn denying(entries: &[&str]) -> CommandPolicy {
    let mut config = Config::default();
    config.tools.command_policy.mode = PolicyMode::Denylist;
    config.tools.command_policy.denylist = entries.iter().map(|&it| it.into()).collect();
    CommandPolicy::from(&config)
}

/// Each line passes, or with `Some`, is refused with a message that contains that text.
#[track_caller]
fn check(policy: &CommandPolicy, refusal: Option<&str>, lines: &[&str]) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let wrong = lines.iter().filter_map(|line| {
        let outcome = runtime.block_on(policy.check_line(line));
        let right = match (&outcome, refusal) {
            (Err(error), Some(text)) => error.message().contains(text),
            (outcome, refusal) => outcome.is_ok() && refusal.is_none(),
        };
        (!right).then(|| format!("{line:.80}: {outcome:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn ordinary_lines_pass() {
    let lines = [
        "",
        "grep shutdown app.log",
        "echo 'sudo reboot; $(id)' \"a | b\" \\; # id",
        "/bin/ls -l *.rs | sort -r | head -n 3 > out 2>&1",
        "grep \"end$\" a; grep end$ a",
        "for f in *.txt; do wc -l \"$f\" ${f%.txt} $((1 + 2)); done",
        "if [ -f a ]; then cat a; else echo \"$(date)\" `pwd`; fi",
        "cat <<'END'\n$(id) it's\nEND\n",
        "echo \"$(cat <<'END'\nA message\nEND\n)\"",
        "LC_ALL=C env -i A=1 sort ./*.txt",
        "find . -name '*.rs' -exec grep -l x {} + -exec wc {} \\;",
        "ec\\\nho größe $(ls  -l\t| wc) $$",
        "cat <<-END > \"$a\" # it's $(id)\n\t$(date) ${a} << 1\n\tEND\necho $(pwd)",
    ];
    check(&allowing(&[]), None, &lines);
}

#[test]
fn a_command_is_found_wherever_it_stands() {
    let lines = [
        "ls; id",
        "ls\nid",
        "ls && id",
        "ls || id",
        "ls | id",
        "ls & id",
        "! id",
        "(id)",
        "{ id; }",
        "'i'\"d\"",
        "\\id",
        "A=1 id",
        "> out id",
        "A=$(id)",
        "echo $(id)",
        "echo `id`",
        "echo \"a $(echo \"$(id)\")\"",
        "echo \"'`id`'\"",
        "echo \"$\\\n(id)\"",
        "echo a#b; id",
        "ls > $(id)",
        "{ ls; } > $(id)",
        "cat <<END\n'$(id)'\nEND\n",
        "cat <<END\nEND\nid",
        "if true; then ls; elif id; then ls; fi",
        "while true; do id; done",
        "for a in $(id); do ls; done",
        "case a in a) id;; esac",
        "case a in $(id)) ls;; esac",
        "env -u A B=1 c-d=2 env -- id",
        "find . -exec ls \\; -execdir id \\;",
        "xargs -n 1 -I{} id {}",
        "timeout -s KILL 5 id",
        "sh -c 'ls; id'",
    ];
    let allowlist = [
        "ls", "echo", "cat", "true", "env", "find", "xargs", "timeout", "sh",
    ];
    let allowing = allowing(&allowlist);
    check(&allowing, Some("`id` is not an allowed program"), &lines);
    let denying = denying(&["id"]);
    check(&denying, Some("`id` is denied"), &lines);
}

#[test]
fn what_hides_a_command_is_refused() {
    let open = denying(&[]);
    let computed = ["$a", "$(echo id)", "i?", "i[d]", "~/id", "find -exec {} +"];
    check(&open, Some("not a literal name"), &computed);
    let launchers = [
        "env -S id",
        "env A=$b ls",
        "find $a",
        "find -exec sort -o -ok cat --compress-program=sh \\;",
        "find -ok sort {} + -ok cat --compress-program=sh \\;",
        "sort --comp=id",
        "xargs find",
    ];
    check(&open, Some("hides which"), &launchers);
    let shells = ["echo id | sh", "sh -c \"$a\"", "xargs -I% sh -c %"];
    check(&open, Some("needs a script file"), &shells);
    let loaders = [
        "PATH=. ls",
        "env LD_PRELOAD=a ls",
        "export PATH=.",
        "for PATH in .; do ls; done",
    ];
    check(&open, Some("changes what programs run"), &loaders);
    let syntax = [
        "eval id",
        "echo \"$(echo #)\nid\n)\"",
        "cat <<END $(id)\nEND\n",
        "cat <<END ${a:-$(id)}\nEND\n",
        "echo $${a:-;id;}",
        "echo ${a:-(<<E\n\n)}\nid\n\n\nE\n}",
        "echo ${a:-$(id)}",
        "echo $(( $(id) ))",
        "echo $'a'",
        "echo `echo \\`id\\``",
    ];
    let malformed = [
        "echo \"$(case a in a) id;; esac)\"",
        "cat <<END\n$\\\n(id)\nEND\n",
        "ls() { id; }",
        "cat <(id)",
        "ls >& out",
        "a+=1 ls",
        "echo 'open",
        "echo \0",
    ];
    let bash = [
        "ls &>out",
        "ls &>>out",
        "[[ -f a ]]",
        "{id,-u}",
        "echo a{1..3}",
    ];
    check(&open, Some("which POSIX sh lacks"), &bash);
    check(&open, None, &["ls & >out", "echo '{a,b}' a@{1}..b"]);
    check(&open, Some("checked"), &syntax);
    check(&open, Some("The command line"), &malformed);
}

#[test]
fn an_allowed_name_does_not_cover_any_file_of_that_name() {
    let policy = allowing(&["ls", "./build.sh"]);
    check(&policy, None, &["/usr/bin/ls", "./build.sh"]);
    let lines = ["./ls", "/tmp/ls", "/bin/../tmp/ls", "LS", "echo"];
    check(&policy, Some("not an allowed program"), &lines);
}

#[test]
fn denials_match_programs_and_arguments() {
    let policy = denying(&["Git  push", ".env", "scripts/deploy.sh", " "]);
    let denied = [
        "git -C a push",
        "/usr/bin/SUDO\tls",
        "rm -f -r /",
        "mkfs.ext4 a",
        "dd of=b if=a",
        "cat .env",
        "./scripts/deploy.sh now",
    ];
    check(&policy, Some("is denied"), &denied);
    check(
        &policy,
        None,
        &["git log", "echo git push", "rm -rf /tmp/a"],
    );
}

#[test]
fn a_denial_narrows_an_allowed_program() {
    let mut config = Config::default();
    config.tools.command_policy.denylist = vec!["ls -R".into()];
    let policy = CommandPolicy::from(&config);
    check(&policy, Some("is denied"), &["ls -lR"]);
    check(&policy, None, &["ls -l"]);
}

#[test]
fn limits_hold_and_what_is_below_them_is_read() {
    let policy = allowing(&[]);
    let nested = |n| format!("{}ls{}", "if true; then ".repeat(n), "; fi".repeat(n));
    check(&policy, None, &[&nested(3900), &"ls a;".repeat(2000)]);
    check(&policy, Some("brackets"), &[&nested(4001), &"(".repeat(33)]);
    let cases = |n| format!("{}ls{}", "case a in a) ".repeat(n), "\nesac".repeat(n));
    check(&policy, None, &[&cases(8), &(cases(1) + "\n").repeat(100)]);
    check(
        &policy,
        Some("`case`"),
        &[&cases(40), &"case a in a) ls esac; ".repeat(40)],
    );
    check(&policy, Some("bytes long"), &[&"a".repeat(200_000)]);
    check(&policy, Some("start one another"), &[&"env ".repeat(10)]);
}
