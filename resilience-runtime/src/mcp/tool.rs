//! One of a server's tools, as a tool of a call.

use std::time::Duration;

use rmcp::model::{CallToolRequestParams, Tool};
use serde_json::Value;

use super::content;
use super::failure::Delivery;
use super::server::Server;
use crate::{DynamicTool, ToolError, ToolOutput};

/// Lets the clocks in `Server::call` run out first.
const MARGIN: Duration = Duration::from_secs(1);

pub(super) fn bind(server: &Server, listed: &Tool, name: String, is_read_only: bool, timeout: Duration) -> DynamicTool {
    let mut description = listed.description.as_deref().or(listed.title.as_deref()).unwrap_or_default().to_owned();
    server.endpoint.secrets.redact_result(&mut description);
    let schema = Value::Object((*listed.input_schema).clone());
    // The call's clock would leave a side effect in doubt even if it ran out while the server was still starting.
    let whole = server.endpoint.connect_timeout + timeout + MARGIN;
    let (server, request) = (server.clone(), CallToolRequestParams::new(listed.name.clone()));
    let run = move |arguments| run(server.clone(), request.clone(), arguments, timeout);
    if is_read_only {
        DynamicTool::read_only(name, description, schema, run).timeout(whole)
    } else {
        DynamicTool::side_effect(name, description, schema, run).timeout(whole)
    }
}

async fn run(
    server: Server,
    request: CallToolRequestParams,
    arguments: Value,
    timeout: Duration,
) -> Result<ToolOutput, ToolError> {
    let Value::Object(arguments) = arguments else {
        return Err(ToolError::rejected("The arguments must be an object."));
    };
    let endpoint = &server.endpoint;
    match server.call(request.with_arguments(arguments), timeout).await {
        Ok(result) => Ok(content::output(result, &endpoint.secrets)),
        Err(failure) if failure.delivery == Delivery::Unknown => {
            Err(ToolError::failed(failure.describe(&endpoint.secrets)))
        }
        Err(failure) => {
            // Only the model hears of a rejection. It is not given a child's standard error or a gateway's page.
            tracing::warn!(server = endpoint.name, cause = %failure, "an MCP server did not take a call");
            Err(ToolError::rejected(format!("Nothing was done: {failure}.")))
        }
    }
}
