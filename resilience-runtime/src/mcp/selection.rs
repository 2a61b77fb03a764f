//! Which of a server's tools a model gets, under what names and with what care.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::Tool;
use serde_json::Value;

use super::connection::LONGEST_TIMEOUT;
use super::names::portable;
use super::server::Server;
use super::tool;
use crate::types::excerpt;
use crate::{DynamicTool, Error, ErrorKind, Toolset};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

type Names = BTreeSet<String>;
type Condition = Arc<dyn Fn(&Value) -> bool + Send + Sync>;

/// A choice among a server's tools, which [`list`](Self::list) makes into a [`Toolset`].
///
/// Each method takes the server's own names, without the prefix, and adds to earlier calls of it. A name that matches
/// no tool is an error, so that a slip or a renamed tool cannot drop an approval.
#[derive(Clone)]
#[must_use]
pub struct Selection {
    server: Server,
    only: Option<Names>,
    except: Names,
    prefix: String,
    renamed: BTreeMap<String, String>,
    read_only: Names,
    repeatable: Names,
    needs_approval: Names,
    conditions: Vec<(String, Condition)>,
    side_effects_need_approval: bool,
    timeout: Duration,
}

impl Server {
    /// Starts from all of its tools, each a side effect.
    pub fn tools(&self) -> Selection {
        Selection {
            server: self.clone(),
            only: None,
            except: Names::new(),
            prefix: String::new(),
            renamed: BTreeMap::new(),
            read_only: Names::new(),
            repeatable: Names::new(),
            needs_approval: Names::new(),
            conditions: Vec::new(),
            side_effects_need_approval: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

impl Selection {
    /// Keeps these tools and no others, not even those that a later release of the server adds.
    pub fn only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.only.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Leaves these tools out.
    pub fn except(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.except.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Puts this before each name, such as `"files_"`, to tell two servers' tools apart.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Shows the model one tool under exactly this name, with no prefix.
    pub fn rename(mut self, tool: impl Into<String>, name: impl Into<String>) -> Self {
        self.renamed.insert(tool.into(), name.into());
        self
    }

    /// These tools are harmless to run twice. What the server itself says of that is not trusted.
    pub fn read_only(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.read_only.extend(tools.into_iter().map(Into::into));
        self
    }

    /// For these side effects, equal arguments ask for another effect, as with a click in a browser.
    pub fn repeatable(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.repeatable.extend(tools.into_iter().map(Into::into));
        self
    }

    /// Each call of these tools waits for a person's decision.
    pub fn needs_approval(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.needs_approval.extend(tools.into_iter().map(Into::into));
        self
    }

    /// A call of this tool waits for a person's decision if `condition` holds for its arguments, or panics.
    pub fn needs_approval_if(
        mut self,
        tool: impl Into<String>,
        condition: impl Fn(&Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.conditions.push((tool.into(), Arc::new(condition)));
        self
    }

    /// Each call of any tool that is not named in [`read_only`](Self::read_only) waits for a person's decision.
    pub fn side_effects_need_approval(mut self) -> Self {
        self.side_effects_need_approval = true;
        self
    }

    /// The time for one run, not counting a new start of the server. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Asks the server for its tools. The set stays as it is then: list again to follow a server that changes.
    ///
    /// # Errors
    ///
    /// `config` for a name that matches no tool, two tools under one name, or a schema that does not compile. If the
    /// server gives no list, the kinds of `connect`.
    pub async fn list(&self) -> Result<Toolset, Error> {
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            return Err(self.mistake("`timeout` must be more than zero, and at most 8 hours"));
        }
        let mut tools = self.server.list().await?;
        self.check_names("only", self.only.iter().flatten(), &tools, "the server's")?;
        self.check_names("except", &self.except, &tools, "the server's")?;
        tools.retain(|tool| {
            self.only.as_ref().is_none_or(|only| only.contains(&*tool.name)) && !self.except.contains(&*tool.name)
        });
        let chosen = if self.only.is_none() && self.except.is_empty() { "the server's" } else { "the chosen" };
        self.check_names("rename", self.renamed.keys(), &tools, chosen)?;
        self.check_names("read_only", &self.read_only, &tools, chosen)?;
        self.check_names("repeatable", &self.repeatable, &tools, chosen)?;
        self.check_names("needs_approval", &self.needs_approval, &tools, chosen)?;
        self.check_names("needs_approval_if", self.conditions.iter().map(|(tool, _)| tool), &tools, chosen)?;

        let mut taken = HashMap::new();
        let convert = |listed: &Tool| {
            let own = excerpt(&listed.name, 128);
            let name = self.renamed.get(&*listed.name).cloned();
            let name = name.unwrap_or_else(|| portable(&format!("{}{}", self.prefix, listed.name)));
            if let Some(other) = taken.insert(name.clone(), own.clone()) {
                return Err(self.mistake(&format!("`{other}` and `{own}` would both be `{name}`; `rename` one")));
            }
            let tool = self.marked(listed, name);
            tool.check().map(|()| tool).map_err(|error| {
                self.mistake(&format!("{}; `except([\"{own}\"])` leaves it out", error.into_failure().message))
            })
        };
        tools.iter().map(convert).collect()
    }

    fn marked(&self, listed: &Tool, name: String) -> DynamicTool {
        let (own, is_read_only) = (&*listed.name, self.read_only.contains(&*listed.name));
        let mut tool = tool::bind(&self.server, listed, name, is_read_only, self.timeout);
        if self.repeatable.contains(own) {
            tool = tool.repeatable();
        }
        if self.needs_approval.contains(own) || (self.side_effects_need_approval && !is_read_only) {
            tool = tool.needs_approval();
        }
        let conditions = self.conditions.iter().filter(|(tool, _)| tool == own).map(|(_, holds)| Arc::clone(holds));
        conditions.fold(tool, |tool, holds| tool.needs_approval_if(move |arguments| holds(arguments)))
    }

    fn check_names<'a>(
        &self,
        method: &str,
        names: impl IntoIterator<Item = &'a String>,
        tools: &[Tool],
        whose: &str,
    ) -> Result<(), Error> {
        let Some(name) = names.into_iter().find(|name| tools.iter().all(|tool| tool.name != **name)) else {
            return Ok(());
        };
        let known = excerpt(&tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", "), 1000);
        Err(self.mistake(&format!("`{method}` names `{name}`, which is none of {whose} tools: {known}")))
    }

    fn mistake(&self, message: &str) -> Error {
        Error::new(ErrorKind::Config, format!("MCP server `{}`: {message}", self.server.endpoint.name))
    }
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Selection").field("server", &self.server).finish_non_exhaustive()
    }
}
