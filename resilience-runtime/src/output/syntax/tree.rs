//! A parsed value as one flat list of tokens, so that its memory is a small multiple of the text's.

use std::borrow::Cow;

use super::Node;

/// Tokens hold 32-bit offsets, so longer texts are refused before they are parsed.
pub(in crate::output) const MAX_TEXT_BYTES: usize = 1 << 30;

pub(in crate::output) struct Tree<'a> {
    source: &'a str,
    /// In the order of the text. An object's token is followed by a key and a value for each member.
    tokens: Vec<Token>,
    /// The strings that had escapes, one after another.
    unescaped: String,
}

#[derive(Clone, Copy)]
pub(super) enum Token {
    Null,
    Bool(bool),
    Leaf {
        kind: Leaf,
        in_source: bool,
        start: u32,
        len: u32,
    },
    /// `tokens` counts all that lie inside it.
    Container {
        is_object: bool,
        has_gap: bool,
        len: u32,
        tokens: u32,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Leaf {
    Number,
    Text,
    OpenText,
    Word,
}

impl<'a> Tree<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, tokens: Vec::new(), unescaped: String::new() }
    }

    /// A tree of one string.
    pub(in crate::output) fn of_text(content: &str) -> Self {
        let mut tree = Self::new("");
        tree.push_leaf(Leaf::Text, Cow::Owned(content.to_owned()));
        tree
    }

    /// A tree in which nothing was read counts as an empty word.
    pub(in crate::output) fn root(&self) -> Node<'_> {
        if self.tokens.is_empty() { Node::Word("") } else { self.node(0) }
    }

    /// Where a key or string of this tree starts in the text, unless it had escapes.
    pub(in crate::output) fn offset_of(&self, text: &str) -> Option<usize> {
        text.as_ptr().addr().checked_sub(self.source.as_ptr().addr()).filter(|&at| at < self.source.len())
    }

    pub(super) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(super) fn push(&mut self, token: Token) {
        self.tokens.push(token);
    }

    pub(super) fn set(&mut self, at: usize, token: Token) {
        self.tokens[at] = token;
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.tokens.truncate(len);
    }

    /// Borrowed text must be part of the source.
    pub(super) fn push_leaf(&mut self, kind: Leaf, text: Cow<'a, str>) {
        let (in_source, start) = match &text {
            Cow::Borrowed(text) => (true, self.offset_of(text).unwrap_or(0)),
            Cow::Owned(text) => {
                self.unescaped.push_str(text);
                (false, self.unescaped.len() - text.len())
            }
        };
        self.push(Token::Leaf { kind, in_source, start: start as u32, len: text.len() as u32 });
    }

    pub(super) fn node(&self, at: usize) -> Node<'_> {
        match self.tokens[at] {
            Token::Null => Node::Null,
            Token::Bool(flag) => Node::Bool(flag),
            Token::Leaf { kind, in_source, start, len } => {
                let all = if in_source { self.source } else { &self.unescaped };
                let text = all.get(start as usize..start as usize + len as usize).unwrap_or_default();
                match kind {
                    Leaf::Number => Node::Number(text),
                    Leaf::Text => Node::Text(text),
                    Leaf::OpenText => Node::OpenText(text),
                    Leaf::Word => Node::Word(text),
                }
            }
            Token::Container { is_object, len, has_gap, .. } => {
                let items = Items { tree: self, next: at as u32 + 1, left: len, has_gap };
                if is_object { Node::Object(Members(items)) } else { Node::List(items) }
            }
        }
    }

    fn tokens_inside(&self, at: u32) -> u32 {
        match self.tokens[at as usize] {
            Token::Container { tokens, .. } => tokens,
            _ => 0,
        }
    }
}

/// The items of a list. Iterating takes them from a copy.
#[derive(Clone, Copy)]
pub(in crate::output) struct Items<'t> {
    tree: &'t Tree<'t>,
    next: u32,
    left: u32,
    /// A stray comma stood where an item could have been.
    pub(in crate::output) has_gap: bool,
}

/// The keys and values of an object, repeated keys included.
#[derive(Clone, Copy)]
pub(in crate::output) struct Members<'t>(Items<'t>);

impl<'t> Items<'t> {
    /// Tells a container from every other that is alive.
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(&self.tree.tokens[self.next as usize - 1]).addr()
    }

    fn step(&mut self) -> Node<'t> {
        let at = self.next;
        self.next += 1 + self.tree.tokens_inside(at);
        self.tree.node(at as usize)
    }
}

impl<'t> Members<'t> {
    pub(super) fn address(&self) -> usize {
        self.0.address()
    }

    pub(in crate::output) fn get(mut self, name: &str) -> Option<Node<'t>> {
        self.find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub(in crate::output) fn sorted(self) -> Vec<(&'t str, Node<'t>)> {
        let mut members: Vec<_> = self.collect();
        members.sort_by_key(|(key, _)| *key);
        members
    }
}

impl<'t> Iterator for Items<'t> {
    type Item = Node<'t>;

    fn next(&mut self) -> Option<Node<'t>> {
        self.left = self.left.checked_sub(1)?;
        Some(self.step())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left as usize, Some(self.left as usize))
    }
}

impl<'t> Iterator for Members<'t> {
    type Item = (&'t str, Node<'t>);

    fn next(&mut self) -> Option<Self::Item> {
        let Node::Text(key) = self.0.next()? else { return None };
        Some((key, self.0.step()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Items<'_> {}
impl ExactSizeIterator for Members<'_> {}
