//! Game days and evals: learn before the outage that timeouts fire, breakers open, and fallbacks answer well.
//!
//! Both take a closure that calls your own annotated function, whatever it returns and however it finds its client.
//! The calls go to that client's models, real or fake, with its keys and under its rate limits. They have breakers
//! of their own, skip the cache and the journal, run no side-effect tool, and reach none of the client's hooks.
//!
//! A task started with `tokio::spawn` is outside the rehearsal, so while one runs, a call outside it that has a
//! side-effect tool is `config` if it names no client, or one that the rehearsal has used.

mod eval;
mod figures;
mod game_day;
mod progress;
mod table;
mod take;

pub use crate::backend::Fault;
pub use eval::{Eval, EvalReport, FailedCase, ModelScore};
pub use game_day::{FaultReport, GameDay, GameDayReport};
