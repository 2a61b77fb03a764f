//! Lenient parsing: text to a tree of what was written. Knows nothing of the schema, and never completes a value.

mod cursor;
mod node;
pub(super) mod number;
mod parser;
mod strings;

pub(super) use cursor::{Cursor, Fuel, is_blank};
pub(super) use node::{Member, Node, literal};
pub(super) use parser::{Broken, Fault, Parsed, parse, parse_whole};
pub(super) use strings::{member_follows, plain_string, unescape};

/// How many lists and objects may stand inside each other.
pub(super) const MAX_DEPTH: usize = 64;
