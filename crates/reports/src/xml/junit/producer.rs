//! Tells which tool wrote a JUnit suite, where that changes what its cases mean.

use greenflag_events::{Digest, Outcome};

use crate::case::hash_loose_name;
use crate::xml::Element;
use crate::{Attempt, Cause};

const PYTEST_ATTRIBUTES: [&str; 8] =
    ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"];
const TWISTER_ATTRIBUTES: [&str; 7] =
    ["name", "timestamp", "time", "tests", "failures", "errors", "skipped"];
pub const CTEST_ATTRIBUTES: [&str; 6] =
    ["name", "tests", "failures", "disabled", "skipped", "hostname"];
const JEST_ATTRIBUTES: [&str; 7] =
    ["name", "errors", "failures", "skipped", "timestamp", "time", "tests"];
const ROBOT_ATTRIBUTES: [&str; 6] = ["name", "tests", "errors", "failures", "skipped", "time"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Producer {
    #[default]
    Unknown,
    /// With the header's `tests`, which counts tests and subtests that finished, and no reruns.
    Pytest {
        header_count: Option<u64>,
    },
    /// Surefire, or one of TestNG's own JUnit reporters.
    Testng,
    /// gotestsum or go-junit-report.
    Go,
    /// Robot Framework's `--xunit`.
    Robot,
    /// With the header's `tests`, which leaves out each `test.todo`.
    Jest {
        header_count: Option<u64>,
    },
    /// Vitest, in a run with failures, which `--bail` may have ended.
    FailedVitest,
    /// `--gtest_list_tests`, whose header has no counts but `tests`.
    GoogletestListing,
    Twister,
}

impl Producer {
    /// `inherited` is the producer that the enclosing element or a comment showed.
    pub fn identify(suite: &Element, inherited: Self) -> Result<Self, Cause> {
        let [name, tests, failures, schema] =
            suite.attributes(["name", "tests", "failures", "xsi:noNamespaceSchemaLocation"])?;
        // `junit_suite_name` changes the name, and a tool that merges reports may sort the attributes.
        Ok(if suite.has_attribute_order(&PYTEST_ATTRIBUTES) {
            Self::Pytest { header_count: tests.parse().ok() }
        } else if name == "pytest" || name == "pytest tests" {
            Self::Pytest { header_count: None }
        } else if suite.has_attribute_order(&JEST_ATTRIBUTES) {
            Self::Jest { header_count: tests.parse().ok() }
        } else if name == "vitest tests" && failures != "0" {
            Self::FailedVitest
        } else if name == "AllTests" && suite.has_attribute_order(&["tests", "name"]) {
            Self::GoogletestListing
        } else if schema.contains("surefire") {
            Self::Testng
        } else if suite.has_attribute_order(&TWISTER_ATTRIBUTES) {
            Self::Twister
        } else if inherited == Self::Unknown && suite.has_attribute_order(&ROBOT_ATTRIBUTES) {
            Self::Robot
        } else {
            inherited
        })
    }

    /// The names that other layouts of this producer's runs give the case `name` of `class`.
    pub fn list_aliases(self, class: &str, name: &str) -> Vec<Digest> {
        let mut aliases = Vec::new();
        // Cucumber writes a row of an outline as "name - #1.2", and its JSON as "name".
        if let Some((outline, _)) = name.contains('#').then(|| name.split_once(" - ")).flatten() {
            aliases.push(hash_loose_name(&[class, outline].concat()));
        }
        if self == Self::Testng {
            // One of TestNG's reporters names the class that declares a method, and the others its subclass.
            let (method, parameters) = name.split_once('[').unwrap_or((name, ""));
            aliases.push(hash_loose_name(method));
            let parameters =
                parameters.rsplit_once(']').and_then(|(list, _)| list.rsplit_once("\", \""));
            if let Some((scenario, feature)) = parameters.filter(|_| method == "runScenario") {
                aliases.push(hash_loose_name(&[feature, scenario].concat()));
            }
        }
        aliases
    }

    /// What a case that shows no failure and no skip really is, if it is not a pass.
    pub fn reinterpret_pass(self, duration_s: Option<f64>) -> Option<Attempt> {
        match self {
            Self::GoogletestListing => {
                Some(Attempt::with(Outcome::Infra, "it was listed and has no result", ""))
            }
            // Vitest times a test that ran to a fraction of a millisecond.
            Self::FailedVitest if duration_s == Some(0.0) => {
                Some(Attempt::with(Outcome::Skip, "it took no time, so it did not run", ""))
            }
            _ => None,
        }
    }
}
