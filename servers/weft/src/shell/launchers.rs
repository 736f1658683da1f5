//! Programs whose arguments name further commands, as in `env ls` and `find -exec ls`.

use grove_mcp::{Error, Result};

use super::policy::refusal;
use super::word::Word;

/// Something that a program does on behalf of its arguments.
pub(super) enum Launch {
    Command(Vec<Word>),
    Line(String),
    Assignment(String),
    ChangeOfDirectory,
}

const FIND_ACTIONS: [&str; 4] = ["-exec", "-execdir", "-ok", "-okdir"];

/// What `program` would do with `args`. Where that cannot be told, it is refused.
pub(super) fn launches(program: &str, args: &[Word]) -> Result<Vec<Launch>> {
    let after = |flags, valued| skip_options(program, args, flags, valued);
    match program {
        "cd" | "chdir" | "pushd" | "popd" => Ok(vec![Launch::ChangeOfDirectory]),
        "env" => env(after(&["-", "-i", "-0", "--ignore-environment"], &["-u"])?),
        "find" => find(args),
        "sort" => sort(args),
        "xargs" => xargs(args),
        "sh" | "dash" | "bash" | "ksh" | "zsh" => shell(program, args),
        "command" if matches!(args.first().and_then(Word::literal), Some("-v" | "-V")) => {
            Ok(Vec::new())
        }
        "builtin" | "busybox" | "command" | "exec" | "nohup" | "time" => {
            Ok(command(after(&["-p"], &[])?))
        }
        "nice" => Ok(command(after(&[], &["-n"])?)),
        "setsid" => Ok(command(after(&["-f", "-w"], &[])?)),
        "stdbuf" => Ok(command(after(&[], &["-i", "-o", "-e"])?)),
        "timeout" => match after(&["--foreground", "--preserve-status"], &["-k", "-s"])? {
            [Word::Literal(_duration), rest @ ..] => Ok(command(rest)),
            _ => Err(refusal("`timeout` needs a literal duration".into())),
        },
        "export" | "local" | "readonly" | "unset" => args.iter().map(variable).collect(),
        "alias" | "eval" | "trap" => Err(refusal(format!(
            "`{program}` runs text that cannot be checked"
        ))),
        _ => Ok(Vec::new()),
    }
}

fn command(words: &[Word]) -> Vec<Launch> {
    vec![Launch::Command(words.to_vec())]
}

fn variable(word: &Word) -> Result<Launch> {
    let name = word.assigned_name().or(word.literal());
    let name = name.ok_or_else(|| unclear("export", word))?;
    Ok(Launch::Assignment(name.to_owned()))
}

fn env(mut args: &[Word]) -> Result<Vec<Launch>> {
    let mut launches = Vec::new();
    while let [word, rest @ ..] = args
        && let Some(name) = word
            .assigned_name()
            .or_else(|| Some(word.literal()?.split_once('=')?.0))
    {
        reject_options("env", std::slice::from_ref(word))?;
        launches.push(Launch::Assignment(name.to_owned()));
        args = rest;
    }
    launches.extend(command(args));
    Ok(launches)
}

fn find(args: &[Word]) -> Result<Vec<Launch>> {
    reject_options("find", args)?;
    let mut launches = Vec::new();
    let starts_action = |word: &Word| FIND_ACTIONS.contains(&word.shown());
    let parts = args.chunk_by(|_, next| !starts_action(next));
    let mut actions = parts.filter(|part| starts_action(&part[0])).peekable();
    while let Some(action @ [kind, words @ ..]) = actions.next() {
        // Within an open action, such a word is an argument, and so are those after it.
        if let Some([next, ..]) = actions.peek().filter(|_| !is_closed(action)) {
            return Err(unclear("find", next));
        }
        let words = words.iter().take_while(|word| word.shown() != ";");
        launches.push(Launch::Command(fill(words, "{}", false)));
        if kind.shown().ends_with("dir") {
            launches.push(Launch::ChangeOfDirectory);
        }
    }
    Ok(launches)
}

fn is_closed(action: &[Word]) -> bool {
    let takes_plus = action[0].shown().starts_with("-exec");
    action.windows(2).any(|pair| {
        let pair = [pair[0].shown(), pair[1].shown()];
        pair[1] == ";" || (takes_plus && pair == ["{}", "+"])
    })
}

fn sort(args: &[Word]) -> Result<Vec<Launch>> {
    reject_options("sort", args)?;
    // A long option may be shortened, and no other starts as `--compress-program` does.
    match args.iter().find(|word| word.shown().starts_with("--co")) {
        Some(option) => Err(unclear("sort", option)),
        None => Ok(Vec::new()),
    }
}

fn xargs(args: &[Word]) -> Result<Vec<Launch>> {
    let valued = ["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"];
    let rest = skip_options("xargs", args, &["-0", "-r", "-t", "-x"], &valued)?;
    if rest.is_empty() {
        return Ok(command(&[Word::Literal("echo".into())]));
    }
    let mut words = rest.to_vec();
    for (option, next) in args[..args.len() - rest.len()].iter().zip(&args[1..]) {
        match option.shown().strip_prefix("-I") {
            Some("") => words = fill(&words, next.shown(), true),
            Some(placeholder) => words = fill(&words, placeholder, true),
            None => {}
        }
    }
    words.push(Word::Computed {
        source: "the input of xargs".into(),
        may_be_option: true,
    });
    Ok(vec![Launch::Command(words)])
}

/// A shell may run a script file, or a literal line that is checked in turn.
fn shell(program: &str, args: &[Word]) -> Result<Vec<Launch>> {
    let is_operand = |text: &str| !text.starts_with(['-', '+']);
    match args {
        [Word::Literal(flags), Word::Literal(line), ..]
            if ["-c", "-ec", "-euc"].contains(&flags.as_str()) && is_operand(line) =>
        {
            Ok(vec![Launch::Line(line.clone())])
        }
        [Word::Literal(script), ..] if is_operand(script) => Ok(Vec::new()),
        _ => Err(refusal(format!(
            "`{program}` needs a script file, or `-c` and a literal command line"
        ))),
    }
}

/// Marks the words in which a launcher replaces `placeholder`.
fn fill<'a>(
    words: impl IntoIterator<Item = &'a Word>,
    placeholder: &str,
    may_be_option: bool,
) -> Vec<Word> {
    let filled = |word: &Word| match word {
        Word::Literal(text) if text.contains(placeholder) => Word::Computed {
            source: text.clone(),
            may_be_option: may_be_option || text.starts_with('-'),
        },
        _ => word.clone(),
    };
    words.into_iter().map(filled).collect()
}

/// The arguments after the options. An unknown option might take a value, and is refused.
fn skip_options<'a>(
    program: &str,
    mut args: &'a [Word],
    flags: &[&str],
    valued: &[&str],
) -> Result<&'a [Word]> {
    while let [word @ Word::Literal(option), rest @ ..] = args
        && option.starts_with('-')
    {
        let name = valued.iter().find(|name| option.starts_with(**name));
        args = match (name, rest) {
            _ if option == "--" => return Ok(rest),
            _ if flags.contains(&option.as_str()) => rest,
            (Some(name), _) if name != option => rest,
            (Some(_), [Word::Literal(_value), rest @ ..]) => rest,
            _ => return Err(unclear(program, word)),
        };
    }
    Ok(args)
}

fn reject_options(program: &str, args: &[Word]) -> Result<()> {
    let open =
        |word: &&Word| matches!(word, Word::Computed { may_be_option, .. } if *may_be_option);
    args.iter().find(open).map_or(Ok(()), |word| {
        Err(unclear(program, word)
            .with_hint("Put `./` before a computed path, and quote a variable or a pattern."))
    })
}

fn unclear(program: &str, word: &Word) -> Error {
    refusal(format!(
        "`{program}` can start other programs, and `{}` hides which",
        word.shown()
    ))
}
