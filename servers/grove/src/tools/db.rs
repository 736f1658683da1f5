//! The database tools.

use std::ops::Not;

use grove_mcp::JsonObject;
use grove_mcp::code;
use grove_mcp::prelude::*;
use grove_sql::MAX_ROWS;

use super::given;
use crate::budget::Budget;
use crate::cloudflare::Cloudflare;
use crate::database::{Column, Databases, Index};

/// The alias of Grove's main database.
const LATTICE: &str = "lattice";

pub(super) fn toolset() -> Toolset {
    Toolset::new()
        .tool::<grove_db_query>()
        .tool::<grove_db_tables>()
        .tool::<grove_db_schema>()
        .tool::<grove_tenant_lookup>()
}

/// Run one SELECT statement, in SQLite's dialect, and return up to 1,000 rows.
///
/// Tables that hold credentials cannot be read, and secret columns are masked. Unless the operator
/// has relaxed the rules, use no leading WITH, no UNION, no comments and at most two levels of
/// parentheses. An integer too large for JavaScript comes as a string, and a blob as base64.
#[grove_tool(tier = "read")]
async fn grove_db_query(
    databases: &Databases,
    cloudflare: &Cloudflare,
    /// The statement.
    sql: String,
    /// The database's alias, or its name in D1.
    #[arg(default = "lattice")]
    database: String,
) -> Result<Rows> {
    let database = databases.find(given(&database).unwrap_or(LATTICE), cloudflare)?;
    let mut rows = database.query(&sql).await?;
    let too_many = rows.len() > MAX_ROWS;
    rows.truncate(MAX_ROWS);
    let mut budget = Budget::new();
    let results = budget.list(rows);
    let note = if budget.truncated() && results.is_empty() {
        Some(
            "The first row alone is too large. Select fewer columns, or part of a long \
                value with substr(column, 1, 10000).",
        )
    } else if budget.truncated() {
        Some("Further rows did not fit. Select fewer or shorter columns, or page with OFFSET.")
    } else {
        too_many.then_some("There are more rows. Narrow the query, or page with OFFSET.")
    };
    Ok(Rows {
        results,
        truncated: note.is_some(),
        note: note.map(str::to_owned),
    })
}

/// The answer to a query.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Rows {
    /// The rows, by column name. A second column called `id` is `id:1`.
    pub results: Vec<JsonObject>,
    /// Present when there were more rows.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub truncated: bool,
    /// Why rows were left out, and how to get them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// List the tables of a database.
#[grove_tool(tier = "read")]
async fn grove_db_tables(
    databases: &Databases,
    cloudflare: &Cloudflare,
    /// The database's alias, or its name in D1.
    #[arg(default = "lattice")]
    database: String,
) -> Result<Tables> {
    let alias = given(&database).unwrap_or(LATTICE);
    let tables = databases.find(alias, cloudflare)?.tables().await?;
    let mut budget = Budget::new();
    Ok(Tables {
        database: alias.to_owned(),
        tables: budget.list(tables),
        truncated: budget.truncated(),
    })
}

/// The tables of a database.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Tables {
    /// The database that was asked for.
    pub database: String,
    /// Their names, in order.
    pub tables: Vec<String>,
    /// Present when the list was too long to return whole.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub truncated: bool,
}

/// Show the columns and indexes of a table or view.
#[grove_tool(tier = "read")]
async fn grove_db_schema(
    databases: &Databases,
    cloudflare: &Cloudflare,
    /// The table's name, without quotes.
    table: String,
    /// The database's alias, or its name in D1.
    #[arg(default = "lattice")]
    database: String,
) -> Result<TableSchema> {
    let alias = given(&database).unwrap_or(LATTICE);
    let database = databases.find(alias, cloudflare)?;
    let columns = database.columns(&table).await?;
    if columns.is_empty() {
        return Err(no_such_table(&table).with_hint("grove_db_tables lists the tables."));
    }
    let mut budget = Budget::new();
    Ok(TableSchema {
        columns: budget.list(columns),
        indexes: budget.list(database.indexes(&table).await?),
        truncated: budget.truncated(),
        database: alias.to_owned(),
        table,
    })
}

fn no_such_table(name: &str) -> Error {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain {
        Error::new(code::NOT_FOUND, format!("Table '{name}' not found"))
    } else {
        Error::new("invalid_table", "Invalid table name")
    }
}

/// The shape of a table.
#[grove_type]
#[derive(Debug)]
pub(crate) struct TableSchema {
    /// The database that was asked for.
    pub database: String,
    /// The table that was asked for.
    pub table: String,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its indexes, by name.
    pub indexes: Vec<Index>,
    /// Present when the lists were too long to return whole.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub truncated: bool,
}

/// Find a tenant in the `lattice` database by an exact value. Secret columns are masked.
#[grove_tool(tier = "read")]
async fn grove_tenant_lookup(
    databases: &Databases,
    cloudflare: &Cloudflare,
    /// The value to look for.
    identifier: String,
    /// What the value is: `subdomain` (or `slug`), `id`, `domain` or `email`.
    #[arg(default = "subdomain")]
    lookup_type: String,
) -> Result<Tenant> {
    let column = match lookup_type.trim() {
        "" | "subdomain" | "slug" => "subdomain",
        "id" => "id",
        "domain" => "custom_domain",
        "email" => "email",
        other => {
            let message = format!("'{other}' is not a lookup_type");
            return Err(Error::new("invalid_arguments", message)
                .with_hint("Use subdomain, slug, id, domain or email."));
        }
    };
    let tenant = databases
        .find(LATTICE, cloudflare)?
        .tenant(column, &identifier)
        .await?;
    Ok(Tenant {
        tenant: tenant.or_fail(code::NOT_FOUND, "Tenant not found")?,
    })
}

/// A tenant.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Tenant {
    /// The first matching row of `tenants`, by column name.
    pub tenant: JsonObject,
}
