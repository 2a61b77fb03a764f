//! What an `idempotency_key` can be.

use std::fmt::Display;

/// The kind of a key that every call has.
pub struct Required;
/// The kind of a key that is an `Option`.
pub struct Optional;

/// Anything that is `Display`, or an `Option` of that. `Kind` only keeps the two apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an `idempotency_key`",
    label = "not text",
    note = "give something that is `Display`, such as a string or a number, or an `Option` of that"
)]
pub trait KeyText<Kind> {
    /// `None` if this call has no key.
    fn key_text(&self) -> Option<String>;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> KeyText<Required> for T {
    fn key_text(&self) -> Option<String> {
        Some(self.to_string())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Display> KeyText<Optional> for Option<T> {
    fn key_text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Display> KeyText<Optional> for &Option<T> {
    fn key_text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}
