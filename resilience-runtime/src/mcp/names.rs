//! Turns a server's name for a tool into one that every provider takes.

use sha2::{Digest as _, Sha256};

const LONGEST: usize = 64;

/// Journals hold the result, so it depends on nothing but `name`, and the rule must never change.
pub(super) fn portable(name: &str) -> String {
    let mut portable: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if !portable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        portable.insert(0, '_');
    }
    // Without the digest, long names with one start would clash, and so would names in other scripts.
    if portable.len() > LONGEST || !name.is_ascii() {
        let digest: String = Sha256::digest(name).iter().take(4).map(|byte| format!("{byte:02x}")).collect();
        portable.truncate(LONGEST - digest.len() - 1);
        portable = format!("{portable}_{digest}");
    }
    portable
}
