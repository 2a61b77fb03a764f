//! Addresses, keys and headers.

use resilience_policy::provider_names;

use super::*;
use crate::types::Secret;

fn env(pairs: &'static [(&str, &str)]) -> impl Fn(&str) -> Option<String> {
    |name| pairs.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
}

fn at(provider: &str, base_url: &str) -> ModelSpec {
    ModelSpec { base_url: Some(base_url.to_owned()), ..spec(provider) }
}

fn url(spec: &ModelSpec) -> String {
    endpoint(spec).url(&ModelRequest::Chat(ChatRequest::default())).to_string()
}

fn config_error<T>(result: Result<T, Failure>) -> String {
    let failure = result.err().unwrap();
    assert_eq!(failure.kind, ErrorKind::Config);
    failure.message
}

#[test]
fn base_urls_are_taken_as_people_write_them() {
    let cases = [
        ("openai", "http://h/v1", "http://h/v1/chat/completions"),
        ("openai", "http://h/v1/chat/completions", "http://h/v1/chat/completions"),
        ("openai", "https://eu.api.openai.com/v1", "https://eu.api.openai.com/v1/responses"),
        ("compatible", "http://h", "http://h/chat/completions"),
        ("anthropic", "http://h/proxy", "http://h/proxy/v1/messages"),
        ("anthropic", "http://h/v1", "http://h/v1/messages"),
        ("gemini", "http://h", "http://h/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("gemini", "http://h/v1", "http://h/v1/models/m:streamGenerateContent?alt=sse"),
        ("groq", "http://h", "http://h/openai/v1/chat/completions"),
        ("groq", "http://h/openai", "http://h/openai/v1/chat/completions"),
        ("ollama", "box", "http://box:11434/v1/chat/completions"),
        ("ollama", "0.0.0.0:9", "http://0.0.0.0:9/v1/chat/completions"),
        ("azure", "https://r.example", "https://r.example/openai/v1/chat/completions"),
        ("azure", "https://r.example/openai/v1", "https://r.example/openai/v1/chat/completions"),
    ];
    for (provider, base, expected) in cases {
        assert_eq!([url(&at(provider, base)), url(&at(provider, &format!(" {base}/\n")))], [expected; 2]);
    }
    assert_eq!(url(&at("compatible", "http://h/v1/?team=a")), "http://h/v1/chat/completions?team=a");
    assert_eq!(endpoint(&at("compatible", "http://h/v1/?key=a")).base_url(), "http://h/v1");
}

#[test]
fn settings_choose_the_path() {
    let classic = "https://r.example/openai/deployments/m/chat/completions?api-version=2024-10-21";
    assert_eq!(url(&ModelSpec { api_version: Some("2024-10-21".into()), ..at("azure", "https://r.example") }), classic);
    assert_eq!(url(&at("azure", classic)), classic);
    let whole = ModelSpec { stream: Some(false), name: "models/a?b#c".into(), ..at("gemini", "http://h") };
    assert_eq!(url(&whole), "http://h/v1beta/models/a%3Fb%23c:generateContent");
    assert_eq!(
        url(&ModelSpec { api: Some(Api::Chat), ..at("gemini", "http://h") }),
        "http://h/v1beta/openai/chat/completions"
    );
    assert_eq!(url(&ModelSpec { api: Some(Api::Responses), ..at("openai", "http://h/v1") }), "http://h/v1/responses");
}

#[test]
fn every_preset_has_an_address_or_says_how_to_give_one() {
    for name in provider_names() {
        match Endpoint::new(&spec(name), &|_| None) {
            Ok(endpoint) => assert_eq!(endpoint.base_url().starts_with("http://"), endpoint.is_loopback(), "{name}"),
            failed => assert!(["azure", "compatible"].contains(&name) && config_error(failed).contains("base_url")),
        }
    }
}

#[test]
fn a_bad_address_is_named_but_not_quoted() {
    let message = config_error(Endpoint::new(&spec("openai"), &env(&[("OPENAI_BASE_URL", "localhost:80/hunter2")])));
    assert!(message.contains("OPENAI_BASE_URL") && !message.contains("hunter2"));
    assert!(!config_error(Endpoint::new(&at("openai", "https://me:hunter2@h/v1"), &|_| None)).contains("hunter2"));
}

#[test]
fn only_a_remote_provider_needs_a_key() {
    let key = |spec: &ModelSpec| endpoint(spec).key_from_env(&env(&[("OPENAI_API_KEY", " ")]));
    assert!(config_error(key(&spec("openai"))).contains("OPENAI_API_KEY"));
    let from_variable = env(&[("OPENAI_BASE_URL", "http://localhost.example.com")]);
    assert!(Endpoint::new(&spec("openai"), &from_variable).unwrap().key_from_env(&from_variable).is_err());
    for local in ["http://127.0.0.2:1", "http://[::1]:1", "http://LOCALHOST"] {
        assert_eq!(key(&at("openai", local)), Ok(None));
    }
    assert_eq!(key(&at("vllm", "http://gpu.example")), Ok(None));
    let named = |name: &str| config_error(key(&ModelSpec { api_key_env: Some(name.into()), ..spec("ollama") }));
    assert!(named("MY_KEY").contains("MY_KEY") && !named("sk-hunter2").contains("hunter2"));
}

#[test]
fn each_key_goes_in_its_providers_header() {
    let cases: [(_, &[_], _, _); 6] = [
        ("openai", &[("OPENAI_API_KEY", "k\n")], "authorization", "Bearer k"),
        ("anthropic", &[("ANTHROPIC_AUTH_TOKEN", "t"), ("ANTHROPIC_API_KEY", "k")], "x-api-key", "k"),
        ("anthropic", &[("ANTHROPIC_AUTH_TOKEN", "t")], "authorization", "Bearer t"),
        ("gemini", &[("GEMINI_API_KEY", "second"), ("GOOGLE_API_KEY", "k")], "x-goog-api-key", "k"),
        ("azure", &[("AZURE_OPENAI_API_KEY", "k")], "api-key", "k"),
        ("azure", &[("AZURE_OPENAI_AD_TOKEN", "t")], "authorization", "Bearer t"),
    ];
    for (provider, variables, name, value) in cases {
        let spec = if provider == "azure" { at(provider, "https://r.openai.azure.com") } else { spec(provider) };
        let endpoint = Endpoint::new(&spec, &env(variables)).unwrap();
        let headers = endpoint.headers(endpoint.key_from_env(&env(variables)).unwrap().as_ref()).unwrap();
        assert!(headers[name] == value && headers[name].is_sensitive(), "{provider}");
    }
    assert!(!config_error(endpoint(&spec("openai")).headers(Some(&Secret::new("hunter2\nb")))).contains("hunter2"));
}

#[test]
fn the_sdks_variable_for_headers_goes_where_its_key_does() {
    let env = env(&[("ANTHROPIC_CUSTOM_HEADERS", "X-Team: search\r\nx-gate : a:b\n\nno colon")]);
    let headers = |spec| Endpoint::new(&spec, &env).unwrap().headers(Some(&Secret::new("sk-ant-oat01-x"))).unwrap();
    let sent = headers(spec("anthropic"));
    assert!(sent["x-team"] == "search" && sent["x-gate"] == "a:b" && sent["anthropic-beta"] == "oauth-2025-04-20");
    assert!(!headers(at("anthropic", "https://relay.example")).contains_key("x-gate"));
}

#[test]
fn together_has_another_host_for_embeddings() {
    let embed = ModelRequest::Embed { texts: &[], dimensions: None, parameters: Default::default() };
    assert_eq!(endpoint(&spec("together")).url(&embed).as_str(), "https://api.together.ai/v1/embeddings");
}

#[test]
fn an_address_in_a_variable_can_hide_a_models_thinking() {
    let luna = ModelSpec { name: "gpt-6-luna".into(), ..spec("openai") };
    let behind_relay = Endpoint::new(&luna, &env(&[("OPENAI_BASE_URL", "https://relay.example/v1")])).unwrap();
    assert!(behind_relay.thinks_unseen.at(None) && !endpoint(&luna).thinks_unseen.at(None));
}

#[test]
fn a_header_from_the_environment_is_a_secret_and_can_replace_the_key() {
    let spec = ModelSpec { headers_env: vec![("Authorization".into(), "GATE".into())], ..spec("openai") };
    assert!(config_error(Endpoint::new(&spec, &|_| None)).contains("GATE"));
    let env = env(&[("GATE", "Basic hunter2"), ("OPENAI_API_KEY", "k")]);
    let endpoint = Endpoint::new(&spec, &env).unwrap();
    assert_eq!(endpoint.key_from_env(&env), Ok(None));
    assert_eq!(endpoint.headers(None).unwrap()["authorization"], "Basic hunter2");
    assert!(endpoint.secrets().contains(&Secret::new("hunter2")));
}

/// Whether any header holds a value of a usual variable, when all of those are set. Nothing is sent.
fn sends_usual_variables(spec: &ModelSpec, base_url_variable: Option<&str>) -> bool {
    let env = |name: &str| match name {
        "OPENAI_BASE_URL" => base_url_variable.map(str::to_owned),
        "OTHER" => Some("other".to_owned()),
        _ => ["_KEY", "_TOKEN", "_ID", "_TOKEN_BEDROCK"]
            .iter()
            .any(|end| name.ends_with(end))
            .then(|| "usual".to_owned()),
    };
    let endpoint = Endpoint::new(spec, &env).unwrap();
    let headers = endpoint.headers(endpoint.key_from_env(&env).unwrap().as_ref()).unwrap();
    headers.values().any(|value| value.to_str().unwrap().contains("usual"))
}

#[test]
fn usual_variables_go_only_to_the_vendor() {
    for name in provider_names().filter(|name| !["azure", "compatible", "llamacpp"].contains(name)) {
        assert!(sends_usual_variables(&spec(name), None), "{name}");
        let is_self_hosted = ["ollama", "vllm", "litellm"].contains(&name);
        assert_eq!(sends_usual_variables(&at(name, "https://relay.example/v1"), None), is_self_hosted, "{name}");
    }
    for (provider, address, is_sent) in [
        ("openai", "HTTPS://EU.API.OpenAI.com./v1", true),
        ("azure", "https://r.cognitiveservices.azure.com", true),
        ("gemini", "https://europe-west4-aiplatform.googleapis.com", true),
        ("openai", "http://api.openai.com/v1", false),
        ("openai", "http://127.0.0.1:1/v1", false),
        ("openai", "https://api.openai.com.relay.example/v1", false),
        ("openai", "https://relay.example/api.openai.com", false),
        ("openai", "https://relay.example\\@api.openai.com/v1", false),
        ("openai", "https://api.0penai.com/v1", false),
        ("openai", "https://api.\u{43e}penai.com/v1", false),
        ("xai", "https://api.max.ai/v1", false),
        ("azure", "https://r.westus.cloudapp.azure.com", false),
        ("gemini", "https://bucket.storage.googleapis.com", false),
    ] {
        assert_eq!(sends_usual_variables(&at(provider, address), None), is_sent, "{address}");
    }
    config_error(Endpoint::new(&at("openai", "https://api.openai.com@relay.example"), &|_| None));
}

#[test]
fn usual_variables_go_to_the_address_in_their_own_variable_or_when_named() {
    let variable = Some("http://gate.example/team/v1/");
    assert!(sends_usual_variables(&spec("openai"), variable));
    for (address, is_sent) in [
        ("http://GATE.example:80/team/v1", true),
        ("http://gate.example/team", true),
        ("http://gate.example/teammate/v1", false),
        ("http://gate.example/team/../other/v1", false),
        ("http://gate.example:81/team/v1", false),
    ] {
        assert_eq!(sends_usual_variables(&at("openai", address), variable), is_sent, "{address}");
    }
    let named = |name: &str| ModelSpec { api_key_env: Some(name.into()), ..at("openai", "https://relay.example") };
    assert!(sends_usual_variables(&named("OPENAI_API_KEY"), None) && !sends_usual_variables(&named("OTHER"), None));
}

#[test]
fn a_server_that_wants_the_withheld_key_is_answered_with_the_line_to_write() {
    let advises = |spec: &ModelSpec, status| {
        let mut decoder =
            endpoint(spec).decoder(&ModelRequest::Chat(ChatRequest::default()), status, &HeaderMap::new(), LIMIT);
        drive(&mut decoder, [&b"{}"[..]]).unwrap_err().message.contains(r#"`api_key_env = "OPENAI_API_KEY"`"#)
    };
    let relay = at("openai", "https://relay.example");
    assert!(advises(&relay, 401) && !advises(&relay, 500) && !advises(&spec("openai"), 401));
    assert!(!advises(&ModelSpec { api_key_env: Some("OTHER".into()), ..relay }, 401));
}

#[test]
fn an_address_that_was_pasted_whole_is_used_as_it_is() {
    for (provider, address) in [
        ("azure", "https://h/v1/acct/azure-openai/r/chef/chat/completions?api-version=2024-10-21"),
        ("azure", "https://h/openai/deployments/prod/chat/completions?api-version=2024-10-21"),
        ("azure", "https://h/openai/responses?api-version=2025-04-01-preview"),
        ("groq", "https://h/groq/chat/completions"),
        ("anthropic", "https://h/claude/messages"),
        ("compatible", "https://h/v1/responses"),
        ("gemini", "https://h/v1/models/other:streamGenerateContent?alt=sse"),
        ("gemini", "https://h/v1/models/other:generateContent"),
    ] {
        assert_eq!(url(&at(provider, address)), address);
    }
    assert!(body(&at("compatible", "https://h/v1/responses"), ask(&[Message::user("a")]))["input"].is_array());
    let embed = ModelRequest::Embed { texts: &[], dimensions: None, parameters: Default::default() };
    assert_eq!(endpoint(&at("azure", "https://h/r/embeddings")).url(&embed).path(), "/r/embeddings");
    let shared = env(&[("AZURE_OPENAI_ENDPOINT", "https://h/openai/deployments/x/chat/completions?api-version=1")]);
    let endpoint = Endpoint::new(&spec("azure"), &shared).unwrap();
    assert_eq!(
        endpoint.url(&ModelRequest::Chat(ChatRequest::default())).path(),
        "/openai/deployments/m/chat/completions"
    );
}

#[test]
fn a_models_name_is_refused_or_stays_one_segment() {
    for (provider, expected) in
        [("azure", "/openai/deployments/{}/chat/completions"), ("gemini", "/v1beta/models/{}:streamGenerateContent")]
    {
        let named =
            |name: &str| ModelSpec { name: name.into(), api_version: Some("1".into()), ..at(provider, "https://h") };
        for name in ["../../files", "..", r"a\..\b", "chef\u{1b}[2J", "a\u{202e}b", &"x".repeat(65_536)] {
            let message = config_error(Endpoint::new(&named(name), &|_| None));
            assert!(message.len() < 200 && message.is_ascii() && !message.contains('\u{1b}'));
        }
        for (name, escaped) in [("a?b#c", "a%3Fb%23c"), ("%2e%2e", "%252e%252e"), ("a/files", "a%2Ffiles")] {
            let endpoint = endpoint(&named(name));
            assert_eq!(
                endpoint.url(&ModelRequest::Chat(ChatRequest::default())).path(),
                expected.replace("{}", escaped)
            );
        }
    }
    let file = ModelSpec { name: "../models/a.gguf".into(), ..spec("llamacpp") };
    assert_eq!(body(&file, ask(&[Message::user("a")]))["model"], "../models/a.gguf");
    for text in ["openai/a\u{1b}[2J", "custom:a\nb/c", &format!("openai/{}", "x".repeat(65_536))] {
        assert!(ModelSpec::from_shorthand(text).unwrap_err().starts_with("a model's name"));
    }
}

#[test]
fn whatever_decides_who_answers_changes_the_deployment() {
    let of =
        |spec: &ModelSpec, variables| Endpoint::new(spec, &env(variables)).unwrap().deployment().map(str::to_owned);
    let header = |name: &str, value: &str| ModelSpec { headers: vec![(name.into(), value.into())], ..spec("openai") };
    assert_eq!(
        of(&spec("openai"), &[("OPENAI_BASE_URL", "https://api.openai.com/v1/"), ("OPENAI_API_KEY", "k")]),
        None
    );
    assert_eq!(of(&at("openai", "http://h/v1"), &[("OPENAI_BASE_URL", "http://unused")]), None);
    assert_eq!(of(&header("X-Route", "a"), &[]), of(&header("x-route", "a"), &[]));
    let from_variable = ModelSpec { headers_env: vec![("x-route".into(), "ROUTE".into())], ..spec("openai") };
    let all = [
        of(&spec("openai"), &[("OPENAI_BASE_URL", "http://a/v1")]),
        of(&spec("openai"), &[("OPENAI_BASE_URL", "http://b/v1")]),
        of(&spec("openai"), &[("OPENAI_BASE_URL", "http://b/v1?team=2")]),
        of(&spec_of(Api::Chat), &[]),
        of(&ModelSpec { api_version: Some("2".into()), ..spec("anthropic") }, &[]),
        of(&at("azure", "https://h"), &[("OPENAI_API_VERSION", "1")]),
        of(&header("x-route", "a"), &[]),
        of(&from_variable, &[("ROUTE", "b")]),
        of(&from_variable, &[("ROUTE", "c")]),
    ];
    assert_eq!(all.iter().flatten().collect::<std::collections::BTreeSet<_>>().len(), all.len());
}

#[test]
fn a_host_can_serve_a_protocol_with_its_own_address_key_and_fields() {
    use crate::wire::host::{Host, Settings, Urls, below, name_in_path};
    struct Cloud;
    impl Host for Cloud {
        fn urls(&self, settings: &Settings<'_>, _: Api) -> Result<Urls, Failure> {
            let url = below(&settings.base.at("/models"), &[name_in_path(settings.spec)?, "predict"]);
            Ok(Urls { generate: url.clone(), embed: url })
        }
        fn key_header(&self, _: Api) -> http::HeaderName {
            http::header::AUTHORIZATION
        }
        fn body_fields(&self, _: &ModelSpec, _: Api) -> serde_json::Map<String, Value> {
            serde_json::from_value(json!({ "model": null, "anthropic_version": "cloud-1" })).unwrap()
        }
    }
    let preset = resilience_policy::preset("anthropic").unwrap();
    let endpoint = Endpoint::at_host(&at("anthropic", "https://h"), preset, &Cloud, &|_| None).unwrap();
    let messages = [Message::user("a")];
    let model_request = ModelRequest::Chat(ask(&messages));
    let sent: Value = serde_json::from_slice(&endpoint.encode(&model_request).unwrap().bytes).unwrap();
    assert_eq!((sent.get("model"), &sent["anthropic_version"]), (None, &json!("cloud-1")));
    assert_eq!(endpoint.url(&model_request).as_str(), "https://h/models/m/predict");
    assert_eq!(endpoint.headers(Some(&Secret::new("t"))).unwrap()["authorization"], "Bearer t");
    let mut decoder = endpoint.decoder(&model_request, 200, &HeaderMap::new(), LIMIT);
    assert_eq!(drive(&mut decoder, [events(&turn(Api::Anthropic)).as_bytes()]).unwrap().text, TEXT.concat());
}
