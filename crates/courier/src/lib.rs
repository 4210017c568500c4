//! Sends the notifier's deliveries, on a thread for each receiver, and reports what came of each.

mod body;
mod config;

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

pub use config::{Receiver, read};
use greenflag_events::{Command, Receipt, Time, Topic, to_json};
use greenflag_machine::Delivery;
use greenflag_runtime::{Connect, wall_clock};
use hmac::{Hmac, KeyInit, Mac};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A one-off alert, a change of conditions and a repeat may be due at once.
const LANE_CAPACITY: usize = 3;
const RETRY_BACKEND_AFTER: Duration = Duration::from_millis(500);

/// Seconds, or a date.
fn retry_after_s(header: &str, now: Time) -> Option<u32> {
    let by_date = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(header)
            .ok()
            .map(|at| Time::from(at).since(now).as_secs() as u32 + 1)
    };
    header.trim().parse().ok().or_else(by_date)
}

fn send(receiver: &Receiver, delivery: &Delivery) -> Receipt {
    let now = wall_clock();
    let body = to_json(&body::body(receiver, delivery, now));
    let now_s = (now.unix_ms() / 1000).to_string();
    let mut request = receiver
        .agent
        .post(&receiver.url)
        .content_type("application/json")
        .header("greenflag-delivery", delivery.id.to_string());
    if let Some(Ok(signer)) = receiver
        .secret
        .as_ref()
        .map(|secret| Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()))
    {
        let signature = signer
            .chain_update(&now_s)
            .chain_update(".")
            .chain_update(&body)
            .finalize()
            .into_bytes();
        request = request
            .header("greenflag-timestamp", now_s)
            .header("greenflag-signature", format!("sha256={}", hex::encode(signature)));
    }
    let answer = match request.send(&body[..]) {
        Ok(answer) => answer,
        Err(error) => return Receipt::Failed { cause: error.to_string(), retry_after_s: 0 },
    };
    let cause = format!("it answered {}", answer.status());
    match answer.status().as_u16() {
        200..300 => Receipt::Sent,
        // The rest may be mended at the receiver, or by a restart with another address.
        400 | 413 | 422 => Receipt::Refused { cause },
        _ => {
            let header = answer.headers().get("retry-after").and_then(|value| value.to_str().ok());
            Receipt::Failed {
                cause,
                retry_after_s: header
                    .and_then(|header| retry_after_s(header, wall_clock()))
                    .unwrap_or(0),
            }
        }
    }
}

/// Sends the routes to the notifier, and returns what takes its deliveries.
pub fn start(receivers: Vec<Receiver>, connect: Connect) -> impl Fn(Delivery) + Send + Sync {
    let (commands, unsent) = mpsc::channel::<Command>();
    let routes = receivers.iter().map(|receiver| receiver.route.clone()).collect();
    let _ = commands.send(Command::SetRoutes { routes });
    thread::spawn(move || {
        let mut client = None;
        for command in unsent {
            while let Err(error) = client.take().map_or_else(&*connect, Ok).and_then(|mut it| {
                it.publish(Topic::Commands, Some("courier"), &to_json(&command))
                    .map(|()| client = Some(it))
            }) {
                tracing::debug!(%error, "the courier cannot reach the services yet");
                thread::sleep(RETRY_BACKEND_AFTER);
            }
        }
    });
    let lane = |receiver: Receiver| {
        let ((lane, deliveries), commands, name) = (
            mpsc::sync_channel::<Delivery>(LANE_CAPACITY),
            commands.clone(),
            receiver.route.receiver.clone(),
        );
        thread::spawn(move || {
            for delivery in deliveries {
                let receipt = send(&receiver, &delivery);
                if receipt != Receipt::Sent {
                    tracing::warn!(
                        receiver = delivery.receiver,
                        ?receipt,
                        "an alert was not delivered"
                    );
                } else if delivery.is_repeat {
                    continue;
                }
                let _ = commands.send(Command::Delivered {
                    receiver: delivery.receiver,
                    delivery: delivery.id,
                    receipt,
                });
            }
        });
        (name, lane)
    };
    let lanes: BTreeMap<_, _> = receivers.into_iter().map(lane).collect();
    // One that finds no lane, or a full one, gets no receipt and is handed over again.
    move |delivery| drop(lanes.get(&delivery.receiver).map(|lane| lane.try_send(delivery)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |header| super::retry_after_s(header, "2027-01-04T10:00:00Z".parse().unwrap());
        assert_eq!(
            ["120", "Mon, 04 Jan 2027 10:01:00 GMT", "soon"].map(read),
            [Some(120), Some(61), None]
        );
    }
}
