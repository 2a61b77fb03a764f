//! The tools of a [Model Context Protocol](https://modelcontextprotocol.io) server, over stdio or streamable HTTP.
//!
//! ```no_run
//! use resilience_runtime::mcp;
//!
//! # async fn example() -> Result<(), resilience_runtime::Error> {
//! let files = mcp::Stdio::new("mcp-server-filesystem").args(["/srv/notes"]).inherit_env(["PATH"]).connect().await?;
//! let toolset = files
//!     .tools()
//!     .only(["read_text_file", "write_file"])
//!     .read_only(["read_text_file"])
//!     .needs_approval(["write_file"])
//!     .list()
//!     .await?;
//! # Ok(())
//! # }
//! ```
//!
//! Each tool is a side effect without a key, unless you name it as [read-only](Selection::read_only). A call that
//! may have reached the server is never sent again, and without a result it is [in doubt](crate::Client::in_doubt).

mod child;
mod connection;
mod content;
mod failure;
mod http;
mod http_client;
mod names;
mod secrets;
mod selection;
mod server;
mod stdio;
mod tool;

pub use self::http::Http;
pub use selection::Selection;
pub use server::Server;
pub use stdio::Stdio;
