//! The client of the HTTP API. Every request is safe to repeat, so it tries again through an overload or
//! a restart of the server.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use greenflag_events::secrets::NameKey;
use greenflag_events::{Assignment, Digest, Topic, to_json};
use greenflag_runtime::{Client, Cursor, Error, Result, records_in};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider};

/// A server keeps capacity apart for agents' requests of up to this size. Any one record fits.
pub const AGENT_REQUEST_BYTES: usize = 1 << 20;
/// Past the server's own limit, so that its answer says what went wrong.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
const MOST_ANSWER_BYTES: u64 = 256 << 20;
const KEYS_A_REQUEST: usize = 200;

/// What the server said, or why it said nothing.
#[derive(Debug, thiserror::Error)]
#[error("{server}: {cause}")]
pub struct Failure {
    server: String,
    pub status: Option<u16>,
    cause: String,
}

impl Failure {
    /// The server refused one of the request's records, and so stored none. Repeating it cannot help.
    pub fn is_refused_record(&self) -> bool {
        match self.status {
            Some(400 | 403) => self.cause.starts_with("line "),
            status => status == Some(413),
        }
    }
}

#[derive(Clone)]
pub struct Server {
    url: String,
    token: Option<String>,
    agent: ureq::Agent,
    /// A server that has never answered is more likely mistyped than restarting.
    has_answered: Cell<bool>,
    patience: Duration,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
}

type Answer = Response<Vec<u8>>;

/// `None` unless `url` is an HTTP or HTTPS address.
pub fn agent_for(url: &str, timeout: Duration) -> Option<ureq::Agent> {
    build_agent(url, timeout, RootCerts::PlatformVerifier)
}

fn build_agent(url: &str, timeout: Duration, root_certs: RootCerts) -> Option<ureq::Agent> {
    let uri =
        url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))?;
    let is_local = is_loopback(uri.host()?);
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(root_certs).build();
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        // A redirect could take a secret elsewhere.
        .max_redirects(0)
        .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout))
        .tls_config(tls);
    Some(config.build().into())
}

fn read_root_certs(ca_file: &Path) -> Result<RootCerts> {
    let refuse = |cause: String| Error::Setup(format!("--ca-file {}: {cause}", ca_file.display()));
    let pem = std::fs::read(ca_file).map_err(|error| refuse(error.to_string()))?;
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(&pem) {
        if let PemItem::Certificate(certificate) = item.map_err(|it| refuse(it.to_string()))? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(refuse("it holds no PEM certificate".into()));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

/// A busy server or proxy may close the connection while the request is still being sent.
fn is_closed_by_peer(error: &ureq::Error) -> bool {
    let ureq::Error::Io(error) = error else { return false };
    matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

impl Server {
    /// With `ca_file`, only its certificates are trusted. Otherwise the system's are.
    pub fn new(url: &str, token: Option<&str>, ca_file: Option<&Path>) -> Result<Self> {
        let root_certs = ca_file.map_or(Ok(RootCerts::PlatformVerifier), read_root_certs)?;
        let refusal = Error::Setup(
            "--server takes a URL such as http://localhost:8470, without credentials".into(),
        );
        let agent = build_agent(url, REQUEST_TIMEOUT, root_certs)
            .filter(|_| !url.contains('@'))
            .ok_or(refusal)?;
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            token: token.map(|token| token.trim().to_owned()),
            agent,
            has_answered: Cell::new(false),
            patience: PATIENCE,
        })
    }

    /// For a caller that tries again by itself.
    pub fn without_retries(self) -> Self {
        Self { patience: Duration::ZERO, ..self }
    }

    /// A POST if there is a `body`.
    fn try_once(
        &self,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&[u8]>,
    ) -> Result<Answer, Failure> {
        let failure = |status, cause| Failure { server: self.url.clone(), status, cause };
        let (url, bearer) = (
            format!("{}/v1/{path}", self.url),
            self.token.as_ref().map(|token| format!("Bearer {token}")),
        );
        let mut request = match body {
            Some(_) => self.agent.post(url),
            None => self.agent.get(url).force_send_body(),
        };
        if let Some(bearer) = bearer {
            request = request.header("authorization", bearer);
        }
        let exchange = || {
            let (head, mut body) = request
                .query_pairs(query.iter().copied())
                .send(body.unwrap_or_default())?
                .into_parts();
            Ok(Response::from_parts(
                head,
                body.with_config().limit(MOST_ANSWER_BYTES).read_to_vec()?,
            ))
        };
        let outcome: Result<Answer, ureq::Error> = exchange();
        if outcome.as_ref().err().is_none_or(is_closed_by_peer) {
            self.has_answered.set(true);
        }
        let answer = outcome.map_err(|error| failure(None, error.to_string()))?;
        if answer.status().is_success() {
            return Ok(answer);
        }
        let refusal = serde_json::from_slice(answer.body())
            .map_or_else(|_| answer.status().to_string(), |Refusal { error }| error);
        Err(failure(Some(answer.status().as_u16()), refusal))
    }

    pub fn request(
        &self,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&[u8]>,
    ) -> Result<Answer, Failure> {
        let (started, mut backoff) = (Instant::now(), FIRST_BACKOFF);
        loop {
            match self.try_once(path, query, body) {
                Err(Failure { status: None | Some(408 | 429 | 502..=504), .. })
                    if self.has_answered.get() && started.elapsed() < self.patience => {}
                outcome => return outcome,
            }
            thread::sleep(backoff);
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    /// Waits a while for the bench's latest assignment event to be another than `after`.
    pub fn assignment(
        &self,
        bench: &str,
        after: Option<Digest>,
        wait: Duration,
    ) -> Result<Option<Assignment>> {
        let (after, wait_s) =
            (after.unwrap_or_default().to_string(), wait.as_secs_f64().to_string());
        let answer = self.request(
            "assignment",
            &[("bench", bench), ("after", &after), ("wait_s", &wait_s)],
            None,
        )?;
        (answer.status() != StatusCode::NO_CONTENT).then(|| decode(&answer)).transpose()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Error::backend(failure)
    }
}

fn decode<T: DeserializeOwned>(answer: &Answer) -> Result<T> {
    serde_json::from_slice(answer.body()).map_err(|error| {
        Error::backend(format!("the answer is not from a greenflag server: {error}"))
    })
}

fn cursor_of(answer: &Answer) -> Result<Cursor> {
    let text = answer.headers().get("greenflag-cursor").and_then(|value| value.to_str().ok());
    text.and_then(Cursor::parse)
        .ok_or_else(|| Error::backend("the answer is not from a greenflag server"))
}

impl Client for Server {
    fn publish(&mut self, topic: Topic, key: Option<&str>, lines: &[u8]) -> Result<()> {
        let query = Vec::from_iter(key.map(|key| ("key", key)));
        decode::<serde_json::Value>(&self.request(
            &format!("topics/{topic}"),
            &query,
            Some(lines),
        )?)
        .map(drop)
    }

    fn settle(&mut self) -> Result<()> {
        loop {
            match self.request("settle", &[], Some(&[])) {
                // The services are still at work. Had they stopped, the server would have said so.
                Err(Failure { status: Some(504), .. }) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        Ok(())
    }

    fn read_some(
        &mut self,
        topic: Topic,
        cursor: &mut Cursor,
        max_bytes: usize,
        each: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let answer = self.request(
            &format!("topics/{topic}"),
            &[("after", &cursor.to_string()), ("bytes", &max_bytes.to_string())],
            None,
        )?;
        *cursor = cursor_of(&answer)?;
        records_in(answer.body()).try_for_each(|(_, record)| each(record))?;
        Ok(answer.headers().contains_key("greenflag-more"))
    }

    fn load_name_key(&mut self) -> Result<NameKey> {
        Err(Error::backend("a server does not disclose the key that masks names"))
    }

    fn end(&mut self, topic: Topic) -> Result<Cursor> {
        cursor_of(&self.request(&format!("topics/{topic}"), &[("after", "end")], None)?)
    }

    fn latest(&mut self, topic: Topic, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        let mut records = Vec::new();
        for keys in keys.chunks(KEYS_A_REQUEST) {
            let answer = self.request(
                &format!("current/{topic}"),
                &[],
                Some(&to_json(&json!({"keys": keys}))),
            )?;
            records.extend(records_in(answer.body()).map(|(_, record)| record.to_vec()));
        }
        Ok(records)
    }
}
