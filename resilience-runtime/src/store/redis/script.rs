//! The Lua scripts, and one call of one of them.

use std::sync::LazyLock;

use redis::{FromRedisValue, RedisResult, ToRedisArgs};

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

pub(super) struct Call {
    script: &'static Script,
    keys: Vec<String>,
    arguments: Vec<Vec<u8>>,
}

impl Call {
    /// `operation` names a function in the script.
    pub(super) fn new(script: &'static Script, operation: &str, keys: impl Into<Vec<String>>) -> Self {
        Self { script, keys: keys.into(), arguments: vec![operation.into()] }
    }

    /// A tuple or a slice adds each of its items, and `None` adds nothing.
    pub(super) fn with(mut self, arguments: impl ToRedisArgs) -> Self {
        arguments.write_redis_args(&mut self.arguments);
        self
    }

    pub(super) async fn send<T: FromRedisValue>(&self, connection: &Connection) -> RedisResult<T> {
        match self.eval("EVALSHA", &self.script.hash, connection).await {
            // Unlike SCRIPT LOAD, EVAL has keys, so a proxy takes it to the node that lacks the script.
            Err(error) if error.code() == Some("NOSCRIPT") => self.eval("EVAL", self.script.source, connection).await,
            reply => reply,
        }
    }

    async fn eval<T: FromRedisValue>(&self, verb: &str, script: &str, connection: &Connection) -> RedisResult<T> {
        let mut command = redis::cmd(verb);
        command.arg(script).arg(self.keys.len()).arg(&self.keys).arg(&self.arguments);
        command.query_async(&mut connection.commands.clone()).await
    }
}
