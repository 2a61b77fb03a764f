//! The quick parser for JSON that this module wrote itself.

use super::tree::{Leaf, Token};
use super::{Cursor, Fuel, Tree, strings, unescape};

/// Parses compact JSON that `Node::write` or the coercer wrote. It needs no checks, and none of its strings is in
/// doubt.
pub(in crate::output) fn parse_own(json: &str) -> Tree<'_> {
    let mut tree = Tree::new(json);
    // The token of each open container, and how many values and keys it holds so far.
    let mut open: Vec<(usize, u32)> = Vec::new();
    let mut rest = json;
    while let Some(&first) = rest.as_bytes().first() {
        if let Some((_, count)) = open.last_mut().filter(|_| !matches!(first, b',' | b':' | b']' | b'}')) {
            *count += 1;
        }
        let mut length = 1;
        match first {
            b',' | b':' => {}
            b'[' | b'{' => {
                open.push((tree.len(), 0));
                tree.push(Token::Null);
            }
            b']' | b'}' => {
                let Some((at, count)) = open.pop() else { break };
                let (is_object, tokens) = (first == b'}', (tree.len() - at - 1) as u32);
                let len = if is_object { count / 2 } else { count };
                tree.set(at, Token::Container { is_object, has_gap: false, len, tokens });
            }
            b'"' => {
                let fuel = Fuel::unlimited();
                length = strings::plain_string(Cursor { rest, fuel: &fuel }).map_or(2, |(raw, _)| raw.len() + 2);
                let raw = rest.get(1..length - 1).unwrap_or_default();
                tree.push_leaf(Leaf::Text, unescape(raw).map(|(content, _)| content).unwrap_or_default());
            }
            _ => {
                length = rest.find([',', ']', '}']).unwrap_or(rest.len());
                match first {
                    b'n' => tree.push(Token::Null),
                    b't' | b'f' => tree.push(Token::Bool(first == b't')),
                    _ => tree.push_leaf(Leaf::Number, rest[..length].into()),
                }
            }
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    tree
}
