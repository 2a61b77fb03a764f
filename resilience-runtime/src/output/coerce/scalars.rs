//! Numbers, booleans, strings and the values of enums.

use std::borrow::Cow;

use super::{Coercer, Mode, describe, messages};
use crate::output::shape::{Branch, Kinds};
use crate::output::syntax::number::Decimal;
use crate::output::syntax::{Node, is_blank, literal};
use crate::types::Repair;

/// What a node is under one branch. Only a number can need text of its own.
enum Scalar<'n> {
    Number(Cow<'n, str>),
    Other(Node<'n>),
}

type Converted<'n> = Option<(Scalar<'n>, Option<Repair>)>;

impl Coercer<'_> {
    pub(super) fn scalar(&mut self, node: Node<'_>, branch: &Branch) -> bool {
        let Some((scalar, repair)) = convert(node, branch) else { return false };
        let value = match &scalar {
            Scalar::Number(digits) => Node::Number(digits),
            Scalar::Other(value) => *value,
        };
        if branch.constants.as_ref().is_some_and(|constants| !constants.contains(value)) {
            return false;
        }
        self.respelled |= matches!(scalar, Scalar::Number(Cow::Owned(_))) || !node.same(value);
        if let Some(repair) = repair {
            let json = || {
                let mut json = String::new();
                value.write(&mut json);
                json
            };
            // `15.0` passes as an integer, and its value stays what it was.
            if !matches!(node, Node::Number(_)) && self.mode == Mode::Trial {
                self.score.converted = true;
                self.note_change(json());
            }
            self.repair(repair, || format!("must be written as {}", messages::short(&json())));
        }
        // The schema's range applies to numbers alone, so a decimal in a string would escape it.
        let in_string = match value {
            Node::Text(digits) if branch.is_decimal => Some(Node::Number(digits)),
            _ => None,
        };
        let mut checked = (self.mode != Mode::Build).then_some(value).into_iter().chain(in_string);
        if let Some(violation) = checked.find_map(|value| branch.limits.iter().find_map(|it| it.violation(value))) {
            self.error(|| describe(&violation));
        }
        self.write(|out| value.write(out));
        true
    }
}

/// Whether the string is a valid value of the branch as it stands.
pub(super) fn takes_text(branch: &Branch, text: &str) -> bool {
    branch.takes(Kinds::STRING)
        && branch.constants.as_ref().is_none_or(|constants| constants.label(text).is_some())
        && branch.limits.iter().all(|limits| limits.violation(Node::Text(text)).is_none())
}

/// The value that the node is under this branch, and the repair that it took.
fn convert<'n>(node: Node<'n>, branch: &'n Branch) -> Converted<'n> {
    let as_written = |kinds| branch.takes(kinds).then_some((Scalar::Other(node), None));
    match node {
        Node::Null => as_written(Kinds::NULL),
        Node::Bool(_) => as_written(Kinds::BOOL),
        Node::Number(digits) => number(digits, branch),
        Node::Text(text) if branch.takes(Kinds::STRING) => match branch.constants {
            Some(_) => label(text, branch),
            None => as_written(Kinds::STRING),
        },
        // "None" in quotes is more likely a word than a null.
        Node::Text(text) => match spelled_out(text.trim_matches(is_blank), branch)? {
            Scalar::Other(Node::Null) => None,
            value => Some((value, Some(Repair::Scalar))),
        },
        // Free text needs quotes: without them it may be a placeholder, and where it ends is a guess.
        Node::Word(word) => match (spelled_out(word, branch), label(word, branch)) {
            (Some(value), None) => Some((value, Some(Repair::Syntax))),
            (None, Some((value, repair))) => Some((value, repair.or(Some(Repair::Syntax)))),
            (None, None) if branch.is_token && takes_text(branch, word) => {
                Some((Scalar::Other(Node::Text(word)), Some(Repair::Syntax)))
            }
            _ => None,
        },
        Node::OpenText(_) | Node::List(_) | Node::Object(_) => None,
    }
}

fn label<'f>(text: &str, branch: &'f Branch) -> Converted<'f> {
    let (label, recased) = branch.constants.as_ref()?.label(text)?;
    Some((Scalar::Other(Node::Text(label)), recased.then_some(Repair::LetterCase)))
}

fn spelled_out<'n>(word: &'n str, branch: &Branch) -> Option<Scalar<'n>> {
    match literal(word) {
        Some(Node::Null) => branch.takes(Kinds::NULL).then_some(Scalar::Other(Node::Null)),
        Some(flag) => branch.takes(Kinds::BOOL).then_some(Scalar::Other(flag)),
        None => number(word, branch).map(|(value, _)| value),
    }
}

/// The digits stay as they were written, unless JSON or an integer type needs another form.
fn number<'n>(digits: &'n str, branch: &Branch) -> Converted<'n> {
    if !branch.takes(Kinds::NUMBER) {
        return None;
    }
    let is_small_natural = (1..19).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_small_natural && (digits == "0" || !digits.starts_with('0')) {
        return Some((Scalar::Number(digits.into()), None));
    }
    let decimal = Decimal::parse(digits)?;
    let as_float = || decimal.float().map(|_| if decimal.is_json() { digits.into() } else { decimal.to_json().into() });
    let as_integer = || {
        let integer = decimal.integer()?.to_string();
        Some(if integer == digits { Cow::Borrowed(digits) } else { integer.into() })
    };
    let (number, repair) = if decimal.is_written_as_integer() {
        // Past 64 bits digits are lost, which only a type that asks for a float or a decimal can take.
        let asks_for_float = branch.takes(Kinds::FRACTION) && branch.kinds != Kinds::ALL;
        (as_integer().or_else(|| as_float().filter(|_| asks_for_float))?, None)
    } else if branch.takes(Kinds::FRACTION) {
        (as_float()?, None)
    } else {
        (as_integer()?, Some(Repair::Scalar))
    };
    Some((Scalar::Number(number), repair))
}
