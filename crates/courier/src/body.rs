//! A delivery, as each kind of receiver wants it.

use std::collections::BTreeMap;

use greenflag_events::text::head;
use greenflag_events::{Alert, Time};
use greenflag_machine::{Condition, Delivery};
use serde_json::{Value, json};

use crate::config::{Format, Receiver};

/// Slack takes 50 blocks.
const MAX_IN_SLACK: usize = 20;

fn words(alert: &Alert) -> String {
    alert
        .project
        .as_ref()
        .map_or(alert.message.clone(), |project| format!("{project}: {}", alert.message))
}

/// Slack reads these three as markup even where it reads no other.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Names the benches and mainlines whose last status in `alerts` is resolved.
fn summarize_resolutions(alerts: &[Alert]) -> Option<String> {
    let latest: BTreeMap<_, _> =
        alerts.iter().map(|alert| (alert.get_condition_id(), alert)).collect();
    let resolutions = latest.into_values().filter(|alert| alert.is_resolution());
    let subjects: Vec<&str> = resolutions
        .filter_map(|alert| alert.bench.as_deref().or(alert.project.as_deref()))
        .collect();
    (!subjects.is_empty()).then(|| format!("{} resolved: {}", subjects.len(), subjects.join(", ")))
}

fn for_slack(
    Delivery { alerts, omitted, .. }: &Delivery,
    link: impl Fn(&Alert) -> Option<String>,
) -> Value {
    let plain = |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": escaped(head(text, 600)), "emoji": false}});
    let (all, mut blocks) = (alerts.len() + omitted, Vec::new());
    for alert in alerts.iter().take(MAX_IN_SLACK) {
        blocks.push(plain(&words(alert)));
        blocks.extend(link(alert).map(|url| json!({"type": "context", "elements": [{"type": "mrkdwn", "text": format!("<{}|Open>", escaped(&url))}]})));
    }
    blocks.extend((all > MAX_IN_SLACK).then(|| plain(&format!("and {} more", all - MAX_IN_SLACK))));
    if let Some(resolutions) = summarize_resolutions(&alerts[alerts.len().min(MAX_IN_SLACK)..]) {
        blocks.push(plain(&resolutions));
    }
    let summary = if let [alert] = &alerts[..] {
        words(alert)
    } else {
        format!("{all} alerts from greenflag")
    };
    json!({"text": escaped(&summary), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

pub fn body(receiver: &Receiver, delivery: &Delivery, now: Time) -> Value {
    let link = |alert: &Alert| {
        receiver.dashboard.as_ref().map(|dashboard| format!("{dashboard}{}", alert.link()))
    };
    let for_alertmanager = |alert: &Alert| {
        json!({
            "labels": {"alertname": format!("greenflag_{}", alert.kind), "id": alert.event_id, "project": alert.project.as_deref().unwrap_or("fleet")},
            "annotations": {"summary": alert.message},
            "generatorURL": link(alert),
        })
    };
    // An explicit `endsAt` overrides Alertmanager's `resolve_timeout`.
    let format_condition = |Condition { alert, resolved_at }: &Condition| {
        let ends_at = resolved_at.unwrap_or(now + Condition::TIME_TO_LIVE);
        let mut fields = for_alertmanager(alert);
        fields["startsAt"] = json!(alert.at.min(ends_at));
        fields["endsAt"] = json!(ends_at);
        fields
    };
    let for_webhook = |alert: &Alert| {
        let mut fields = json!(alert);
        fields["url"] = json!(link(alert));
        fields
    };
    match receiver.format {
        Format::Slack => for_slack(delivery, link),
        Format::Alertmanager => {
            let one_offs = delivery.alerts.iter().map(for_alertmanager);
            one_offs.chain(delivery.conditions.iter().map(format_condition)).collect()
        }
        Format::Webhook => {
            json!({"id": delivery.id, "alerts": Value::from_iter(delivery.alerts.iter().map(for_webhook)), "omitted": delivery.omitted})
        }
    }
}
