//! HTTP: takes requests off the socket and hands each to a blocking handler.

mod call;
mod guard;
mod response;
pub(crate) mod routes;

use std::future::poll_fn;
use std::net::{SocketAddr, TcpListener};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::ConnectInfo;
use axum::handler::HandlerWithoutStateExt;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use siltline_jobs::Cancel;

pub(crate) use self::call::Call;
use self::call::Request;
pub(crate) use self::guard::session_cookie;
pub(crate) use self::response::Response;
use crate::LARGEST_REQUEST_BYTES;
use crate::app::App;
use crate::problem::{ProblemKind, Result};

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that is still sending would see a broken connection instead of the refusal.
const MOST_BYTES_DISCARDED: usize = 128 << 20;

/// Must be called within the runtime, which then serves until it is shut down.
pub(crate) fn listen(app: Arc<App>, listener: TcpListener) -> std::io::Result<()> {
    let tls = app.tls.clone();
    let handler = move |peer: ConnectInfo<SocketAddr>, request| serve(Arc::clone(&app), peer.0, request);
    let service = handler.into_make_service_with_connect_info::<SocketAddr>();
    let server = axum_server::from_tcp(listener)?.http1_only().first_request_timeout(READ_TIMEOUT);
    match tls {
        Some(tls) => {
            let acceptor = RustlsAcceptor::new(RustlsConfig::from_config(tls)).acceptor(NoDelayAcceptor::new());
            tokio::spawn(server.acceptor(acceptor).serve(service))
        }
        None => tokio::spawn(server.acceptor(NoDelayAcceptor::new()).serve(service)),
    };
    Ok(())
}

/// Stops a query whose client has gone.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn serve(app: Arc<App>, peer: SocketAddr, request: axum::extract::Request) -> axum::response::Response {
    let (head, body) = request.into_parts();
    let too_slow = |_| Err(ProblemKind::Invalid.because("the request took too long to arrive"));
    let body = tokio::time::timeout(READ_TIMEOUT, read_body(body)).await.unwrap_or_else(too_slow);
    let client = CancelOnDrop(Cancel::default());
    let request = Request { head, body, address: peer.ip(), client_gone: client.0.clone() };
    let response = tokio::task::spawn_blocking(move || guard::respond(&app, &request)).await;
    let bug = |_| Response::problem(&ProblemKind::Internal.because("a bug in Siltline stopped this request"));
    response.unwrap_or_else(bug).finish()
}

async fn read_body(mut body: Body) -> Result<Vec<u8>> {
    let (mut bytes, mut received) = (Vec::new(), 0);
    while received < MOST_BYTES_DISCARDED
        && let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        let data = frame.map_err(|error| ProblemKind::Invalid.because(error))?.into_data().unwrap_or_default();
        received += data.len();
        if received <= LARGEST_REQUEST_BYTES {
            bytes.extend_from_slice(&data);
        }
    }
    if received > LARGEST_REQUEST_BYTES {
        return Err(ProblemKind::TooLarge.because(format!("a request may have at most {LARGEST_REQUEST_BYTES} bytes")));
    }
    Ok(bytes)
}
