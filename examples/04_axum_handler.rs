//! A scanner behind an axum handler, which turns each kind of error into a status.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use cl_actors::{ComputeSystem, ErrorKind};
use cl_actors_kernels::Scanner;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// If the client goes away, axum drops this future, which cancels the request.
async fn scan(
    State(scanner): State<Scanner<i64>>,
    Json(values): Json<Vec<i64>>,
) -> Result<Json<Vec<i64>>, (StatusCode, String)> {
    let sums = async { scanner.try_send(values)?.timeout(Duration::from_secs(30)).await };
    sums.await.map(Json).map_err(|error| {
        let status = match error.kind() {
            ErrorKind::Invalid | ErrorKind::Overflow => StatusCode::BAD_REQUEST,
            ErrorKind::Busy | ErrorKind::OutOfMemory | ErrorKind::ShutDown => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ErrorKind::Deadline => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, error.to_string())
    })
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let system = ComputeSystem::start()?;
    let scanner = Scanner::inclusive(&system.best_device()?).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(
        axum::serve(listener, Router::new().route("/scan", post(scan)).with_state(scanner))
            .into_future(),
    );

    // One call, as any HTTP client would make it.
    let (mut client, mut response) = (TcpStream::connect(address).await?, String::new());
    client.write_all(b"POST /scan HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: 7\r\n\r\n[3,1,4]").await?;
    client.read_to_string(&mut response).await?;
    assert!(response.ends_with("[3,4,8]"));
    println!("{response}");

    system.shutdown().await;
    Ok(())
}
