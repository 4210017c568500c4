//! The cases of a suite, and their expansion. The runs of a case share its lists and its matrix.

mod cycles;
mod matrix;
mod name_list;
mod size;
mod validation;

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::is_default;
use matrix::Matrix;
pub use matrix::Parameters;
pub use name_list::NameList;
pub use size::SuiteSize;
pub(crate) use validation::validate;
pub use validation::{Flaw, flaws};

/// A test that the scheduler can give to a bench.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub name: String,
    /// Capabilities that the bench must have.
    #[serde(default, skip_serializing_if = "NameList::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub needs: NameList,
    /// On a bench of speed 1.
    pub duration_s: f64,
    /// Lower runs first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    /// A run that takes longer is killed, and fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_s: Option<f64>,
    /// How many times it runs. Once by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u32>,
    /// It starts once these cases have ended on its variant, in all their combinations.
    #[serde(default, skip_serializing_if = "NameList::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub after: NameList,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<Arc<Setup>>,
    /// The capabilities of each further bench that it needs at the same time.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    #[schemars(with = "Vec<Vec<String>>")]
    pub peers: Arc<[NameList]>,
    /// One case for each combination, named like `brake/abs[surface=dry]`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matrix: BTreeMap<String, Vec<Value>>,
    /// Leaves out the combinations that have all the values of one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<BTreeMap<String, Value>>,
    /// In an assignment: the combination that this is.
    #[serde(default, skip_serializing_if = "Parameters::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub parameters: Parameters,
}

/// What a bench does once before any number of cases that share it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    pub name: String,
    pub duration_s: f64,
}

impl Case {
    /// The name without its combination, as `after` gives it.
    pub fn base_name(&self) -> &str {
        self.name.strip_suffix(&self.parameters.format_name("")).unwrap_or(&self.name)
    }

    pub fn runs(&self) -> u32 {
        self.repeats.unwrap_or(1)
    }

    fn without_matrix(&self) -> Case {
        Case {
            name: self.name.clone(),
            needs: self.needs.clone(),
            after: self.after.clone(),
            setup: self.setup.clone(),
            peers: self.peers.clone(),
            parameters: self.parameters.clone(),
            matrix: BTreeMap::new(),
            exclude: Vec::new(),
            ..*self
        }
    }

    /// Before exclusions.
    pub fn count_combinations(&self) -> usize {
        self.matrix.values().fold(1, |count, values| count.saturating_mul(values.len()))
    }

    /// Those that are not excluded. The case must be valid.
    pub fn list_combinations(&self) -> impl Iterator<Item = Combination> + use<> {
        let template = Arc::new(self.without_matrix());
        let all_parameters = Matrix::new(&self.matrix).list_combinations(&self.exclude);
        all_parameters.map(move |parameters| Combination { template: template.clone(), parameters })
    }
}

/// One combination of a case's matrix, in constant memory.
#[derive(Clone)]
pub struct Combination {
    /// The declared case, without its matrix.
    pub template: Arc<Case>,
    parameters: Parameters,
}

impl Combination {
    pub fn format_name(&self) -> String {
        self.parameters.format_name(&self.template.name)
    }

    pub fn to_case(&self) -> Case {
        let parameters = self.parameters.clone();
        Case { name: self.format_name(), parameters, ..Case::clone(&self.template) }
    }
}

/// The suite's cases, each without a matrix.
pub fn expand_suite(suite: &[Case]) -> impl Iterator<Item = Case> {
    suite.iter().flat_map(Case::list_combinations).map(|combination| combination.to_case())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn case(name: &str, more: &str) -> Case {
        serde_json::from_str(&format!(r#"{{"name": "{name}", "duration_s": 4, {more}}}"#)).unwrap()
    }

    #[test]
    fn a_matrix_gives_every_combination_that_is_not_excluded() {
        let matrix = r#""matrix": {"surface": ["dry", "ice"], "kmh": [30, 90]}, "exclude": [{"kmh": 90, "surface": "ice"}]"#;
        let cases: Vec<Case> =
            expand_suite(&[case("abs", matrix), case("abs", r#""matrix": {}"#)]).collect();
        let names: Vec<&str> = cases.iter().map(|case| case.name.as_str()).collect();
        assert_eq!(
            names,
            [
                "abs[kmh=30,surface=dry]",
                "abs[kmh=30,surface=ice]",
                "abs[kmh=90,surface=dry]",
                "abs"
            ]
        );
        assert!(cases.iter().all(|case| case.base_name() == "abs"));
    }

    #[test]
    fn empty_and_exploding_matrices_and_cycles_are_refused() {
        let refusal = |suite: &[Case]| validate(suite, &[]).unwrap_err().0;
        assert!(refusal(&[case("a", r#""matrix": {"a": []}"#)]).contains("no values"));
        let axes: Vec<_> = (0..70).map(|axis| format!(r#""a{axis}": [0, 1]"#)).collect();
        assert!(
            refusal(&[case("a", &format!(r#""matrix": {{{}}}"#, axes.join(",")))])
                .contains("over the limit")
        );
        let after = |name, earlier| case(name, &format!(r#""after": [{earlier}]"#));
        assert!(
            validate(&[after("a", r#""b", "c""#), after("b", r#""c""#), after("c", r#""d""#)], &[])
                .is_ok()
        );
        assert!(
            refusal(&[after("a", r#""b""#), after("b", r#""c""#), after("c", r#""b""#)])
                .ends_with("b after c after b")
        );
    }
}
