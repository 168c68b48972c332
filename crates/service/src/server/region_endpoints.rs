//! The HTTP endpoints that register regions of shared memory.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;

use super::dispatcher::Dispatcher;
use super::responses::{Refusal, as_json};
use super::shared_memory::LocalCaller;
use crate::error::{Error, Result, ensure, invalid};
use crate::wire::BodyReader;
use crate::wire::proto::RegionStatus;

const LONGEST_REGISTRATION: u64 = 4096;

type Shared = State<Arc<Dispatcher>>;

type Caller = Option<Extension<LocalCaller>>;

/// A region's name, which is empty for all.
#[derive(Deserialize)]
struct Region {
    #[serde(default)]
    name: String,
}

type Named = Result<Path<Region>, PathRejection>;

fn name_in(path: Named) -> Result<String> {
    path.map(|Path(region)| region.name).map_err(|rejection| invalid!("{rejection}"))
}

pub(super) fn no_cuda() -> Error {
    invalid!("CUDA shared memory is not offered; use system shared memory")
}

pub(super) fn all() -> Router<Arc<Dispatcher>> {
    let mut router = Router::new()
        .route("/v2/systemsharedmemory/region/{name}/register", post(register))
        .route("/v2/cudasharedmemory/region/{name}/register", post(async || Refusal(no_cuda())))
        // Clients that clean up ask for CUDA's regions too, of which there are none.
        .route("/v2/cudasharedmemory/status", get(async || Json([(); 0])));
    for which in ["", "/region/{name}"] {
        router = router
            .route(&format!("/v2/systemsharedmemory{which}/status"), get(status))
            .route(&format!("/v2/systemsharedmemory{which}/unregister"), post(unregister))
            .route(&format!("/v2/cudasharedmemory{which}/unregister"), post(async || ()));
    }
    router
}

async fn status(
    State(dispatcher): Shared,
    caller: Caller,
    path: Named,
) -> Result<Json<Vec<RegionStatus>>, Refusal> {
    as_json(dispatcher.shared_memory.open(caller.map(|own| own.0))?.status(&name_in(path)?))
}

async fn unregister(State(dispatcher): Shared, caller: Caller, path: Named) -> Result<(), Refusal> {
    dispatcher.shared_memory.open(caller.map(|own| own.0))?.unregister(&name_in(path)?);
    Ok(())
}

async fn register(
    State(dispatcher): Shared,
    caller: Caller,
    path: Named,
    request: Request,
) -> Result<(), Refusal> {
    let mut reader = BodyReader::of_request(request.into_body(), dispatcher.rate);
    let outcome = async {
        let regions = dispatcher.shared_memory.open(caller.map(|own| own.0))?;
        let _ticket = reader.admit(&dispatcher.capacity).await?;
        ensure!(
            reader.len() <= LONGEST_REGISTRATION,
            "a registration may have {LONGEST_REGISTRATION} bytes"
        );
        let status = serde_json::from_slice(&reader.read_bytes(reader.len() as usize).await?)
            .map_err(|error| {
                invalid!("the registration cannot be read: {:.300}", error.to_string())
            })?;
        regions.register(RegionStatus { name: name_in(path)?, ..status })
    };
    let outcome = outcome.await;
    reader.discard();
    Ok(outcome?)
}
