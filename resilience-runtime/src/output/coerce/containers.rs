//! Lists, tuples, structs and maps.

use std::fmt::Write;
use std::ops::Range;

use super::echo::repeats_annotations;
use super::{Coercer, Mode, is_echo, messages, step_into};
use crate::output::shape::{Branch, Kinds, OtherKeys, Property, ShapeId};
use crate::output::syntax::{self, Items, Members, Node, write_key, write_separator};
use crate::types::Repair;

/// A member that has been written, and where it lies in the output, from its comma on.
struct Written<'n> {
    name: &'n str,
    start: u32,
    end: u32,
}

impl Written<'_> {
    fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl<'s> Coercer<'s> {
    pub(super) fn list(&mut self, items: Items<'_>, branch: &'s Branch) {
        if !(branch.min_items..=branch.max_items).contains(&items.len()) {
            self.error(|| messages::wrong_length(branch, items.len()));
        }
        if items.has_gap && self.shapes.takes(branch.item(items.len()), Kinds::NULL) && branch.max_items > items.len() {
            self.error(|| "has a comma with no item before it; write null, or remove the comma".to_owned());
        }
        self.write(|out| out.push('['));
        for (index, item) in items.enumerate() {
            self.write(write_separator);
            self.below(index, |path| _ = write!(path, "[{index}]"), |this| this.value(item, branch.item(index)));
        }
        self.write(|out| out.push(']'));
    }

    pub(super) fn object(&mut self, members: Members<'_>, branch: &'s Branch) {
        let (mut written, mut unknown) = (Vec::with_capacity(members.len()), 0);
        let errors = self.score.errors;
        self.write(|out| out.push('{'));
        for (index, (key, node)) in members.enumerate() {
            let property =
                branch.property(key).filter(|property| self.belongs_to_field(property, key, branch, members));
            unknown += usize::from(property.is_none());
            let start = self.out.len() as u32;
            self.below(index, |path| step_into(path, key), |this| this.member(key, node, property, branch));
            let name = property.map_or(key, |property| &property.name);
            written.push(Written { name, start, end: self.out.len() as u32 });
        }
        written.sort_unstable_by_key(|member| (member.name, member.start));
        if written.windows(2).any(|pair| pair[0].name == pair[1].name) {
            self.repeated_keys(&written, self.score.errors == errors);
        }
        self.write(|out| out.push('}'));
        let may_be_aliases =
            unknown > 0 && self.mode == Mode::Build && !branch.aliases_known && !branch.properties.is_empty();
        self.may_have_aliases |= may_be_aliases;
        for property in branch.properties.iter().filter(|known| known.required) {
            if written.binary_search_by_key(&property.name.as_str(), |member| member.name).is_ok() {
                continue;
            }
            self.needs_aliases |= may_be_aliases;
            if !may_be_aliases {
                let branches = self.shapes.branches(property.shape);
                self.error_at(&property.name, || format!("is missing; expected {}", messages::expected(branches)));
            }
        }
        // Ignoring keys must not make a value out of an object that was never meant as one.
        let all_optional = || !branch.properties.is_empty() && branch.properties.iter().all(|known| !known.required);
        if (unknown > 0 && is_echo(members, branch)) || repeats_annotations(members, branch) {
            self.error(|| "this repeats the schema; write a value that fits it instead".to_owned());
        } else if unknown > 0 && unknown == members.len() && branch.other_keys == OtherKeys::Ignored && all_optional() {
            self.needs_aliases |= may_be_aliases;
            if !may_be_aliases {
                self.error(|| messages::no_known_key(branch));
            }
        }
    }

    /// A map keeps its keys as written. One that also has fields gives up a key only to a required field that
    /// would otherwise be missing.
    fn belongs_to_field(&self, property: &Property, key: &str, branch: &Branch, members: Members<'_>) -> bool {
        let otherwise_missing = || {
            self.fuel.spend(members.len());
            !self.fuel.is_spent() && members.get(&property.name).is_none()
        };
        property.is_named(key)
            || !matches!(branch.other_keys, OtherKeys::Entries(_))
            || (property.required && otherwise_missing())
    }

    fn member(&mut self, key: &str, node: Node<'_>, property: Option<&Property>, branch: &Branch) {
        let (name, shape) = match (property, branch.other_keys) {
            (Some(property), _) => (property.name.as_str(), property.shape),
            (None, OtherKeys::Entries(shape)) => (key, shape),
            (None, OtherKeys::Ignored) => {
                self.score.ignored += 1;
                (key, ShapeId::ANY)
            }
            (None, OtherKeys::Forbidden) => return self.error(|| messages::unknown_key(branch)),
        };
        if let Some(property) = property.filter(|_| name != key) {
            self.respelled = true;
            self.note_change(("key", name));
            if !property.is_named(key) {
                self.repair(Repair::LetterCase, || format!("this key must be written as \"{name}\""));
            }
        }
        self.write(|out| write_key(out, name));
        self.value(node, shape);
    }

    /// Keeps the first of each key, if the others have the same value. `written` is sorted by name.
    fn repeated_keys(&mut self, written: &[Written<'_>], has_no_errors: bool) {
        let mut surplus = Vec::new();
        for copies in written.chunk_by(|a, b| a.name == b.name).filter(|copies| copies.len() > 1) {
            // A trial writes no values to compare, and neither does a member with an error.
            if self.mode != Mode::Trial && has_no_errors && !self.agree(copies) {
                self.error_at(copies[0].name, || "is given twice, with different values; give it once".to_owned());
                continue;
            }
            let repair = |this: &mut Self| this.repair(Repair::Repetition, || "is given twice; give it once".into());
            self.below(0, |path| step_into(path, copies[0].name), repair);
            surplus.extend(copies[1..].iter().map(|copy| (copy.start, copy.end)));
        }
        surplus.sort_unstable();
        let Some(&(from, _)) = surplus.first() else { return };
        let tail = self.out.split_off(from as usize);
        let mut kept_from = 0;
        for (start, end) in surplus {
            self.out.push_str(&tail[kept_from..(start - from) as usize]);
            kept_from = (end - from) as usize;
        }
        self.out.push_str(&tail[kept_from..]);
    }

    fn agree(&self, copies: &[Written<'_>]) -> bool {
        let as_object = |copy: &Written<'_>| format!("{{{}}}", self.out[copy.range()].trim_start_matches(','));
        let first = as_object(&copies[0]);
        let first = syntax::parse_own(&first);
        copies[1..].iter().all(|copy| first.root().same(syntax::parse_own(&as_object(copy)).root()))
    }
}
