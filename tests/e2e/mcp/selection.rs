//! Filters, names and marks.

use resilience_runtime::{Decision, DynamicTool};

use super::*;

async fn serving(tools: &str) -> (Scripted, mcp::Server) {
    let scripted = Scripted::stateless();
    scripted.set("tools", tools);
    let server = scripted.listen().http().connect().await.unwrap();
    (scripted, server)
}

async fn names(selection: mcp::Selection) -> Vec<String> {
    selection.list().await.unwrap().iter().map(DynamicTool::name).map(str::to_owned).collect()
}

async fn mistake(selection: mcp::Selection) -> Error {
    let error = selection.list().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    error
}

#[tokio::test]
async fn every_page_is_read_and_filters_and_a_prefix_apply() {
    let (scripted, server) = serving("a b c c d e f g").await;
    assert_eq!(names(server.tools()).await, ["a", "b", "c", "d", "e", "f", "g"]);
    assert_eq!(names(server.tools().only(["g", "a"]).only(["b"]).except(["b"]).prefix("my_")).await, ["my_a", "my_g"]);
    assert!(names(server.tools().only([""; 0])).await.is_empty());
    scripted.set("tools", "h");
    assert_eq!(names(server.tools()).await, ["h"]);
}

#[tokio::test]
async fn a_list_without_end_is_refused() {
    let scripted = Scripted::new();
    scripted.set("endless", "");
    assert_has(scripted.stdio().connect().await.unwrap_err(), "1000 pages");
}

#[tokio::test]
async fn names_that_providers_refuse_are_mapped_and_the_server_gets_its_own() {
    let long = "x".repeat(70);
    let (scripted, server) = serving(&format!("files.read 2fa {long}a {long}b 查询")).await;
    let (names, start) = (names(server.tools()).await, "x".repeat(55));
    assert_eq!(
        names,
        ["files_read", "_2fa", &format!("{start}_6e42a575"), &format!("{start}_d6fc6fd3"), "___bcd6771e"]
    );
    let tools = server.tools().prefix("fs.").read_only(["files.read"]).list().await.unwrap();
    assert_eq!(Agent::new().told(&tools, "fs_files_read").await, "files.read got {}");
    assert_eq!(scripted.runs(), ["files.read"]);
}

#[tokio::test]
async fn a_clash_or_an_unusable_schema_is_an_error_that_gives_the_way_out() {
    let (_scripted, server) = serving("a.b a_b bad_schema").await;
    assert_has(mistake(server.tools()).await, "`a.b` and `a_b` would both be `a_b`; `rename` one");
    let renamed = server.tools().prefix("my_").rename("a.b", "dotted");
    assert_has(mistake(renamed.clone()).await, r#"`except(["bad_schema"])` leaves it out"#);
    assert_eq!(names(renamed.except(["bad_schema"])).await, ["dotted", "my_a_b"]);
    assert_has(mistake(server.tools().only(["a.b"]).rename("a.b", "a b")).await, "providers refuse");
}

#[tokio::test]
async fn a_filter_or_a_mark_that_names_no_tool_is_an_error() {
    let (_scripted, server) = serving("pay look").await;
    let tools = || server.tools().prefix("my_");
    for (selection, message) in [
        (tools().only(["Pay"]), "`only` names `Pay`, which is none of the server's tools: pay, look"),
        (tools().except(["pays"]), "`except` names `pays`"),
        (tools().rename("pays", "spend"), "`rename` names `pays`"),
        (tools().read_only(["looks"]), "`read_only` names `looks`"),
        (tools().repeatable(["pays"]), "`repeatable` names `pays`"),
        (tools().needs_approval(["my_pay"]), "`needs_approval` names `my_pay`"),
        (tools().needs_approval_if("pays", |_| true), "`needs_approval_if` names `pays`"),
        (tools().only(["pay"]).needs_approval(["look"]), "`look`, which is none of the chosen tools: pay"),
        (tools().timeout(Duration::MAX), "`timeout`"),
    ] {
        assert_has(mistake(selection).await, message);
    }
}

#[tokio::test]
async fn only_the_application_can_make_a_tool_read_only_or_repeatable() {
    let (scripted, server) = serving("pay look click die").await;
    let (agent, tools) = (Agent::new(), server.tools().read_only(["look", "die"]).repeatable(["click"]));
    let tools = tools.list().await.unwrap();
    for tool in ["pay", "look", "click"] {
        agent.steps(&tools, tool, &[(tool, json!({})), (tool, json!({}))]).await.unwrap();
    }
    assert_eq!(scripted.runs(), ["pay", "look", "look", "click", "click"]);
    assert_has(agent.told(&tools, "die").await, "the connection broke");
    assert!(agent.client.in_doubt().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_optional_argument_stays_optional_for_a_model_with_strict_tools() {
    let (_scripted, server) = serving("look").await;
    let agent = Agent::new();
    agent.told(&all_tools(Ok(server)).await, "look").await;
    let function = &agent.model.requests()[0].json()["tools"][0]["function"];
    assert_eq!(function["description"], "Does look.");
    assert_eq!(function["parameters"]["properties"]["count"]["type"], "integer");
    assert_eq!((function["parameters"].get("required"), function.get("strict")), (None, None));
}

#[tokio::test]
async fn a_marked_tool_reaches_the_server_only_after_approval_and_then_once() {
    let (scripted, server) = serving("pay look").await;
    let tools = || server.tools().prefix("my_").read_only(["look"]);
    let conditional = tools().needs_approval_if("pay", |arguments| arguments["count"].as_i64() > Some(100));
    let calls = [("my_look", json!({})), ("my_pay", json!({"count": 500}))];
    for selection in [tools().needs_approval(["pay"]), tools().side_effects_need_approval(), conditional.clone()] {
        let (agent, tools) = (Agent::new(), selection.list().await.unwrap());
        scripted.set("log", "");
        assert_eq!(agent.steps(&tools, "order 1", &calls).await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
        assert_eq!(scripted.runs(), ["look"]);
        let pending = agent.client.approvals().await.unwrap().remove(0);
        agent.client.decide(&pending.id, Decision::approve("ada")).await.unwrap();
        for _ in 0..2 {
            assert_eq!(agent.steps(&tools, "order 1", &calls).await.unwrap(), r#"pay got {"count":500}"#);
        }
        assert_eq!(scripted.runs(), ["look", "pay"]);
    }
    let small = Agent::new().run(&conditional.list().await.unwrap(), "my_pay", json!({"count": 5})).await;
    assert_eq!(small.unwrap(), r#"pay got {"count":5}"#);
}
