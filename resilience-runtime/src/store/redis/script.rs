//! The Lua scripts, and one call of one of them.

use std::sync::LazyLock;

use redis::{FromRedisValue, RedisResult, ToRedisArgs, Value};

use super::endpoint::Connection;

pub(super) struct Script {
    source: &'static str,
    hash: String,
}

macro_rules! script {
    ($file:literal) => {
        LazyLock::new(|| {
            let source = concat!(include_str!("prelude.lua"), include_str!($file));
            Script { source, hash: redis::Script::new(source).get_hash().to_owned() }
        })
    };
}

pub(super) static JOURNAL: LazyLock<Script> = script!("journal.lua");
pub(super) static SPENDING: LazyLock<Script> = script!("spending.lua");
pub(super) static FLEET: LazyLock<Script> = script!("fleet.lua");

#[derive(Clone)]
pub(super) struct Call {
    script: &'static Script,
    /// All in one slot.
    pub(super) keys: Vec<String>,
    arguments: Vec<Vec<u8>>,
    /// Running it twice does and answers what running it once does, so it may be sent again when its reply is lost.
    pub(super) is_idempotent: bool,
}

impl Call {
    /// `operation` names a function in the script.
    pub(super) fn new(script: &'static Script, operation: &str, keys: impl Into<Vec<String>>) -> Self {
        Self { script, keys: keys.into(), arguments: vec![operation.into()], is_idempotent: true }
    }

    /// A tuple or a slice adds each of its items, and `None` adds nothing.
    pub(super) fn with(mut self, arguments: impl ToRedisArgs) -> Self {
        arguments.write_redis_args(&mut self.arguments);
        self
    }

    pub(super) fn at_most_once(self) -> Self {
        Self { is_idempotent: false, ..self }
    }

    /// The key that says which node runs it.
    pub(super) fn key(&self) -> &str {
        self.keys.first().map_or("", String::as_str)
    }

    /// `asking` is for a node that an `ASK` has named.
    pub(super) async fn send<T: FromRedisValue>(&self, connection: &Connection, asking: bool) -> RedisResult<T> {
        match self.eval("EVALSHA", &self.script.hash, connection, asking).await {
            // Unlike SCRIPT LOAD, EVAL has keys, so a proxy takes it to the node that lacks the script.
            Err(error) if error.code() == Some("NOSCRIPT") => {
                self.eval("EVAL", self.script.source, connection, asking).await
            }
            reply => reply,
        }
    }

    async fn eval<T: FromRedisValue>(
        &self,
        verb: &str,
        script: &str,
        connection: &Connection,
        asking: bool,
    ) -> RedisResult<T> {
        let mut command = redis::cmd(verb);
        command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&self.arguments);
        if !asking {
            return connection.query(&command).await;
        }
        // `ASKING` holds for the next command only, so no other call's may come between them.
        let mut both = redis::pipe();
        both.cmd("ASKING").add_command(command).ignore_errors();
        let (asked, reply): (Value, Value) = both.query_async(&mut connection.commands.clone()).await?;
        asked.extract_error()?;
        Ok(redis::from_redis_value(reply.extract_error()?)?)
    }
}
