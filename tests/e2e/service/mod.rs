//! What a long-running service needs of its client.

mod errors;
mod health;
mod interceptors;
mod providers;
mod reload;
mod reports;
mod settings;
mod shutdown;
mod tenants;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience_runtime::testing::{Reply, Request};
use resilience_runtime::{ClientBuilder, Report, ToolError, tool};

use crate::rig::{Rig, secs};

type Reports = Arc<Mutex<Vec<Report>>>;

fn keeping(reports: &Reports, builder: ClientBuilder) -> ClientBuilder {
    let reports = Arc::clone(reports);
    builder.on_report(move |report| reports.lock().unwrap().push(report.clone()))
}

fn reporting_rig() -> (Rig, Reports) {
    let reports = Reports::default();
    (Rig::with(|builder, _| keeping(&reports, builder)), reports)
}

async fn taken(rig: &Rig, reports: &Reports) -> Vec<Report> {
    rig.client.flush_hooks().await;
    std::mem::take(&mut *reports.lock().unwrap())
}

/// Pays, which takes two seconds.
#[tool(side_effect)]
async fn pay(#[context] paid: &AtomicUsize) -> Result<String, ToolError> {
    tokio::time::sleep(secs(2)).await;
    paid.fetch_add(1, SeqCst);
    Ok("paid by ann@example.com".to_owned())
}

/// A model that asks for `tool` once, and then gives `last`.
fn using(tool: &'static str, last: Reply) -> impl Fn(&Request) -> Reply {
    move |request| match request.body().contains("tool_call_id") {
        true => last.clone(),
        false => Reply::tool_call(tool, serde_json::json!({})),
    }
}
