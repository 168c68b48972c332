//! From the listening socket to the routes.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::guard::Guard;
use super::paced::Paced;
use super::threads::Threads;
use super::{Front, routes};
use crate::error::{Error, Result};
use crate::settings::Limits;
use crate::wire::Source;

/// How long a connection may take to send its next request's head.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long to wait when the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Acceptor {
    front: Arc<Front>,
    guard: Guard,
    tls: Option<TlsAcceptor>,
    routes: TowerToHyperService<Router>,
    connections: Arc<Semaphore>,
    threads: Threads,
}

impl Acceptor {
    pub fn new(
        front: Arc<Front>,
        guard: Guard,
        tls: Option<TlsAcceptor>,
        limits: &Limits,
    ) -> Result<Self> {
        let routes = TowerToHyperService::new(routes::all(front.clone()));
        Ok(Self {
            front,
            guard,
            tls,
            routes,
            connections: Arc::new(Semaphore::new(limits.connections as usize)),
            threads: Threads::start().map_err(|error| {
                Error::Internal(format!("cannot start the server's threads: {error}"))
            })?,
        })
    }

    /// Accepts connections until the handle is dropped.
    pub fn start(self, listener: TcpListener) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(tokio::spawn(self.run(listener)))
    }

    async fn run(self, listener: TcpListener) {
        let this = Arc::new(self);
        loop {
            match (listener.accept().await, this.connections.clone().try_acquire_owned()) {
                (Ok((stream, _)), Ok(permit)) => {
                    let (own, stream) = (this.clone(), stream.into_std());
                    let serve = async move {
                        match stream.and_then(TcpStream::from_std) {
                            Ok(stream) => own.open(stream).await,
                            Err(error) => tracing::warn!(%error, "cannot take a connection"),
                        }
                        drop(permit);
                    };
                    this.front.tasks.spawn_on(serve, this.threads.least_busy());
                }
                (Ok((stream, _)), Err(_)) => this.turn_away(stream),
                (Err(error), _) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Spends no memory on it: the refusal fits the socket's empty buffer.
    fn turn_away(&self, stream: TcpStream) {
        let error = Error::Busy(
            "the service has too many connections (limits.connections); try again".to_owned(),
        );
        self.front.note_failure("", &error);
        if let (None, Ok(mut stream)) = (&self.tls, stream.into_std()) {
            let body = routes::error_json(&error);
            let head = "HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\ncontent-type: application/json";
            let _ = stream.write(
                format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
            );
        }
    }

    async fn open(&self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let stream = Paced::new(stream, self.front.pace);
        let Some(tls) = &self.tls else { return self.serve(stream).await };
        let handshake = tokio::time::timeout(self.front.pace.most, tls.accept(stream));
        match self.front.closing.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => Box::pin(self.serve(stream)).await,
            Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
            _ => {}
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (front, cut_off) = (&self.front, &self.front.cut_off_signal());
        let answer = |request: hyper::Request<Incoming>| async move {
            if let Err(error) = self.guard.check(request.uri().path(), request.headers()) {
                front.note_failure("", &error);
                Source::of_request(request.into_body(), front.pace).discard();
                return Ok::<_, Infallible>(error.into_response());
            }
            let routed = async { Ok(self.routes.call(request).await) };
            front
                .unless_cut_off(cut_off, routed)
                .await
                .unwrap_or_else(|error| Ok(error.into_response()))
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service_fn(answer));
        let mut connection = std::pin::pin!(connection);
        let ended = match front.closing.child_token().run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "a connection broke");
        }
    }
}
