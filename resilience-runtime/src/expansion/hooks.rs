//! Adapts the closures made of `validate` and `degrade` to what the driver takes.
//!
//! None is an `AsyncFn`: the compiler cannot prove one `Send` once it captures a reference.

use std::fmt::Display;
use std::future::Ready;

use futures_util::FutureExt;

use super::Tag;
use crate::Error;

/// A value on its way through `validate`. It is never `Copy`, so an `async` block takes it rather than borrows it.
pub struct Candidate<T>(T);

impl<T> Candidate<T> {
    pub fn into_value(self) -> T {
        self.0
    }
}

type Validated<T> = (T, Result<(), String>);
type Unused<In, Out> = Option<fn(In) -> Ready<Out>>;

pub fn validator<T, F>(_: Tag<T>, validate: impl Fn(Candidate<T>) -> F) -> Option<impl FnMut(T) -> F>
where
    F: Future<Output = Validated<T>>,
{
    Some(move |value| validate(Candidate(value)))
}

#[must_use]
pub fn no_validator<T>(_: Tag<T>) -> Unused<T, Validated<T>> {
    None
}

#[diagnostic::on_unimplemented(
    message = "`validate` must give `Result<(), impl Display>`, but this gives `{Self}`",
    label = "not a verdict",
    note = "give `Ok(())` to accept the value, or `Err(reason)`, which the model is told; an async check is written `|value| check(value).await`"
)]
pub trait Verdict {
    fn into_verdict(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
impl<E: Display> Verdict for Result<(), E> {
    fn into_verdict(self) -> Result<(), String> {
        self.map_err(|reason| format!("{reason:#}"))
    }
}

pub fn verdict(result: impl Verdict) -> Result<(), String> {
    result.into_verdict()
}

/// What `?` turns any error inside `degrade` into.
pub struct Abandoned(());

impl<E: Display> From<E> for Abandoned {
    fn from(_: E) -> Self {
        // The error's text stays out of the log: it may be that of another call, and quote a provider.
        tracing::warn!(error = std::any::type_name::<E>(), "`degrade` failed too, so the call ends with its own error");
        Self(())
    }
}

type Degrading<F, T> = futures_util::future::Map<F, fn(Result<T, Abandoned>) -> Option<T>>;

pub fn degrader<T, F>(_: Tag<T>, degrade: impl FnOnce(Error) -> F) -> Option<impl FnOnce(Error) -> Degrading<F, T>>
where
    F: Future<Output = Result<T, Abandoned>>,
{
    Some(move |error| degrade(error).map(Result::ok as fn(_) -> _))
}

#[must_use]
pub fn no_degrader<T>(_: Tag<T>) -> Unused<Error, Option<T>> {
    None
}

/// `Ok`, with the type known, so that a value of another is reported where it is written.
pub fn substitute<T>(_: Tag<T>, value: T) -> Result<T, Abandoned> {
    Ok(value)
}
