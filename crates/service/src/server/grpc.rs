//! The methods of Triton's `GRPCInferenceService`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use prost::Message;
use tonic::Status;
use tonic::codec::CompressionEncoding;
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

use super::dispatcher::Dispatcher;
use super::grpc_infer;
use super::region_endpoints::no_cuda;
use super::repository::config_of;
use super::responses::{grpc_refusal, status_from};
use super::shared_memory::LocalCaller;
use crate::error::{Error, Result, invalid, quoted};
use crate::model::{Metadata, TensorMetadata, protocol_name};
use crate::wire::proto::{
    Flag, ModelConfigResponse, ModelMetadata, Named, RegionStatuses, RepositoryIndex, TensorHead,
};

/// What stands before a method's name in its path.
pub(super) const PATH: &str = "/inference.GRPCInferenceService/";

/// The size of a message that holds no tensors.
const LONGEST_MESSAGE: usize = 16 << 10;

pub(super) fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

pub(super) async fn call(dispatcher: &Arc<Dispatcher>, request: Request) -> Response {
    let uri = request.uri().clone();
    let mut response = match uri.path().strip_prefix(PATH).unwrap_or(uri.path()) {
        "ModelInfer" => grpc_infer::unary(dispatcher, request)
            .await
            .unwrap_or_else(|error| grpc_refusal(&error)),
        "ModelStreamInfer" => grpc_infer::stream(dispatcher.clone(), request)
            .unwrap_or_else(|error| grpc_refusal(&error)),
        method => Box::pin(call_small(dispatcher, method, request)).await,
    };
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("gzip,deflate"));
    response
}

/// The methods whose messages hold no tensors.
async fn call_small(dispatcher: &Dispatcher, method: &str, request: Request) -> Response {
    let caller = request.extensions().get::<LocalCaller>().copied();
    let regions = || dispatcher.shared_memory.open(caller);
    let describe = async |Named { name, version }| {
        dispatcher
            .backend
            .describe_version(&name, Some(&*version).filter(|own| !own.is_empty()))
            .await
    };
    macro_rules! answer {
        (|$message:pat_param $(, $type:ty)?| $work:expr) => {
            unary(dispatcher, request, |$message $(: $type)?| async { $work }).await
        };
    }
    match method {
        "ServerLive" => answer!(|()| Ok(Flag { is_set: true })),
        "ServerReady" => answer!(|()| Ok(Flag { is_set: dispatcher.probe().await })),
        "ServerMetadata" => answer!(|()| Ok(dispatcher.about())),
        "ModelReady" => answer!(|model| match describe(model).await {
            Err(Error::NotFound(_)) => Ok(Flag { is_set: false }),
            found => found.map(|_| Flag { is_set: dispatcher.is_ready() }),
        }),
        "ModelMetadata" => answer!(|model| describe(model).await.map(metadata_of)),
        "ModelConfig" => answer!(|model| Ok(ModelConfigResponse {
            config: Some(config_of(describe(model).await?))
        })),
        "ModelStatistics" => answer!(|model, Named| {
            let Named { name, version } = model;
            dispatcher.statistics(&name, Some(&version)).await
        }),
        "RepositoryIndex" => {
            answer!(|()| Ok(RepositoryIndex { models: dispatcher.index().await? }))
        }
        "SystemSharedMemoryRegister" => answer!(|region| regions()?.register(region)),
        "SystemSharedMemoryUnregister" => answer!(|region, Named| {
            let name = region.name;
            regions().map(|all| all.unregister(&name))
        }),
        "SystemSharedMemoryStatus" => answer!(|region, Named| {
            let name = region.name;
            let found = regions()?.status(&name)?.into_iter();
            Ok(RegionStatuses { regions: found.map(|own| (own.name.clone(), own)).collect() })
        }),
        "CudaSharedMemoryRegister" => grpc_refusal(&no_cuda()),
        "CudaSharedMemoryStatus" | "CudaSharedMemoryUnregister" => answer!(|()| Ok(())),
        _ => Status::unimplemented(format!("there is no method {}", quoted(method))).into_http(),
    }
}

fn metadata_of(
    Metadata { name, versions, platform, inputs, outputs, .. }: Metadata,
) -> ModelMetadata {
    let head = |TensorMetadata { name, datatype, shape, .. }| TensorHead {
        name,
        datatype: protocol_name(datatype).to_owned(),
        shape,
        ..TensorHead::default()
    };
    let [inputs, outputs] = [inputs, outputs].map(|all| all.into_iter().map(head).collect());
    ModelMetadata { name, versions: versions.into(), platform, inputs, outputs }
}

/// Lets tonic decode a call's message, and encode the answer that `work` gives for it.
async fn unary<In, Out, F>(
    dispatcher: &Dispatcher,
    request: Request,
    work: impl FnOnce(In) -> F,
) -> Response
where
    In: Message + Default + 'static,
    Out: Message + 'static,
    F: Future<Output = Result<Out>>,
{
    struct Once<W>(Option<W>);

    impl<In, Out, F: Future<Output = Result<Out>>, W: FnOnce(In) -> F> UnaryService<In> for Once<W> {
        type Response = Out;
        type Future =
            futures::future::Map<F, fn(Result<Out>) -> Result<tonic::Response<Out>, Status>>;

        fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
            let work = self.0.take().expect("a unary call has one message");
            futures::FutureExt::map(work(request.into_inner()), |outcome| {
                outcome.map(tonic::Response::new).map_err(|error| status_from(&error))
            })
        }
    }

    // tonic would wait for a silent caller for ever.
    let (head, body) = request.into_parts();
    let bytes =
        tokio::time::timeout(dispatcher.rate.most, axum::body::to_bytes(body, LONGEST_MESSAGE));
    let body = match bytes.await {
        Ok(Ok(bytes)) => Body::from(bytes),
        Ok(Err(error)) => {
            return grpc_refusal(&invalid!(
                "the message, of at most {LONGEST_MESSAGE} bytes, cannot be read: {error}"
            ));
        }
        Err(_) => {
            return grpc_refusal(&Error::Slow(
                "the message did not arrive in time (limits.slow_s)".to_owned(),
            ));
        }
    };
    let mut grpc = Grpc::new(ProstCodec::<Out, In>::default())
        .accept_compressed(CompressionEncoding::Gzip)
        .accept_compressed(CompressionEncoding::Deflate)
        .max_decoding_message_size(LONGEST_MESSAGE);
    grpc.unary(Once(Some(work)), Request::from_parts(head, body)).await.map(Body::new)
}
