//! Lists, run-time schemas, blocking callers, checks with context, and recordings.

mod blocking;
mod checks;
mod keys;
mod lists;
mod recordings;
mod schemas;
