//! Keeps an open page up to date.
//!
//! Any process may change the project's files, so each page's stream looks at them twice a second
//! and sends the sections that differ. With no page open, nothing is read.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use grove_mcp::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::Site;
use super::sections::{self, Selection};
use crate::app::App;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Server-sent events, each a JSON object with a `type`.
pub(super) fn events(site: Site, selection: Selection) -> Response {
    let watcher = Watcher {
        app: site.app,
        changed: site.changed.subscribe(),
        selection,
        sent: HashMap::new(),
    };
    let messages = stream::unfold(watcher, |mut watcher| async {
        Some((stream::iter(watcher.next().await), watcher))
    });
    let events = messages
        .flatten()
        .map(|message| Ok::<_, Infallible>(Event::default().data(message.to_string())))
        .take_until(site.stopping.cancelled_owned());
    Sse::new(events)
        .keep_alive(KeepAlive::new())
        .into_response()
}

struct Watcher {
    app: App,
    changed: watch::Receiver<()>,
    selection: Selection,
    /// The page's copy of each section, by type.
    sent: HashMap<&'static str, Value>,
}

impl Watcher {
    async fn next(&mut self) -> Vec<Value> {
        if !self.sent.is_empty() {
            let _ = timeout(POLL_INTERVAL, self.changed.changed()).await;
        }
        let mut messages = Vec::new();
        for (kind, section) in sections::read(&self.app, &self.selection).await {
            let mut section = section.unwrap_or_else(|error| json!({"error": error.message()}));
            section["type"] = kind.into();
            let before = self.sent.insert(kind, section.clone());
            if before.as_ref() == Some(&section) {
                continue;
            }
            if let (sections::ACTIVITY, Some(before)) = (kind, &before) {
                messages.extend(announcements(before, &section));
            }
            messages.push(section);
        }
        messages
    }
}

/// One message for each event that is new in the feed, oldest first.
fn announcements(before: &Value, after: &Value) -> Vec<Value> {
    let (Some(before), Some(after)) = (before["events"].as_array(), after["events"].as_array())
    else {
        return Vec::new();
    };
    let known: HashSet<_> = before.iter().map(|event| &event["id"]).collect();
    let new = after.iter().rev().filter(|it| !known.contains(&it["id"]));
    new.map(|event| json!({"type": "activity", "event": event}))
        .collect()
}
