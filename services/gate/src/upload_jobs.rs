//! Whether two uploads come from one job, so that the later may be a retry or a correction of the earlier.

use greenflag_events::UploadJob;
use itertools::Itertools;

/// Whether `later` is `earlier`, or a later attempt of it. `all_jobs` are those that uploaded the same
/// file or test. A later attempt of a matrix includes the earlier leg for sure only if it has all the legs.
pub fn is_same_job(
    earlier: UploadJob,
    later: UploadJob,
    all_jobs: impl Iterator<Item = UploadJob> + Clone,
) -> bool {
    let count_runners = |job: UploadJob| {
        let legs = all_jobs.clone().filter(|it| (it.name, it.attempt) == (job.name, job.attempt));
        legs.map(|leg| leg.runner).unique().count()
    };
    later == earlier
        || later.name == earlier.name
            && later.attempt > earlier.attempt
            && count_runners(later) >= count_runners(earlier)
}
