//! A second user of mycelium, whose data and tenant the script's user may never reach.

use grove_conformance::outline::{Act, Step};
use reqwest::Url;
use serde_json::json;

use super::client::Client;
use super::ledger::Ledger;
use super::link::Link;
use super::script::Script;
use crate::stage::Stage;
use crate::subject::Subject;

/// The user's id, and their one tenant.
pub(super) const NEIGHBOUR: &str = "hawthorn";
/// What they have stored.
pub(super) const PRIVATE: &str = "k2w9private7xq";

/// Signs them in as the transcripts sign robin in, and leaves traces in their session and history.
pub(super) async fn settle_neighbour(link: Link, stage: &Stage, ledger: &mut Ledger) {
    let signs_in = |steps: &&Vec<Step>| steps.iter().any(|it| matches!(it.act, Act::Token(_)));
    let mut cases = Subject::Mycelium.cases().iter().map(|case| &case.steps);
    let case = cases.find(signs_in).expect("a transcript signs in");
    let mut steps = Vec::from_iter(
        case.iter()
            .take_while(|it| !matches!(it.act, Act::Request(..)))
            .cloned(),
    );
    let upstream = steps.iter_mut().flat_map(|step| &mut step.upstream);
    for profile in upstream.filter(|it| it.target.ends_with("userinfo")) {
        profile.response["body"] =
            json!({"id": NEIGHBOUR, "email": PRIVATE, "tenants": [NEIGHBOUR]});
    }
    let params = json!({"name": "mycelium_set_project", "arguments": {"project": PRIVATE}});
    steps.push(Act::Request("tools/call".to_owned(), params).into());

    ledger.is_neighbour = true;
    Client::new(link, stage, &Script::of(steps), ledger)
        .play()
        .await;
    ledger.is_neighbour = false;
}

/// Whether Heartwood, as the script has changed it, lets the script's user in as the neighbour.
pub(super) fn is_let_in(script: &Script) -> bool {
    let mut upstream = script.moves.iter().flat_map(|it| &it.step.upstream);
    let names_neighbour = |reply: String| reply.to_lowercase().contains(NEIGHBOUR);
    upstream.any(|it| it.target.starts_with("/oauth") && names_neighbour(it.response.to_string()))
        || format!("{script:?}").contains(PRIVATE)
}

pub(super) fn check_requests(script: &Script, requests: &[Url]) {
    let theirs = format!("/api/{NEIGHBOUR}/");
    if let Some(url) = requests.iter().find(|url| url.path().starts_with(&theirs)) {
        assert!(
            is_let_in(script),
            "a service was asked for another's tenant: {url}"
        );
    }
}
