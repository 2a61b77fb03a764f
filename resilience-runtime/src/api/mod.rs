//! The typed side of a call, which annotated functions and the builders share.

mod builder;
mod checkup;
mod codec;
mod invocation;
mod streamed;
mod tool;
mod toolset;

pub use builder::{Call, Embed};
pub use checkup::{Checkup, CheckupReport, ModelCheckup};
pub use codec::Codec;
pub use invocation::Invocation;
pub use streamed::{Event, PendingStream, Streamed};
pub use tool::Tool;
pub use toolset::{DynamicTool, Toolset};
