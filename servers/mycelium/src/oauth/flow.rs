//! The browser's part. A flow is a row, so any replica can take its next step.
//!
//! Its id is in the consent form and is the `state` at Heartwood. A cookie of its own binds it to
//! the browser, so neither a forged form nor a passed-on link can finish it.

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::header::{COOKIE, LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use url::Url;

use super::clients::Description;
use super::failure::{Failure, Outcome, Parameters};
use super::pages::{self, ErrorPage};
use super::{AuthorizationServer, Shared, redirect, scopes};
use crate::clock::{self, MINUTE, SECOND};
use crate::db::sql;
use crate::keys::{hash, random_token};

const FLOW_LIFE: i64 = 15 * MINUTE;
const MAX_STATE_BYTES: usize = 2000;
const CHALLENGE_BYTES: usize = 43;

type Page = Result<Response, ErrorPage>;

#[derive(Serialize, Deserialize)]
pub(super) struct Flow {
    pub(super) client_id: String,
    pub(super) way_back: WayBack,
    pub(super) challenge: String,
    pub(super) scopes: String,
    /// For this server's own PKCE, with Heartwood.
    verifier: String,
}

/// A redirect URI that has been checked.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WayBack {
    pub(super) uri: String,
    state: Option<String>,
}

/// Until the client and its redirect URI have both passed, errors are shown here.
pub(super) async fn authorize(State(server): Shared, RawQuery(query): RawQuery) -> Page {
    let query = Parameters::parse(query.unwrap_or_default().as_bytes());
    let client_id = query.required("client_id")?;
    server.limit("flows", server.sign_ins_per_minute).await?;
    let client = server.describe_client(client_id).await?;
    let way_back = WayBack::choose(&client, &query)?;
    let flow = match server.read_request(&query, &client, way_back.clone()) {
        Ok(flow) => flow,
        Err(failure) => return server.send_back(&way_back, Err(failure)),
    };

    let (id, cookie) = (random_token()?, random_token()?);
    let save = sql!(
        "INSERT INTO flows VALUES ($1, $2, $3, NULL, $4)",
        hash(&id),
        hash(&cookie),
        server.keys.seal(&id, &flow)?,
        clock::now() + FLOW_LIFE,
    );
    server.db.run([save]).await?;
    let cookie = server.set_cookie(&id, &cookie, FLOW_LIFE / SECOND);
    Ok(([(SET_COOKIE, cookie)], pages::consent(&id, &flow, &client)).into_response())
}

pub(super) async fn consent(State(server): Shared, headers: HeaderMap, body: Bytes) -> Page {
    let form = Parameters::parse(&body);
    let id = form.required("flow")?;
    let ticked = scopes::common(&[&form.all("scope").join(" ")]);
    let is_allowed = form.optional("decision")? == Some("allow") && !ticked.is_empty();
    let update = sql!(
        "UPDATE flows SET consented_scopes = $4
         WHERE id_hash = $1 AND cookie_hash = $2 AND expires_at > $3 RETURNING sealed_request",
        hash(id),
        hash(server.cookie(&headers, id)),
        clock::now(),
        is_allowed.then_some(ticked.as_str()),
    );
    let (sealed,): (String,) = server.db.row(update).await?.ok_or_else(stale)?;
    let flow: Flow = server.keys.open(id, &sealed).ok_or_else(stale)?;
    if !is_allowed {
        server
            .db
            .run([sql!("DELETE FROM flows WHERE id_hash = $1", hash(id))])
            .await?;
        let refusal = Failure::new("access_denied", "The user did not allow it");
        return server.send_back(&flow.way_back, Err(refusal));
    }
    Ok(redirect_to(
        &server.heartwood.sign_in_url(id, &flow.verifier),
    ))
}

pub(super) async fn callback(
    State(server): Shared,
    headers: HeaderMap,
    RawQuery(query): RawQuery,
) -> Page {
    let query = Parameters::parse(query.unwrap_or_default().as_bytes());
    let id = query.required("state")?;
    let consume = sql!(
        "DELETE FROM flows WHERE id_hash = $1 AND cookie_hash = $2 AND expires_at > $3
         AND consented_scopes IS NOT NULL RETURNING sealed_request, consented_scopes",
        hash(id),
        hash(server.cookie(&headers, id)),
        clock::now(),
    );
    let (sealed, ticked): (String, String) = server.db.row(consume).await?.ok_or_else(stale)?;
    let mut flow: Flow = server.keys.open(id, &sealed).ok_or_else(stale)?;
    flow.scopes = scopes::common(&[&flow.scopes, &ticked]);

    let response = server.send_back(&flow.way_back, server.finish(&flow, &query).await)?;
    Ok(([(SET_COOKIE, server.set_cookie(id, "", 0))], response).into_response())
}

impl AuthorizationServer {
    fn read_request(
        &self,
        query: &Parameters,
        client: &Description,
        way_back: WayBack,
    ) -> Outcome<Flow> {
        if query.required("response_type")? != "code" {
            return Err(Failure::new(
                "unsupported_response_type",
                "Only `code` is offered",
            ));
        }
        let challenge = query.required("code_challenge")?;
        if query.optional("code_challenge_method")? != Some("S256")
            || challenge.len() != CHALLENGE_BYTES
        {
            return Err(Failure::new(
                "invalid_request",
                "PKCE with S256 is required",
            ));
        }
        for resource in query.all("resource") {
            self.check_resource(Some(resource))?;
        }
        let limit = scopes::common(client.scope.as_deref().as_slice());
        let scopes = scopes::narrow(&limit, query.optional("scope")?);
        if scopes.is_empty() {
            return Err(Failure::new(
                "invalid_scope",
                format!("The client has registered only {limit}"),
            ));
        }
        Ok(Flow {
            client_id: query.required("client_id")?.to_owned(),
            way_back,
            challenge: challenge.to_owned(),
            scopes,
            verifier: random_token()?,
        })
    }

    /// Turns Heartwood's answer into a code for the client.
    async fn finish(&self, flow: &Flow, answer: &Parameters) -> Outcome<String> {
        match answer.optional("error")? {
            None => {}
            Some("access_denied") => {
                return Err(Failure::new("access_denied", "Heartwood refused"));
            }
            Some(error) => {
                tracing::warn!(
                    "Heartwood ended a sign-in with {:?}",
                    format!("{error:.100}")
                );
                return Err(Failure::new(
                    "server_error",
                    "Heartwood could not sign the user in",
                ));
            }
        }
        let identity = self
            .heartwood
            .sign_in(answer.required("code")?, &flow.verifier)
            .await?;
        Ok(self.create_grant(flow, &identity).await?)
    }

    fn send_back(&self, way_back: &WayBack, code: Outcome<String>) -> Page {
        let mut url = Url::parse(&way_back.uri).map_err(|_| stale())?;
        let mut query = url.query_pairs_mut();
        match code {
            Ok(code) => query.append_pair("code", &code),
            Err(failure) => query
                .append_pair("error", failure.code)
                .append_pair("error_description", &failure.description),
        };
        query.extend_pairs(way_back.state.iter().map(|state| ("state", state)));
        query.append_pair("iss", &self.origin);
        drop(query);
        Ok(redirect_to(&url))
    }

    fn set_cookie(&self, flow_id: &str, value: &str, seconds: i64) -> String {
        let (name, secure) = (
            self.cookie_name(flow_id),
            if self.is_secure() { "; Secure" } else { "" },
        );
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    /// Empty if the browser has none.
    fn cookie<'a>(&self, headers: &'a HeaderMap, flow_id: &str) -> &'a str {
        let start = self.cookie_name(flow_id) + "=";
        let lines = headers.get_all(COOKIE).into_iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut cookies = cookies.flat_map(str::from_utf8);
        cookies
            .find_map(|it| it.trim().strip_prefix(&start))
            .unwrap_or_default()
    }

    fn cookie_name(&self, flow_id: &str) -> String {
        let prefix = if self.is_secure() { "__Host-" } else { "" };
        format!("{prefix}mycelium-{:.12}", hash(flow_id))
    }

    fn is_secure(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

impl WayBack {
    fn choose(client: &Description, query: &Parameters) -> Outcome<Self> {
        let uri = match (query.optional("redirect_uri")?, &client.redirect_uris[..]) {
            (None, [only]) => only,
            (Some(asked), all) if all.iter().any(|it| redirect::matches(it, asked)) => asked,
            _ => {
                let problem = "`redirect_uri` is not one that the client has registered";
                return Err(Failure::new("invalid_request", problem));
            }
        };
        let state = query.optional("state")?;
        if state.is_some_and(|state| state.len() > MAX_STATE_BYTES) {
            return Err(Failure::new(
                "invalid_request",
                format!("`state` is over {MAX_STATE_BYTES} bytes"),
            ));
        }
        Ok(Self {
            uri: uri.to_owned(),
            state: state.map(str::to_owned),
        })
    }
}

fn redirect_to(url: &Url) -> Response {
    (StatusCode::FOUND, [(LOCATION, url.as_str())]).into_response()
}

fn stale() -> Failure {
    let problem = "This sign-in has ended or expired, or was begun in another browser. \
        Start it again from your client";
    Failure::new("invalid_request", problem)
}
