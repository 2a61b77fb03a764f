//! The values of an enum, indexed so that a look-up does not grow with their number.

use std::collections::BTreeMap;

use serde_json::Value;

use super::fold;
use super::instance::equals;
use crate::output::syntax::Node;

#[derive(Clone)]
pub(in crate::output) struct Constants {
    pub(in crate::output) values: Vec<Value>,
    /// The index of the value for each label and alias.
    exact: BTreeMap<String, usize>,
    /// The same without letter case. `None` where two values share a spelling.
    folded: BTreeMap<String, Option<usize>>,
}

impl Constants {
    pub(super) fn new(values: Vec<Value>) -> Self {
        let mut constants = Self { values: Vec::new(), exact: BTreeMap::new(), folded: BTreeMap::new() };
        for (index, label) in values.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_str()?))) {
            constants.add_spelling(label, index);
        }
        Self { values, ..constants }
    }

    fn add_spelling(&mut self, spelling: &str, index: usize) {
        let index = *self.exact.entry(spelling.to_owned()).or_insert(index);
        let folded = self.folded.entry(fold(spelling)).or_insert(Some(index));
        *folded = folded.filter(|&known| known == index);
    }

    /// `names` all stand for one variant.
    pub(super) fn add_aliases(&mut self, names: &[&str]) {
        if let Some(&index) = names.iter().find_map(|&name| self.exact.get(name)) {
            names.iter().for_each(|name| self.add_spelling(name, index));
        }
    }

    /// The label that the text stands for, and whether it took a change of letter case.
    pub(in crate::output) fn label(&self, text: &str) -> Option<(&str, bool)> {
        let (index, recased) = match self.exact.get(text) {
            Some(&index) => (index, false),
            None => ((*self.folded.get(&fold(text))?)?, true),
        };
        Some((self.values[index].as_str()?, recased))
    }

    pub(in crate::output) fn contains(&self, node: Node<'_>) -> bool {
        match node {
            Node::Text(text) => self.exact.contains_key(text),
            _ => self.values.iter().any(|value| equals(node, value)),
        }
    }
}
