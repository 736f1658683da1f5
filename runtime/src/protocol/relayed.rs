//! Requests other than `tools/call` that a relay passes on.

use serde::Deserialize;
use serde_json::{Value, json};

use super::encode::{ResultMeta, RpcError};
use super::job::Job;
use crate::error::Kind;
use crate::server::until_a_question_is_open;
use crate::{Client, relay};

impl Job {
    /// The far server, if this method is its to answer.
    pub(super) fn relay_for(&self, method: &str) -> Option<&Client> {
        let capability = relay::capability_of(method)?;
        let client = self.session.server.relay();
        client.filter(|client| client.offers(capability))
    }

    pub(super) async fn relay(
        &self,
        client: &Client,
        method: &str,
        params: Value,
    ) -> Result<Value, RpcError> {
        let context = &self.context;
        let work = async {
            if let Some(peer) = context.peer() {
                peer.resume(context.caller().id()).await?;
            }
            relay::request(client, method, params, context, self.revision).await
        };
        match until_a_question_is_open(work, context).await {
            Ok(mut result) => {
                if self.revision.is_stateless() {
                    result["_meta"] = json!(ResultMeta::of(self.session.server.identity()));
                }
                Ok(result)
            }
            Err(error) if error.kind() == Kind::AnotherRound => self.input_required(),
            Err(error) => {
                let remote = error.detail("remote");
                let remote = remote.and_then(|remote| RpcError::deserialize(remote).ok());
                Err(remote.unwrap_or_else(|| self.rpc_error(&error)))
            }
        }
    }
}
