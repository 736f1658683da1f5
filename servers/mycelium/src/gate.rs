//! Refuses, before it is recorded as having begun, a call that could come to nothing.

use grove_mcp::{Call, Middleware, Next, Result, Tier, ToolOutput, Value, async_trait};

use crate::db::Db;
use crate::outbox;
use crate::user::User;

pub(crate) struct Gate {
    /// The database, if events are kept for Rings.
    pub(crate) outbox: Option<Db>,
}

#[async_trait]
impl Middleware for Gate {
    async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        let tenant = call.arguments().get("tenant").and_then(Value::as_str);
        if let Some(tenant) = tenant.filter(|it| !it.trim().is_empty())
            && let Some(user) = call.context().caller().data::<User>()
        {
            user.tenant(tenant)?;
        }
        if let Some(db) = &self.outbox
            && call.tool().tier() != Tier::Read
        {
            outbox::check_room(db).await?;
        }
        next.run(call).await
    }
}
