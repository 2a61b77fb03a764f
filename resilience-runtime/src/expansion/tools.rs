//! Joins a `#[tool]` function to the calls that list it.

use std::any::Any;
use std::borrow::Borrow;
use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use serde::Serialize;

use super::Tag;
use crate::api::{Invocation, Tool};
use crate::driver::{BoundTool, ToolInfo};
use crate::{Attachment, DynamicTool, ToolError, ToolOutput, Toolset};

/// What is known of a tool without its context, for checks at compile time.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tool", label = "not a function with `#[tool]`")]
pub trait Declared {
    const INFO: ToolInfo;
}

/// Whether the tool at `index` has the name of an earlier one.
#[must_use]
pub const fn repeats_a_name(tools: &[ToolInfo], index: usize) -> bool {
    let mut earlier = 0;
    while earlier < index {
        if same(tools[earlier].name.as_bytes(), tools[index].name.as_bytes()) {
            return true;
        }
        earlier += 1;
    }
    false
}

#[must_use]
pub const fn has_tool(tools: &[ToolInfo], name: &str) -> bool {
    let mut at = 0;
    while at < tools.len() && !same(tools[at].name.as_bytes(), name.as_bytes()) {
        at += 1;
    }
    at < tools.len()
}

const fn same(left: &[u8], right: &[u8]) -> bool {
    match (left, right) {
        ([], []) => true,
        ([first, left @ ..], [other, right @ ..]) => *first == *other && same(left, right),
        _ => false,
    }
}

/// The context of a call that has no `context` key.
pub struct NoContext;

pub fn share<C>(context: C) -> Arc<C> {
    Arc::new(context)
}

#[diagnostic::on_unimplemented(
    message = "this tool takes `#[context] &{T}`, but the call's context is `{Self}`",
    label = "needs a `{T}`",
    note = "give the call `context = value`, where the value is a `{T}`, an `Arc` of one, or implements `Borrow<{T}>`"
)]
pub trait Lends<T: ?Sized> {
    fn lend(&self) -> &T;
}

#[diagnostic::do_not_recommend]
impl<T: ?Sized, C: Borrow<T>> Lends<T> for C {
    fn lend(&self) -> &T {
        self.borrow()
    }
}

#[must_use]
pub fn bind<T: Tool<C>, C>(_: Tag<T>, context: &Arc<C>) -> BoundTool {
    T::bind(context)
}

#[diagnostic::on_unimplemented(
    message = "`toolset` takes tools that were made at run time, but this is `{Self}`",
    label = "not a `Toolset`",
    note = "give a `Toolset`, a `DynamicTool` or a list of them; `#[tool]` functions go in `tools = [..]`"
)]
pub trait Tools {
    fn toolset(&self) -> Toolset;
}

#[diagnostic::do_not_recommend]
impl Tools for Toolset {
    fn toolset(&self) -> Toolset {
        self.clone()
    }
}

#[diagnostic::do_not_recommend]
impl Tools for DynamicTool {
    fn toolset(&self) -> Toolset {
        self.clone().into()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Tools> Tools for [T] {
    fn toolset(&self) -> Toolset {
        self.iter().map(T::toolset).collect()
    }
}

macro_rules! tools_behind {
    ($([$($generic:tt)*] $holder:ty => $held:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic)*> Tools for $holder {
            fn toolset(&self) -> Toolset {
                <$held>::toolset(self)
            }
        }
    )*};
}

tools_behind!(
    [T: Tools + ?Sized] &T => T,
    [T: Tools + ?Sized] Arc<T> => T,
    [T: Tools] std::sync::LazyLock<T> => T,
    [T: Tools] Vec<T> => [T],
    [T: Tools, const N: usize] [T; N] => [T]
);

pub fn set_toolset<T: Tools + ?Sized>(call: &mut Invocation, tools: &T) {
    call.tools(tools.toolset().bound());
}

/// Tells apart tools that return an image, a `Result` or anything else, as `Probe` tells shapes apart.
pub struct Outcome<R>(Fallible<R>);
pub struct Fallible<R>(Infallible<R>);
pub struct Infallible<R>(Tag<R>);

impl<R> Outcome<R> {
    pub fn of(_: &R) -> Self {
        Self(Fallible(Infallible(Tag::NEW)))
    }
}

impl<R> Deref for Outcome<R> {
    type Target = Fallible<R>;

    fn deref(&self) -> &Fallible<R> {
        &self.0
    }
}

impl<R> Deref for Fallible<R> {
    type Target = Infallible<R>;

    fn deref(&self) -> &Infallible<R> {
        &self.0
    }
}

impl Outcome<Attachment> {
    pub fn split(&self) -> fn(Attachment) -> Result<ToolOutput, ToolError> {
        |image| Ok(image.into())
    }
}

impl<E> Outcome<Result<Attachment, E>> {
    pub fn split(&self) -> fn(Result<Attachment, E>) -> Result<ToolOutput, E> {
        |result| result.map(Into::into)
    }
}

impl<T, E> Fallible<Result<T, E>> {
    pub fn split(&self) -> fn(Result<T, E>) -> Result<T, E> {
        |result| result
    }
}

impl<T> Infallible<T> {
    pub fn split(&self) -> fn(T) -> Result<T, ToolError> {
        Ok
    }
}

#[diagnostic::on_unimplemented(
    message = "what this tool returns cannot be shown to a model",
    label = "needs a value that is `Serialize`, and an error that is `Display`",
    note = "return a `String`, or add `#[derive(serde::Serialize)]` to the type"
)]
pub trait ToolReply {
    fn into_reply(self, side_effect: bool) -> Result<ToolOutput, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize, E: Display + 'static> ToolReply for Result<T, E> {
    fn into_reply(self, side_effect: bool) -> Result<ToolOutput, ToolError> {
        match text_of(&self.map_err(tool_error)?) {
            Ok(text) => Ok(text.into()),
            // An error would put in doubt an effect that is known to have happened.
            Err(error) if side_effect => {
                Ok(format!("The tool succeeded, but its result cannot be shown: {error}").into())
            }
            Err(error) => Err(ToolError::failed(format!("the tool's result cannot be serialized: {error}"))),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<E: Display + 'static> ToolReply for Result<ToolOutput, E> {
    fn into_reply(self, _: bool) -> Result<ToolOutput, ToolError> {
        self.map_err(tool_error)
    }
}

pub fn tool_reply(result: impl ToolReply, side_effect: bool) -> Result<ToolOutput, ToolError> {
    result.into_reply(side_effect)
}

/// JSON, except that a string is left as it is.
fn text_of(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    if json.starts_with('"') { serde_json::from_str(&json) } else { Ok(json) }
}

fn tool_error<E: Display + 'static>(error: E) -> ToolError {
    // The alternate form has the causes of an `anyhow::Error`.
    let message = format!("{error:#}");
    let error: Box<dyn Any> = Box::new(error);
    error.downcast().map_or_else(|_| ToolError::failed(message), |own| *own)
}
