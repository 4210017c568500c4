//! Accepts connections, and serves each in a task of its own, with or without TLS.

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::ssl::{Ssl, SslAcceptor};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_openssl::SslStream;

use super::tls::Identity;

/// A connection that sends no request for this long is closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER_TIMEOUT: Duration = Duration::from_secs(30);
/// Of each connection. It also limits a request's head.
const BUFFER_BYTES: usize = 64 << 10;
const PLAIN_HTTP_REFUSAL: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n{\"error\":\"the server speaks TLS: use https://\"}";

pub async fn serve(mut listener: TcpListener, mut identity: Option<Identity>, routes: Router) {
    loop {
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        let acceptor = identity.as_mut().map(Identity::get_acceptor);
        tokio::spawn(serve_connection(socket, acceptor, routes.clone()));
    }
}

async fn serve_connection(mut socket: TcpStream, acceptor: Option<SslAcceptor>, routes: Router) {
    let _ = socket.set_nodelay(true);
    let outcome = match acceptor {
        Some(acceptor) => serve_https(&mut socket, &acceptor, routes).await,
        None => serve_http(&mut socket, routes).await,
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection failed");
    }
    // Closing with unread input resets the connection, and a client that is still sending would get
    // "Broken pipe" in place of its refusal. See RFC 9112, section 9.6.
    let _ = socket.shutdown().await;
    let _ = timeout(LINGER_TIMEOUT, tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}

async fn serve_https(socket: &mut TcpStream, acceptor: &SslAcceptor, routes: Router) -> Result<()> {
    let stream = timeout(HANDSHAKE_TIMEOUT, accept_tls(socket, acceptor)).await??;
    serve_http(stream, routes).await
}

async fn accept_tls<'a>(
    socket: &'a mut TcpStream,
    acceptor: &SslAcceptor,
) -> Result<SslStream<&'a mut TcpStream>> {
    let mut first_byte = [0];
    socket.peek(&mut first_byte).await?;
    // An HTTP method starts with a letter, and a TLS record does not.
    if first_byte[0].is_ascii_uppercase() {
        socket.write_all(PLAIN_HTTP_REFUSAL.as_bytes()).await?;
        bail!("the client sent plain HTTP");
    }
    let mut stream = SslStream::new(Ssl::new(acceptor.context())?, socket)?;
    Pin::new(&mut stream).accept().await?;
    Ok(stream)
}

/// `axum::serve` sets no limit on the time that a request's head may take.
async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) -> Result<()> {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(BUFFER_BYTES);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?;
    Ok(())
}
