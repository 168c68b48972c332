//! An HTTP/2 connection, as gRPC makes them.
//!
//! Here a caller that does not read holds its answers back by flow control, and the socket shows
//! nothing of that. So the connection itself applies the rules for slow and for idle callers.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use super::responses::Handles;
use super::routes::Routes;
use super::shared_memory::LocalCaller;
use super::socket::{IDLE_TIMEOUT, Traffic};
use super::undelivered::Undelivered;
use crate::error::Error;

/// The unread bytes that a connection may hold. This covers a round trip of 300 µs at 100 Gbit/s.
const WINDOW: u32 = 4 << 20;
const LARGEST_FRAME: u32 = 1 << 20;
const MOST_CALLS: u32 = 1024;

/// How long a caller with no calls under way gets to close, once it has been asked to.
const GOODBYE: Duration = Duration::from_secs(1);

/// Each call under way holds a clone of its connection's.
#[derive(Default)]
struct Calls {
    /// Whatever waits to be sent holds a clone of this. The connection makes a new one at each look.
    unsent: Mutex<Arc<()>>,
}

impl Calls {
    fn mark(&self) -> Arc<()> {
        self.unsent.lock().clone()
    }
}

pub(super) async fn serve(
    routes: &Arc<Routes>,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    traffic: &Traffic,
    caller: Option<LocalCaller>,
) {
    let (dispatcher, calls) = (&routes.dispatcher, Arc::new(Calls::default()));
    let (cut_off, has_begun_any) = (dispatcher.cut_off_signal(), AtomicBool::new(false));
    let answer = |request| {
        has_begun_any.store(true, Relaxed);
        let (routes, calls, cut_off) = (routes.clone(), calls.clone(), cut_off.clone());
        async move {
            let mut response = routes.answer(request, caller, &cut_off).await;
            let handles = response.extensions_mut().remove::<Handles>();
            let handles = handles
                .map(|Handles(handles)| Undelivered::new(&routes.dispatcher.backend, handles));
            Ok::<_, Infallible>(response.map(|body| Watched {
                body,
                waiting: Some(calls.mark()),
                calls,
                handles,
            }))
        }
    };
    let connection = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .initial_connection_window_size(WINDOW)
        .initial_stream_window_size(WINDOW)
        .max_frame_size(LARGEST_FRAME)
        .max_concurrent_streams(MOST_CALLS)
        .keep_alive_interval(IDLE_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service_fn(answer));
    let (mut connection, mut rate) = (pin!(connection), dispatcher.rate);
    let period = (rate.most / 4).min(Duration::from_secs(1));
    let (mut looks, closing) = (tokio::time::interval(period), dispatcher.closing.child_token());
    looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let (mut closed, mut is_ending) = (pin!(closing.cancelled()), false);
    let (mut marks, mut idle) = (Vec::<Weak<()>>::new(), Duration::ZERO);
    loop {
        tokio::select! {
            ended = &mut connection => {
                return ended.unwrap_or_else(|error| tracing::debug!(%error, "a connection broke"));
            }
            () = &mut closed, if !is_ending => {
                (is_ending, idle) = (true, IDLE_TIMEOUT);
                connection.as_mut().graceful_shutdown();
                continue;
            }
            _ = looks.tick() => {}
        }
        // A mark that is still held from before the last look belongs to an answer that has waited since.
        marks.retain(|mark| mark.strong_count() > 0);
        let written = traffic.bytes_written.swap(0, Relaxed);
        match marks.is_empty() {
            true => rate.left = rate.most,
            false => rate.note(period, written),
        }
        marks.push(Arc::downgrade(&std::mem::take(&mut *calls.unsent.lock())));
        let is_busy =
            has_begun_any.swap(false, Relaxed) || Arc::strong_count(&calls) > 1 || marks.len() > 1;
        idle = match is_ending {
            _ if !is_busy => idle + period,
            true => IDLE_TIMEOUT,
            false => Duration::ZERO,
        };
        if rate.left < period {
            let (most, least) = (rate.most, rate.kib_per_s);
            let cause = format!(
                "a caller fell {most:?} behind {least} KiB/s in reading (limits.slow_s), so its connection is closed"
            );
            return dispatcher.note_failure("", &Error::Slow(cause));
        } else if idle > IDLE_TIMEOUT + GOODBYE {
            return;
        } else if idle >= IDLE_TIMEOUT {
            closing.cancel();
        }
    }
}

/// A response's body, which marks the times at which it waits for its caller.
struct Watched {
    body: Body,
    calls: Arc<Calls>,
    waiting: Option<Arc<()>>,
    /// The handles in the answer, until all of it has been taken.
    handles: Option<Undelivered>,
}

/// Bytes that wait to be sent.
struct Marked {
    bytes: Bytes,
    _mark: Arc<()>,
}

impl AsRef<[u8]> for Marked {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl hyper::body::Body for Watched {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.waiting = None;
        let (next, mark) =
            (ready!(Pin::new(&mut self.body).poll_frame(context)), self.calls.mark());
        let has_data = matches!(&next, Some(Ok(frame)) if frame.is_data());
        if !has_data || self.body.is_end_stream() {
            self.handles.take().into_iter().for_each(Undelivered::deliver);
        }
        self.waiting = Some(mark.clone());
        let marked = |bytes| Bytes::from_owner(Marked { bytes, _mark: mark });
        Poll::Ready(next.map(|frame| frame.map(|frame| frame.map_data(marked))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
