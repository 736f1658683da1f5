//! The server's own questions about a database's shape.

use grove_mcp::prelude::*;
use serde::de::DeserializeOwned;

use super::Database;

/// D1 keeps tables of its own under `_cf_`, and refuses any statement that touches one.
const ENTRIES: &str = "SELECT type, name, tbl_name, sql FROM sqlite_master \
    WHERE type <> 'index' AND substr(name, 1, 4) <> '_cf_' ORDER BY name";
/// `table_info` leaves out generated columns. 1 marks those of a virtual table that `*` leaves out.
const COLUMNS: &str = r#"SELECT cid, name, type, "notnull", dflt_value, pk
    FROM pragma_table_xinfo(?1) WHERE hidden <> 1"#;
const INDEX_PARTS: &str = r#"SELECT i.name, i."unique", i.partial, c.name AS "column"
    FROM pragma_index_list(?1) AS i, pragma_index_info(i.name) AS c ORDER BY i.name, c.seqno"#;

/// A row of `sqlite_master`.
#[derive(PartialEq, serde::Deserialize)]
pub(super) struct Entry {
    #[serde(rename = "type")]
    kind: String,
    pub(super) name: String,
    pub(super) tbl_name: String,
    pub(super) sql: String,
}

/// A column, which may be a generated one.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Column {
    /// Its position, from 0.
    pub cid: u32,
    /// Its name.
    pub name: String,
    /// Its declared type.
    #[serde(rename = "type")]
    pub declared_type: String,
    /// 1 if it may not be NULL.
    pub notnull: u8,
    /// Its default, as SQL.
    pub dflt_value: Option<String>,
    /// Its position in the primary key, from 1, or else 0.
    pub pk: u32,
}

/// An index.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Index {
    /// Its name.
    pub name: String,
    /// Whether no two rows may share its values.
    pub unique: bool,
    /// Whether it covers only some rows.
    pub partial: bool,
    /// Its columns in order, with null for an expression.
    pub columns: Vec<Option<String>>,
}

impl Database<'_> {
    pub(crate) async fn tables(&self) -> Result<Vec<String>> {
        let entries = self.entries().await?.into_iter();
        Ok(entries
            .filter(|it| it.kind == "table")
            .map(|it| it.name)
            .collect())
    }

    /// Empty if there is no such table or view.
    pub(crate) async fn columns(&self, table: &str) -> Result<Vec<Column>> {
        self.ask(COLUMNS, &[table]).await
    }

    pub(crate) async fn indexes(&self, table: &str) -> Result<Vec<Index>> {
        #[derive(serde::Deserialize)]
        struct Part {
            name: String,
            unique: u8,
            partial: u8,
            column: Option<String>,
        }

        let parts: Vec<Part> = self.ask(INDEX_PARTS, &[table]).await?;
        let index = |parts: &[Part]| Index {
            name: parts[0].name.clone(),
            unique: parts[0].unique == 1,
            partial: parts[0].partial == 1,
            columns: parts.iter().map(|part| part.column.clone()).collect(),
        };
        Ok(parts.chunk_by(|a, b| a.name == b.name).map(index).collect())
    }

    pub(super) async fn entries(&self) -> Result<Vec<Entry>> {
        self.ask(ENTRIES, &[]).await
    }

    async fn ask<T: DeserializeOwned>(&self, sql: &'static str, params: &[&str]) -> Result<Vec<T>> {
        let rows = self.rows(sql, params, None).await?;
        serde_json::from_value(rows.into()).or_fail(
            "schema_unreadable",
            "The database's schema came in an unknown form",
        )
    }
}
