//! Sends a record to `serve`. The server ignores one that it has, so trying again is safe.

use super::Saved;
use crate::os::interrupt;
use crate::text::web_address;
use anyhow::{Context, Result, bail};
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};

const ATTEMPTS: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that refuses a longer body would close the connection before we could read why.
const MOST_UNANNOUNCED_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn upload(
    source: &str,
    server: &str,
    token: &str,
    run_set: Option<&str>,
    tell: &dyn Fn(&str),
) -> Result<Saved> {
    let mut url = web_address(server)
        .context("--to needs an address that starts with http:// or https://")?;
    url.set_path(&format!("{}/api/records", url.path().trim_end_matches('/')));
    url.set_query(None);
    let shown = url.to_string();
    if let Some(id) = run_set {
        url.query_pairs_mut().append_pair("run_set", id);
    }
    #[allow(
        deprecated,
        reason = "sqlx brings ring already, and its successor takes minutes to build"
    )]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    // A redirect could take the token to another host.
    let mut config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false);
    if url.host_str().is_some_and(super::serve::is_loopback) {
        config = config.proxy(None);
    }
    let agent = config.timeout_global(Some(TIMEOUT)).build().new_agent();
    let mut attempt = 1;
    loop {
        let mut request =
            agent.post(url.as_str()).header("Authorization", format!("Bearer {token}"));
        if source.len() > MOST_UNANNOUNCED_BYTES {
            request = request.header("Expect", "100-continue");
        }
        let cause = match request.content_type("application/json").send(source) {
            Ok(mut response) => {
                let (status, body) =
                    (response.status(), response.body_mut().read_to_string().unwrap_or_default());
                if status.is_success() {
                    return serde_json::from_str(&body).with_context(|| {
                        format!("{shown} did not answer as wasmbench does; check --to")
                    });
                }
                let said = serde_json::from_str::<serde_json::Value>(&body)
                    .ok()
                    .and_then(|json| Some(format!(": {}", json["error"].as_str()?)));
                let cause = format!(
                    "{shown} answered {status}{}",
                    said.unwrap_or_default().replace(token, "…")
                );
                if !status.is_server_error() && ![408, 429].contains(&status.as_u16()) {
                    bail!(cause);
                }
                cause
            }
            Err(error) => format!("cannot reach {shown}: {error}"),
        };
        if attempt == ATTEMPTS || interrupt::requested() {
            bail!(cause);
        }
        // Many jobs that failed together should not all come back together.
        let pause = (FIRST_PAUSE * 2u32.pow(attempt - 1)).mul_f64(rand::random_range(1.0..1.25));
        tell(&format!("{cause}; trying again in {:.1} s", pause.as_secs_f64()));
        std::thread::sleep(pause);
        attempt += 1;
    }
}
