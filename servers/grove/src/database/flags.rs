//! The operator's choices about databases.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use grove_sql::{Protection, Rules};

/// Which databases are read, and how.
#[derive(Debug, Default, clap::Args)]
#[group(skip)]
pub(crate) struct Flags {
    /// Read this SQLite file under this alias; may be repeated
    #[arg(long = "database", value_name = "ALIAS=FILE", value_parser = alias_and_file)]
    pub(super) files: Vec<(String, PathBuf)>,
    /// How much of SQL a query may use
    #[arg(long, value_name = "RULES", default_value = "strict", value_parser = rules())]
    pub(super) sql_rules: Rules,
    /// Keep queries from these tables too
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    protect_table: Vec<String>,
    /// Let queries read these tables, which are protected by default
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    expose_table: Vec<String>,
    /// Keep the values of these columns secret too
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    protect_column: Vec<String>,
    /// Let queries read these columns, which are secret by default
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    expose_column: Vec<String>,
}

impl Flags {
    pub(super) fn protection(&self) -> Protection {
        let Protection { tables, columns } = Protection::default();
        Protection {
            tables: adjust(tables, &self.expose_table, &self.protect_table),
            columns: adjust(columns, &self.expose_column, &self.protect_column),
        }
    }
}

fn adjust(mut names: Vec<String>, remove: &[String], add: &[String]) -> Vec<String> {
    names.retain(|name| !remove.iter().any(|it| it.trim().eq_ignore_ascii_case(name)));
    names.extend(add.iter().map(|name| name.trim().to_owned()));
    names
}

fn alias_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=')
        .filter(|(alias, file)| !alias.is_empty() && !file.is_empty())
        .map(|(alias, file)| (alias.to_owned(), file.into()))
        .ok_or("write ALIAS=FILE, such as lattice=app.sqlite")
}

fn rules() -> impl TypedValueParser<Value = Rules> {
    PossibleValuesParser::new(["strict", "relaxed"]).map(|name| match name.as_str() {
        "relaxed" => Rules::Relaxed,
        _ => Rules::Strict,
    })
}
