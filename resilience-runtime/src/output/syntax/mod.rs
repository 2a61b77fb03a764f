//! Lenient parsing: text to a tree of what was written. Knows nothing of the schema, and never completes a value.

mod compact;
mod cursor;
mod escapes;
mod node;
pub(super) mod number;
mod parser;
mod strings;
mod tree;

pub(super) use compact::parse_own;
pub(super) use cursor::{Cursor, Fuel, is_blank};
pub(super) use escapes::unescape;
pub(super) use node::{Member, Node, literal, write_key, write_separator};
pub(super) use parser::{Malformed, Parsed, SyntaxError, parse, parse_whole};
pub(super) use strings::{member_follows, plain_string};
pub(super) use tree::{Items, MAX_TEXT_BYTES, Members, Tree};

/// How many lists and objects may stand inside each other.
pub(super) const MAX_DEPTH: usize = 64;
