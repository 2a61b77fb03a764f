use resilience_runtime::testing::Reply;

use super::scripted;

/// The names that an expansion might use, taken for other things.
mod crowded {
    #![allow(dead_code, non_camel_case_types, non_upper_case_globals)]

    use resilience_runtime::{Error, llm_call, tool};

    struct Result;
    struct Option;
    struct Some;
    struct Vec;
    struct Box;
    mod core {}
    mod serde {}
    const SITE: &str = "site";
    const call: &str = "call";
    const value: &str = "value";

    const fn path() -> &'static str {
        "path"
    }

    #[tool(read_only)]
    async fn lookup(arguments: u32, key: u32, result: u32) -> u32 {
        tokio::task::yield_now().await;
        arguments + key + result
    }

    #[llm_call(tools = [lookup], system = keys, degrade = __error)]
    pub async fn ask(__call: &str, __error: u32, keys: &str) -> ::core::result::Result<u32, Error> {
        format!("{SITE} {call} {value} {} {__call}", path())
    }
}

#[tokio::test]
async fn generated_names_never_meet_the_users() {
    let sum = serde_json::json!({"arguments": 1, "key": 2, "result": 3});
    let (client, fake) = scripted([Reply::tool_call("lookup", sum), Reply::text("6")]);
    assert_eq!(client.scope(crowded::ask("mine", 0, "system")).await.unwrap(), 6);
    assert!(fake.requests()[0].body().contains("site call value path mine"));
    assert_eq!(super::last_message(&fake.requests()[1].json()), "6");
}
