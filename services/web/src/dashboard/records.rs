//! Dead letters, what operators did, and finding things by name.

use askama::Template;
use greenflag_events::text::head;
use greenflag_events::{Cluster, DeadLetter, Topic};
use serde_json::{Map, Value};

use super::clusters::MOST_RANKED;
use super::visit::{Visit, show};
use crate::archive::BuildRow;
use crate::refusal::Answer;

const PAGE: u32 = 50;
const DETAIL_BYTES: usize = 200;

/// Those of the page that the caller may see, and whether there may be more.
fn visible<T: serde::de::DeserializeOwned>(v: &Visit, topic: Topic) -> Answer<(Vec<T>, bool)> {
    let records = v.index.records(topic, v.skip(PAGE), PAGE)?;
    let seen = records
        .iter()
        .filter(|record| v.access.may_see(topic, record))
        .filter_map(|record| serde_json::from_slice(record).ok());
    Ok((seen.collect(), records.len() == PAGE as usize))
}

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLetters<'a> {
    v: &'a Visit<'a>,
    letters: Vec<DeadLetter>,
    has_more: bool,
}

pub fn dead_letters(v: &Visit) -> Answer<String> {
    let (letters, has_more) = visible(v, Topic::DeadLetters)?;
    show(DeadLetters { v, letters, has_more })
}

#[derive(Template)]
#[template(path = "actions.html")]
struct Actions<'a> {
    v: &'a Visit<'a>,
    /// When, who, what, in which project, and the rest.
    actions: Vec<[String; 5]>,
    has_more: bool,
}

pub fn actions(v: &Visit) -> Answer<String> {
    let describe = |mut command: Map<String, Value>| {
        let [at, by, kind, project] = ["at", "by", "command", "project"].map(|field| {
            command.remove(field).and_then(|it| it.as_str().map(str::to_owned)).unwrap_or_default()
        });
        [
            at.parse().map(|at| v.when(&at)).unwrap_or_default(),
            by,
            kind.replace('_', " "),
            project,
            head(&Value::from(command).to_string(), DETAIL_BYTES).to_owned(),
        ]
    };
    let (commands, has_more) = visible(v, Topic::Commands)?;
    show(Actions { v, actions: commands.into_iter().map(describe).collect(), has_more })
}

#[derive(Template)]
#[template(path = "find.html")]
struct Found<'a> {
    v: &'a Visit<'a>,
    builds: Vec<BuildRow>,
    clusters: Vec<Cluster>,
    tests: Vec<(i64, String)>,
}

pub fn find(v: &Visit) -> Answer<String> {
    let (words, lower) = (v.asked.q.trim(), v.asked.q.trim().to_lowercase());
    let fits = |it: &Cluster| {
        [&it.title, &it.excerpt, &it.id.to_string()]
            .into_iter()
            .chain(&it.ticket)
            .any(|text| text.to_lowercase().contains(&lower))
    };
    let clusters = v
        .recent::<Cluster>(Topic::Clusters, 0, MOST_RANKED)?
        .into_iter()
        .filter(|it| it.size > 0 && fits(it))
        .take(PAGE as usize)
        .collect();
    show(Found {
        v,
        builds: v.index.builds(&v.project, words, 0, PAGE)?,
        clusters,
        tests: v.index.tests_named(&v.project, words, None, 0, PAGE)?,
    })
}
