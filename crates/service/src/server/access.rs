//! Decides who may call: whoever has the token or, if none is set, any program on this machine. A web
//! page never may.

use std::net::{IpAddr, SocketAddr};

use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::http::uri::{Authority, Uri};
use tokio_rustls::TlsAcceptor;

use super::grpc;
use crate::error::{Error, Result, ensure};
use crate::settings::{Settings, Token};
use crate::tls;

pub(super) struct Access {
    token: Option<Token>,
    pub tls: Option<TlsAcceptor>,
}

impl Access {
    pub fn new(settings: &Settings, address: SocketAddr) -> Result<Self> {
        let token = settings.read_token()?;
        ensure!(
            token.is_some() || address.ip().is_loopback(),
            "{address} can be reached from other machines, so it needs a token: set CL_ACTORS_TOKEN or service.token_file"
        );
        Ok(Self { token, tls: tls::for_server(settings)? })
    }

    pub fn check(&self, uri: &Uri, headers: &HeaderMap) -> Result<()> {
        // Browsers add one of these headers to a page's requests, and scripts cannot remove them.
        if headers.contains_key(ORIGIN)
            || headers.get("sec-fetch-site").is_some_and(|site| site != "none")
        {
            return Err(Error::Forbidden("requests from web pages are refused".to_owned()));
        }
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        // HTTP/2 has the host in the URI.
        let host = || text(HOST).or(uri.authority().map(Authority::as_str));
        match &self.token {
            // Guard against DNS rebinding: a page can resolve its own host name to loopback, and is
            // then same-origin.
            None if !host().is_some_and(is_loopback) => Err(Error::Forbidden(
                "without a token, the Host header must be localhost or a loopback address"
                    .to_owned(),
            )),
            // Health probes need no token, since their answers reveal nothing.
            Some(token) if !is_probe(uri.path()) => {
                let given = text(AUTHORIZATION).and_then(|value| value.split_once(' '));
                match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
                    Some((_, given)) if token.matches(given.trim()) => Ok(()),
                    Some(_) => Err(Error::Unauthorized("the bearer token is wrong".to_owned())),
                    None => Err(Error::Unauthorized("a bearer token is needed: set CL_ACTORS_TOKEN, or send Authorization: Bearer TOKEN".to_owned())),
                }
            }
            _ => Ok(()),
        }
    }
}

fn is_probe(path: &str) -> bool {
    matches!(path, "/v2/health/live" | "/v2/health/ready")
        || matches!(path.strip_prefix(grpc::PATH), Some("ServerLive" | "ServerReady"))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
