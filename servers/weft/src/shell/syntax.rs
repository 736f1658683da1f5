//! Finds everything that a command line would run, assign or open.
//!
//! The line is read here and run by `sh`, so syntax on which shells disagree is refused.

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Program, SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use grove_mcp::Result;

use super::parser::{bash_only, check_size, malformed, options, parse, unsupported};
use super::parser_thread::with_stack_for;
use super::word::Word;

/// What a command line does, on all of its branches.
#[derive(Debug, Default)]
pub(super) struct Script {
    /// Each program, followed by its arguments.
    pub(super) commands: Vec<Vec<Word>>,
    /// The names of the variables that it sets.
    pub(super) assigned: Vec<String>,
    pub(super) redirections: Vec<Redirection>,
}

/// A file that the shell opens for a command.
#[derive(Debug)]
pub(super) struct Redirection {
    pub(super) target: Word,
    pub(super) writes: bool,
}

impl Script {
    pub(super) fn parse(line: &str) -> Result<Self> {
        check_size(line)?;
        with_stack_for(line, || {
            let mut script = Self::default();
            script.program(&parse(line)?)?;
            Ok(script)
        })
    }

    fn program(&mut self, program: &Program) -> Result<()> {
        self.lists(&program.complete_commands)
    }

    fn lists<'a>(&mut self, lists: impl IntoIterator<Item = &'a CompoundList>) -> Result<()> {
        for item in lists.into_iter().flat_map(|list| &list.0) {
            let rest = item.0.additional.iter();
            let rest = rest.map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            for pipeline in [&item.0.first].into_iter().chain(rest) {
                if pipeline.timed.is_some() {
                    return Err(unsupported("the keyword `time`"));
                }
                for command in &pipeline.seq {
                    self.command(command)?;
                }
            }
        }
        Ok(())
    }

    fn command(&mut self, command: &Command) -> Result<()> {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => {
                self.compound(compound)?;
                let mut redirects = redirects.iter().flat_map(|list| &list.0);
                redirects.try_for_each(|redirect| self.redirect(redirect))
            }
            Command::Function(_) => Err(unsupported("a function definition")),
            Command::ExtendedTest(..) => Err(unsupported("`[[`")),
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Result<()> {
        match compound {
            CompoundCommand::BraceGroup(group) => self.lists([&group.list]),
            CompoundCommand::Subshell(subshell) => self.lists([&subshell.list]),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.lists([&clause.0, &clause.1.list])
            }
            CompoundCommand::ForClause(clause) => {
                self.assigned.push(clause.variable_name.clone());
                for value in clause.values.iter().flatten() {
                    self.word(&value.value)?;
                }
                self.lists([&clause.body.list])
            }
            CompoundCommand::CaseClause(clause) => {
                let patterns = clause.cases.iter().flat_map(|case| &case.patterns);
                for word in patterns.chain([&clause.value]) {
                    self.word(&word.value)?;
                }
                self.lists(clause.cases.iter().flat_map(|case| &case.cmd))
            }
            CompoundCommand::IfClause(clause) => {
                self.lists([&clause.condition, &clause.then])?;
                let branches = clause.elses.iter().flatten();
                self.lists(branches.flat_map(|it| it.condition.iter().chain([&it.body])))
            }
            CompoundCommand::Arithmetic(_) | CompoundCommand::ArithmeticForClause(_) => {
                Err(unsupported("`((`"))
            }
            CompoundCommand::Coprocess(_) => Err(unsupported("`coproc`")),
        }
    }

    fn simple(&mut self, command: &SimpleCommand) -> Result<()> {
        let mut words = Vec::new();
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut words)?;
        }
        if let Some(program) = &command.word_or_name {
            if program.value == "[[" {
                return Err(bash_only("`[[`", "Write `[ … ]`."));
            }
            words.push(self.word(&program.value)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words)?;
        }
        if !words.is_empty() {
            self.commands.push(words);
        }
        Ok(())
    }

    fn item(&mut self, item: &Item, words: &mut Vec<Word>) -> Result<()> {
        match item {
            Item::IoRedirect(redirect) => self.redirect(redirect)?,
            Item::ProcessSubstitution(..) => return Err(unsupported("a process substitution")),
            Item::AssignmentWord(_, assignment) if words.is_empty() => {
                let word = self.word(&assignment.value)?;
                // To a POSIX shell, `a+=1` and `a[0]=1` are the names of programs.
                let name = word.assigned_name();
                let name = name.ok_or_else(|| unsupported("an array or `+=`"))?;
                self.assigned.push(name.to_owned());
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => words.push(self.word(&word.value)?),
        }
        Ok(())
    }

    fn redirect(&mut self, redirect: &IoRedirect) -> Result<()> {
        match redirect {
            // To a POSIX shell, a longer number is a word of the command.
            IoRedirect::File(Some(10..), ..) | IoRedirect::HereDocument(Some(10..), _) => {
                Err(unsupported("a descriptor above 9"))
            }
            IoRedirect::File(_, kind, IoFileRedirectTarget::Filename(name)) => {
                let target = self.word(&name.value)?;
                let writes = !matches!(kind, IoFileRedirectKind::Read);
                self.redirections.push(Redirection { target, writes });
                Ok(())
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => Ok(()),
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(descriptor)) => {
                match descriptor.value.as_bytes() {
                    [b'0'..=b'9' | b'-'] => Ok(()),
                    _ => Err(unsupported("`>&` or `<&` without a descriptor")),
                }
            }
            IoRedirect::HereDocument(_, here) => {
                let body = &here.doc.value;
                if here.here_end.value.contains(['$', '`']) {
                    Err(unsupported("an expansion in a here-document's delimiter"))
                } else if !here.requires_expansion {
                    Ok(())
                } else if body.contains("\\\n") {
                    Err(unsupported("a continued line in an unquoted here-document"))
                } else {
                    let pieces = word::parse_heredoc(body, &options()).map_err(malformed)?;
                    self.substitutions(body, &pieces)
                }
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(..)) => {
                Err(unsupported("a process substitution"))
            }
            IoRedirect::HereString(..) => Err(unsupported("`<<<`")),
            IoRedirect::OutputAndError(..) => Err(unsupported("`&>`")),
        }
    }

    fn word(&mut self, source: &str) -> Result<Word> {
        let pieces = word::parse(source, &options()).map_err(malformed)?;
        for piece in &pieces {
            if let WordPiece::Text(text) = &piece.piece {
                check_unquoted(text)?;
            }
        }
        self.substitutions(source, &pieces)?;
        Ok(Word::from_pieces(source, &pieces))
    }

    fn substitutions(&mut self, source: &str, pieces: &[WordPieceWithSource]) -> Result<()> {
        for piece in pieces {
            let written = &source[piece.start_index..piece.end_index];
            let bracket_follows = source[piece.end_index..].starts_with(['(', '{', '[']);
            match &piece.piece {
                // What the parser could not read as an expansion, it hands back as text.
                WordPiece::Text(text) => {
                    if text.contains('`') || (text == "$" && bracket_follows) {
                        return Err(unsupported("an expansion that cannot be read"));
                    }
                }
                WordPiece::DoubleQuotedSequence(inner) => self.substitutions(source, inner)?,
                // The brackets expose a comment that would hide the closing one from a shell.
                WordPiece::CommandSubstitution(inner) if !inner.trim().is_empty() => {
                    self.program(&parse(&format!("( {inner} )"))?)?;
                }
                WordPiece::BackquotedCommandSubstitution(_) if written.contains('\\') => {
                    return Err(unsupported("a backslash between backquotes"));
                }
                WordPiece::BackquotedCommandSubstitution(inner) => self.program(&parse(inner)?)?,
                // The tokenizer took the second `$` for the start of an expansion.
                WordPiece::ParameterExpansion(_) if written == "$$" && bracket_follows => {
                    return Err(unsupported("`$$` before a bracket"));
                }
                WordPiece::ParameterExpansion(_) | WordPiece::ArithmeticExpression(_) => {
                    let nested = ["$(", "$[", "`", "'", "\"", "\\"];
                    if written.starts_with("$[")
                        || nested.iter().any(|it| written[1..].contains(it))
                    {
                        return Err(unsupported("quoting or a command inside `${}` or `$(())`"));
                    }
                }
                WordPiece::AnsiCQuotedText(_) | WordPiece::GettextDoubleQuotedSequence(_) => {
                    return Err(unsupported("`$` before a quote"));
                }
                WordPiece::CommandSubstitution(_)
                | WordPiece::SingleQuotedText(_)
                | WordPiece::EscapeSequence(_)
                | WordPiece::TildeExpansion(_) => {}
            }
        }
        Ok(())
    }
}

fn check_unquoted(text: &str) -> Result<()> {
    // A shell ends the word here, so the tokenizer has taken further words for part of it.
    if text.contains([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')']) {
        return Err(unsupported("an expansion that cannot be read"));
    }
    let mut braced = text
        .split('{')
        .skip(1)
        .flat_map(|rest| rest.split_once('}'));
    if braced.any(|(inner, _)| inner.contains(',') || inner.contains("..")) {
        return Err(bash_only(
            "`{a,b}`",
            "Spell each word out, or quote the braces.",
        ));
    }
    Ok(())
}
