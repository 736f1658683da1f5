//! Decides whether a SQLite query only reads, and reads only what it may.
//!
//! Hosted D1 runs whatever it is sent, so there this crate is the only barrier. It does no I/O.
//! [`Query::parse`] applies the rules that need only the text, and [`Query::check`] those that need
//! the [`Schema`].
//!
//! This crate is published only so that `grove-mcp-server` can be, and **promises no stable API**.
//!
//! ```
//! use grove_sql::{Definition, Protection, Query, Rule, Rules, Schema};
//!
//! let define = |name, sql| Definition { name, table: name, sql };
//! let definitions = [
//!     define("posts", "CREATE TABLE posts (title)"),
//!     define("sessions", "CREATE TABLE sessions (token)"),
//!     define("logins", "CREATE VIEW logins AS SELECT * FROM sessions"),
//! ];
//! let schema = Schema::new(definitions, &Protection::default());
//! let validate = |sql| Query::parse(sql, Rules::Strict)?.check(&schema);
//!
//! assert!(validate("SELECT title FROM posts;").is_ok());
//! assert_eq!(validate("SELECT * FROM logins").unwrap_err().rule(), Rule::ProtectedTable);
//! ```

mod definition;
mod labels;
mod name;
mod policy;
mod query;
mod refusal;
mod schema;
mod secrets;
mod series;
mod text;
mod token;
mod usage;
mod walk;

pub use crate::definition::Definition;
pub use crate::policy::{Protection, Rules};
pub use crate::query::{CheckedQuery, MAX_ROWS, Query};
pub use crate::refusal::{Place, Refusal, Rule};
pub use crate::schema::Schema;
