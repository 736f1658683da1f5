//! Prompts and resources as a list shows them, and the pages of a list.

use serde_json::{Value, json};

use crate::{Icon, JsonObject};

/// One page of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    /// What is on this page.
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// A page after which there is no other.
    pub fn last(items: impl IntoIterator<Item = T>) -> Self {
        Self {
            items: items.into_iter().collect(),
            next: None,
        }
    }

    pub(crate) fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(change).collect(),
            next: self.next,
        }
    }
}

/// A prompt as a [`PromptProvider`](crate::PromptProvider) lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptSpec(pub(crate) JsonObject);

/// A resource, or a template of addresses, as a [`ResourceProvider`](crate::ResourceProvider) lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceSpec(pub(crate) JsonObject);

impl PromptSpec {
    /// A prompt with no arguments.
    pub fn new(name: impl Into<String>) -> Self {
        Self(JsonObject::new()).with("name", name.into())
    }

    /// Adds an argument. An empty description is left out.
    #[must_use]
    pub fn with_argument(mut self, name: &str, description: &str, required: bool) -> Self {
        let mut argument = json!({"name": name});
        if !description.is_empty() {
            argument["description"] = description.into();
        }
        argument["required"] = required.into();
        push(&mut self.0, "arguments", argument);
        self
    }
}

impl ResourceSpec {
    /// The resource at an address.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        (Self(JsonObject::new()).with("uri", uri.into())).with("name", name.into())
    }

    /// The resources whose addresses fit a template, such as `notes://by-id/{id}`.
    pub fn template(template: impl Into<String>, name: impl Into<String>) -> Self {
        (Self(JsonObject::new()).with("uriTemplate", template.into())).with("name", name.into())
    }

    /// Sets the type of its content, such as `text/markdown`.
    #[must_use]
    pub fn with_mime_type(self, mime_type: impl Into<String>) -> Self {
        self.with("mimeType", mime_type.into())
    }

    /// Sets the size of its content, in bytes.
    #[must_use]
    pub fn with_size(self, bytes: u64) -> Self {
        self.with("size", bytes)
    }
}

/// What prompts and resources have in common.
macro_rules! labels {
    ($($spec:ident),*) => {$(
        impl $spec {
            /// Sets the name that people see.
            #[must_use]
            pub fn with_title(self, title: impl Into<String>) -> Self {
                self.with("title", title.into())
            }

            /// Says what it is for.
            #[must_use]
            pub fn with_description(self, description: impl Into<String>) -> Self {
                self.with("description", description.into())
            }

            /// Adds an icon.
            #[must_use]
            pub fn with_icon(mut self, icon: impl Into<Icon>) -> Self {
                push(&mut self.0, "icons", json!(icon.into()));
                self
            }

            /// Adds a key to its `_meta`.
            #[must_use]
            pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Self {
                self.0.entry("_meta").or_insert_with(|| json!({}))[key] = value.into();
                self
            }

            fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
                self.0.insert(key.to_owned(), value.into());
                self
            }
        }
    )*};
}

labels!(PromptSpec, ResourceSpec);

fn push(object: &mut JsonObject, key: &str, item: Value) {
    if let Value::Array(items) = object.entry(key).or_insert_with(|| json!([])) {
        items.push(item);
    }
}
