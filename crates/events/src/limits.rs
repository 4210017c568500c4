//! The size limits of public events. Input past a limit becomes a dead letter.

/// Leaves room for an envelope under Kafka's default limit of 1 MB a record.
pub const RECORD_BYTES: usize = 900_000;
/// Projects, builds, commits, variants, benches, branches and ids.
pub const NAME_BYTES: usize = 512;
/// Test and file names, which carry parameters and folders.
pub const LONG_NAME_BYTES: usize = 2048;
/// A longer `message` is cut, not refused.
pub const MESSAGE_BYTES: usize = 2048;
pub const VARIANTS: usize = 4096;
pub const BENCHES: usize = 10_000;
pub const WAIVERS: usize = 2000;
/// Cases times variants in one `builds` event, after matrices are expanded.
pub const SUITE_JOBS: usize = 200_000;
/// The [`SuiteSize::bytes`](crate::SuiteSize::bytes) of one `builds` event.
pub const SUITE_BYTES: usize = 64_000_000;
/// A `builds` event with a suite, as MessagePack. It must fit in one Kafka record.
pub const ENCODED_SUITE_BYTES: usize = 990_000;
/// The JSON of one case without its matrix, which every assignment and rerun of it repeats.
pub const CASE_BYTES: usize = 64_000;
/// Of all matrices of a build, before exclusions.
pub const COMBINATIONS: usize = 1_000_000;
/// The test names that all matrices of a build expand to.
pub const MATRIX_NAME_BYTES: usize = 2 * SUITE_BYTES;
pub const RECEIVERS: usize = 200;
/// Shards of a variant, or parts of a declaration.
pub const PARTS: u32 = 100_000;
/// How many tests of a report its manifest entry lists.
pub const SAMPLED_TESTS: usize = 16;
/// How much of a bad record its dead letter quotes.
pub const QUOTED_BYTES: usize = 1024;
