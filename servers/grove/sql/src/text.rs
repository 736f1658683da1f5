//! The rules that are read from tokens. They also bound what the parser is given.

use sqlite3_parser::lexer::sql::TokenType::*;

use crate::name::Name;
use crate::token::{BYTE_ORDER_MARK, Token, tokenize};
use crate::{Place, Refusal, Rule, Rules};

/// D1 takes 100,000 bytes, of which the row cap needs a few.
const MAX_BYTES: usize = 99_900;
const STRICT_PARENTHESES: usize = 2;
const RELAXED_PARENTHESES: usize = 64;
const STRICT_NESTING_HINT: &str = "Every pair of parentheses counts, a function's too. Leave out \
    an outer call, or ask the operator for --sql-rules relaxed.";

pub(crate) const WRITES_BLOCKED: &str = "Write operations blocked in MCP mode";

/// The tokens of one statement, without its final `;`.
#[derive(Debug)]
pub(crate) struct Text<'a> {
    pub(crate) sql: &'a str,
    pub(crate) tokens: Vec<Token<'a>>,
}

impl<'a> Text<'a> {
    pub(crate) fn read(sql: &'a str, rules: Rules) -> Result<Self, Refusal> {
        if sql.len() > MAX_BYTES {
            let problem = format!("The query has {} bytes, of at most {MAX_BYTES}", sql.len());
            return Err(Refusal::new(Rule::Length, Place::START, problem));
        }
        let sql = sql.strip_prefix(BYTE_ORDER_MARK).unwrap_or(sql);
        let tokens = tokenize(sql)?;
        let mut text = Self { sql, tokens };
        text.check_first_word(rules)?;
        if rules == Rules::Strict {
            text.check_no_comment()?;
        }
        text.tokens.pop_if(|last| last.kind == TK_SEMI);
        text.check_tokens(rules)?;
        Ok(text)
    }

    /// The statement with a space for each comment, so that nothing downstream can misread one.
    pub(crate) fn without_comments(&self) -> String {
        let mut statement = String::with_capacity(self.sql.len());
        for ((_, gap), token) in self.gaps().zip(&self.tokens) {
            statement += if gap.trim_ascii().is_empty() {
                gap
            } else {
                " "
            };
            statement += token.text;
        }
        statement
    }

    /// The syntax tree has no positions, so a name is looked up again among the tokens: after one
    /// of the words that introduce a table if `is_table`, and otherwise anywhere.
    pub(crate) fn place_of(&self, name: &Name, is_table: bool) -> Place {
        let mentions = || self.tokens.windows(2).filter(|it| it[1].name() == *name);
        let introduced = mentions().find(|it| matches!(it[0].kind, TK_FROM | TK_JOIN | TK_IN));
        let mention = introduced
            .filter(|_| is_table)
            .or_else(|| mentions().next());
        Place::of_byte(self.sql, mention.map_or(0, |it| it[1].start))
    }

    pub(crate) fn refuse(&self, rule: Rule, at: usize, problem: impl Into<String>) -> Refusal {
        Refusal::new(rule, Place::of_byte(self.sql, at), problem)
    }

    /// What lies before each token and after the last, with its offset.
    fn gaps(&self) -> impl Iterator<Item = (usize, &'a str)> {
        let starts = [0].into_iter().chain(self.tokens.iter().map(Token::end));
        let ends = self
            .tokens
            .iter()
            .map(|it| it.start)
            .chain([self.sql.len()]);
        starts
            .zip(ends)
            .map(|(start, end)| (start, &self.sql[start..end]))
    }

    fn check_first_word(&self, rules: Rules) -> Result<(), Refusal> {
        let Some(first) = self.tokens.first() else {
            return Err(self.refuse(Rule::SelectOnly, 0, "The query is empty"));
        };
        let refuse = |problem| self.refuse(Rule::SelectOnly, first.start, problem);
        match first.kind {
            TK_SELECT => Ok(()),
            TK_WITH if rules == Rules::Relaxed => Ok(()),
            TK_WITH => Err(
                refuse("The strict rules do not let a query begin with WITH").with_hint(
                    "Begin with SELECT, and put each common table in FROM as a subquery.",
                ),
            ),
            TK_ALTER | TK_CREATE | TK_DELETE | TK_DROP | TK_INSERT | TK_REPLACE | TK_UPDATE => {
                Err(refuse(WRITES_BLOCKED))
            }
            _ => Err(refuse("The query does not begin with SELECT")),
        }
    }

    fn check_no_comment(&self) -> Result<(), Refusal> {
        let comment = self
            .gaps()
            .find_map(|(at, gap)| Some(at + gap.find(['-', '/'])?));
        match comment {
            Some(at) => Err(self.refuse(Rule::Comment, at, "The strict rules allow no comments")),
            None => Ok(()),
        }
    }

    fn check_tokens(&self, rules: Rules) -> Result<(), Refusal> {
        let most_open = match rules {
            Rules::Strict => STRICT_PARENTHESES,
            Rules::Relaxed => RELAXED_PARENTHESES,
        };
        let mut open = 0_usize;
        for token in &self.tokens {
            let refuse = |rule, problem: &str| self.refuse(rule, token.start, problem);
            match token.kind {
                TK_SEMI => return Err(refuse(Rule::Semicolon, "Only one statement is allowed")),
                TK_ID if token.text.contains(';') => {
                    return Err(refuse(Rule::Semicolon, "A name holds a semicolon"));
                }
                TK_UNION if rules == Rules::Strict => {
                    return Err(refuse(Rule::Union, "The strict rules allow no UNION"));
                }
                TK_VARIABLE => {
                    return Err(refuse(Rule::Syntax, "The query has a parameter")
                        .with_hint("Write the value into the query."));
                }
                TK_LP if open == most_open => {
                    let problem = format!("Parentheses are nested more than {most_open} deep");
                    let refusal = refuse(Rule::Nesting, &problem);
                    return Err(match rules {
                        Rules::Strict => refusal.with_hint(STRICT_NESTING_HINT),
                        Rules::Relaxed => refusal,
                    });
                }
                TK_LP => open += 1,
                TK_RP => open = open.saturating_sub(1),
                _ => {}
            }
        }
        Ok(())
    }
}
