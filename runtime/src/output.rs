//! A tool's result.

use serde_json::Value;

use crate::{Content, JsonObject};

/// A tool's result. Return one to send several blocks; other return types are turned into one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    pub(crate) content: Vec<Content>,
    pub(crate) structured: Option<Value>,
    pub(crate) is_error: bool,
}

impl ToolOutput {
    /// A result made of these blocks.
    pub fn new(content: impl IntoIterator<Item = Content>) -> Self {
        Self {
            content: content.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Sets the structured result. If there are no blocks, it is also sent as JSON text.
    #[must_use]
    pub fn with_structured(mut self, structured: JsonObject) -> Self {
        self.structured = Some(structured.into());
        self
    }

    /// Adds a block at the end. A structured result keeps its copy as text, which comes first.
    #[must_use]
    pub fn followed_by(mut self, block: Content) -> Self {
        let copy = self.structured.as_ref().filter(|_| self.content.is_empty());
        self.content
            .extend(copy.map(|json| Content::text(json.to_string())));
        self.content.push(block);
        self
    }

    pub(crate) fn into_failure(mut self) -> Self {
        self.is_error = true;
        self
    }

    /// The blocks.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The structured result.
    pub fn structured(&self) -> Option<&Value> {
        self.structured.as_ref()
    }

    /// Whether the result is another server's failure. A tool's own is an [`Error`](crate::Error).
    pub fn is_failure(&self) -> bool {
        self.is_error
    }

    /// The text of all the blocks, one after another on separate lines.
    pub fn text(&self) -> String {
        Vec::from_iter(self.content.iter().filter_map(Content::as_text)).join("\n")
    }
}

impl From<Content> for ToolOutput {
    fn from(content: Content) -> Self {
        Self::new([content])
    }
}
