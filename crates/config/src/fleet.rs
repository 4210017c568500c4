//! Fleet files.

use std::collections::BTreeSet;
use std::path::Path;

use greenflag_events::{Bench, limits};

use crate::{Document, Problems, Table};

/// The keys that describe a bench, in a fleet and in an agent's configuration.
pub fn read_bench(table: &mut Table) -> Bench {
    let plain = Bench::named(
        table.required("name").unwrap_or_else(|| format!("unnamed at {}", table.offset("name"))),
    );
    let bench = Bench {
        capabilities: table.or_default("capabilities"),
        variant: table.optional("variant"),
        speed: table.optional("speed").unwrap_or(plain.speed),
        flash_s: table.or_default("flash_s"),
        heartbeat_s: table.optional("heartbeat_s"),
        ..plain
    };
    for (field, checked) in bench.check_fields() {
        checked.unwrap_or_else(|invalid| table.report(field, invalid));
    }
    table.finish();
    bench
}

pub fn read_fleet(path: &Path) -> Result<Vec<Bench>, Problems> {
    let document = Document::open(path)?;
    let (mut root, mut names, mut fleet) = (document.root()?, BTreeSet::new(), Vec::new());
    root.optional::<String>("name");
    for mut table in root.tables("bench") {
        let bench = read_bench(&mut table);
        if !names.insert(bench.name.clone()) {
            table.report("name", format!("{} is declared twice", bench.name));
        }
        fleet.push(bench);
    }
    if !(1..=limits::BENCHES).contains(&fleet.len()) {
        root.report(
            "bench",
            format!("a fleet has 1 to {} benches, each under [[bench]]", limits::BENCHES),
        );
    }
    root.finish();
    document.check().map(|()| fleet)
}
