//! A socket whose writes fail if the other end reads too slowly, since an unsent answer holds memory.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use crate::wire::MinimumRate;

/// How long a connection may take to send its next request's head.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// What has happened on a socket, for the code above the protocol's layers.
#[derive(Default)]
pub(super) struct Traffic {
    /// Set when a read or a write fails, which those layers do not always report.
    pub is_broken: AtomicBool,
    pub bytes_written: AtomicUsize,
}

pub(super) struct Socket<'a> {
    stream: &'a mut TcpStream,
    traffic: &'a Traffic,
    rate: MinimumRate,
    waiting: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl<'a> Socket<'a> {
    pub fn new(stream: &'a mut TcpStream, traffic: &'a Traffic, rate: MinimumRate) -> Self {
        Self { stream, traffic, rate, waiting: None }
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.stream).poll_read(context, buffer));
        Poll::Ready(read.inspect_err(|_| self.traffic.is_broken.store(true, Relaxed)))
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, traffic, rate, waiting } = &mut *self;
        let Poll::Ready(written) = Pin::new(stream).poll_write_vectored(context, slices) else {
            let (_, timer) =
                waiting.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(rate.left))));
            ready!(timer.as_mut().poll(context));
            return Poll::Ready(Err(io::Error::new(
                io::ErrorKind::TimedOut,
                "the caller reads too slowly",
            )));
        };
        let written = written.inspect_err(|_| traffic.is_broken.store(true, Relaxed))?;
        traffic.bytes_written.fetch_add(written, Relaxed);
        rate.note(waiting.take().map_or(Duration::ZERO, |(since, _)| since.elapsed()), written);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
