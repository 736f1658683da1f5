//! Scopes every request to the company of the agent who made it.

use grove_mcp::prelude::*;
use grove_mcp::{Middleware, async_trait};
use tokio::task::spawn_blocking;

use crate::db::Db;

/// Only [`Tenancy`] can make one, so no query can name another company.
#[derive(Clone)]
pub(crate) struct Tenant(String);

pub(crate) struct Tenancy(pub(crate) Db);

impl Tenant {
    pub(crate) fn of(context: &Context) -> Result<Self> {
        context
            .caller()
            .data()
            .cloned()
            .or_fail("no_tenant", "The request has no tenant")
    }

    pub(crate) fn name(&self) -> &str {
        &self.0
    }
}

#[async_trait]
impl Middleware for Tenancy {
    async fn admit(&self, context: Context) -> Result<Context> {
        let (db, agent) = (self.0.clone(), context.caller().id().to_owned());
        let tenant = spawn_blocking(move || db.tenant_of(&agent)).await??;
        let tenant = tenant.or_fail("no_tenant", "You are not an agent of any company")?;
        Ok(context.with_caller_data(Tenant(tenant)))
    }
}
