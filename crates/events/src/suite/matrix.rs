//! A case's matrix. A combination is an index into it, with one digit for each axis, so it takes
//! constant memory however many axes there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

pub(super) const MAX_EXCLUSIONS: usize = 2 * u128::BITS as usize;

/// One bit for each exclusion.
type ExclusionSet = [u128; 2];

#[derive(Debug)]
struct Axis {
    name: String,
    values: Vec<String>,
    /// The number of consecutive combinations that have the same value on this axis.
    stride: usize,
}

impl Axis {
    fn get_value_index(&self, combination_index: usize) -> usize {
        combination_index / self.stride % self.values.len()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Matrix(Arc<[Axis]>);

fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn insert_exclusion(set: &mut ExclusionSet, exclusion_index: usize) {
    set[exclusion_index / 128] |= 1 << (exclusion_index % 128);
}

impl Matrix {
    pub fn new(values_by_axis: &BTreeMap<String, Vec<Value>>) -> Self {
        let mut axes = Vec::new();
        let mut stride = 1_usize;
        for (name, values) in values_by_axis.iter().rev() {
            let values: Vec<String> = values.iter().map(format_value).collect();
            let next_stride = stride.saturating_mul(values.len());
            axes.push(Axis { name: name.clone(), values, stride });
            stride = next_stride;
        }
        Self(axes.into_iter().rev().collect())
    }

    /// Whether the matrix has every axis and value that `exclusions` name.
    pub fn contains_all(&self, exclusions: &[BTreeMap<String, Value>]) -> bool {
        if exclusions.is_empty() {
            return true;
        }
        let mut settings = Vec::new();
        for axis in self.0.iter() {
            settings.extend(axis.values.iter().map(|value| (&axis.name, value)));
        }
        settings.sort_unstable();
        let mut excluded = exclusions.iter().flatten();
        excluded.all(|(name, value)| settings.binary_search(&(name, &format_value(value))).is_ok())
    }

    /// The combinations that no exclusion matches. `exclusions` must be valid for the matrix.
    pub fn list_combinations(
        &self,
        exclusions: &[BTreeMap<String, Value>],
    ) -> impl Iterator<Item = Parameters> + use<> {
        let mut all_exclusions = ExclusionSet::default();
        (0..exclusions.len()).for_each(|index| insert_exclusion(&mut all_exclusions, index));
        let mut filters = Vec::new();
        for (axis_index, axis) in self.0.iter().enumerate() {
            // An axis with one value matches every valid exclusion.
            if axis.values.len() > 1 && !exclusions.is_empty() {
                filters.push((axis_index, match_exclusions(axis, exclusions)));
            }
        }
        let combination_count = self.0.first().map_or(1, |axis| axis.stride * axis.values.len());
        let matrix = self.clone();
        (0..combination_count).filter_map(move |index| {
            let mut matching = all_exclusions;
            for (axis_index, sets) in &filters {
                let set = sets[matrix.0[*axis_index].get_value_index(index)];
                matching = [matching[0] & set[0], matching[1] & set[1]];
            }
            (matching == [0, 0]).then(|| Parameters { matrix: matrix.clone(), index })
        })
    }
}

/// For each value of `axis`, the exclusions that name that value or do not name the axis.
fn match_exclusions(axis: &Axis, exclusions: &[BTreeMap<String, Value>]) -> Vec<ExclusionSet> {
    let mut wildcards = ExclusionSet::default();
    let mut by_value: BTreeMap<String, ExclusionSet> = BTreeMap::new();
    for (index, exclusion) in exclusions.iter().enumerate() {
        let set = match exclusion.get(&axis.name) {
            Some(value) => by_value.entry(format_value(value)).or_default(),
            None => &mut wildcards,
        };
        insert_exclusion(set, index);
    }
    let match_value = |value: &String| {
        let named = by_value.get(value).copied().unwrap_or_default();
        [named[0] | wildcards[0], named[1] | wildcards[1]]
    };
    axis.values.iter().map(match_value).collect()
}

/// One combination of a matrix. It is serialized as a map from axis to value.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    matrix: Matrix,
    index: usize,
}

impl Parameters {
    pub fn is_empty(&self) -> bool {
        self.matrix.0.is_empty()
    }

    /// Each axis with its value, sorted by axis.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let axes = self.matrix.0.iter();
        axes.map(|axis| (&*axis.name, &*axis.values[axis.get_value_index(self.index)]))
    }

    /// `base_name[axis=value,...]`, or `base_name` if there is no axis.
    pub fn format_name(&self, base_name: &str) -> String {
        let setting_bytes = self.iter().map(|(axis, value)| axis.len() + value.len() + 2);
        let mut name = String::with_capacity(base_name.len() + setting_bytes.sum::<usize>() + 1);
        name.push_str(base_name);
        let mut separator = "[";
        for (axis, value) in self.iter() {
            name.extend([separator, axis, "=", value]);
            separator = ",";
        }
        if !self.is_empty() {
            name.push(']');
        }
        name
    }
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Serialize for Parameters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Parameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = BTreeMap::<String, String>::deserialize(deserializer)?;
        let to_axis = |(name, value)| Axis { name, values: vec![value], stride: 1 };
        Ok(Self { matrix: Matrix(values.into_iter().map(to_axis).collect()), index: 0 })
    }
}
