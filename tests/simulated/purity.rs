//! Services stay deterministic only while they cannot reach the outside.

use std::process::Command;

use greenflag_machine::ServiceName;

#[test]
fn no_service_depends_on_a_runtime_a_database_or_entropy() {
    let mut command = Command::new(env!("CARGO"));
    command.args(["tree", "--offline", "--edges=normal", "--prefix=none"]);
    command.args(ServiceName::ALL.iter().map(|service| format!("--package=greenflag-{service}")));
    let tree = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let crates: Vec<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"greenflag-machine"), "cargo tree printed: {tree}");
    for banned in ["greenflag-runtime", "tokio", "rdkafka", "rusqlite", "getrandom"] {
        assert!(!crates.contains(&banned), "a service depends on {banned}");
    }
}
