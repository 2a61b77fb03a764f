//! Tells `T`, `Answer<T>`, `Streamed<T>` and `StreamedList<T>` apart by type, so that aliases and generics work.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::api::{Invocation, PendingList, PendingStream, try_block_on};
use crate::{Answer, Error, Streamed, StreamedList};

/// Carries a type from one generated expression to the next.
pub struct Tag<T>(PhantomData<fn() -> T>);

impl<T> Tag<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> Clone for Tag<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tag<T> {}

/// Stands for a value that the user's code never gives, because it diverges or does not compile.
#[must_use]
pub fn absent<T>() -> T {
    unreachable!("generated after code that diverges")
}

#[diagnostic::on_unimplemented(
    message = "a function that calls a model must return a `Result`, since the call can fail",
    label = "this returns `{Self}`",
    note = "write `-> Result<T, resilience_runtime::Error>`, or use any error type that has `From<resilience_runtime::Error>`"
)]
pub trait Returns<Ok> {
    fn from_outcome(outcome: Result<Ok, Error>) -> Self;
}

impl<T, E: CallError> Returns<T> for Result<T, E> {
    fn from_outcome(outcome: Result<T, Error>) -> Self {
        outcome.map_err(E::from_error)
    }
}

#[diagnostic::on_unimplemented(
    message = "the error type `{Self}` cannot hold the error of a failed call",
    label = "`{Self}` has no `From<resilience_runtime::Error>`",
    note = "implement that conversion, or return `resilience_runtime::Error`"
)]
pub trait CallError {
    fn from_error(error: Error) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<Error>> CallError for E {
    fn from_error(error: Error) -> Self {
        error.into()
    }
}

/// Makes what a function returns from the outcome of its call.
type Finish<R, Ok> = fn(Result<Ok, Error>) -> R;

// `Ok` is a parameter because an associated type in this signature would have a mistake reported twice.
#[must_use]
pub fn returning<R: Returns<Ok>, Ok>(_: Tag<R>) -> (Probe<Ok>, Finish<R, Ok>) {
    (Probe(StreamProbe(ValueProbe(Tag::NEW))), R::from_outcome)
}

// Method lookup follows `Deref` until one impl fits. Trait impls could not do this: they would overlap.
pub struct Probe<Ok>(StreamProbe<Ok>);
pub struct StreamProbe<Ok>(ValueProbe<Ok>);
pub struct ValueProbe<Ok>(Tag<Ok>);

impl<Ok> Deref for Probe<Ok> {
    type Target = StreamProbe<Ok>;

    fn deref(&self) -> &StreamProbe<Ok> {
        &self.0
    }
}

impl<Ok> Deref for StreamProbe<Ok> {
    type Target = ValueProbe<Ok>;

    fn deref(&self) -> &ValueProbe<Ok> {
        &self.0
    }
}

/// The type of the value, what starts the call, and what turns its result into the function's `Ok`.
type Shape<T, Route, Started, Ok> = (Tag<T>, Route, fn(Started) -> Ok);

impl<T> Probe<Answer<T>> {
    pub fn any_shape(&self, _: &mut Invocation) -> Shape<T, Direct, Answer<T>, Answer<T>> {
        (Tag::NEW, Direct, |answer| answer)
    }

    pub fn whole_shape(&self, call: &mut Invocation) -> Shape<T, Direct, Answer<T>, Answer<T>> {
        self.any_shape(call)
    }
}

impl<T> StreamProbe<Streamed<T>> {
    pub fn any_shape(&self, call: &mut Invocation) -> Shape<T, PendingStream, Streamed<T>, Streamed<T>> {
        (Tag::NEW, call.pending_stream(), |stream| stream)
    }
}

impl<T> StreamProbe<StreamedList<T>> {
    // The bound is here so that the mistake shows at the function, rather than where its stream is read.
    pub fn any_shape(&self, call: &mut Invocation) -> Shape<Vec<T>, PendingList, StreamedList<T>, StreamedList<T>>
    where
        T: ListItem,
    {
        (Tag::NEW, PendingList(call.pending_stream()), |stream| stream)
    }
}

#[diagnostic::on_unimplemented(
    message = "the items of a `StreamedList` must be `Clone`, and `{Self}` is not",
    label = "each item is given on its own, and again in the answer",
    note = "add `#[derive(Clone)]` to the type"
)]
pub trait ListItem {}

#[diagnostic::do_not_recommend]
impl<T: Clone> ListItem for T {}

#[diagnostic::on_unimplemented(
    message = "`output` converts a whole answer, so a `StreamedList` could not give its items early",
    label = "not for a `StreamedList`",
    note = "remove `output`, and convert each item with `#[serde(try_from = \"Other\")]` on its type"
)]
pub trait Converts {}

#[diagnostic::do_not_recommend]
impl Converts for Direct {}

#[diagnostic::do_not_recommend]
impl Converts for PendingStream {}

pub fn require_conversion<Route: Converts>(_: &Route) {}

/// What a plain `fn` has in place of `.await`.
pub fn blocking<T: Send>(call: impl Future<Output = Result<T, Error>> + Send) -> Result<T, Error> {
    try_block_on(call)?
}

impl<T> ValueProbe<T> {
    pub fn any_shape(&self, _: &mut Invocation) -> Shape<T, Direct, Answer<T>, T> {
        (self.0, Direct, |answer| answer.value)
    }

    pub fn whole_shape(&self, call: &mut Invocation) -> Shape<T, Direct, Answer<T>, T> {
        self.any_shape(call)
    }
}

/// The counterpart of [`PendingStream`] for a call that is awaited in place, and so need be neither `Send` nor `'static`.
pub struct Direct;

impl Direct {
    pub fn start<F>(self, call: F) -> F {
        call
    }
}
