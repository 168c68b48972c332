//! The connection, with NATS's own ways to sign in.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, ServerAddr, ServerError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tokio::sync::Notify;

use super::protocol::INBOXES;
use super::refusals::Refusals;
use crate::error::{Error, Result, invalid, with_causes};
use crate::settings::{Settings, read};

/// Workers must be back soon after a server is, since its callers wait only so long for them.
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Messages that wait to be looked at. Further ones are dropped, which their callers see as silence.
const BACKLOG: usize = 2048;

/// The client gives a connection up after three pings without any answer. With four in the time
/// that a worker may be silent, a silent server is noticed before a worker is blamed for it.
const PINGS_PER_SILENCE: u32 = 4;

const SHORTEST_PING: Duration = Duration::from_millis(100);

pub(crate) struct Connection {
    pub client: Client,
    /// Notified at each reconnection.
    pub connected: Arc<Notify>,
    pub refusals: Refusals,
}

/// Connects to one of the URLs, which have commas between them. It reconnects for ever.
pub(crate) async fn connect(urls: &str, name: &str, settings: &Settings) -> Result<Connection> {
    let servers =
        urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
    // No message may hold the URL itself, with its password.
    let servers = servers.map_err(|_| {
        invalid!("a NATS URL looks like nats://HOST:PORT or nats://USER:PASSWORD@HOST:PORT")
    })?;
    let hosts = servers
        .iter()
        .map(|server| format!("{}:{}", server.host(), server.port()))
        .collect::<Vec<_>>()
        .join(", ");

    let (connected, refusals) = (Arc::<Notify>::default(), Refusals::new());
    let (on_connect, on_refusal) = (connected.clone(), refusals.clone());
    let mut options = sign_in(&servers[0], settings).await?;
    if let Some(inbox) = inbox_name(&servers[0], settings) {
        options = options.custom_inbox_prefix(format!("{INBOXES}{inbox}"));
    }
    let options = options
        .name(name)
        .ping_interval((settings.client.silence_s / PINGS_PER_SILENCE).max(SHORTEST_PING))
        .subscription_capacity(BACKLOG)
        .reconnect_delay_callback(|retries| {
            if retries <= 1 {
                Duration::ZERO
            } else {
                RECONNECT_PAUSE.mul_f64(rand::random_range(0.5..1.5))
            }
        })
        .event_callback(move |event| {
            match event {
                Event::Connected => on_connect.notify_one(),
                Event::Disconnected => {
                    tracing::warn!("the connection to NATS is lost; reconnecting")
                }
                Event::ServerError(ServerError::Other(error)) => on_refusal.note(&error),
                other => tracing::debug!(event = %other, "NATS"),
            }
            async {}
        });
    let client = options.connect(servers).await.map_err(|error| {
        Error::Unreachable(format!("cannot connect to NATS at {hosts}: {}", with_causes(&error)))
    })?;
    Ok(Connection { client, connected, refusals })
}

/// A user without a password is a token, which is a secret and must not go into subjects.
///
/// A user's name is escaped to one token, since `_INBOX.ann.>` would cover the inbox of `ann.lee`.
fn inbox_name(server: &ServerAddr, settings: &Settings) -> Option<String> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'@');
    settings.nats.inbox.clone().or_else(|| {
        let user = Vec::from_iter(percent_decode_str(server.password().and(server.username())?));
        Some(percent_encode(&user, ESCAPED).to_string())
    })
}

async fn sign_in(server: &ServerAddr, settings: &Settings) -> Result<ConnectOptions> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut options = match (server.username().map(decoded), server.password().map(decoded)) {
        (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
        (Some(token), None) => ConnectOptions::with_token(token),
        (None, _) => ConnectOptions::new(),
    };
    let nats = &settings.nats;
    if let Some(file) = &nats.credentials_file {
        options = options
            .credentials(&read(&settings.path(file))?)
            .map_err(|error| invalid!("{}: {error}", file.display()))?;
    }
    if let Some(file) = &nats.nkey_file {
        options = options.nkey(read(&settings.path(file))?.trim().to_owned());
    }
    if let Some(file) = &settings.client.ca_file {
        options = options.add_root_certificates(settings.path(file));
    }
    match (&nats.tls_certificate, &nats.tls_key) {
        (Some(chain), Some(key)) => Ok(options
            .add_client_certificate(settings.path(chain), settings.path(key))
            .require_tls(true)),
        (None, None) => Ok(options),
        _ => Err(invalid!("a client certificate needs both nats.tls_certificate and nats.tls_key")),
    }
}
