//! The typed side of a call, which annotated functions and the builders share.

mod blocking;
mod builder;
mod checkup;
mod codec;
mod events;
mod invocation;
mod key;
mod list;
mod streamed;
mod tool;
mod toolset;

pub use blocking::block_on;
pub(crate) use blocking::try_block_on;
pub use builder::{Call, Embed};
pub use checkup::{Checkup, CheckupReport, ModelCheckup};
pub use codec::Codec;
pub use invocation::Invocation;
pub use key::{KeyText, Optional, Required};
pub use list::{PendingList, StreamedList};
pub use streamed::{Event, PendingStream, Streamed};
pub use tool::Tool;
pub use toolset::{DynamicTool, Toolset};
