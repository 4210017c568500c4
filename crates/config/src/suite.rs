//! Suite files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use greenflag_events::{Bench, Case, Parameters, Setup, flaws, limits};
use itertools::Itertools;

use crate::{Document, Problems, Table, suggestion};

/// Suggestions compare a name with every other, so a file full of mistakes gets them for its first few.
const MOST_SUGGESTIONS: usize = 100;

pub struct Suite {
    pub name: Option<String>,
    pub variants: Vec<String>,
    pub cases: Vec<Case>,
    document: Document,
    /// The offsets of the variants, and of each case's needs and peers.
    variants_at: usize,
    needs_at: Vec<[usize; 2]>,
}

fn read_setups(root: &mut Table) -> BTreeMap<String, Setup> {
    let mut setups = BTreeMap::new();
    for mut table in root.tables("setup") {
        let (name, duration_s) =
            (table.required::<String>("name"), table.required("duration_s").unwrap_or(0.0));
        if let Some(twin) =
            name.and_then(|name| setups.insert(name.clone(), Setup { name, duration_s }))
        {
            table.report("name", format!("setup {} is declared twice", twin.name));
        }
        table.finish();
    }
    setups
}

fn read_case(table: &mut Table, setups: &BTreeMap<String, Setup>) -> Case {
    let setup = table.optional::<String>("setup").and_then(|name| {
        if !setups.contains_key(&name) {
            table.report(
                "setup",
                format!(
                    "no [[setup]] is called {name:?}{}",
                    suggestion(&name, setups.keys().map(String::as_str))
                ),
            );
        }
        setups.get(&name).cloned().map(Arc::new)
    });
    let case = Case {
        name: table
            .required("name")
            .unwrap_or_else(|| format!("unnamed at {}", table.offset("name"))),
        needs: table.or_default("needs"),
        duration_s: table.required("duration_s").unwrap_or(0.0),
        priority: table.or_default("priority"),
        timeout_s: table.optional("timeout_s"),
        repeats: table.optional("repeats"),
        after: table.or_default("after"),
        peers: table.or_default("peers"),
        matrix: table.or_default("matrix"),
        exclude: table.or_default("exclude"),
        setup,
        parameters: Parameters::default(),
    };
    if !case
        .matrix
        .values()
        .flatten()
        .all(|value| value.is_string() || value.is_number() || value.is_boolean())
    {
        table.report(
            "matrix",
            "matrix: a value must be text, a number, true or false. Put a date in quotes",
        );
    }
    table.finish();
    case
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let document = Document::open(path)?;
        let mut root = document.root()?;
        let (name, variants): (_, Vec<String>) =
            (root.optional("name"), root.or_default("variants"));
        let is_name = |name: &String| (1..=limits::NAME_BYTES).contains(&name.len());
        if !variants.iter().all_unique()
            || !variants.iter().all(is_name)
            || variants.len() > limits::VARIANTS
        {
            root.report(
                "variants",
                format!("variants: give up to {} different names", limits::VARIANTS),
            );
        }
        let (setups, mut tables) = (read_setups(&mut root), root.tables("case"));
        let cases = tables.iter_mut().map(|table| read_case(table, &setups)).collect_vec();
        if cases.is_empty() {
            root.report("case", "the suite has no [[case]]");
        }
        root.finish();

        for flaw in flaws(&cases, &variants) {
            tables[flaw.case].report(flaw.field, flaw.message);
        }
        let names: BTreeSet<&str> = cases.iter().map(|case| case.name.as_str()).collect();
        let links = cases
            .iter()
            .zip(&tables)
            .flat_map(|(case, table)| case.after.iter().map(move |name| (name, table)));
        for (count, (name, table)) in
            links.filter(|(name, _)| !names.contains(name.as_str())).enumerate()
        {
            let hint =
                suggestion(name, names.iter().copied().take_while(|_| count < MOST_SUGGESTIONS));
            table.report("after", format!("after: no case is called {name:?}{hint}"));
        }
        let (variants_at, needs_at) = (
            root.offset("variants"),
            tables.iter().map(|it| ["needs", "peers"].map(|key| it.offset(key))).collect(),
        );
        drop((root, tables));
        document.check()?;
        Ok(Self { name, variants, cases, document, variants_at, needs_at })
    }

    /// Fails with each variant and capability that the suite asks for and no bench has.
    pub fn check_against(&self, fleet: &[Bench]) -> Result<(), Problems> {
        let variants: BTreeSet<&str> =
            fleet.iter().filter_map(|bench| bench.variant.as_deref()).collect();
        for variant in self.variants.iter().filter(|variant| !variants.contains(variant.as_str())) {
            let hint = suggestion(variant, variants.iter().copied());
            self.document
                .report(self.variants_at, format!("no bench is of variant {variant:?}{hint}"));
        }
        let capabilities: BTreeSet<&str> =
            fleet.iter().flat_map(|bench| &bench.capabilities).map(String::as_str).collect();
        let mut hints = BTreeMap::new();
        for (case, &[needs_at, peers_at]) in self.cases.iter().zip(&self.needs_at) {
            let needs = case.needs.iter().map(|need| (need, needs_at)).chain(
                case.peers.iter().flat_map(|needs| needs.iter()).map(|need| (need, peers_at)),
            );
            for (need, at) in needs.filter(|(need, _)| !capabilities.contains(need.as_str())) {
                let has_room = hints.len() < MOST_SUGGESTIONS;
                let hint = hints.entry(need).or_insert_with(|| {
                    suggestion(need, capabilities.iter().copied().take_while(|_| has_room))
                });
                self.document
                    .report(at, format!("{} needs {need:?}, which no bench has{hint}", case.name));
            }
        }
        self.document.check()
    }
}
