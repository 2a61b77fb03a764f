//! A scripted provider to put under your own functions.
//!
//! A [`FakeModel`] answers each request with a [`Reply`], in the wire protocol that the request's path shows, so
//! the real encoders, decoders and clocks run. It works in memory, where paused time makes a long outage instant,
//! and [on a loopback port](FakeModel::listen).
//!
//! ```
//! use resilience_runtime::testing::{FakeModel, Reply};
//!
//! // Overloaded, then silent, then healthy from there on.
//! let fake = FakeModel::new([Reply::status(503), Reply::hang(), Reply::text("Shakshuka")]);
//! assert_eq!(fake.hits(), 0);
//! ```
//!
//! To test against what a real model said, see [`ClientBuilder::replay`](crate::ClientBuilder::replay).

// Nothing here may import `wire`: the kit is a second opinion on the protocols.
mod client;
mod dialect;
mod fake;
mod memory;
mod playback;
mod recording;
mod reply;
mod request;
mod server;
mod staging;
#[cfg(test)]
mod tests;

pub use fake::FakeModel;
pub use reply::Reply;
pub use request::Request;
pub use server::Server;
