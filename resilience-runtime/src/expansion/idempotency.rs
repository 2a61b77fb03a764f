//! The `idempotency_key`, which may be an `Option` only if no tool has a side effect.

use super::Tag;
use crate::api::{Invocation, KeyText, Optional, Required};

pub fn set_key<K: KeyText<Kind> + ?Sized, Kind>(call: &mut Invocation, key: &K) -> Tag<Kind> {
    if let Some(key) = key.key_text() {
        super::keys::set_idempotency_key(call, &key);
    }
    Tag::NEW
}

#[diagnostic::on_unimplemented(
    message = "this `idempotency_key` is an `Option`, but one of the tools has a side effect",
    label = "a call without a key could repeat the effect",
    note = "take a key that every call has, such as a `&str`"
)]
pub trait SuitsTools<const HAVE_SIDE_EFFECTS: bool> {}

#[diagnostic::do_not_recommend]
impl<const HAVE_SIDE_EFFECTS: bool> SuitsTools<HAVE_SIDE_EFFECTS> for Required {}

#[diagnostic::do_not_recommend]
impl SuitsTools<false> for Optional {}

pub fn require_suitable_key<const HAVE_SIDE_EFFECTS: bool, Kind: SuitsTools<HAVE_SIDE_EFFECTS>>(_: Tag<Kind>) {}
