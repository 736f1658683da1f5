//! Questions to the user. Answers may also be piped in, one to a line.

use std::io::{self, IsTerminal};

use grove_mcp::{Error, Result};

/// An empty answer, or the end of the input, takes `default`.
pub(super) fn text(question: &str, default: &str) -> Result<String> {
    match default {
        "" => eprint!("{question}: "),
        _ => eprint!("{question} [{default}]: "),
    }
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !io::stdin().is_terminal() {
        eprintln!();
    }
    let answer = answer.trim_start_matches('\u{feff}').trim();
    Ok(if answer.is_empty() { default } else { answer }.to_owned())
}

pub(super) fn optional(question: &str) -> Result<Option<String>> {
    Ok(Some(text(question, "")?).filter(|answer| !answer.is_empty()))
}

pub(super) fn required(question: &str) -> Result<String> {
    given(question, text(question, "")?)
}

/// A terminal does not show the answer.
pub(super) fn secret(question: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        return required(question);
    }
    let answer = rpassword::prompt_password(format!("{question}: "))?;
    given(question, answer.trim().to_owned())
}

fn given(question: &str, answer: String) -> Result<String> {
    if answer.is_empty() {
        return Err(Error::new("usage", format!("No answer to: {question}")));
    }
    Ok(answer)
}
