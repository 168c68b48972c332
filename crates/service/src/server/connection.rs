//! From the listening socket to the endpoints.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Interest};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::dispatcher::Dispatcher;
use super::http2;
use super::responses::{Handles, error_json};
use super::routes::Routes;
use super::shared_memory::LocalCaller;
use super::socket::{IDLE_TIMEOUT, Socket, Traffic};
use super::threads::Threads;
use super::undelivered::abandon;
use crate::error::{Error, Result};
use crate::settings::Limits;

/// How long to wait when the process is out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How long to wait for a reset from a caller that has closed its connection.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(500);

pub(super) struct Acceptor {
    dispatcher: Arc<Dispatcher>,
    pub routes: Arc<Routes>,
    connections: Arc<Semaphore>,
    threads: Threads,
}

impl Acceptor {
    pub fn new(routes: Routes, limits: &Limits) -> Result<Self> {
        Ok(Self {
            dispatcher: routes.dispatcher.clone(),
            routes: Arc::new(routes),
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
                    this.dispatcher.tasks.spawn_on(serve, this.threads.least_busy());
                }
                (Ok((stream, _)), Err(_)) => this.refuse(stream),
                (Err(error), _) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Refuses a connection that is one too many. The refusal fits the socket's empty buffer, so it needs no task.
    fn refuse(&self, stream: TcpStream) {
        let error = Error::Busy(
            "the service has too many connections (limits.connections); try again".to_owned(),
        );
        self.dispatcher.note_failure("", &error);
        if let (None, Ok(mut stream)) = (&self.routes.access.read().tls, stream.into_std()) {
            let body = error_json(&error);
            let head = "HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\ncontent-type: application/json";
            let _ = stream.write(
                format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
            );
        }
    }

    async fn open(&self, mut socket: TcpStream) {
        let _ = socket.set_nodelay(true);
        let (dispatcher, traffic) = (&self.dispatcher, Traffic::default());
        let (tls, caller) = (self.routes.access.read().tls.clone(), self.local_caller(&socket));
        let last_handles = match &tls {
            None => {
                let first = tokio::time::timeout(IDLE_TIMEOUT, begins_as_http2(&socket));
                let Some(Ok(is_http2)) = dispatcher.closing.run_until_cancelled(first).await else {
                    return;
                };
                let stream = Socket::new(&mut socket, &traffic, dispatcher.rate);
                if is_http2 {
                    return Box::pin(http2::serve(&self.routes, stream, &traffic, caller)).await;
                }
                self.serve(stream, caller).await
            }
            Some(tls) => {
                let stream = Socket::new(&mut socket, &traffic, dispatcher.rate);
                let handshake = tokio::time::timeout(dispatcher.rate.most, tls.accept(stream));
                match dispatcher.closing.run_until_cancelled(handshake).await {
                    Some(Ok(Ok(stream))) if stream.get_ref().1.alpn_protocol() == Some(b"h2") => {
                        return Box::pin(http2::serve(&self.routes, stream, &traffic, caller))
                            .await;
                    }
                    Some(Ok(Ok(stream))) => Box::pin(self.serve(stream, caller)).await,
                    Some(Ok(Err(error))) => {
                        return tracing::debug!(%error, "a TLS handshake failed");
                    }
                    _ => return,
                }
            }
        };
        // Under TLS, a reset after the close does not show an unread answer, since many clients
        // never read TLS's close_notify.
        if let Some(Handles(handles)) = last_handles
            && (traffic.is_broken.load(Relaxed) || (tls.is_none() && self.is_reset(socket).await))
        {
            abandon(&dispatcher.backend, handles).await;
        }
    }

    /// Marks a caller on this machine, if there is shared memory for it.
    fn local_caller(&self, socket: &TcpStream) -> Option<LocalCaller> {
        let (own, peer) = (socket.local_addr().ok()?.ip(), socket.peer_addr().ok()?.ip());
        let is_local = peer == own || peer.to_canonical().is_loopback();
        (is_local && self.dispatcher.shared_memory.is_on()).then_some(LocalCaller)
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
        let reset = tokio::time::timeout(self.dispatcher.rate.most, reset);
        self.dispatcher.closing.run_until_cancelled(reset).await == Some(Ok(true))
    }

    /// Serves HTTP/1. Gives the handles in the connection's last answer.
    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        caller: Option<LocalCaller>,
    ) -> Option<Handles> {
        let (dispatcher, cut_off) = (&self.dispatcher, &self.dispatcher.cut_off_signal());
        let last_handles = &Mutex::new(None);
        let answer = |request| async move {
            // A caller that sends another request has read the answer before.
            last_handles.lock().take();
            let mut response = self.routes.answer(request, caller, cut_off).await;
            *last_handles.lock() = response.extensions_mut().remove::<Handles>();
            Ok::<_, Infallible>(response)
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service_fn(answer));
        let mut connection = pin!(connection);
        let ended =
            match dispatcher.closing.child_token().run_until_cancelled(&mut connection).await {
                Some(ended) => ended,
                None => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
        if let Err(error) = ended {
            tracing::debug!(%error, "a connection broke");
        }
        last_handles.lock().take()
    }
}

/// Whether a connection without TLS begins with HTTP/2's preface. No method that the endpoints have
/// begins with the same two letters.
async fn begins_as_http2(socket: &TcpStream) -> bool {
    let mut first = [0; 2];
    while matches!(socket.peek(&mut first).await, Ok(1)) {
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
    first == *b"PR"
}
