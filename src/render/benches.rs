//! The fleet's benches and their health.

use greenflag_events::BenchStatus;

use super::{columns, inert};

pub fn benches(benches: &[BenchStatus]) -> String {
    if benches.is_empty() {
        return "No bench has registered. `greenflag agent` does that.".into();
    }
    let rows = benches.iter().map(|it| {
        let (online, health) =
            (if it.online { "online" } else { "offline" }, it.health.to_string());
        [
            &it.bench,
            online,
            &health,
            it.variant.as_deref().unwrap_or_default(),
            &it.capabilities.join(", "),
            &it.reason,
        ]
        .map(inert)
        .into()
    });
    columns(&["bench", "state", "health", "variant", "capabilities", "why"], rows)
}
