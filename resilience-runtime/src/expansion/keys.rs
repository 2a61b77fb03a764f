//! Makes a function's keys at run time: those written out, and those that are expressions.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use resilience_policy::{Keys, Value};

use crate::api::Invocation;
use crate::{Error, ErrorKind};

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

#[diagnostic::on_unimplemented(
    message = "`max_tokens` takes an integer, but this is `{Self}`",
    label = "not an integer"
)]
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
