//! The runs that a judgement wants of the benches.

use greenflag_events::{Combination, Digest, Job, JobId, Purpose, to_json};
use greenflag_machine::Outbox;

use crate::dossier::Dossier;

/// The JSON of a build's unanswered runs. The rest are ordered as answers arrive.
const MAX_OUTSTANDING_BYTES: usize = 32 << 20;

pub struct Order {
    pub purpose: Purpose,
    pub subject: Digest,
    pub variant: String,
    /// Each run draws one of these, evenly: topping up with a favourite test would void the bound.
    pub cases: Vec<Combination>,
    /// The runs numbered below this are requested.
    pub target_run_count: u32,
}

impl Order {
    fn make_job(&self, sequence: u32, dossier: &Dossier) -> Job {
        let case_index = self.subject.and_number(sequence.into()).0 % self.cases.len() as u64;
        Job {
            id: JobId { purpose: self.purpose, subject: self.subject, sequence },
            project: dossier.project.clone(),
            build: dossier.build.clone(),
            commit: dossier.declaration.commit().unwrap_or_default().to_owned(),
            variant: self.variant.clone(),
            bench: None,
            case: self.cases[case_index as usize].to_case(),
        }
    }
}

fn count_job_bytes(order: &Order, sequence: u32, dossier: &Dossier) -> usize {
    to_json(&order.make_job(sequence, dossier)).len()
}

pub fn place_orders(orders: Vec<Order>, dossier: &mut Dossier, outbox: &mut Outbox) {
    let mut outstanding_bytes = 0;
    for order in orders {
        let mut series = dossier.status.reruns.remove(&order.subject).unwrap_or_default();
        // One job stands for its series, which spares encoding them all at every judgement.
        let outstanding_count = series.outstanding().count();
        outstanding_bytes += outstanding_count * count_job_bytes(&order, 0, dossier);
        let mut sequence_end = series.ordered();
        while sequence_end < order.target_run_count && outstanding_bytes < MAX_OUTSTANDING_BYTES {
            if series.answer(sequence_end).is_none() {
                outstanding_bytes += count_job_bytes(&order, sequence_end, dossier);
            }
            sequence_end += 1;
        }
        series.order(sequence_end, |sequence| order.make_job(sequence, dossier), outbox);
        dossier.status.reruns.insert(order.subject, series);
    }
}
