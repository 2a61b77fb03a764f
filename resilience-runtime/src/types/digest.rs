//! Identities: derived from content, or unique.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use sha2::{Digest as _, Sha256};

use super::{Message, Part, Role};

/// SHA-256 over parts that each follow their length, so that no two lists of parts collide.
///
/// Stored data depends on this encoding: it must never change.
#[derive(Clone)]
pub(crate) struct Digest(Sha256);

impl Digest {
    /// `purpose` keeps the digests of different things apart, and names the version of their layout.
    pub(crate) fn new(purpose: &str) -> Self {
        Self(Sha256::new()).part(purpose)
    }

    pub(crate) fn part(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_be_bytes());
        self.0.update(part);
        self
    }

    /// A part whose absence differs from every value, the empty one included.
    pub(crate) fn optional(self, part: Option<impl AsRef<[u8]>>) -> Self {
        match part {
            Some(part) => self.part("1").part(part),
            None => self.part("0"),
        }
    }

    pub(crate) fn parameters(self, parameters: &resilience_policy::Parameters) -> Self {
        parameters.digest_parts().into_iter().fold(self, Self::optional)
    }

    /// What was said in a conversation, apart from what its providers attached for themselves.
    pub(crate) fn messages(self, messages: &[Message]) -> Self {
        let said = messages.iter().fold(self, |digest, message| {
            let role = match message.role {
                Role::User => "user",
                Role::Assistant => "assistant",
                Role::Tool => "tool",
            };
            message.parts.iter().fold(digest.part(role), |digest, part| match part {
                Part::Text(text) => digest.part("text").part(text),
                Part::Attachment(attachment) => digest.part("attachment").part(attachment.identity()),
                Part::ToolCall(call) => digest.part("call").part(&call.name).part(&call.arguments),
                Part::ToolResult(result) => {
                    let digest = digest.part("result").part(&result.name).part(&result.content);
                    result.images.iter().fold(digest, |digest, image| digest.part("image").part(image.identity()))
                }
            })
        });
        said.part("end")
    }

    /// The first 128 bits as 32 hexadecimal digits, which fit every service's limit on a key.
    pub(crate) fn finish(self) -> String {
        hex(self.0.finalize().iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }
}

/// 32 hexadecimal digits that no other call, thread or process gets.
pub(crate) fn unique_id() -> String {
    thread_local!(static NEXT: Cell<u128> = Cell::new(random_start()));
    hex(NEXT.replace(NEXT.get().wrapping_add(1)))
}

// `RandomState` is keyed from the operating system, and unlike the jitter it cannot be seeded by a test.
fn random_start() -> u128 {
    let state = RandomState::new();
    u128::from(state.hash_one(0_u8)) << 64 | u128::from(state.hash_one(1_u8))
}

fn hex(bits: u128) -> String {
    let mut digits = Vec::with_capacity(32);
    for byte in bits.to_be_bytes() {
        digits.extend([byte >> 4, byte & 15].map(|nibble| b"0123456789abcdef"[usize::from(nibble)]));
    }
    String::from_utf8(digits).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_is_fixed() {
        assert_eq!(Digest::new("test").part("a").optional(Some("é")).finish(), "63d573c51d68c30a67796368549f05f0");
    }

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(Digest::new("t").part("a:").part("b").finish(), Digest::new("t").part("a").part(":b").finish());
        assert_ne!(Digest::new("t").optional(Some("")).finish(), Digest::new("t").optional(None::<&str>).finish());
    }

    #[test]
    fn ids_differ_within_and_between_threads() {
        let ids = [unique_id(), unique_id(), std::thread::spawn(unique_id).join().unwrap()];
        assert!(ids[0] != ids[1] && ids[0][..16] != ids[2][..16], "{ids:?}");
    }
}
