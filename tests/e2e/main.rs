//! End-to-end tests, in one binary to keep linking cheap.

mod calls;
mod live;
mod load;
mod macros;
mod observe;
mod rehearse;
mod rig;
mod tools;
mod ui;
