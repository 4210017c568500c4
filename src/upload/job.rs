//! Which job an upload comes from, so that it replaces only that job's earlier files.

use std::env;
use std::path::PathBuf;

use greenflag_events::{Digest, UploadJob};

/// The variables that tell one CI's jobs apart within a build.
struct JobVariables {
    /// The first must be set. They stay the same when the job is run again.
    name: &'static [&'static str],
    /// The checkout, whose path may differ from one machine to the next.
    workspace: &'static str,
}

const CI_JOBS: [JobVariables; 5] = [
    JobVariables { name: &["GITHUB_JOB"], workspace: "GITHUB_WORKSPACE" },
    JobVariables { name: &["CI_JOB_NAME"], workspace: "CI_PROJECT_DIR" },
    JobVariables {
        name: &["BUILDKITE_STEP_ID", "BUILDKITE_PARALLEL_JOB", "BUILDKITE_LABEL"],
        workspace: "BUILDKITE_BUILD_CHECKOUT_PATH",
    },
    JobVariables { name: &["CIRCLE_JOB", "CIRCLE_NODE_INDEX"], workspace: "HOME" },
    JobVariables {
        name: &["SYSTEM_JOBDISPLAYNAME", "SYSTEM_STAGENAME", "SYSTEM_JOBPOSITIONINPHASE"],
        workspace: "BUILD_SOURCESDIRECTORY",
    },
];
/// Elsewhere a job is a machine and a directory. These add a Jenkins stage, and a job's own id
/// where its name is missing.
const OTHER_JOB_VARIABLES: [&str; 3] = ["STAGE_NAME", "CI_JOB_ID", "BUILDKITE_JOB_ID"];
/// The legs of a GitHub matrix share `GITHUB_JOB`, and differ only in these.
const GITHUB_RUNNER_VARIABLES: [&str; 2] = ["RUNNER_NAME", "RUNNER_TRACKING_ID"];

fn hash_variables(names: &[&str]) -> Digest {
    let values = names.iter().map(|name| env::var_os(name).unwrap_or_default());
    values.fold(Digest::default(), |digest, value| digest.and(value.as_encoded_bytes()))
}

/// Only digests leave the machine, never its name or its paths.
pub fn identify_job(explicit_name: Option<&str>) -> UploadJob {
    if let Some(name) = explicit_name {
        return UploadJob::from_name(name);
    }
    let directory = env::current_dir().unwrap_or_default();
    let Some(ci) = CI_JOBS.iter().find(|ci| env::var_os(ci.name[0]).is_some()) else {
        let name = hash_variables(&OTHER_JOB_VARIABLES)
            .and(rustix::system::uname().nodename().to_bytes())
            .and(directory.as_os_str().as_encoded_bytes());
        return UploadJob { name, ..UploadJob::default() };
    };
    let workspace = env::var_os(ci.workspace).map(PathBuf::from);
    let subdirectory =
        workspace.and_then(|root| Some(directory.strip_prefix(root).ok()?.to_owned()));
    let name = hash_variables(ci.name)
        .and(subdirectory.unwrap_or_default().as_os_str().as_encoded_bytes());
    if ci.name[0] != "GITHUB_JOB" {
        return UploadJob { name, ..UploadJob::default() };
    }
    UploadJob {
        name,
        attempt: env::var("GITHUB_RUN_ATTEMPT")
            .ok()
            .and_then(|text| text.parse().ok())
            .unwrap_or(1),
        runner: Some(hash_variables(&GITHUB_RUNNER_VARIABLES)),
    }
}
