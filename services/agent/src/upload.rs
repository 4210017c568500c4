//! Sends a spooled file's records, so that one that the server refuses costs none of the others.

use greenflag_events::{Log, Topic, decode};
use greenflag_http::{AGENT_REQUEST_BYTES, Failure, Server};
use greenflag_runtime::records_in;

pub struct RefusedRecord<'a> {
    pub record: &'a [u8],
    pub failure: Failure,
}

/// Sends the logs and then the results, in their order. After an error, all of `lines` may be sent again.
pub fn send_records<'a>(
    server: &Server,
    lines: &'a [u8],
) -> Result<Vec<RefusedRecord<'a>>, Failure> {
    let records = records_in(lines).map(|(_, record)| record);
    let (logs, results): (Vec<_>, Vec<_>) =
        records.partition(|record| decode::<Log>(record).is_ok());
    let mut refused = Vec::new();
    send_batch(server, Topic::Logs, &logs, &mut refused)?;
    send_batch(server, Topic::Results, &results, &mut refused)?;
    Ok(refused)
}

/// Halves a batch that is too large or is refused, down to single records.
fn send_batch<'a>(
    server: &Server,
    topic: Topic,
    records: &[&'a [u8]],
    refused: &mut Vec<RefusedRecord<'a>>,
) -> Result<(), Failure> {
    if records.is_empty() {
        return Ok(());
    }
    let body = records.join(&b'\n');
    if body.len() <= AGENT_REQUEST_BYTES || records.len() == 1 {
        let Err(failure) = server.request(&format!("topics/{topic}"), &[], Some(&body)) else {
            return Ok(());
        };
        if !failure.is_refused_record() {
            return Err(failure);
        }
        if let [record] = records {
            refused.push(RefusedRecord { record, failure });
            return Ok(());
        }
    }
    let (first_half, second_half) = records.split_at(records.len() / 2);
    send_batch(server, topic, first_half, refused)?;
    send_batch(server, topic, second_half, refused)
}
