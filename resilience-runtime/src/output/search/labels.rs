//! The names under which a model may put its answer without changing what it means.

use crate::output::Reader;
use crate::output::shape::{Kinds, OtherKeys, fold};
use crate::output::syntax::Node;

const NEUTRAL: [&str; 14] = [
    "answer",
    "finalanswer",
    "result",
    "results",
    "response",
    "output",
    "value",
    "values",
    "data",
    "json",
    "items",
    "properties",
    "arguments",
    "parameters",
];
const DENYING: [&str; 9] = ["error", "errors", "not", "no", "never", "invalid", "wrong", "example", "refusal"];
/// A key with one of these in it holds something other than the answer.
const FAILING: [&str; 8] = ["error", "warning", "exception", "fail", "refus", "reject", "invalid", "wrong"];
/// Keys of a status report or of a schema. They hold a string, number or `bool` that would pass for any such answer.
const REPORTING: [&str; 11] =
    ["status", "statuscode", "code", "success", "ok", "message", "detail", "reason", "note", "title", "description"];

impl Reader {
    /// `answer`, `the final answer`, `result` and the like, or the name of the type.
    pub(super) fn is_neutral_label(&self, label: &str) -> bool {
        let label = fold(label);
        let bare = ["the", "my"].iter().find_map(|article| label.strip_prefix(article)).unwrap_or(&label);
        NEUTRAL.contains(&bare) || self.title.as_deref().is_some_and(|title| title == bare || title == label)
    }

    /// Whether the only key of an object is packaging. A field of the type is not; nor, where keys name variants
    /// or entries, is any key that could be one.
    pub(in crate::output) fn is_wrapper_key(&self, key: &str, content: Node<'_>) -> bool {
        let mut objects = self.shapes.root_branches().iter().filter(|branch| branch.takes(Kinds::OBJECT));
        let keys_are_data = objects.clone().count() > 1
            || objects.clone().any(|branch| match branch.other_keys {
                OtherKeys::Entries(_) => true,
                OtherKeys::Forbidden => branch.properties.len() == 1,
                OtherKeys::Ignored => false,
            });
        objects.all(|branch| branch.property(key).is_none())
            && (self.is_neutral_label(key) || !(keys_are_data || self.may_be_no_answer(key, content)))
    }

    fn may_be_no_answer(&self, key: &str, content: Node<'_>) -> bool {
        let folded = fold(key);
        let is_enum = self.shapes.root_branches().iter().any(|branch| branch.constants.is_some());
        is_denial(key)
            || FAILING.iter().any(|word| folded.contains(word))
            || (REPORTING.contains(&&*folded) && !content.is_container() && !is_enum)
            || matches!(content, Node::Object(members) if members.len() == 0)
    }
}

pub(super) fn is_denial(word: &str) -> bool {
    DENYING.iter().any(|denial| denial.eq_ignore_ascii_case(word)) || word.ends_with("n't")
}
