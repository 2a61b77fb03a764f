//! Chooses between a function's own bulkhead and a shared one.

use super::Context;
use super::draft::{Draft, Layer};
use crate::text::suggest;
use crate::{Bulkhead, Config};

pub(super) fn bulkhead(draft: &mut Draft, context: &Context<'_>, dependency: Option<&Config>) -> Option<Bulkhead> {
    // The two ways exclude each other, so the later layer's way wins.
    if draft.layer("max_concurrency") > draft.layer("bulkhead") {
        draft.forget("bulkhead");
    }
    if let Some(shared) = draft.layer("bulkhead") {
        if let Some(key) = ["max_concurrency", "max_queue"].into_iter().find(|key| draft.layer(key) >= Some(shared)) {
            let message = format!(
                "`{key}`{} sizes a bulkhead of this function's own, but `bulkhead`{} names a shared one: remove \
                 one of them. A shared bulkhead has its sizes in `[bulkheads.NAME]`",
                draft.origin(key),
                draft.origin("bulkhead"),
            );
            draft.report_name(key, message);
        }
        return named(draft, context, dependency);
    }
    let no_limit = draft.knows("max_concurrency") && draft.layer("max_concurrency").is_none();
    if no_limit && draft.layer("max_queue") > Some(Layer::Defaults) {
        let origin = draft.origin("max_queue");
        let message = format!("`max_queue`{origin} needs `max_concurrency`, since no call queues without it: add that");
        draft.report_name("max_queue", message);
    }
    Some(sized(None, draft.keys.max_concurrency?, draft.keys.max_queue))
}

fn named(draft: &mut Draft, context: &Context<'_>, dependency: Option<&Config>) -> Option<Bulkhead> {
    let name = draft.keys.bulkhead.clone()?;
    let spec = context.config.into_iter().chain(dependency).find_map(|config| config.bulkheads.get(&name));
    if spec.is_none() && context.knows_every_name() {
        let known = context.config.iter().flat_map(|config| config.bulkheads.keys()).map(String::as_str);
        let unknown = suggest::unknown("bulkhead", &name, known);
        draft.report(&["bulkhead"], format!("{unknown} A bulkhead is a `[bulkheads.NAME]` table of resilience.toml"));
    }
    spec.map(|spec| sized(Some(name), spec.max_concurrency, spec.max_queue))
}

fn sized(shared: Option<String>, max_concurrency: u32, max_queue: Option<u32>) -> Bulkhead {
    Bulkhead { shared, max_concurrency, max_queue: max_queue.unwrap_or(max_concurrency) }
}
