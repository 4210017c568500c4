//! The committed schemas must match the types. `UPDATE_SCHEMAS=1 cargo test` rewrites them.

use std::path::Path;
use std::{env, fs};

use greenflag_events::Topic;

#[test]
fn schemas_match_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../schemas");
    for topic in Topic::ALL {
        let path = folder.join(format!("{topic}.json"));
        let generated = serde_json::to_string_pretty(&topic.schema()).unwrap() + "\n";
        if env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, &generated).unwrap();
        }
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            generated,
            "{topic}.json is stale: set UPDATE_SCHEMAS=1"
        );
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), Topic::ALL.len(), "a schema has no topic");
}
