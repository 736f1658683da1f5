//! The operator's choices about databases.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use grove_sql::{Protection, Rules, Schema};

/// Which databases are read, and how.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub(crate) struct Flags {
    /// Read this SQLite file under this alias; may be repeated
    #[arg(long = "database", value_name = "ALIAS=FILE", value_parser = alias_and_file)]
    pub(super) files: Vec<(String, PathBuf)>,
    /// How much of SQL a query may use
    #[arg(long, value_name = "RULES", default_value = "strict", value_parser = rules())]
    pub(super) sql_rules: Rules,
    /// Keep queries from these tables too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = bare_name)]
    protect_table: Vec<String>,
    /// Let queries read these tables, which are protected by default
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = bare_name)]
    expose_table: Vec<String>,
    /// Keep the values of these columns secret too
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = bare_name)]
    protect_column: Vec<String>,
    /// Let queries read these columns, which are secret by default
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = bare_name)]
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

    /// A warning for each name that has no effect on this database, most likely by a slip.
    pub(super) fn idle_names(&self, schema: &Schema) -> Vec<String> {
        let defaults = Protection::default();
        let mut warnings = Vec::new();
        let mut check = |flag, names: &[String], what, matches: &dyn Fn(&str) -> bool| {
            let idle = names.iter().filter(|it| !it.is_empty() && !matches(it));
            warnings.extend(idle.map(|name| format!("--{flag} '{name}' matches no {what}")));
        };
        check(
            "protect-table",
            &self.protect_table,
            "table of this database",
            &|it| schema.has_table(it),
        );
        check(
            "protect-column",
            &self.protect_column,
            "column of this database",
            &|it| schema.has_column(it),
        );
        check(
            "expose-table",
            &self.expose_table,
            "protected table",
            &|it| lists(&defaults.tables, it),
        );
        check(
            "expose-column",
            &self.expose_column,
            "secret column",
            &|it| lists(&defaults.columns, it),
        );
        warnings
    }
}

fn adjust(mut names: Vec<String>, remove: &[String], add: &[String]) -> Vec<String> {
    names.retain(|name| !lists(remove, name));
    names.extend_from_slice(add);
    names
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn bare_name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let quoted = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    match quoted.filter(|name| !name.contains('"')) {
        Some(name) => Ok(name.to_owned()),
        None if text.contains('.') => Err("write the name alone, without its table or database; \
            a name that itself holds a dot goes in double quotes"),
        None => Ok(text.to_owned()),
    }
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
