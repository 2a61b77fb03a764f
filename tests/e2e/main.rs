//! End-to-end tests, in one binary to keep linking cheap.

mod macros;
mod ui;
