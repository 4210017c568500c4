//! Policy and waivers, from their files to the verdict.

use serde_json::json;

use crate::harness::junit;
use crate::nights::Nights;

#[test]
fn a_waiver_goes_from_a_build_through_review_into_the_verdict() {
    let mut nights = Nights::after("P");
    nights.add(&[("x", "F"), ("y[*]", "G")]);
    nights.run("waive --from-build 2 --who lab").exits(0).says("Added 2 waivers");
    nights.run("waive --from-build 2 --who lab").exits(0).says("Added 0 waivers");
    assert_eq!(nights.outcome(), "block failing failing");
    nights.run("policy apply").exits(4).says("waivers.toml:2: waiver: ticket: must not be empty");

    nights.space.write(
        "waivers.toml",
        nights.space.read("waivers.toml").replace(r#"ticket = """#, r#"ticket = "FW-7""#),
    );
    nights.run("policy apply").exits(0);
    assert_eq!(nights.outcome(), "ship waived waived");
    nights.verdict().says("waived by lab until").says("FW-7");

    nights.add(&[("x", "G"), ("y[*]", "P"), ("y[1]", "G"), ("z", "FP")]);
    assert_eq!(nights.outcome(), "block failing failing quarantined fixed");
    let verdict = nights.verdict().says("Its waiver is for another cluster").json();
    assert_eq!(
        verdict["failures"],
        json!({"new": 2, "waived": 0, "quarantined": 1, "flaky": 0, "fixed": 1})
    );
}

#[test]
fn a_waiver_holds_for_its_pattern_its_variant_and_its_time() {
    let mut nights = Nights::new();
    nights.steady_tests = 80;
    nights.add(&[("brake/abs", "F")]);
    let cases = [
        ("test = 'brake/*'\nexpires = 2999-01-01", "ship waived"),
        ("test = 'brake'\nexpires = 2999-01-01", "block failing"),
        ("test = '*'\nvariant = 'rev_c'\nexpires = '2999-01-01'", "block failing"),
        ("test = '*'\nexpires = 2020-01-01", "block failing"),
    ];
    for (fields, outcome) in cases {
        nights.space.write(
            "waivers.toml",
            format!("\u{feff}[[waiver]]\r\nticket = 'T'\r\nwho = 'lab'\r\n{fields}"),
        );
        nights.run("policy apply").exits(0);
        assert_eq!(nights.outcome(), outcome, "{fields}");
    }
    nights.verdict().says("Its waiver for T ended on 2020-01-01");
}

#[test]
fn mistakes_in_the_files_are_named_and_change_nothing() {
    let mut nights = Nights::after("P");
    nights.run("policy apply").exits(3).says("no greenflag.toml");
    for (policy, problem) in
        [("barr = 0.9", "unknown field `barr`"), ("bar = 95", "bar must be from 0 to")]
    {
        nights.space.write("greenflag.toml", format!("[policy]\n{policy}"));
        nights.run("policy apply").exits(4).says(problem);
    }
    nights.space.write("greenflag.toml", "");
    let waiver = |more| format!("[[waiver]]\ntest = 'x'\nticket = 'T'\nwho = 'lab'\n{more}\n");
    nights.space.write(
        "waivers.toml",
        waiver("expires = '1/2/2027'") + &waiver("expires = 2999-01-01\ncluster = 'ab12'"),
    );
    nights
        .run("policy check")
        .exits(4)
        .says("waivers.toml:1: \"1/2/2027\" is not a date")
        .says("waivers.toml:6: cluster");
    assert_eq!(nights.verdict().json()["policy_version"], json!(null));
}

#[test]
fn the_verdict_records_its_policy_and_a_checkout_cannot_change_it() {
    let mut nights = Nights::new();
    nights.space.write("greenflag.toml", "[policy]\nbar = 0.8");
    nights.space.write("report.xml", junit(20, &[]));
    nights.space.upload("gate report.xml").exits(2).says("policy apply");
    let version = nights.run("policy apply --json").exits(0).json()["version"].clone();
    let verdict = nights.run("verdict --build b --json").exits(0).json();
    assert_eq!((&verdict["policy"]["bar"], &verdict["policy_version"]), (&json!(0.8), &version));
}
