//! Makes a function's keys at run time: those written out, and those that are expressions.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use resilience_policy::{Keys, Value};
use serde::Serialize;

use crate::api::Invocation;
use crate::client::plain_value;
use crate::{Corpus, Error, ErrorKind};

#[must_use]
pub fn string(text: &str) -> Value {
    Value::Str(text.to_owned())
}

#[must_use]
pub fn keys(values: &[(&str, Value)], exemptions: &[(&str, &str)]) -> Keys {
    let mut keys = Keys::default();
    for (key, value) in values {
        let accepted = keys.set(key, value);
        debug_assert!(accepted.is_ok(), "the macro has put `{key}` through the same check");
    }
    keys.exempt = exemptions.iter().map(|&(rule, reason)| (rule.to_owned(), reason.to_owned())).collect();
    keys
}

/// Checks a computed value as a written one is checked.
fn set(call: &mut Invocation, key: &str, value: &Value) {
    if let Some(problem) = call.keys().set(key, value).err().into_iter().flatten().next() {
        call.refuse(Error::new(ErrorKind::Config, problem.message));
    }
}

#[diagnostic::on_unimplemented(
    message = "this key takes text, but the expression is `{Self}`",
    label = "not a string",
    note = "give a `&str`, a `String`, or anything else that is `AsRef<str>`"
)]
pub trait Text {
    fn text(&self) -> &str;
}

#[diagnostic::do_not_recommend]
impl<T: AsRef<str> + ?Sized> Text for T {
    fn text(&self) -> &str {
        self.as_ref()
    }
}

pub fn set_model<T: Text + ?Sized>(call: &mut Invocation, model: &T) {
    set(call, "model", &string(model.text()));
}

pub fn set_system<T: Text + ?Sized>(call: &mut Invocation, system: &T) {
    call.keys().system = Some(system.text().to_owned());
}

#[diagnostic::on_unimplemented(message = "this key takes an integer, but this is `{Self}`", label = "not an integer")]
pub trait Count {
    fn count(&self) -> i64;
}

macro_rules! count {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Count for $integer {
            fn count(&self) -> i64 {
                (*self).try_into().unwrap_or(i64::MAX)
            }
        }
    )*};
}

count!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

#[diagnostic::do_not_recommend]
impl<T: Count> Count for &T {
    fn count(&self) -> i64 {
        T::count(self)
    }
}

pub fn set_max_tokens<T: Count>(call: &mut Invocation, count: &T) {
    set(call, "max_tokens", &Value::Int(count.count()));
}

pub fn set_seed<T: Count>(call: &mut Invocation, seed: &T) {
    set(call, "seed", &Value::Int(seed.count()));
}

pub fn set_reasoning_effort<T: Text + ?Sized>(call: &mut Invocation, effort: &T) {
    set(call, "reasoning_effort", &string(effort.text()));
}

#[diagnostic::on_unimplemented(
    message = "this key takes a number, but the expression is `{Self}`",
    label = "not a number",
    note = "give an `f64`, an `f32`, or an `Option` of either"
)]
pub trait Number {
    /// `None` leaves the key unwritten.
    fn number(&self) -> Option<f64>;
}

#[diagnostic::do_not_recommend]
impl Number for f64 {
    fn number(&self) -> Option<f64> {
        Some(*self)
    }
}

#[diagnostic::do_not_recommend]
impl Number for f32 {
    /// By way of its digits, so that 0.7 is not sent as 0.699999988.
    fn number(&self) -> Option<f64> {
        self.to_string().parse().ok()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Number> Number for Option<T> {
    fn number(&self) -> Option<f64> {
        self.as_ref()?.number()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Number> Number for &T {
    fn number(&self) -> Option<f64> {
        T::number(self)
    }
}

pub fn set_temperature<T: Number>(call: &mut Invocation, temperature: &T) {
    temperature.number().into_iter().for_each(|number| set(call, "temperature", &Value::Float(number)));
}

pub fn set_top_p<T: Number>(call: &mut Invocation, top_p: &T) {
    top_p.number().into_iter().for_each(|number| set(call, "top_p", &Value::Float(number)));
}

#[diagnostic::on_unimplemented(
    message = "this key takes a list of texts, but the expression is `{Self}`",
    label = "not a list of strings",
    note = "give an array, a slice or a `Vec` of strings"
)]
pub trait TextList {
    fn list(&self) -> Value;
}

macro_rules! text_list {
    ($([$($length:tt)*] $list:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: AsRef<str>, $($length)*> TextList for $list {
            fn list(&self) -> Value {
                Value::List(self.iter().map(|text| string(text.as_ref())).collect())
            }
        }
    )*};
}

text_list!([] [S], [] Vec<S>, [] Arc<[S]>, [const N: usize] [S; N]);

#[diagnostic::do_not_recommend]
impl<T: TextList + ?Sized> TextList for &T {
    fn list(&self) -> Value {
        T::list(self)
    }
}

pub fn set_fallback<T: TextList + ?Sized>(call: &mut Invocation, models: &T) {
    set(call, "fallback", &models.list());
}

pub fn set_stop<T: TextList + ?Sized>(call: &mut Invocation, sequences: &T) {
    set(call, "stop", &sequences.list());
}

fn set_json<T: Serialize + ?Sized>(call: &mut Invocation, key: &str, value: &T) {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::Null) => {}
        Ok(json) => set(call, key, &plain_value(json)),
        Err(error) => call.refuse(Error::new(ErrorKind::Config, format!("`{key}` cannot be written as JSON: {error}"))),
    }
}

pub fn set_body<T: Serialize + ?Sized>(call: &mut Invocation, fields: &T) {
    set_json(call, "body", fields);
}

pub fn set_headers<T: Serialize + ?Sized>(call: &mut Invocation, headers: &T) {
    set_json(call, "headers", headers);
}

pub fn set_provider_tools<T: Serialize + ?Sized>(call: &mut Invocation, tools: &T) {
    set_json(call, "provider_tools", tools);
}

pub fn set_corpus(call: &mut Invocation, corpus: &Corpus) {
    call.corpus(corpus);
}

#[diagnostic::on_unimplemented(
    message = "`deadline` takes a duration, but this is `{Self}`",
    label = "not a duration",
    note = "give a `std::time::Duration`, or a string such as \"30s\""
)]
pub trait Deadline {
    fn apply(&self, call: &mut Invocation);
}

#[diagnostic::do_not_recommend]
impl Deadline for Duration {
    fn apply(&self, call: &mut Invocation) {
        call.keys().deadline = Some(*self);
    }
}

#[diagnostic::do_not_recommend]
impl Deadline for str {
    fn apply(&self, call: &mut Invocation) {
        set(call, "deadline", &string(self));
    }
}

macro_rules! deadline_behind {
    ($([$($generic:tt)*] $pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic)*> Deadline for $pointer {
            fn apply(&self, call: &mut Invocation) {
                (**self).apply(call);
            }
        }
    )*};
}

deadline_behind!([T: Deadline + ?Sized] &T, [] String, [] Cow<'_, str>, [] Arc<str>);

pub fn set_deadline<T: Deadline + ?Sized>(call: &mut Invocation, deadline: &T) {
    deadline.apply(call);
}

pub fn set_idempotency_key<T: Display + ?Sized>(call: &mut Invocation, key: &T) {
    call.key(&key);
}
