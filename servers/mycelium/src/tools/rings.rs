//! Rings: a blog's analytics.

use grove_mcp::JsonObject;
use grove_mcp::prelude::*;

use super::{Services, User};

pub(super) fn toolset() -> Toolset {
    Toolset::new()
        .tool::<rings_query>()
        .tool::<rings_events>()
        .tool::<rings_dashboard>()
}

/// Get one metric of a blog over time: its `total`, and its `points`.
#[grove_tool(tier = "read", scopes = ["tenants:read"], rename_all = "camelCase")]
async fn rings_query(
    services: &Services,
    user: &User,
    /// The blog.
    tenant: String,
    /// Such as `pageviews` or `visitors`.
    #[arg(min = 1, max = 200)]
    metric: String,
    /// How far back.
    #[arg(default)]
    time_range: TimeRange,
) -> Result<JsonObject> {
    let tenant = user.tenant(&tenant)?;
    let request = services
        .rings
        .get(&tenant, &["query"])
        .query("metric", metric);
    request.query("timeRange", time_range).cached().await
}

/// List a blog's latest events.
#[grove_tool(tier = "read", scopes = ["tenants:read"], rename_all = "camelCase")]
async fn rings_events(
    services: &Services,
    user: &User,
    /// The blog.
    tenant: String,
    /// Only events of this type.
    #[arg(max = 200)]
    event_type: Option<String>,
    /// How many.
    #[arg(default = 50, min = 1, max = 200)]
    limit: u32,
) -> Result<Events> {
    let tenant = user.tenant(&tenant)?;
    let request = services
        .rings
        .get(&tenant, &["events"])
        .query("limit", limit);
    request.query("eventType", event_type).json().await
}

/// Get a blog's summary: its `total_views`, its readers and its `recent_posts`.
#[grove_tool(tier = "read", scopes = ["tenants:read"])]
async fn rings_dashboard(
    services: &Services,
    user: &User,
    /// The blog.
    tenant: String,
) -> Result<JsonObject> {
    let tenant = user.tenant(&tenant)?;
    services.rings.get(&tenant, &["dashboard"]).cached().await
}

/// A span that ends now.
#[grove_type]
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum TimeRange {
    #[serde(rename = "1h")]
    Hour,
    #[serde(rename = "24h")]
    Day,
    #[default]
    #[serde(rename = "7d")]
    Week,
    #[serde(rename = "30d")]
    Month,
    #[serde(rename = "90d")]
    Quarter,
}

/// Some events.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Events {
    /// Each has an `eventType`, a `payload` and a `timestamp`.
    pub events: Vec<JsonObject>,
}
