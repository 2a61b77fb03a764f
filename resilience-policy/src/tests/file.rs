use super::*;
use crate::{Api, BulkheadSpec, ModelSpec, Price, Structured};

const SAMPLE: &str = include_str!("sample.toml");

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

#[test]
fn every_table_is_read() {
    let config = Config::parse(SAMPLE, "resilience.toml").unwrap();
    let main = &config.models["main"];
    assert_eq!(
        (main.provider.as_str(), main.api, main.structured),
        ("openai", Some(Api::Chat), Some(Structured::Json))
    );
    assert_eq!((main.stream, main.breaker.enabled), (Some(false), Some(false)));
    assert_eq!((main.timeout_first_token, main.requests_per_minute), (Some(time("90s")), Some(500)));
    assert_eq!(main.headers, pairs(&[("x-team", "kitchen")]));
    assert_eq!(main.headers_env, pairs(&[("x-gateway-token", "GATEWAY_TOKEN")]));
    assert_eq!(main.body, pairs(&[("top_p", "0.9"), ("route", r#"{"order":["a\"\u000a",16,true]}"#)]));
    assert_eq!(main.price, Some(Price { input: 0.15, output: 1.0, cached_input: None, cache_write: None }));
    assert_eq!(config.defaults.deadline, Some(time("45s")));
    assert_eq!(config.policies["batch"].bulkhead.as_deref(), Some("pool"));
    assert_eq!(config.bulkheads["pool"], BulkheadSpec { max_concurrency: 8, max_queue: None });
    assert_eq!((config.breaker.consecutive, config.breaker.window), (Some(1000), Some(10_000)));
    assert_eq!(config.retry_budget, Some(crate::RetryBudget { base: 20, ratio: 0.1 }));
    assert_eq!((config.limits.reply_bytes, config.limits.cache_bytes), (3 << 19, 4096));
    assert_eq!((config.store.url.as_deref(), config.store.retention), (Some("sqlite://Ledger.db"), time("30d")));
    assert_eq!(config.rules.max_deadline, Some(time("2m")));
}

#[test]
fn an_empty_file_is_the_default_configuration() {
    assert_eq!(Config::parse("", "resilience.toml"), Ok(Config::default()));
}

#[test]
fn a_file_saved_on_windows_reads_the_same_with_the_same_lines() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [SAMPLE.to_owned(), SAMPLE.replace("window", "windw")] {
        assert_eq!(Config::parse(&windows(&text), "f"), Config::parse(&text, "f"));
    }
}

#[test]
fn a_mistake_is_one_message_with_its_line_and_fix() {
    let model = |line: &str| format!("[models.a]\nprovider = 'openai'\nname = 'm'\n{line}");
    let cases: &[(&str, usize, &str)] = &[
        ("[breaker]\ncool_down = '1s'", 2, "`cooldown`"),
        ("[breaker]\nfailure_rate = 50", 2, "0 to 1"),
        ("[breaker]\ncooldown = 30", 2, "\"30s\""),
        ("[breaker]\ncooldown = 30s", 2, "TOML"),
        ("default =\u{a0}'a'", 1, "non-breaking space"),
        ("default = “a”", 1, "curly quote"),
        ("breaker = false", 1, "[breaker]"),
        ("default = 'a'\n[model.a]\nprovider = 'openai'", 2, "`models`"),
        ("default = 'a'", 1, "unknown model `a`"),
        ("deadline = '1s'", 1, "[defaults]"),
        ("\n[models.a]\nprovider = 'openai'", 2, "`name` is missing"),
        ("[models.a]\nprovder = 'openai'\nname = 'm'", 2, "`provider`"),
        ("[models.a]\nprovider = 'openai'\nmodel = 'm'", 3, "`name`"),
        ("[models.a]\nprovider = 'opnai'\nname = 'm'", 2, "`openai`"),
        ("[models]\na = 'openai/m'", 2, "[models.a]"),
        (&model("default = 'a'"), 4, "top of the file"),
        (&model("base_url = 'localhost:8080'"), 4, "http://"),
        (&model("base_url = 'http://localhost:80800'"), 4, "port"),
        (&model("api = 'response'"), 4, "`responses`"),
        (&model("timeout_frist_token = '3s'"), 4, "`timeout_first_token`"),
        (&model("requests_per_minute = 0"), 4, "from 1"),
        (&model("price = { input = 1 }"), 4, "`output` is missing"),
        (&model("price = { input = 1, ouptut = 1 }"), 4, "`output`"),
        (&model("headers = { 'x y' = 'z' }"), 4, "header"),
        (&model("headers = { x = \"a\\r\\nb\" }"), 4, "one line"),
        (&model("body = { top_p = inf }"), 4, "finite"),
        (&model("body = { stream = false }"), 4, "runtime"),
        (&model("[defaults]\nfallback = [\n'a',\n'aa',\n]"), 7, "`a`"),
        ("[defaults]\ntimeout_idle = '9s'\ndeadline = '5s'", 2, "longer than `deadline`"),
        ("[defaults]\nexempt = ['max_deadline']", 2, "attribute"),
        ("[policies.p]\nname = 'x'", 2, "attribute"),
        ("[policies.p]\nbulkhead = 'pool'", 2, "unknown bulkhead"),
        ("[bulkheads.pool]\nmax_queue = 1", 1, "`max_concurrency` is missing"),
        ("[limits]\nreply_bytes = 'lots'", 2, "16MiB"),
        ("[store]\nurl = 'mysql://127.0.0.1'", 2, "sqlite://"),
        ("[store]\nurl = 'memory'\nurl_env = 'URL'", 3, "keep one"),
        ("[rules]\nallowed_providers = [\n'antropic',\n]", 3, "`anthropic`"),
        ("[rules]\nrequire_fallback = 'yes'", 2, "`true`"),
    ];
    for (text, line, word) in cases {
        assert_says(&file_mistake(text), &[&format!("resilience.toml:{line}: "), word]);
    }
}

#[test]
fn all_mistakes_come_at_once_in_the_order_of_the_file() {
    let found = Config::parse("default = 'x'\n[rules]\nmax_attempts = 0\n[breaker]\nwindw = 3", "f").unwrap_err();
    assert_eq!(found.iter().map(|message| &message[..3]).collect::<Vec<_>>(), ["f:1", "f:3", "f:5"]);
}

#[test]
fn a_huge_or_deeply_nested_file_is_refused() {
    assert_says(&file_mistake(&" ".repeat(2 << 20)), &["1 MiB"]);
    assert_says(&file_mistake(&format!("default = {}", "[".repeat(100_000))), &["TOML"]);
}

#[test]
fn a_damaged_file_loads_or_is_refused_with_a_line() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let mut chars: Vec<char> = SAMPLE.chars().collect();
        let at = rng.usize(..chars.len());
        chars[at] = rng.choice(['é', '"', '[', '\n', '.', '0', '-', ' ', '=']).unwrap();
        match Config::parse(&String::from_iter(chars), "f") {
            Ok(config) => assert_eq!(config.check(), [""; 0]),
            Err(messages) => assert!(messages.iter().all(|message| message.starts_with("f:")), "{messages:?}"),
        }
    }
}

#[test]
fn a_configuration_built_in_code_meets_the_same_checks() {
    let mistake = |change: fn(&mut Config)| {
        let mut built = config("");
        change(&mut built);
        only(built.check())
    };
    assert_says(&mistake(|it| it.default = Some("aa".into())), &["`default`", "`a`"]);
    assert_says(&mistake(|it| it.store.lease = Duration::ZERO), &["[store]", "`lease`", "zero"]);
    assert_says(&mistake(|it| it.breaker.cooldown = Some(Duration::MAX)), &["[breaker]", "`cooldown`"]);
    assert_says(&mistake(|it| it.retry_budget.get_or_insert_default().ratio = f64::NAN), &["`ratio`"]);
    assert_says(&mistake(|it| it.defaults.retries = Some(u32::MAX)), &["[defaults]", "`retries`"]);
    assert_says(&mistake(|it| it.defaults.exempt.push(Default::default())), &["`exempt`"]);
    let nameless =
        |it: &mut Config| drop(it.models.insert("x".into(), ModelSpec { name: "m".into(), ..Default::default() }));
    assert_says(&mistake(nameless), &["[models.x]", "`provider`"]);
}
