//! End-to-end tests, in one binary to keep linking cheap.

mod architecture;
mod calls;
mod clouds;
mod defaults;
mod everyday;
mod live;
mod load;
mod macros;
mod manual;
#[cfg(all(feature = "mcp", unix))]
mod mcp;
mod models;
mod observe;
#[cfg(all(feature = "postgres", unix))]
mod postgres;
mod process;
mod prompts;
mod rehearse;
mod rig;
mod service;
mod tools;
mod ui;
