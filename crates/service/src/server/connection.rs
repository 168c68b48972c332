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
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::guard::Guard;
use super::paced::Paced;
use super::routes::Uploaded;
use super::threads::Threads;
use super::{Front, routes};
use crate::error::{Error, Result};
use crate::settings::Limits;
use crate::wire::Source;

/// How long a connection may take to send its next request's head.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long to wait when the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How long to wait for a reset from a caller that has closed its connection.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(500);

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

    async fn open(&self, mut socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        let (front, mut is_broken) = (&self.front, false);
        let stream = Paced::new(&mut socket, &mut is_broken, front.pace);
        let last_upload = match &self.tls {
            None => self.serve(stream).await,
            Some(tls) => {
                let handshake = tokio::time::timeout(front.pace.most, tls.accept(stream));
                match front.closing.run_until_cancelled(handshake).await {
                    Some(Ok(Ok(stream))) => Box::pin(self.serve(stream)).await,
                    Some(Ok(Err(error))) => {
                        return tracing::debug!(%error, "a TLS handshake failed");
                    }
                    _ => return,
                }
            }
        };
        // Under TLS a reset after the close is no evidence, since many callers leave its closing message unread.
        if let Some(Uploaded(handle)) = last_upload
            && (is_broken || (self.tls.is_none() && self.is_reset(socket).await))
        {
            front.abandon(&handle).await;
        }
    }

    /// Whether the caller resets the connection, as its system does if it leaves an answer unread.
    async fn is_reset(&self, mut socket: TcpStream) -> bool {
        let reset = async {
            if socket.read(&mut [0]).await.is_err() {
                return true;
            }
            // If the caller closed before the answer reached it, the reset follows its close.
            let error = socket.ready(Interest::ERROR);
            let _ = tokio::time::timeout(LONGEST_ROUND_TRIP, error).await;
            socket.take_error().is_ok_and(|error| error.is_some())
        };
        let reset = tokio::time::timeout(self.front.pace.most, reset);
        self.front.closing.run_until_cancelled(reset).await == Some(Ok(true))
    }

    /// Gives the handle in the connection's last answer, if that answered an upload.
    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<Uploaded> {
        let (front, cut_off) = (&self.front, &self.front.cut_off_signal());
        let last_upload = &Mutex::new(None);
        let answer = |request: hyper::Request<Incoming>| async move {
            // A caller that sends another request has read the answer before.
            last_upload.lock().take();
            if let Err(error) = self.guard.check(request.uri().path(), request.headers()) {
                front.note_failure("", &error);
                Source::of_request(request.into_body(), front.pace).discard();
                return Ok::<_, Infallible>(error.into_response());
            }
            let routed = async { Ok(self.routes.call(request).await.into_response()) };
            let mut response = front.unless_cut_off(cut_off, routed).await.into_response();
            *last_upload.lock() = response.extensions_mut().remove::<Uploaded>();
            Ok(response)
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
        last_upload.lock().take()
    }
}
