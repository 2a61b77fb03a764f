use resilience_runtime::rehearse::{Eval, EvalReport};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Error, ErrorKind, Model, Price, Rules, llm_call};
use serde_json::json;
use tokio::time::Instant;

use super::{assert_refused, dish, ms, two_models};

#[llm_call(model = "a", fallback = ["b"], retries = 0, hedge_after = "50ms", degrade = 2 * number)]
async fn double(number: u32) -> Result<u32, Error> {
    format!("Double {number}.")
}

/// `a` is always right. `b` is right, right when asked again, wrong, and down.
async fn scripted_eval() -> EvalReport {
    let said = |text: &str, after| Reply::text(text).after(ms(after)).usage(100, 10);
    let a = FakeModel::new([said("2", 100), said("4", 400), said("6", 300), said("8", 200)]);
    let b = FakeModel::new([said("2", 10), said("hm", 10), said("4", 10), said("7", 30), Reply::status(503)]);
    let client = Client::builder()
        .model("a", Model::from(&a).price(Price::per_million(10.0, 100.0)))
        .model("b", &b)
        .rules(Rules::new().require_fallback().require_degrade())
        .build()
        .unwrap();
    let eval = Eval::new(1..=4, |number| client.scope(double(number)), |number, doubled| *doubled == 2 * number);
    let report = eval.run().await.unwrap();
    assert_eq!((a.hits(), b.hits()), (4, 5));
    report
}

#[tokio::test(start_paused = true)]
async fn every_figure_is_right_with_no_help_from_hedge_fallback_or_degrade() {
    let report = scripted_eval().await;
    let (a, b) = (&report["a"], &report["b"]);
    assert_eq!((a.cases, a.pass_rate, a.repair_rate, a.p50, a.p99), (4, 1.0, 0.0, ms(200), ms(400)));
    assert_eq!((b.cases, b.pass_rate, b.repair_rate, b.p50, b.p99), (4, 0.5, 0.25, ms(10), ms(30)));
    assert_eq!((a.usage.input_tokens, b.usage.output_tokens), (400, 40));
    assert!((a.cost.unwrap() - 0.008).abs() < 1e-12 && b.cost.is_none());
    let failures: Vec<_> = b.failures.iter().map(|failed| (failed.case, failed.error.is_some())).collect();
    assert_eq!(failures, [(2, false), (3, true)]);
}

#[tokio::test(start_paused = true)]
async fn it_prints_a_table_and_serializes() {
    let report = scripted_eval().await;
    let table = "\
model  passed  pass rate  errors  repair rate  p50    p99    tokens  cost
a      4/4     100%       0       0%           200ms  400ms  440     0.008000
b      2/4     50%        1       25%          10ms   30ms   440     unknown

The first error of b, on case 3: overloaded: ";
    assert!(report.to_string().starts_with(table), "{report}");
    let b = &serde_json::to_value(&report).unwrap()["models"][1];
    assert_eq!([&b["pass_rate"], &b["p99_ms"], &b["cost"]], [&json!(0.5), &json!(30.0), &json!(null)]);
}

#[tokio::test(start_paused = true)]
async fn the_threshold_names_the_model_that_misses_it() {
    let report = scripted_eval().await;
    report.require(0.5).unwrap();
    let error = report.require(0.51).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOutput);
    assert!(error.to_string().ends_with("a pass rate of 51%: `b` passed 2/4"), "{error}");
    assert_refused(report.require(90.0), "write 0.9 for 90%");
    assert_refused(report.require(f64::NAN), "NaN");
}

#[tokio::test(start_paused = true)]
async fn a_model_that_is_down_is_asked_each_case_once_and_opens_no_breaker() {
    let (builder, a, _) = two_models();
    a.script([Reply::status(503)]);
    let client = builder.build().unwrap();
    let started = Instant::now();
    let report =
        Eval::new(["eggs"; 8], |case| client.scope(dish(case)), |_, _| true).models(["a"]).run().await.unwrap();
    assert_eq!((report.models.len(), report["a"].pass_rate, a.hits(), started.elapsed()), (1, 0.0, 8, ms(0)));
    a.script([Reply::text("a")]);
    assert_eq!(client.scope(dish("eggs")).await.unwrap(), "a");
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_for_and_is_not_the_models_latency() {
    let (builder, a, _) = two_models();
    let client = builder.model("a", Model::from(&a).requests_per_minute(2)).build().unwrap();
    let started = Instant::now();
    let report = Eval::new(["eggs"; 4], |case| client.scope(dish(case)), |_, _| true).run().await.unwrap();
    assert_eq!((report["a"].pass_rate, report["a"].p99), (1.0, ms(100)));
    assert!(started.elapsed() >= ms(60_000));
}

#[tokio::test(start_paused = true)]
async fn borrowed_cases_run_concurrently_and_keep_their_places() {
    let (builder, a, _) = two_models();
    a.script((1..=6).rev().map(|turn| Reply::text("a").after(ms(100 * turn))));
    let client = builder.build().unwrap();
    let cases: Vec<String> = ["a", "b", "a", "a", "b", "a"].map(String::from).into();
    let eval = Eval::new(&cases, |case| client.scope(dish(case)), |case, answer| answer == case);
    let report = eval.concurrency(3).run().await.unwrap();
    let failed: Vec<usize> = report["a"].failures.iter().map(|failed| failed.case).collect();
    assert_eq!((a.peak(), failed), (3, vec![1, 4]));
}

#[tokio::test(start_paused = true)]
async fn an_eval_that_would_measure_nothing_is_refused() {
    let client = two_models().0.build().unwrap();
    let eval = |count| Eval::new(vec!["eggs"; count], |case| client.scope(dish(case)), |_, _| true);
    assert_refused(eval(0).run().await, "set of cases is empty");
    assert_refused(eval(1).models(["c"]).run().await, "no model `c` in the chain, which has `a`, `b`");
    assert_refused(eval(1).models([""; 0]).run().await, "`models` is empty");
    assert_refused(eval(1).concurrency(0).run().await, "`concurrency` is 0");
}
