//! Calls a server's tools in process.

mod fuzzer;
mod generator;

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};

pub use self::fuzzer::ArgumentFuzzer;
use crate::context::{APPROVAL_KEY, Line};
use crate::middleware::confirm;
use crate::server::Target;
use crate::{
    AuditRecord, AuditSink, Caller, Context, FromOutput, JsonObject, Request, Result, ResultExt,
    Server, ServerBuilder, ToolOutput, lock,
};

/// Calls a server's tools in process, through the same checks as a real client.
///
/// ```
/// use grove_mcp::{TestClient, prelude::*};
///
/// /// Greet someone.
/// #[grove_tool(tier = "read")]
/// async fn greet(name: String) -> String {
///     format!("Hello, {name}!")
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let client = TestClient::new(Server::builder("greeter", "1.0.0").tool::<greet>())?;
/// assert_eq!(client.call(greet { name: "Ada".into() }).await?, "Hello, Ada!");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct TestClient {
    server: Server,
    records: Records,
    caller: Caller,
    confirms: bool,
    answers: JsonObject,
}

#[derive(Clone, Debug, Default)]
struct Records(Arc<Mutex<Vec<Value>>>);

impl TestClient {
    /// Assembles the server, with its audit log kept in memory.
    pub fn new(builder: ServerBuilder) -> Result<Self> {
        let records = Records::default();
        Ok(Self {
            server: builder.audit(records.clone()).build_for_test()?,
            records,
            caller: Caller::local(),
            confirms: false,
            answers: JsonObject::new(),
        })
    }

    /// A client of the same server whose typed requests carry `"confirm": true`.
    #[must_use]
    pub fn confirmed(&self) -> Self {
        Self {
            confirms: true,
            ..self.clone()
        }
    }

    /// A client of the same server that calls as someone else.
    #[must_use]
    pub fn as_caller(&self, caller: Caller) -> Self {
        Self {
            caller,
            ..self.clone()
        }
    }

    /// A client of the same server that gives this result, as the protocol writes it, to the
    /// question with this key. For a form that is `{"action": "accept", "content": {..}}`.
    #[must_use]
    pub fn answering(&self, key: &str, result: Value) -> Self {
        let mut client = self.clone();
        client.answers.insert(key.to_owned(), result);
        client
    }

    /// A client of the same server whose user says yes, or no, when asked to approve a call.
    #[must_use]
    pub fn approving(&self, yes: bool) -> Self {
        self.answering(
            APPROVAL_KEY,
            json!({"action": if yes { "accept" } else { "decline" }}),
        )
    }

    /// Makes a typed request: the tool's name, with its arguments as fields.
    pub async fn call<R: Request<Output: FromOutput>>(&self, request: R) -> Result<R::Output> {
        let (spec, function) = R::__definition().finish()?;
        let mut arguments = request.__arguments()?;
        if let Some(key) = confirm::key(&spec).filter(|_| self.confirms) {
            arguments.insert(key.to_owned(), true.into());
        }
        let output = self.call_json(&spec.name, arguments.into()).await?;
        R::Output::__from_output(output, function.shape)
    }

    /// Calls a tool with arguments just as given, as a model might send them.
    pub async fn call_json(&self, tool: &str, arguments: Value) -> Result<ToolOutput> {
        self.server
            .call(Target::Tool(tool), object(arguments), &self.context())
            .await
    }

    /// Gets a prompt. Each block of the result is one message.
    pub async fn prompt(&self, name: &str, arguments: Value) -> Result<ToolOutput> {
        self.server
            .call(Target::Prompt(name), object(arguments), &self.context())
            .await
    }

    /// Reads a resource, and gives its contents as the protocol writes them.
    pub async fn resource(&self, uri: &str) -> Result<Vec<Value>> {
        self.server.read_resource(uri, &self.context()).await
    }

    /// The tools that this caller sees, as `tools/list` gives them.
    pub async fn tools(&self) -> Vec<Value> {
        self.server.list_tools(&self.caller).await
    }

    /// The audit log so far, one value for each line.
    pub fn audit(&self) -> Vec<Value> {
        lock(&self.records.0).clone()
    }

    fn context(&self) -> Context {
        Context::new(self.caller.clone(), Line::Script(self.answers.clone()))
    }
}

fn object(arguments: Value) -> Result<JsonObject> {
    serde_json::from_value(arguments)
        .or_fail("unreadable_arguments", "The arguments must be an object")
}

#[async_trait]
impl AuditSink for Records {
    async fn record(&self, record: &AuditRecord<'_>) -> Result<()> {
        lock(&self.0).push(json!(record));
        Ok(())
    }
}
