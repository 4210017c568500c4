//! Creates the topics that are missing, and checks those that state depends on.

use std::collections::BTreeMap;

use greenflag_events::secrets::NameKey;
use greenflag_events::{Retention, Topic};
use greenflag_machine::{ServiceName, Stream};
use greenflag_runtime::{Error, Result};
use itertools::Itertools;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::Consumer;
use rdkafka::metadata::Metadata;
use rdkafka::types::RDKafkaErrorCode;

use crate::Settings;
use crate::settings::{Logged, REQUEST_TIMEOUT, Reader};
use crate::topic_ids::fetch_topic_ids;

const REPLICAS: usize = 3;
/// Small segments let compaction, which spares the newest, keep restores short.
const CHANGELOG_CONFIG: [(&str, &str); 3] =
    [("cleanup.policy", "compact"), ("segment.bytes", "67108864"), ("segment.ms", "86400000")];

type Config = BTreeMap<String, String>;

fn config_of(Retention { days, latest_days }: Retention) -> Config {
    let in_ms = |days: u16| (u64::from(days) * 86_400_000).to_string();
    let settings = match latest_days {
        None => vec![("cleanup.policy", "delete".into()), ("retention.ms", in_ms(days))],
        Some(latest) => vec![
            ("cleanup.policy", "compact,delete".into()),
            ("retention.ms", in_ms(latest)),
            ("min.compaction.lag.ms", in_ms(days)),
        ],
    };
    // With the producer's timestamps, a clock that is behind would shorten the retention.
    let timestamps = ("message.timestamp.type", "LogAppendTime".into());
    settings.into_iter().chain([timestamps]).map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The cluster's metadata, or why no broker would give it.
pub fn reach(reader: &Reader) -> Result<Metadata> {
    reader.fetch_metadata(None, REQUEST_TIMEOUT).map_err(|error| {
        // The connections' own errors wait in the reader's queue.
        (0..20).for_each(|_| drop(reader.poll(std::time::Duration::from_millis(1))));
        match reader.context().trouble.get() {
            Some((code, cause))
                if *code == Some(RDKafkaErrorCode::Authentication)
                    && cause.contains("credentials")
                    || cause.contains("certificate verify failed") =>
            {
                Error::Setup(format!(
                    "the brokers and this client do not accept each other: {cause}"
                ))
            }
            Some((_, cause)) => Error::backend(format!("no broker answers: {cause}")),
            None => Error::backend(format!("no broker answers: {error}")),
        }
    })
}

fn partition_counts(metadata: &Metadata) -> BTreeMap<&str, i32> {
    let usable = metadata
        .topics()
        .iter()
        .filter(|topic| topic.error().is_none() && !topic.partitions().is_empty());
    usable.map(|topic| (topic.name(), topic.partitions().len() as i32)).collect()
}

pub fn partition_count(reader: &Reader, topic: &str) -> Result<i32> {
    let metadata = reader.fetch_metadata(Some(topic), REQUEST_TIMEOUT).map_err(Error::backend)?;
    partition_counts(&metadata).get(topic).copied().ok_or_else(|| make_missing_topic_error(topic))
}

pub fn make_missing_topic_error(topic: &str) -> Error {
    Error::backend(format!(
        "topic {topic} does not exist: `greenflag serve` creates it when it starts, given the same --prefix"
    ))
}

/// The random id of the gate's state topic, which lasts exactly as long as the history of the names.
pub fn fetch_name_key(settings: &Settings, reader: &Reader) -> Result<NameKey> {
    let topic = settings.changelog(ServiceName::Gate);
    let ids = fetch_topic_ids(reader, std::slice::from_ref(&topic))?;
    ids.get(&topic).map(|id| NameKey(id.0)).ok_or_else(|| make_missing_topic_error(&topic))
}

/// Fails if any topic of the installation is missing.
pub fn check_existence(settings: &Settings, reader: &Reader) -> Result<()> {
    let inputs = ServiceName::ALL.iter().flat_map(|service| service.inputs());
    let streams = Topic::ALL.iter().copied().map(Stream::Public).chain(inputs);
    let mut names: Vec<String> = streams.map(|stream| settings.topic(stream)).unique().collect();
    names.extend(list_compacted_topics(settings));
    let ids = fetch_topic_ids(reader, &names)?;
    let missing = names.iter().find(|name| !ids.contains_key(*name));
    missing.map_or(Ok(()), |topic| Err(make_missing_topic_error(topic)))
}

fn list_compacted_topics(settings: &Settings) -> impl Iterator<Item = String> {
    let changelogs = ServiceName::ALL.iter().map(|&service| settings.changelog(service));
    changelogs.chain([settings.get_registry_topic()])
}

/// Returns how many tasks each service has.
pub async fn prepare(settings: &Settings) -> Result<BTreeMap<ServiceName, i32>> {
    let admin: AdminClient<Logged> = settings.create(&[], &[], Logged::default())?;
    let options = AdminOptions::new()
        .request_timeout(Some(REQUEST_TIMEOUT * 3))
        .operation_timeout(Some(REQUEST_TIMEOUT * 2));
    let metadata = reach(&settings.consumer(&[])?)?;
    let existing = partition_counts(&metadata);

    let public = |&topic: &Topic| {
        let config = config_of(topic.retention())
            .into_iter()
            .chain(settings.topic_config.iter().cloned())
            .collect();
        (settings.topic(Stream::Public(topic)), settings.partitions, config)
    };
    let mut required_topics: Vec<(String, i32, Config)> = Topic::ALL.iter().map(public).collect();
    let compacted: Config = CHANGELOG_CONFIG.map(|(key, value)| (key.into(), value.into())).into();
    required_topics.push((settings.get_registry_topic(), 1, compacted.clone()));
    let mut tasks = BTreeMap::new();
    for &service in ServiceName::ALL {
        let changelog = settings.changelog(service);
        let inbox =
            (service != ServiceName::Intake).then(|| settings.topic(Stream::Inbox(service)));
        let counts =
            [Some(&changelog), inbox.as_ref()].map(|topic| existing.get(topic?.as_str()).copied());
        let count = if service.is_single_task() {
            1
        } else {
            counts[0].or(counts[1]).unwrap_or(settings.partitions)
        };
        if counts.into_iter().flatten().any(|other| other != count) {
            return Err(Error::Setup(format!(
                "{changelog} and the {service}'s inbox must both have {count} partitions: state cannot move between partitions"
            )));
        }
        tasks.insert(service, count);
        required_topics.push((changelog, count, compacted.clone()));
        required_topics
            .extend(inbox.map(|inbox| (inbox, count, config_of(Topic::Results.retention()))));
    }

    let replicas = settings.replication.unwrap_or(metadata.brokers().len().min(REPLICAS) as i32);
    // With one in sync, an acknowledged record could be on one disk only.
    let in_sync = (replicas >= 3).then_some(("min.insync.replicas", "2"));
    let missing: Vec<NewTopic> = required_topics
        .iter()
        .filter(|(name, ..)| !existing.contains_key(name.as_str()))
        .map(|(name, partitions, config)| NewTopic {
            name,
            num_partitions: *partitions,
            replication: TopicReplication::Fixed(replicas),
            config: config
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str()))
                .chain(in_sync.filter(|(key, _)| !config.contains_key(*key)))
                .collect(),
        })
        .collect();
    if !missing.is_empty() {
        for outcome in admin.create_topics(&missing, &options).await.map_err(Error::backend)? {
            match outcome {
                Ok(topic) => tracing::info!(topic, "created a topic"),
                // Another replica got there first, perhaps with other settings, so look again.
                Err((topic, RDKafkaErrorCode::TopicAlreadyExists)) => {
                    return Err(Error::backend(format!("{topic} is being created")));
                }
                Err((topic, code @ RDKafkaErrorCode::RequestTimedOut)) => {
                    return Err(Error::backend(format!("{topic}: {code}")));
                }
                Err((topic, RDKafkaErrorCode::TopicAuthorizationFailed)) => {
                    return Err(Error::Setup(format!(
                        "this user may not create or describe {topic}: grant the ACLs in docs/deployment.md"
                    )));
                }
                Err((topic, code)) => {
                    return Err(Error::Setup(format!("cannot create topic {topic}: {code}")));
                }
            }
        }
    }
    let older: Vec<String> = list_compacted_topics(settings)
        .filter(|changelog| existing.contains_key(changelog.as_str()))
        .collect();
    check_compaction(&admin, &options, &older).await?;
    Ok(tasks)
}

async fn check_compaction(
    admin: &AdminClient<Logged>,
    options: &AdminOptions,
    changelogs: &[String],
) -> Result<()> {
    for changelog in changelogs {
        let described = admin
            .describe_configs([&ResourceSpecifier::Topic(changelog)], options)
            .await
            .map_err(Error::backend)?;
        let config = described.into_iter().flatten().next();
        match config.as_ref().and_then(|config| config.get("cleanup.policy")?.value.as_deref()) {
            Some("compact") => {}
            Some(policy) => {
                return Err(Error::Setup(format!(
                    "{changelog} has cleanup.policy={policy}, which would delete state: set it to compact"
                )));
            }
            None => {
                return Err(Error::backend(format!(
                    "cannot read the cleanup.policy of {changelog}"
                )));
            }
        }
    }
    Ok(())
}
