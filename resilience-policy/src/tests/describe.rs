use super::*;

#[test]
fn the_worst_case_counts_every_kind_of_request() {
    let worst = |f: Function| f.policy().worst_case_requests();
    assert_eq!(worst(function("")), 4);
    assert_eq!(worst(function("model = 'a'").embed()), 3);
    assert_eq!(worst(function("fallback = ['b', 'c'], hedge_after = '1s'")), 12 + 2);
    assert_eq!(worst(function("fallback = ['b'], max_steps = 5").tools()), 5 * 8);
    assert_eq!(worst(function("fallback = ['b'], when_busy = 'wait', deadline = '61s'")), 8 + 2 * 3);
}

#[test]
fn the_description_gives_the_chain_the_clocks_and_the_worst_case() {
    let text = function("fallback = ['groq/m'], timeout_first_token = '3s', cache = '1h'").policy().describe();
    let first = "| `a` (`openai/model-a`) | 2s | 3s | 15s | no limit | 2 |";
    assert_says(&text, &[first, "| `groq/m` |", "reused for 1h", "8 requests and 600 seconds"]);
}

#[test]
fn a_models_name_cannot_break_out_of_its_cell() {
    let text = function(r#"model = "openai/a|`b <c>""#).policy().describe();
    assert_says(&text, &[r"| `openai/a\| b <c>` |"]);
}

#[test]
fn a_deadline_that_is_an_expression_gets_no_figure() {
    let text = function("when_busy = 'wait'").policy().describe_with(&["deadline"]);
    assert_says(&text, &["4 requests, plus one for each model and cooldown, within the deadline that the call gives"]);
}
