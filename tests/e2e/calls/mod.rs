//! One call, through faults.

mod breaker;
mod client;
mod clocks;
mod custom;
mod embeddings;
mod loopback;
mod output;
mod retries;
mod secrets;
pub mod streams;
