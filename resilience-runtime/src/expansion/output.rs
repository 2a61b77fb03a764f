//! What goes to the model, and the type that comes back.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Tag;
use crate::Prompt;
use crate::api::Codec;

#[diagnostic::on_unimplemented(
    message = "the body must end with the prompt, but it ends with `{Self}`",
    label = "not a prompt",
    note = "end it with a string or a `Prompt`, without `Ok(..)`; to answer without the model, write `return Ok(value);`"
)]
pub trait IntoPrompt {
    fn into_prompt(self) -> Prompt;
}

#[diagnostic::do_not_recommend]
impl<P: Into<Prompt>> IntoPrompt for P {
    fn into_prompt(self) -> Prompt {
        self.into()
    }
}

pub fn prompt(tail: impl IntoPrompt) -> Prompt {
    tail.into_prompt()
}

#[diagnostic::on_unimplemented(
    message = "a model cannot be asked for `{Self}`",
    label = "needs both `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type, or ask for another that converts into it, with `output = Other`"
)]
pub trait Output: Sized {
    fn codec<T: TryFrom<Self, Error: Display> + 'static>() -> Codec<T>;
}

#[diagnostic::do_not_recommend]
impl<X: DeserializeOwned + JsonSchema + 'static> Output for X {
    fn codec<T: TryFrom<X, Error: Display> + 'static>() -> Codec<T> {
        Codec::of::<X>()
    }
}

#[diagnostic::on_unimplemented(
    message = "the model's `{X}` does not convert into the `{Self}` that this function returns",
    label = "`{Self}` has no `TryFrom<{X}>` whose error is `Display`",
    note = "implement `From` or `TryFrom`, or remove `output`; a failed `TryFrom` is sent back to the model"
)]
pub trait FromOutput<X>: Sized {
    fn codec() -> Codec<Self>
    where
        X: Output;
}

#[diagnostic::do_not_recommend]
impl<X, T: TryFrom<X, Error: Display> + 'static> FromOutput<X> for T {
    fn codec() -> Codec<T>
    where
        X: Output,
    {
        X::codec()
    }
}

#[must_use]
pub fn codec<T: Output + 'static>(_: Tag<T>) -> Codec<T> {
    T::codec()
}

#[must_use]
pub fn converting_codec<T: FromOutput<X>, X: Output>(_: Tag<T>, _: Tag<X>) -> Codec<T> {
    T::codec()
}

#[diagnostic::on_unimplemented(
    message = "`allow_truncated` is for plain text, but the model is asked for `{Self}`",
    label = "structured output that is cut off is never valid",
    note = "remove `allow_truncated`, and raise `max_tokens` if answers are cut off"
)]
pub trait PlainText {}

#[diagnostic::do_not_recommend]
impl PlainText for String {}

pub fn require_text<X: PlainText>(_: Tag<X>) {}
