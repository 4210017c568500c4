//! What surrounds the services in a daemon: logging, signals, and the HTTP listener.

mod http_server;
mod tls;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use greenflag_runtime::Connect;
use greenflag_runtime::Daemon;
use greenflag_web::Tokens;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::exit::Usage;

pub const DEFAULT_PORT: u16 = 8470;

#[derive(clap::Args)]
pub struct Listening {
    /// Where to serve the dashboard, the API, /metrics, /healthz and /readyz [default: 127.0.0.1:8470, or for
    /// `serve` without web, 8471 to 8477 by its first service]
    #[arg(long, env = "GREENFLAG_LISTEN", value_name = "ADDR")]
    listen: Option<String>,

    /// The API's tokens. Without them it listens only on loopback
    #[arg(long, env = "GREENFLAG_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// Serve HTTPS with this PEM certificate chain. It is read again when it changes
    #[arg(long, env = "GREENFLAG_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, env = "GREENFLAG_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Take tokens without TLS on an address other than loopback, as behind a proxy that ends TLS
    #[arg(long, env = "GREENFLAG_ALLOW_PLAIN_HTTP")]
    allow_plain_http: bool,

    /// Where the notifier sends alerts
    #[arg(long, env = "GREENFLAG_NOTIFY", value_name = "FILE")]
    notify: Option<PathBuf>,
}

/// What a daemon runs beside its services.
pub struct Parts {
    pub default_port: u16,
    pub connect: Connect,
    pub has_web: bool,
    pub has_notifier: bool,
    /// The folder of the dashboard's index. `None` is a temporary one.
    pub index: Option<PathBuf>,
}

impl Listening {
    /// Runs `work` on a thread of its own until it returns, which it does after SIGTERM or SIGINT.
    pub fn run(
        self,
        Parts { default_port, connect, has_web, has_notifier, index }: Parts,
        json: bool,
        daemon: Arc<Daemon>,

        work: impl FnOnce(&Daemon) -> greenflag_runtime::Result<()> + Send + 'static,
    ) -> Result<ExitCode> {
        let tokens = self.tokens.as_deref().filter(|_| has_web).map(Tokens::read).transpose()?;
        let receivers = self
            .notify
            .as_deref()
            .filter(|_| has_notifier)
            .map(greenflag_courier::read)
            .transpose()?;
        let identity = match self.tls_cert.zip(self.tls_key) {
            Some((certificate_path, key_path)) => Some(
                tls::Identity::load(certificate_path, key_path)
                    .map_err(|error| Usage(format!("{error:#}")))?,
            ),
            None => None,
        };
        let has_tls = identity.is_some();
        let listen = self.listen.unwrap_or(format!("127.0.0.1:{default_port}"));
        let listener = std::net::TcpListener::bind(&listen)
            .with_context(|| format!("cannot listen on {listen} (see --listen)"))?;
        let is_exposed = has_web && !listener.local_addr()?.ip().is_loopback();
        if is_exposed && tokens.is_none() {
            bail!(Usage(format!(
                "anyone who reaches {listen} could ship any build: give --tokens, or listen on 127.0.0.1"
            )));
        }
        if is_exposed && !has_tls && !self.allow_plain_http {
            bail!(Usage(format!(
                "tokens would reach {listen} unencrypted: give --tls-cert and --tls-key, or --allow-plain-http behind a proxy that ends TLS"
            )));
        }
        listener.set_nonblocking(true)?;
        let scratch = (has_web && index.is_none())
            .then(|| tempfile::TempDir::with_prefix("greenflag-"))
            .transpose()?;
        let routes = match index
            .as_deref()
            .or(scratch.as_ref().map(|folder| folder.path()))
            .filter(|_| has_web)
        {
            Some(index) => {
                greenflag_web::router(connect.clone(), tokens, has_tls, index, get(metrics))?
            }
            None => Router::new().route("/metrics", get(metrics)),
        };
        let routes = routes
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness).with_state(daemon.clone()));

        start_logging(json);
        // Each agent holds connections open, and the usual soft limit is a thousand files.
        let _ = rlimit::increase_nofile_limit(u64::MAX);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(async {
            let (mut terminate, mut interrupt) =
                (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            let address = listener.local_addr()?;
            let scheme = if has_tls { "https" } else { "http" };
            tracing::info!(%address, dashboard = has_web.then(|| format!("{scheme}://{address}/")), "listening");
            receivers.into_iter().for_each(|receivers| daemon.employ(greenflag_courier::start(receivers, connect.clone())));
            tokio::spawn(http_server::serve(TcpListener::from_std(listener)?, identity, routes));

            let shared = daemon.clone();
            let worker = tokio::task::spawn_blocking(move || work(&shared));
            tokio::spawn(async move {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
                tracing::info!("finishing the work in hand, then stopping");
                daemon.stop();
            });
            worker.await??;
            Ok(ExitCode::SUCCESS)
        });
        // A request may still be waiting for services that have stopped. It was not acknowledged.
        runtime.shutdown_background();
        outcome
    }
}

pub fn start_logging(json: bool) {
    let filter =
        EnvFilter::try_from_env("GREENFLAG_LOG").unwrap_or_else(|_| "info,librdkafka=error".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    if json {
        logs.json().init()
    } else {
        logs.with_ansi(io::stderr().is_terminal()).with_target(false).init()
    }
}

async fn metrics() -> impl IntoResponse {
    let text = prometheus::TextEncoder::new().encode_to_string(&prometheus::gather());
    (
        [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    )
}

async fn readiness(State(daemon): State<Arc<Daemon>>) -> (StatusCode, String) {
    match daemon.why_unready() {
        obstacles if obstacles.is_empty() => (StatusCode::OK, "ready\n".into()),
        obstacles => (StatusCode::SERVICE_UNAVAILABLE, obstacles.join("\n") + "\n"),
    }
}
