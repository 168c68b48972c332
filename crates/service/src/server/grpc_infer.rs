//! gRPC's two methods that carry tensors, `ModelInfer` and `ModelStreamInfer`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use futures::{Stream, StreamExt, future, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use tonic::Status;

use super::dispatcher::Dispatcher;
use super::responses::{respond, status_from};
use super::shared_memory::LocalCaller;
use super::undelivered::Undelivered;
use crate::admission::Ticket;
use crate::error::{Error, Result, invalid};
use crate::wire::grpc_request::Message;
use crate::wire::oip::Inference;
use crate::wire::{BodyReader, Compression, OutgoingBody, grpc_request, grpc_response};

const CONTENT_TYPE: &str = "application/grpc";

/// So many requests of a stream are worked on at once. Their answers keep their order.
const STREAM_DEPTH: usize = 64;

/// What a call's head says about each of its requests.
#[derive(Clone, Copy)]
struct CallOptions {
    compression: Option<Compression>,
    deadline: Option<Instant>,
    caller: Option<LocalCaller>,
    is_stream: bool,
}

/// The header `grpc-timeout`: up to eight digits, and a letter for their unit.
fn timeout_in(headers: &HeaderMap) -> Result<Option<Duration>> {
    let parse = |text: &str| {
        let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
        let unit = match unit {
            "H" => Duration::from_secs(3600),
            "M" => Duration::from_secs(60),
            "S" => Duration::from_secs(1),
            "m" => Duration::from_millis(1),
            "u" => Duration::from_micros(1),
            "n" => Duration::from_nanos(1),
            _ => return None,
        };
        Some((unit * digits.parse().ok()?).min(crate::settings::LONGEST))
    };
    let timeout = headers.get("grpc-timeout").map(|value| value.to_str().ok().and_then(parse));
    timeout
        .map(|own| own.ok_or_else(|| invalid!("the header grpc-timeout cannot be read")))
        .transpose()
}

fn begin(
    dispatcher: &Dispatcher,
    request: Request,
    is_stream: bool,
) -> Result<(CallOptions, BodyReader)> {
    let headers = request.headers();
    let options = CallOptions {
        compression: Compression::of_header(headers.get("grpc-encoding"))?,
        deadline: timeout_in(headers)?.map(|timeout| Instant::now() + timeout),
        caller: request.extensions().get().copied(),
        is_stream,
    };
    Ok((options, BodyReader::of_request(request.into_body(), dispatcher.rate)))
}

impl CallOptions {
    async fn read(
        self,
        dispatcher: &Dispatcher,
        reader: &mut BodyReader,
    ) -> Result<Option<Message>> {
        let read = async {
            dispatcher.must_be_open()?;
            grpc_request::read_next(reader, self.compression, &dispatcher.capacity, self.is_stream)
                .await
        };
        let read = read.await;
        if let Err(error) | Ok(Some((_, Err(error)))) = &read {
            dispatcher.note_failure("", error);
        }
        read
    }

    /// Runs a request, and gives its answer's message and the handles in it.
    async fn answer(
        self,
        dispatcher: &Dispatcher,
        inference: Inference,
        ticket: Ticket,
    ) -> Result<(OutgoingBody, Vec<String>)> {
        let Inference { mut request, id, places } = inference;
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        request.timeout = request.timeout.into_iter().chain(left).min();
        if places.is_empty() {
            ticket.limit_answer(vec![grpc_response::LIMIT]);
        }
        let model = request.pipeline.clone();
        let answer = dispatcher.infer(request, places, self.caller, &ticket).await?;
        ticket.settle(answer.bytes()).await;
        let handles = answer.handles();
        Ok((
            grpc_response::write(model, id.unwrap_or_default(), answer, self.is_stream, &ticket)?,
            handles,
        ))
    }
}

/// A response's body: the messages' bytes up to the first error, and then the call's status.
fn with_status(chunks: impl Stream<Item = Result<Bytes>> + Send + 'static) -> Body {
    let end = |status: Status| {
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
    };
    let frames = stream::unfold(Some(chunks.boxed()), move |chunks| async move {
        let mut chunks = chunks?;
        Some(match chunks.next().await {
            Some(Ok(bytes)) => (Ok(Frame::data(bytes)), Some(chunks)),
            Some(Err(error)) => (end(status_from(&error)), None),
            None => (end(Status::ok("")), None),
        })
    });
    Body::new(StreamBody::new(frames))
}

pub(super) async fn unary(dispatcher: &Dispatcher, request: Request) -> Result<Response> {
    let (options, mut reader) = begin(dispatcher, request, false)?;
    let read = options.read(dispatcher, &mut reader).await;
    reader.discard();
    let (inference, ticket) = read?.ok_or_else(|| invalid!("the call has no message"))?;
    let (message, handles) = options.answer(dispatcher, inference, ticket?).await?;
    Ok(respond(CONTENT_TYPE, with_status(message.into_stream()), handles))
}

/// A request that fails gets a message with its error. One that is past a limit as it arrives ends the call.
pub(super) fn stream(dispatcher: Arc<Dispatcher>, request: Request) -> Result<Response> {
    let (options, reader) = begin(&dispatcher, request, true)?;
    let requests = stream::try_unfold(
        (dispatcher.clone(), reader),
        move |(dispatcher, mut reader)| async move {
            let read = dispatcher
                .closing
                .child_token()
                .run_until_cancelled_owned(options.read(&dispatcher, &mut reader))
                .await;
            let next = read.unwrap_or_else(|| dispatcher.must_be_open().map(|()| None))?;
            Ok::<_, Error>(next.map(|next| (next, (dispatcher, reader))))
        },
    );
    let token_changes = dispatcher.token_changes.load(Relaxed);
    let answer = move |read: Result<Message>| {
        let dispatcher = dispatcher.clone();
        async move {
            let (inference, ticket) = read?;
            if dispatcher.token_changes.load(Relaxed) != token_changes {
                return Err(Error::Unauthorized(
                    "the token has changed since the stream began".to_owned(),
                ));
            }
            let (id, cut_off) =
                (inference.id.clone().unwrap_or_default(), dispatcher.cut_off_signal());
            let answer = async { options.answer(&dispatcher, inference, ticket?).await };
            let (message, handles) = match dispatcher.unless_cut_off(&cut_off, answer).await {
                Ok(answer) => answer,
                Err(error) => (grpc_response::write_failure(id, &error)?, Vec::new()),
            };
            Ok((message, Undelivered::new(&dispatcher.backend, handles)))
        }
    };
    let chunks = requests.map(answer).buffered(STREAM_DEPTH).flat_map(|message| match message {
        Ok((message, handles)) => {
            let delivered = stream::once(async { handles.deliver() }).filter_map(async |()| None);
            message.into_stream().chain(delivered).left_stream()
        }
        Err(error) => stream::once(future::ready(Err(error))).right_stream(),
    });
    Ok(respond(CONTENT_TYPE, with_status(chunks), Vec::new()))
}
