//! From a request's head to its endpoint, whichever version of HTTP it came in.

use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use super::access::Access;
use super::dispatcher::Dispatcher;
use super::responses::{Refusal, grpc_refusal};
use super::shared_memory::LocalCaller;
use super::{endpoints, grpc};
use crate::wire::BodyReader;

pub(super) struct Routes {
    pub dispatcher: Arc<Dispatcher>,
    /// A reload replaces this.
    pub access: RwLock<Access>,
    endpoints: TowerToHyperService<Router>,
}

impl Routes {
    pub fn new(dispatcher: Arc<Dispatcher>, access: Access) -> Self {
        let endpoints = TowerToHyperService::new(endpoints::all(dispatcher.clone()));
        Self { dispatcher, access: access.into(), endpoints }
    }

    /// Checks who calls, and routes the request.
    pub async fn answer(
        &self,
        mut request: hyper::Request<Incoming>,
        caller: Option<LocalCaller>,
        cut_off: &CancellationToken,
    ) -> Response {
        let (dispatcher, is_grpc) = (&self.dispatcher, grpc::is_grpc(request.headers()));
        let refuse =
            |error| if is_grpc { grpc_refusal(&error) } else { Refusal(error).into_response() };
        let allowed = self.access.read().check(request.uri(), request.headers());
        if let Err(error) = allowed {
            dispatcher.note_failure("", &error);
            BodyReader::of_request(request.into_body(), dispatcher.rate).discard();
            return refuse(error);
        }
        if let Some(caller) = caller {
            request.extensions_mut().insert(caller);
        }
        let routed = pin!(async {
            Ok(match is_grpc {
                true => Box::pin(grpc::call(dispatcher, request.map(Body::new))).await,
                false => self.endpoints.call(request).await.into_response(),
            })
        });
        dispatcher.unless_cut_off(cut_off, routed).await.unwrap_or_else(refuse)
    }
}
