//! Tries the smallest read on every resource that `gw.toml` names.

use std::time::Duration;

use futures::future::join_all;
use grove_mcp::{Error, Result, grove_type};

use super::Cloudflare;
use super::r2::Selection;

/// Checks can wait for one another's login, so without this their delays would add up.
const DEADLINE: Duration = Duration::from_secs(25);
/// Unlike `SELECT 1`, this reads the file.
const PROBE: &str = "SELECT 1 FROM sqlite_master LIMIT 1";

/// How one database, namespace or bucket is doing.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Service {
    /// Its alias, or the bucket's name.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Whether it could be read.
    pub status: Condition,
    /// Why it could not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A kind of storage.
#[grove_type]
#[derive(Clone, Copy, Debug)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// A database.
    D1,
    /// A namespace.
    Kv,
    /// A bucket.
    R2,
}

/// The outcome of a check.
#[grove_type]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Condition {
    /// It answered.
    Ok,
    /// It did not.
    Error,
}

impl Cloudflare {
    pub(crate) async fn health(&self) -> Vec<Service> {
        let resources = [
            (Kind::D1, self.resources.database_aliases()),
            (Kind::Kv, self.resources.namespace_aliases()),
            (Kind::R2, self.resources.bucket_names()),
        ];
        let checks = resources
            .into_iter()
            .flat_map(|(kind, names)| names.into_iter().map(move |name| (kind, name)));
        join_all(Vec::from_iter(checks).into_iter().map(|it| self.check(it))).await
    }

    async fn check(&self, (kind, name): (Kind, String)) -> Service {
        let outcome = tokio::time::timeout(DEADLINE, self.probe(kind, &name)).await;
        let late = |_| {
            Err(Error::new(
                "upstream_timed_out",
                "It did not answer in time",
            ))
        };
        let (status, error) = match outcome.unwrap_or_else(late) {
            Ok(()) => (Condition::Ok, None),
            Err(error) => (Condition::Error, Some(with_hint(&error))),
        };
        Service {
            name,
            kind,
            status,
            error,
        }
    }

    async fn probe(&self, kind: Kind, name: &str) -> Result<()> {
        let one_object = Selection {
            limit: 1,
            ..Selection::default()
        };
        match kind {
            Kind::D1 => self.select(name, PROBE, &[]).await.map(drop),
            Kind::Kv => self.namespace(name)?.keys("", 1).await.map(drop),
            Kind::R2 => self.objects(name, one_object).await.map(drop),
        }
    }
}

fn with_hint(error: &Error) -> String {
    match error.hint() {
        Some(hint) => format!("{}. {hint}", error.message()),
        None => error.message().to_owned(),
    }
}
