//! Joins a character that a server cut between two events, at the middle of its pair of `\u` escapes.
//!
//! Either half fails to parse, so this runs only after an event has failed.

const ESCAPE: usize = br"\ud83e".len();

#[derive(Default)]
pub(super) struct Surrogates {
    /// The first half of a pair, which ended a string of an earlier event.
    high: Option<[u8; ESCAPE]>,
}

#[derive(PartialEq)]
enum Half {
    High,
    Low,
}

impl Surrogates {
    /// The event with a first half moved on to its second, and U+FFFD for any other lone half. `None` if it has none.
    pub(super) fn mend(&mut self, mut json: &[u8]) -> Option<Vec<u8>> {
        let (mut mended, mut has_changed, mut held) = (Vec::with_capacity(json.len() + ESCAPE), false, None);
        while let Some(at) = memchr::memchr(b'\\', json) {
            mended.extend(json.split_off(..at)?);
            let next = json.get(ESCAPE..).unwrap_or_default();
            match half(json) {
                None => mended.extend(json.split_off(..2)?),
                Some(Half::High) if half(next) == Some(Half::Low) => mended.extend(json.split_off(..2 * ESCAPE)?),
                Some(lone) => {
                    let escape = json.split_off(..ESCAPE)?;
                    match (lone, self.high) {
                        (Half::High, _) if next.starts_with(b"\"") => held = escape.try_into().ok(),
                        (Half::Low, Some(high)) if mended.ends_with(b"\"") => mended.extend(high.iter().chain(escape)),
                        _ => mended.extend(br"\ufffd"),
                    }
                    has_changed = true;
                }
            }
        }
        mended.extend(json);
        if has_changed {
            self.high = held;
        }
        has_changed.then_some(mended)
    }
}

/// The half of a pair whose escape `json` starts with.
fn half(json: &[u8]) -> Option<Half> {
    let digits = str::from_utf8(json.strip_prefix(br"\u")?.get(..4)?).ok()?;
    match u16::from_str_radix(digits, 16).ok()? {
        0xd800..0xdc00 => Some(Half::High),
        0xdc00..0xe000 => Some(Half::Low),
        _ => None,
    }
}
