//! From text to a query that may run.

use sqlite3_parser::ast::{Cmd, Stmt};
use sqlite3_parser::lexer::sql::{Parser, TokenType};
use sqlite3_parser::{Bump, FallibleIterator};

use crate::labels::Labels;
use crate::name::Name;
use crate::secrets::may_label;
use crate::text::{Text, WRITES_BLOCKED};
use crate::token::syntax_error;
use crate::usage::Usage;
use crate::walk::{self, Level, MAX_DEPTH};
use crate::{Refusal, Rule, Rules, Schema};

/// The most rows that a caller may be given.
pub const MAX_ROWS: usize = 1000;

/// One SELECT statement, which has yet to be checked against a schema.
#[derive(Debug)]
pub struct Query<'a> {
    text: Text<'a>,
    usage: Usage,
    labels: Labels,
}

impl<'a> Query<'a> {
    /// Applies the rules that need no schema.
    pub fn parse(sql: &'a str, rules: Rules) -> Result<Self, Refusal> {
        let text = Text::read(sql, rules)?;
        let arena = Bump::new();
        let statement = Parser::new(&arena, text.sql.as_bytes()).next();
        let Some(Cmd::Stmt(Stmt::Select(select))) =
            statement.map_err(|e| syntax_error(text.sql, e))?
        else {
            return Err(text.refuse(Rule::SelectOnly, 0, WRITES_BLOCKED));
        };
        let usage = walk::usage(select, Level::Outermost);
        if usage.too_deep {
            let problem = format!("An expression is more than {MAX_DEPTH} operators deep");
            let hint = "Use IN (…) in place of a long chain of OR, or split the query.";
            return Err(text.refuse(Rule::Nesting, 0, problem).with_hint(hint));
        }
        let query = Self {
            text,
            usage,
            labels: Labels::of(select),
        };
        query.check_quoted_names()?;
        Ok(query)
    }

    /// Applies the rules about tables and columns.
    pub fn check(&self, schema: &Schema) -> Result<CheckedQuery, Refusal> {
        if let Some(breach) = schema.breach(&self.usage) {
            let place = self.text.place_of(breach.name, breach.is_table);
            return Err(Refusal::new(breach.rule, place, breach.problem));
        }
        // An outer LIMIT holds whatever the query's own says, and can follow VALUES too.
        let (statement, limit) = (self.text.without_comments(), MAX_ROWS + 1);
        Ok(CheckedQuery {
            sql: format!("SELECT * FROM ({statement}) LIMIT {limit}"),
            secrets: schema
                .secrets_of(&self.usage)
                .into_iter()
                .cloned()
                .collect(),
            labels: self.labels.clone(),
        })
    }

    /// Single quotes can also hold a name, and only the syntax tree tells which they do.
    fn check_quoted_names(&self) -> Result<(), Refusal> {
        let tokens = self.text.tokens.iter();
        let quoted = tokens.filter(|it| it.kind == TokenType::TK_STRING && it.text.contains(';'));
        let strings = &self.usage.strings_with_semicolon;
        if quoted.clone().count() == strings.len() {
            return Ok(());
        }
        let name = quoted
            .clone()
            .find(|token| strings.iter().all(|it| it != token.text));
        let at = name.map_or(0, |token| token.start);
        Err(self
            .text
            .refuse(Rule::Semicolon, at, "A name holds a semicolon"))
    }
}

/// A query that may run on the database whose schema it was checked against.
#[derive(Clone, Debug)]
pub struct CheckedQuery {
    sql: String,
    secrets: Vec<Name>,
    labels: Labels,
}

impl CheckedQuery {
    /// The statement to run. It yields one row beyond [`MAX_ROWS`] if there are more.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// Whether the values of this result column have to be withheld.
    pub fn masks(&self, column: &str) -> bool {
        self.secrets.iter().any(|secret| may_label(secret, column))
    }

    /// The names to show for the result's `columns`, some of which the row cap has renamed.
    /// [`Self::masks`] takes the names from before.
    pub fn column_names(&self, columns: &[&str]) -> Vec<String> {
        self.labels.restore(columns, &self.sql)
    }
}
