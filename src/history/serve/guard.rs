//! What every request passes through: who may ask, and how a refusal looks.

use super::{Failure, Shared, api, layout};
use crate::limits::Limit;
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, AUTHORIZATION, CONTENT_LENGTH, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use std::net::IpAddr;

pub struct Access {
    /// Without one, nothing can be written.
    pub token: Option<String>,
    pub reading_is_free: bool,
    /// The names that it may be reached by, besides `localhost` and plain addresses.
    pub hosts: Vec<String>,
}

fn as_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || as_address(host).is_some_and(|address| address.is_loopback())
}

impl Access {
    fn check(&self, request: &Request) -> Result<(), Failure> {
        let header = |name| request.headers().get(name)?.to_str().ok();
        let refuse = |status, why: &str| Err(Failure(status, why.into()));
        // Another site can point its own name at this address, but it cannot send another name.
        let is_ours = |host: &str| {
            is_loopback(host)
                || as_address(host).is_some()
                || self.hosts.iter().any(|own| own.eq_ignore_ascii_case(host))
        };
        if !header(HOST)
            .and_then(|text| text.parse::<Authority>().ok())
            .is_some_and(|own| is_ours(own.host()))
        {
            return refuse(
                StatusCode::FORBIDDEN,
                "this server does not go by that name; start it with --allow-host NAME",
            );
        }
        let is_reading = [Method::GET, Method::HEAD].contains(request.method());
        let given = match header(AUTHORIZATION).and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                Some(token.to_owned())
            }
            // A browser sends a password along by itself, so that must not allow writing.
            Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") && is_reading => {
                let decoded =
                    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap_or_default())
                        .unwrap_or_default();
                decoded.split_once(':').map(|(_, password)| password.to_owned())
            }
            _ => None,
        };
        // Comparing hashes takes a time that says nothing about the token.
        let is_right = given
            .zip(self.token.as_ref())
            .is_some_and(|(given, own)| Sha256::digest(given) == Sha256::digest(own));
        match header(CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok()) {
            _ if is_reading && self.reading_is_free => Ok(()),
            _ if self.token.is_none() => refuse(
                StatusCode::FORBIDDEN,
                "this server takes no writes; start it with WASMBENCH_TOKEN set",
            ),
            _ if !is_right => refuse(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong; in a browser, give it as the password",
            ),
            Some(length) if length > Limit::Request.get() => refuse(
                StatusCode::PAYLOAD_TOO_LARGE,
                &format!(
                    "the record is past the server's limit; start it with --limit request={length}"
                ),
            ),
            _ => Ok(()),
        }
    }
}

pub async fn guard(State(server): Shared, request: Request, next: Next) -> Response {
    let path = request.uri().path().to_owned();
    let is_api = path.split('/').nth(1) == Some("api");
    let mut response = match server.access.check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    let status = response.status();
    if status.is_client_error() || status.is_server_error() {
        let allowed = response.headers_mut().remove(ALLOW);
        let mut why = reason(response).await;
        if status.is_server_error() {
            (server.complain)(&std::mem::replace(
                &mut why,
                "the database failed; see the server's log".into(),
            ));
        }
        let body = if is_api {
            api::json(&serde_json::json!({"error": why}))
        } else {
            layout::failure(&why, &path)
        };
        response = (status, body).into_response();
        response.headers_mut().extend(allowed.map(|methods| (ALLOW, methods)));
    }
    let wants_password = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    for (name, value) in [
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "no-referrer"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if wants_password {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"wasmbench\""));
    }
    response
}

/// axum's own refusals give their reason as plain text, or not at all.
async fn reason(mut refusal: Response) -> String {
    match (refusal.extensions_mut().remove(), refusal.status()) {
        (Some(Failure(_, why)), _) => why,
        (None, StatusCode::NOT_FOUND) => "there is nothing at this address".into(),
        (None, StatusCode::METHOD_NOT_ALLOWED) => "this address does not take that method".into(),
        (None, _) => {
            let body = axum::body::to_bytes(refusal.into_body(), usize::MAX).await;
            String::from_utf8_lossy(&body.unwrap_or_default()).into_owned()
        }
    }
}
