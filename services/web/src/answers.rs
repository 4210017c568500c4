//! Holds an agent's results and logs to the leases that they answer.

use greenflag_events::text::head;
use greenflag_events::{Log, TestResult, Topic, decode, limits, to_json};

use crate::access::Access;
use crate::leases::Lease;
use crate::refusal::{Answer, Refusal};
use crate::view::View;

/// The others, such as `upload` and `pull_request`, change how a result or its whole build counts.
const ALLOWED_FIELDS: [&str; 14] = [
    "id",
    "project",
    "build",
    "test",
    "outcome",
    "variant",
    "commit",
    "bench",
    "message",
    "duration_s",
    "at",
    "assignment",
    "pairs",
    "detail",
];

/// Returns the record to store for one of `results` or `logs`. `view` must have read `assignments`.
pub fn check_answer(view: &View, access: &Access, topic: Topic, record: &[u8]) -> Answer<Vec<u8>> {
    match topic {
        Topic::Logs => check_log(view, access, &decode(record).map_err(Refusal::bad)?),
        _ => check_result(view, access, decode(record).map_err(Refusal::bad)?),
    }
}

fn check_log(view: &View, access: &Access, log: &Log) -> Answer<Vec<u8>> {
    find_lease(view, access, &log.result, |lease| {
        let is_same_test = log.test.as_deref().is_none_or(|test| test == lease.test);
        find_mismatch([("project", *log.project == lease.project), ("test", is_same_test)])
    })?;
    Ok(to_json(log))
}

fn check_result(view: &View, access: &Access, mut result: TestResult) -> Answer<Vec<u8>> {
    let Some(lease_id) = result.assignment.clone() else {
        return Err(Refusal::forbidden("an agent's token sends only the results of assignments"));
    };
    // The lease's own numbers order its runs.
    result.attempt = None;
    refuse_other_fields(&result)?;
    let lease = find_lease(view, access, &lease_id, |lease| compare_result(&result, lease))?;
    result.bench = Some(lease.bench.into());
    if !result.detail {
        // Under ids of its own choice, an agent could count many times or displace another's result.
        result.id = lease_id;
    }
    Ok(to_json(&result))
}

/// A field at its default is not encoded, and so is allowed.
fn refuse_other_fields(result: &TestResult) -> Answer<()> {
    let encoded = serde_json::to_value(result).map_err(Refusal::bad)?;
    let mut fields = encoded.as_object().into_iter().flat_map(|object| object.keys());
    match fields.find(|field| !ALLOWED_FIELDS.contains(&field.as_str())) {
        Some(field) => Err(Refusal::forbidden(format!("{field}: an agent's token cannot set it"))),
        None => Ok(()),
    }
}

/// Returns the first field of `result` that differs from `lease`.
fn compare_result(result: &TestResult, lease: &Lease) -> Option<&'static str> {
    let is_same_test = if result.detail {
        result.test.starts_with(head(&format!("{}/", lease.test), limits::LONG_NAME_BYTES))
    } else {
        *result.test == lease.test
    };
    find_mismatch([
        ("project", *result.project == lease.project),
        ("build", *result.build == lease.build),
        ("test", is_same_test),
        ("variant", result.variant.as_deref().unwrap_or_default() == lease.variant),
        ("commit", result.commit.as_deref().is_none_or(|commit| commit == lease.commit)),
        ("bench", result.bench.as_deref().is_none_or(|bench| bench == lease.bench)),
    ])
}

fn find_mismatch<const N: usize>(comparisons: [(&'static str, bool); N]) -> Option<&'static str> {
    comparisons.into_iter().find(|(_, is_equal)| !is_equal).map(|(field, _)| field)
}

/// The lease called `id` that went to one of the token's benches, and in which `compare` finds no difference.
fn find_lease(
    view: &View,
    access: &Access,
    id: &str,
    compare: impl Fn(&Lease) -> Option<&'static str>,
) -> Answer<Lease> {
    let mut cause = format!("no lease {id} was issued to a bench of token {}", access.name);
    for lease in view.find_leases(id)? {
        if !access.covers_bench(&lease.bench) {
            continue;
        }
        match compare(&lease) {
            Some(field) => cause = format!("{field}: it is not that of lease {id}"),
            None => return Ok(lease),
        }
    }
    Err(Refusal::forbidden(cause))
}
