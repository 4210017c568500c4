//! The file of receivers, and of the owners of tests.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use greenflag_config::{Document, Problems, Table, suggestion};
use greenflag_events::text::is_pattern;
use greenflag_events::{Route, limits};
use serde::Deserialize;

const DEFAULT_REPEAT_S: u32 = 60;
const MAX_REPEAT_S: u32 = 3600;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Slack,
    Alertmanager,
    Webhook,
}

pub struct Receiver {
    pub route: Route,
    pub format: Format,
    pub url: String,
    pub agent: ureq::Agent,
    pub secret: Option<String>,
    pub dashboard: Option<String>,
}

fn read_repeat_s(table: &mut Table, format: Option<Format>) -> Option<NonZeroU32> {
    if format != Some(Format::Alertmanager) {
        return None;
    }
    let repeat_s = table.optional("repeat_s").unwrap_or(DEFAULT_REPEAT_S);
    if !(1..=MAX_REPEAT_S).contains(&repeat_s) {
        table.report("repeat_s", format!("repeat_s: must be from 1 to {MAX_REPEAT_S}"));
    }
    NonZeroU32::new(repeat_s)
}

pub fn read(path: &Path) -> Result<Vec<Receiver>, Problems> {
    let document = Document::open(path)?;
    let (mut root, mut owners, mut receivers) =
        (document.root()?, BTreeMap::<String, Vec<String>>::new(), Vec::<Receiver>::new());
    let dashboard =
        root.optional::<String>("dashboard").map(|url| url.trim_end_matches('/').to_owned());
    for mut table in root.tables("owner") {
        let (name, tests) = (table.required("name"), table.required::<Vec<String>>("tests"));
        if tests
            .as_ref()
            .is_some_and(|tests| tests.is_empty() || !tests.iter().all(|test| is_pattern(test)))
        {
            table.report(
                "tests",
                r"tests: give one or more patterns, in which \ is followed by * or \",
            );
        }
        owners.entry(name.unwrap_or_default()).or_default().extend(tests.unwrap_or_default());
        table.finish();
    }
    for mut table in root.tables("receiver") {
        let (name, format): (String, Option<Format>) =
            (table.required("name").unwrap_or_default(), table.required("kind"));
        let (url, secret) = (
            table.confidential("url", "url_env").unwrap_or_default(),
            table.confidential("secret", "secret_env"),
        );
        let mut tests = Vec::new();
        for owner in table.or_default::<Vec<String>>("owners") {
            match owners.get(&owner) {
                Some(patterns) => tests.extend_from_slice(patterns),
                None => table.report(
                    "owners",
                    format!(
                        "no [[owner]] is called {owner:?}{}",
                        suggestion(&owner, owners.keys().map(String::as_str))
                    ),
                ),
            }
        }
        if receivers.iter().any(|other| other.route.receiver == name)
            || receivers.len() == limits::RECEIVERS
        {
            table.report("name", "each receiver needs a name of its own, and there may be 200");
        }
        if format == Some(Format::Webhook) && secret.is_none() {
            table.report("kind", "a webhook is signed, so it needs secret or secret_env");
        }
        let route = Route {
            receiver: name,
            projects: table.or_default("projects"),
            kinds: table.or_default("alerts"),
            tests,
            repeat_s: read_repeat_s(&mut table, format),
        };
        match (greenflag_http::agent_for(&url, crate::TIMEOUT), format) {
            (None, _) => {
                table.report("url", "give url or url_env, starting with http:// or https://")
            }
            (Some(agent), Some(format)) => receivers.push(Receiver {
                route,
                format,
                url,
                agent,
                secret,
                dashboard: dashboard.clone(),
            }),
            _ => {}
        }
        table.finish();
    }
    root.finish();
    document.check().map(|()| receivers)
}
