//! Lists each of a company's tickets as a resource. [`Desk`](crate::Desk)'s template reads them.

use grove_mcp::prelude::*;
use grove_mcp::{ListRequest, Page, ResourceProvider, ResourceSpec, async_trait, code};
use tokio::task::spawn_blocking;

use crate::db::Db;
use crate::tenancy::Tenant;

pub(crate) struct TicketList(pub(crate) Db);

pub(crate) fn uri_of(id: u32) -> String {
    format!("desk://tickets/{id}")
}

#[async_trait]
impl ResourceProvider for TicketList {
    /// The cursor is the last id, so that a ticket opened between two pages shifts nothing.
    async fn resources(&self, request: &ListRequest) -> Result<Page<ResourceSpec>> {
        let after = request.cursor().map_or(Ok(0), str::parse);
        let after = after.or_fail(code::INVALID_CURSOR, "The cursor is not a ticket's id")?;
        let (db, tenant, limit) = (
            self.0.clone(),
            Tenant::of(request.context())?,
            request.limit(),
        );
        let tickets = spawn_blocking(move || db.tickets_after(&tenant, after, limit)).await??;

        let last = tickets.last().filter(|_| tickets.len() == limit);
        let next = last.map(|ticket| ticket.id.to_string());
        let items = tickets
            .into_iter()
            .map(|ticket| ResourceSpec::new(uri_of(ticket.id), ticket.title));
        Ok(Page {
            items: items.collect(),
            next,
        })
    }
}
