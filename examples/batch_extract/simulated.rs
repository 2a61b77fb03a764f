//! A provider that goes by keywords, takes its time, and is now and then overloaded.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply, Request};

use crate::{Ticket, Topic};

pub fn provider() -> FakeModel {
    let requests = AtomicUsize::new(0);
    FakeModel::from_fn(move |request| match requests.fetch_add(1, Ordering::Relaxed) % 10 {
        9 => Reply::status(503),
        _ => Reply::json(&guess(request)).after(Duration::from_millis(700)),
    })
}

fn guess(request: &Request) -> Ticket {
    let body = request.json();
    let last = body["messages"].as_array().and_then(|messages| messages.last());
    let text = last.and_then(|message| message["content"].as_str()).unwrap_or_default().to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    let topic = if mentions(&["charge", "invoice", "refund"]) {
        Topic::Billing
    } else if mentions(&["parcel", "deliver", "courier"]) {
        Topic::Delivery
    } else if mentions(&["broken", "leaks", "missing"]) {
        Topic::Product
    } else {
        Topic::Other
    };
    let after_order = text.split("order ").nth(1);
    let order_number = after_order.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    Ticket { topic, urgent: mentions(&["urgent", "today", "at once"]), order_number }
}
