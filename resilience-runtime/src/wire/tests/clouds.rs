//! The clouds' addresses, and where their credentials may go. Nothing is sent.

use super::*;
use crate::types::Secret;
use crate::wire::Cloud;

fn with(spec: &ModelSpec, variables: &[(&str, &str)]) -> Result<Endpoint, Failure> {
    Endpoint::new(spec, &|name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
}

fn bare(provider: &str, name: &str) -> ModelSpec {
    ModelSpec { provider: provider.into(), name: name.into(), ..ModelSpec::default() }
}

fn url(spec: &ModelSpec, variables: &[(&str, &str)]) -> String {
    match with(spec, variables) {
        Ok(endpoint) => endpoint.url(&ModelRequest::Chat(ChatRequest::default())).to_string(),
        Err(failure) => failure.message,
    }
}

#[test]
fn bedrocks_region_comes_from_the_table_then_the_variables_then_an_arn() {
    let arn = bare("bedrock", "arn:aws:bedrock:eu-west-3:1:application-inference-profile/a?b#c");
    assert_eq!(
        url(&arn, &[]),
        "https://bedrock-runtime.eu-west-3.amazonaws.com/model/\
         arn%3Aaws%3Abedrock%3Aeu-west-3%3A1%3Aapplication-inference-profile%2Fa%3Fb%23c/converse-stream"
    );
    let both = [("AWS_DEFAULT_REGION", "us-west-1"), ("AWS_REGION", " US-WEST-2\r\n")];
    assert!(url(&arn, &both).contains(".us-west-2.") && url(&spec("bedrock"), &both).contains(".us-east-1."));
    assert!(url(&bare("bedrock", "m"), &[]).contains("set AWS_REGION"));
    assert!(url(&arn, &[("AWS_REGION", "example.com/")]).starts_with("`AWS_REGION` must be"));
    assert!(
        url(&ModelSpec { api: Some(Api::Chat), ..spec("bedrock") }, &[]).ends_with(".com/openai/v1/chat/completions")
    );
}

#[test]
fn vertex_has_a_host_for_each_kind_of_location() {
    for (location, host) in [("global", "aiplatform"), ("eu", "aiplatform.eu.rep"), ("us-east5", "us-east5-aiplatform")]
    {
        let variables = [("GOOGLE_CLOUD_PROJECT", "p"), ("GOOGLE_CLOUD_LOCATION", location)];
        assert_eq!(
            url(&bare("vertex", "publishers/google/models/gemini-x"), &variables),
            format!(
                "https://{host}.googleapis.com/v1beta1/projects/p/locations/{location}/publishers/google/models/\
                 gemini-x:streamGenerateContent?alt=sse"
            )
        );
    }
    let anthropics = [("ANTHROPIC_VERTEX_PROJECT_ID", "q"), ("CLOUD_ML_REGION", "eu")];
    let claude = url(&bare("vertex", "Claude-x@1"), &anthropics);
    assert!(claude.ends_with("/v1/projects/q/locations/eu/publishers/anthropic/models/Claude-x@1:streamRawPredict"));
    assert!(url(&bare("vertex", "gemini-x"), &anthropics).contains("set GOOGLE_CLOUD_LOCATION"));
    assert!(url(&ModelSpec { name: "meta/llama".into(), ..spec("vertex") }, &[]).contains("the name alone"));
}

#[test]
fn a_machines_credentials_are_meant_only_for_its_cloud() {
    for (provider, address, is_meant) in [
        ("bedrock", "https://bedrock-runtime.eu-west-1.amazonaws.com/", true),
        ("bedrock", "https://bedrock-runtime-fips.us-gov-west-1.amazonaws.com", true),
        ("bedrock", "https://vpce-1-a.bedrock-runtime.eu-west-1.vpce.amazonaws.com", true),
        ("bedrock", "http://bedrock-runtime.eu-west-1.amazonaws.com", false),
        ("bedrock", "https://bedrock-runtime.s3.amazonaws.com", false),
        ("bedrock", "https://bedrock-runtime.s3-us-west-2.amazonaws.com", false),
        ("bedrock", "https://bedrock-runtime.s3.us-west-2.amazonaws.com", false),
        ("bedrock", "https://a1.execute-api.us-west-2.amazonaws.com", false),
        ("bedrock", "https://bedrock-runtime.us-west-2.amazonaws.com.relay.example", false),
        ("bedrock", "http://127.0.0.1:1", false),
        ("vertex", "https://us-east5-aiplatform.googleapis.com", true),
        ("vertex", "https://aiplatform.storage.googleapis.com", false),
        ("vertex", "https://relay.example", false),
    ] {
        let spec = ModelSpec { base_url: Some(address.into()), ..spec(provider) };
        assert_eq!(endpoint(&spec).cloud().is_some(), is_meant, "{address}");
        let in_variable = [("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", address), ("GOOGLE_VERTEX_BASE_URL", address)];
        assert!(with(&spec, &in_variable).unwrap().cloud().is_some(), "{address}");
    }
    let own_header = ModelSpec { headers: vec![("Authorization".into(), "Bearer t".into())], ..spec("vertex") };
    assert_eq!(endpoint(&own_header).cloud(), None);
    let private = "https://vpce-1.bedrock-runtime.eu-west-1.vpce.amazonaws.com";
    let private = ModelSpec { base_url: Some(private.into()), ..bare("bedrock", "m") };
    let signs_for = with(&private, &[("AWS_REGION", "us-east-1")]).unwrap().cloud().cloned();
    assert_eq!(signs_for, Some(Cloud::Aws { region: Some("eu-west-1".into()) }));
}

#[test]
fn without_a_key_the_error_names_the_feature() {
    for (provider, feature, is_on) in
        [("bedrock", "`aws`", cfg!(feature = "aws")), ("vertex", "`gcp`", cfg!(feature = "gcp"))]
    {
        match endpoint(&spec(provider)).key_from_env(&|_| None) {
            Ok(key) => assert!(is_on && key.is_none()),
            Err(failure) => assert!(!is_on && failure.message.contains(feature), "{failure:?}"),
        }
    }
}

#[test]
fn vertex_tells_a_key_from_a_token() {
    let headers = |key| endpoint(&spec("vertex")).headers(Some(&Secret::new(key))).unwrap();
    assert_eq!(headers("AIzaKey")["x-goog-api-key"], "AIzaKey");
    assert_eq!(headers("ya29.token")["authorization"], "Bearer ya29.token");
}

#[test]
fn answers_of_two_regions_or_projects_are_kept_apart() {
    let moved = [
        ModelSpec { region: Some("eu-west-1".into()), ..spec("bedrock") },
        ModelSpec { project: Some("other".into()), ..spec("vertex") },
    ];
    for moved in moved {
        assert_ne!(endpoint(&moved).deployment(), endpoint(&spec(&moved.provider)).deployment());
    }
}
