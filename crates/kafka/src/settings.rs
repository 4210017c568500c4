//! Names and librdkafka options. Every default that is changed here has its reason beside it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use greenflag_machine::{ServiceName, Stream};
use greenflag_runtime::{Error, Result};
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::{BaseConsumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, ClientContext};

/// For requests that a healthy broker answers at once.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Settings {
    pub brokers: String,
    pub prefix: String,
    /// For topics that have to be created.
    pub partitions: i32,
    /// `None` is up to three copies.
    pub replication: Option<i32>,
    /// Overrides the settings of the public topics.
    pub topic_config: Vec<(String, String)>,
    /// librdkafka properties. They cannot override the ones that exactly-once rests on.
    pub options: Vec<(String, String)>,
}

const TUNING: &[(&str, &str)] = &[
    ("retry.backoff.ms", "10"),
    // A client also waits half of this between its first connections.
    ("reconnect.backoff.ms", "20"),
    ("reconnect.backoff.max.ms", "1000"),
    ("socket.nagle.disable", "true"),
];

const CONSUMER_TUNING: &[(&str, &str)] = &[
    // The default pauses fetching for a second whenever the local queue fills.
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "50"),
    ("queued.max.messages.kbytes", "32768"),
    // How long a dead replica keeps its partitions. Brokers allow no less by default.
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "500"),
];

const PRODUCER_TUNING: &[(&str, &str)] = &[("compression.type", "lz4"), ("linger.ms", "1")];

/// Sends librdkafka's errors to tracing. The end of a partition is not one.
#[derive(Default)]
pub struct Logged {
    has_joined: AtomicBool,
    /// What a request that timed out does not say.
    pub trouble: OnceLock<(Option<RDKafkaErrorCode>, String)>,
}

impl Logged {
    /// Whether the consumer's group has given it a share, which for a standby is empty.
    pub fn has_joined(&self) -> bool {
        self.has_joined.load(Ordering::Relaxed)
    }
}

impl ClientContext for Logged {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            tracing::warn!(%error, reason, "Kafka client error");
            self.trouble.get_or_init(|| (error.rdkafka_error_code(), reason.to_owned()));
        }
    }
}

impl ConsumerContext for Logged {
    fn post_rebalance(&self, _: &Reader, _: &Rebalance) {
        self.has_joined.store(true, Ordering::Relaxed);
    }
}

pub type Reader = BaseConsumer<Logged>;

impl Settings {
    pub fn topic(&self, stream: Stream) -> String {
        format!("{}{stream}", self.prefix)
    }

    pub fn changelog(&self, service: ServiceName) -> String {
        format!("{}state.{service}", self.prefix)
    }

    pub(crate) fn get_registry_topic(&self) -> String {
        format!("{}tasks", self.prefix)
    }

    pub(crate) fn create<T, C>(
        &self,
        tuning: &[(&str, &str)],
        fixed: &[(&str, &str)],
        context: C,
    ) -> Result<T>
    where
        C: ClientContext,
        T: FromClientConfigAndContext<C>,
    {
        // Left to librdkafka, OpenSSL frees itself at exit, and crashes any thread that still uses it.
        openssl_sys::init();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "greenflag");
        let options = self.options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in
            TUNING.iter().chain(tuning).copied().chain(options).chain(fixed.iter().copied())
        {
            config.set(key, value);
        }
        config.create_with_context(context).map_err(|error| {
            // The error's own text would quote the value, which may be a password.
            Error::Setup(match error {
                KafkaError::ClientConfig(_, cause, key, _) => {
                    format!("Kafka option {key}: {cause}")
                }
                other => other.to_string(),
            })
        })
    }

    /// `extra` may override the defaults for a consumer of committed records at explicit offsets.
    pub(crate) fn consumer(&self, extra: &[(&str, &str)]) -> Result<Reader> {
        // The offsets of this memberless group serve lag tools and waiting commands, never a restore.
        let group = format!("{}services", self.prefix);
        let fixed = [
            ("group.id", group.as_str()),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            // Any other value would silently skip or repeat input.
            ("auto.offset.reset", "error"),
        ];
        self.create(CONSUMER_TUNING, &[&fixed, extra].concat(), Logged::default())
    }

    pub(crate) fn producer<T: FromClientConfigAndContext<C>, C: ClientContext>(
        &self,
        extra: &[(&str, &str)],
        context: C,
    ) -> Result<T> {
        // Java's partitioner, so that subscribers can find a key's partition.
        let fixed = [("enable.idempotence", "true"), ("partitioner", "murmur2_random")];
        self.create(PRODUCER_TUNING, &[&fixed, extra].concat(), context)
    }
}
