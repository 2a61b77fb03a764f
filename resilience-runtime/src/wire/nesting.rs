//! Tells when JSON that arrives in pieces has closed, looking at each byte once.

#[derive(Default)]
pub(super) struct Nesting {
    depth: usize,
    opened: bool,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    pub(super) fn advance(&mut self, bytes: &[u8]) {
        for byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = *byte == b'\\',
                b'{' | b'[' => (self.depth, self.opened) = (self.depth + 1, true),
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    pub(super) fn has_opened(&self) -> bool {
        self.opened
    }

    pub(super) fn is_closed(&self) -> bool {
        self.opened && self.depth == 0
    }
}
