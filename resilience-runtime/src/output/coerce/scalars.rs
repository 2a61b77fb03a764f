//! Numbers, booleans, strings and the values of enums.

use serde_json::Value;

use super::{Coercer, Mode, describe, same, wording};
use crate::output::shape::{Form, Kinds};
use crate::output::syntax::number::Decimal;
use crate::output::syntax::{Node, is_blank, literal};
use crate::types::Repair;

impl Coercer<'_> {
    pub(super) fn scalar(&mut self, node: &Node<'_>, form: &Form) -> Option<Value> {
        let (value, repair) = convert(node, form)?;
        if form.constants.as_ref().is_some_and(|constants| !constants.iter().any(|constant| same(constant, &value))) {
            return None;
        }
        if let Some(repair) = repair {
            // `15.0` passes as an integer, and its value stays what it was.
            if !matches!(node, Node::Number(_)) {
                self.tally.converted = true;
                self.note_change(node, (value.as_str(), value.as_bool(), value.as_f64().map(f64::to_bits)));
            }
            self.repair(repair, || format!("must be written as {}", wording::quoted(&value)));
        }
        if self.mode != Mode::Build
            && let Some(breach) = form.limits.iter().find_map(|limits| limits.breach(&value))
        {
            self.error(|| describe(&breach));
        }
        Some(value)
    }
}

/// The value that the node is in this form, and the repair that it took.
fn convert(node: &Node<'_>, form: &Form) -> Option<(Value, Option<Repair>)> {
    match node {
        Node::Null => form.takes(Kinds::NULL).then_some((Value::Null, None)),
        Node::Bool(flag) => form.takes(Kinds::BOOL).then_some((Value::Bool(*flag), None)),
        Node::Number(digits) => number(digits, form),
        Node::Text(text) if form.takes(Kinds::STRING) => match form.constants {
            Some(_) => constant(&text.content, form),
            None => Some((text.content.as_ref().into(), None)),
        },
        Node::Text(text) => {
            // "None" in quotes is more likely a word than a null.
            let value = spelled_out(text.content.trim_matches(is_blank), form).filter(|value| !value.is_null())?;
            Some((value, Some(Repair::Scalar)))
        }
        // Free text needs quotes: without them it may be a placeholder, and where it ends is a guess.
        Node::Word(word) => match (spelled_out(word, form), constant(word, form)) {
            (Some(value), None) => Some((value, Some(Repair::Syntax))),
            (None, Some((value, repair))) => Some((value, repair.or(Some(Repair::Syntax)))),
            _ => None,
        },
        Node::OpenText(_) | Node::List(_) | Node::Object(_) => None,
    }
}

fn constant(text: &str, form: &Form) -> Option<(Value, Option<Repair>)> {
    form.constant(text).map(|constant| (constant.into(), (constant != text).then_some(Repair::LetterCase)))
}

fn spelled_out(word: &str, form: &Form) -> Option<Value> {
    match literal(word) {
        Some(value) => form.takes(if value.is_null() { Kinds::NULL } else { Kinds::BOOL }).then_some(value),
        None => number(word, form).map(|(value, _)| value),
    }
}

fn number(digits: &str, form: &Form) -> Option<(Value, Option<Repair>)> {
    let decimal = Decimal::parse(digits).filter(|_| form.takes(Kinds::NUMBER))?;
    let (number, repair) = if decimal.is_written_as_integer() {
        // Past 64 bits digits are lost, which only a type that asks for a float expects.
        let asks_for_float = form.takes(Kinds::FRACTION) && form.kinds != Kinds::ALL;
        (decimal.integer().or_else(|| decimal.float().filter(|_| asks_for_float))?, None)
    } else if form.takes(Kinds::FRACTION) {
        (decimal.float()?, None)
    } else {
        (decimal.integer()?, Some(Repair::Scalar))
    };
    Some((number.into(), repair))
}
