//! A key that is misspelt beside a flattened enum is named, and not dropped.

use std::collections::BTreeMap;

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};

use crate::{client, server};

#[grove_type]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Circle { radius: u8, color: Option<String> },
    Square { side: u8 },
    Point,
}

#[grove_type]
#[serde(rename_all = "lowercase")]
enum Owner {
    User(String),
    Team { name: String, lead: Option<String> },
}

#[grove_type]
#[serde(untagged)]
enum Target {
    ById { id: u8 },
    ByName { name: String },
}

/// A struct with a field of its own, and these flattened.
macro_rules! flattening {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[grove_type]
        struct $name {
            label: Option<String>,
            $(#[serde(flatten)] $field: $type,)*
        }
    )*};
}

flattening! {
    One { shape: Shape }
    Two { shape: Shape, owner: Owner }
    Maybe { shape: Option<Shape> }
    Either { target: Target }
    Open { shape: Shape, rest: BTreeMap<String, Value> }
}

#[grove_type]
struct Bare {
    #[serde(flatten)]
    shape: Option<Shape>,
}

#[grove_tool(tier = "read")]
async fn draw(
    _one: Option<One>,
    _many: Option<Vec<Option<One>>>,
    _two: Option<Two>,
    _maybe: Option<Maybe>,
    _either: Option<Either>,
    _open: Option<Open>,
    _bare: Option<Bare>,
) {
}

#[tokio::test]
async fn what_would_be_dropped_is_refused() {
    let client = client(server().tool::<draw>());
    for (arguments, problem) in [
        (
            json!({"one": {"kind": "circle", "radius": 1, "colour": "red"}}),
            "`one.colour` is unknown (did you mean `color`?)",
        ),
        (
            json!({"one": {"kind": "point", "lable": "a"}}),
            "`one.lable` is unknown (did you mean `label`?)",
        ),
        (
            json!({"one": {"kind": "square", "side": 1, "radius": 1}}),
            "`one.radius` is unknown",
        ),
        (
            json!({"one": {"kind": "oval"}}),
            r#"`one.kind` must be one of ["circle","square","point"]"#,
        ),
        (
            json!({"many": [{"kind": "point", "x": 1, "y": 2}]}),
            "`many[0].y` is unknown",
        ),
        (
            json!({"two": {"kind": "point", "user": "ada", "lable": "a"}}),
            "`two.lable` is unknown",
        ),
        (
            json!({"two": {"kind": "point", "team": {"name": "a", "leed": "b"}}}),
            "`two.team.leed` is unknown",
        ),
        (
            json!({"maybe": {"kind": "circle", "raduis": 1}}),
            "`maybe.raduis` is unknown",
        ),
        (
            json!({"maybe": {"knid": "point"}}),
            "`maybe.knid` is unknown",
        ),
        (
            json!({"bare": {"kind": "point", "x": 1}}),
            "`bare.x` is unknown",
        ),
        (json!({"either": {"id": 1, "name": "a"}}), "is unknown"),
    ] {
        let outcome = client.call_json("draw", arguments.clone()).await;
        let error = outcome.expect_err(&arguments.to_string());
        assert!(error.message().contains(problem), "{arguments}: {error}");
    }
}

#[tokio::test]
async fn what_the_types_take_is_accepted() {
    let client = client(server().tool::<draw>());
    for arguments in [
        json!({"one": {"label": "a", "kind": "circle", "radius": 1, "color": "red"}}),
        json!({"many": [null, {"kind": "point"}]}),
        json!({"two": {"kind": "square", "side": 1, "team": {"name": "a"}}}),
        json!({"maybe": {"label": "a"}}),
        json!({"maybe": {"kind": "point"}}),
        json!({"bare": {}}),
        json!({"either": {"label": "a", "name": "b"}}),
        json!({"open": {"kind": "point", "anything": 1}}),
    ] {
        let outcome = client.call_json("draw", arguments.clone()).await;
        assert!(outcome.is_ok(), "{arguments}: {outcome:?}");
    }
}
