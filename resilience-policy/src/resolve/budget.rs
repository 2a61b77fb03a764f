//! `budget` and `max_cost`, which hold only if the worst case of every request can be known.

use super::Context;
use super::draft::Draft;
use crate::text::{shown, suggest};
use crate::{BudgetSpec, Link, ListPrices, Mode, Tokens};

/// What a call may spend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CostLimits {
    pub budget: Option<(String, BudgetSpec)>,
    pub max_cost: Option<f64>,
    /// The user's bound on input that cannot be estimated.
    pub max_input_tokens: Option<u32>,
}

pub(super) fn limits(draft: &mut Draft, context: &Context<'_>) -> CostLimits {
    let budget = draft.keys.budget.clone().and_then(|name| {
        let found = context.config.and_then(|config| config.budgets.get(&name));
        if found.is_none() && context.knows_every_name() {
            let known = context.config.iter().flat_map(|config| config.budgets.keys()).map(String::as_str);
            let (unknown, origin) = (suggest::unknown("budget", &name, known), draft.origin("budget"));
            draft.report(
                &["budget"],
                format!("{unknown} A budget is a `[budgets.NAME]` table of resilience.toml{origin}"),
            );
        }
        Some((name, *found?))
    });
    CostLimits { budget, max_cost: draft.keys.max_cost, max_input_tokens: draft.keys.max_input_tokens }
}

/// Reports whatever leaves the cost of a request open.
pub(super) fn check_chain(draft: &mut Draft, chain: &[Link], mode: Mode) {
    let key = match (&draft.keys.budget, draft.keys.max_cost) {
        (Some(_), _) => "budget",
        (None, Some(_)) => "max_cost",
        (None, None) => return,
    };
    let limit = format!("`{key}`{}", draft.origin(key));
    if mode != Mode::Embed && draft.keys.max_tokens.is_none() && draft.knows("max_tokens") {
        let fix = "add one, as in `max_tokens = 1024`";
        draft.report(&[key], format!("{limit} needs `max_tokens`, or an answer could cost any amount: {fix}"));
    }
    for link in chain {
        let Some(spec) = link.spec.as_ref().ok().filter(|spec| spec.price.is_none()) else { continue };
        if link.list_prices != ListPrices::Never && spec.listed_cost(Tokens::default()).is_some() {
            if link.list_prices == ListPrices::ForReports {
                let model = shown(&link.label);
                draft.report(&[key], format!("{limit} would mix currencies on `{model}`, since {}", ListPrices::MIXED));
            }
            continue;
        }
        let table =
            if link.label.contains('/') { "a `[models.NAME]` table for it" } else { "its table or its `Model`" };
        let message = format!(
            "{limit} needs a price for every model, and `{}` has none: write \
             `price = {{ input = 3.0, output = 15.0 }}`, for a million tokens, in {table}",
            shown(&link.label)
        );
        draft.report(&[key], message);
    }
}
