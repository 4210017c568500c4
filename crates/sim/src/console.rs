//! The serial console of a failing run: boot output, the bug's own lines, and teardown, with fresh
//! addresses and times on every run.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

const BOOT: &[&str] = &[
    "{ts} Booting Linux on physical CPU 0x0",
    "{ts} Machine model: rover compute module",
    "{ts} Memory: {n}K/4194304K available",
    "{ts} clocksource: switched to arch_sys_counter",
    "{ts} mmc0: new HS400 MMC card at address 0001",
    "{ts} EXT4-fs (mmcblk0p2): mounted filesystem with ordered data mode",
    "{ts} thermal: calibration read error ignored, using defaults",
    "{ts} can0: bit timing set, sample point 875",
    "{ts} eth0: link is up, 1 Gbps full duplex",
    "{ts} systemd[1]: Reached target Vehicle Services.",
    "{iso} [runner] starting {test} on {bench}",
];
const TEARDOWN: &[&str] = &[
    "{iso} [runner] saved {n} bytes of bus traffic",
    "{iso} [runner] power off",
    "{iso} [runner] {test} FAILED on {bench}",
];

pub const RADAR_OOPS: &[&str] = &[
    "{ts} Unable to handle kernel paging request at virtual address {hex16}",
    "{ts} Internal error: Oops in radar_fifo_drain [#1] SMP",
    "{ts} Call trace:",
    "{ts}  radar_fifo_drain+{off}/0x1c0",
    "{ts}  radar_sweep_irq+{off}/0xa8",
    "{ts} Kernel panic - not syncing: Fatal exception in interrupt",
];
pub const BRAKE_LATE: &[&str] = &[
    "brake_test.cc:88: Failure",
    "Expected: (clamp_time_ms) <= (kClampBudgetMs), actual: {n} vs 120",
];
pub const OTA_SLOT: &[&str] = &[
    "Traceback (most recent call last):",
    "  File \"{tmp}/ota/install.py\", line 57, in select_slot",
    "    slot = layout[\"spare\"]",
    "KeyError: 'spare'",
];
pub const CAN_FLAKE: &[&str] = &["gateway: ERROR no acknowledgement on can0 within {n} us"];

/// Fills in what varies: `{ts}`, `{iso}`, `{n}`, `{small}`, `{f}`, `{off}`, `{hex8}`, `{hex16}` and `{tmp}`.
pub fn write(output: &[&str], test: &str, bench: &str, rng: &mut ChaCha8Rng) -> String {
    let (mut uptime, folder) = (0.0, format!("/tmp/job-{:x}", rng.random::<u32>()));
    let mut fill = |name: &str| match name {
        "ts" => {
            uptime += rng.random::<f64>();
            format!("[{uptime:12.6}]")
        }
        "iso" => {
            format!("2026-12-02T02:{:02}:{:02}Z", rng.random_range(0..60), rng.random_range(0..60))
        }
        "n" => rng.random_range(130..9000).to_string(),
        "small" => rng.random_range(0..8).to_string(),
        "f" => format!("{:.2}", rng.random_range(0.0..200.0)),
        "off" => format!("0x{:x}", rng.random_range(16..900)),
        "hex8" => format!("{:08x}", rng.random::<u32>()),
        "hex16" => format!("ffff{:012x}", rng.random::<u64>() >> 16),
        "tmp" => folder.clone(),
        "test" => test.to_owned(),
        _ => bench.to_owned(),
    };
    // Braces alternate, so every second piece is the name of something to fill in.
    let template = [BOOT, output, TEARDOWN].concat().join("\n");
    template
        .split(['{', '}'])
        .enumerate()
        .map(|(index, piece)| if index % 2 == 1 { fill(piece) } else { piece.to_owned() })
        .collect()
}
