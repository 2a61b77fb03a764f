//! The way in for the targets in `fuzz/`. It exists only under `--cfg fuzzing`.

use http::HeaderMap;
use resilience_policy::{Api, ModelSpec};
use serde_json::{Value, json};

use crate::output;
use crate::wire::{ChatRequest, Endpoint, ModelRequest, Phase, Shape, ToolSpec};

/// The output parser, for one schema.
pub struct Reader(output::Reader, fn(&output::ValidJson));

impl Reader {
    pub fn new(schema: &Value) -> Self {
        Self(output::Reader::new(schema).expect("the schema compiles"), |_| {})
    }

    /// With the type's aliases. Each value is deserialized too, so that one which serde cannot finish is found.
    pub fn of_type<T: serde::de::DeserializeOwned>(schema: &Value) -> Self {
        Self(output::Reader::of_type::<T>(schema).expect("the schema compiles"), |json| _ = json.deserialize::<T>())
    }

    /// The value and how many kinds of repair it took, or the re-ask.
    pub fn read(&self, text: &str, local_repair: bool) -> Result<(Value, usize), String> {
        match self.0.read(text, local_repair).inspect(|reading| self.1(&reading.json)) {
            Ok(reading) => Ok((reading.json.to_value(), reading.repairs.len())),
            Err(invalid) => Err(invalid.re_ask(true)),
        }
    }

    pub fn so_far(&self, text: &str) -> Option<Value> {
        self.0.so_far(text)
    }
}

/// The decoders of one protocol.
pub struct Protocol {
    endpoint: Endpoint,
    parameters: Shape,
}

/// What the request was for.
#[derive(Clone, Copy)]
pub enum Request {
    Text,
    Tools,
    TwoVectors,
}

impl Protocol {
    /// Chat Completions, Responses, Anthropic, Gemini and Converse.
    pub fn all() -> [Self; 5] {
        let (chat, responses) = (Self::new("openai", Api::Chat), Self::new("openai", Api::Responses));
        [chat, responses, Self::new("anthropic", Api::Anthropic), Self::new("gemini", Api::Gemini), Self::converse()]
    }

    pub fn converse() -> Self {
        Self::new("bedrock", Api::Converse)
    }

    fn new(provider: &str, api: Api) -> Self {
        let (provider, region) = (provider.to_owned(), Some("us-east-1".to_owned()));
        let spec = ModelSpec { provider, name: "m".into(), api: Some(api), region, ..ModelSpec::default() };
        let endpoint = Endpoint::new(&spec, &|_| None).expect("a preset needs no further settings");
        Self { endpoint, parameters: Shape::new(json!({ "type": "object" })) }
    }

    /// Decodes a response as the driver does, and describes all that the driver would learn from it.
    pub fn decode<'a>(
        &self,
        request: Request,
        (status, headers): (u16, &HeaderMap),
        limit: usize,
        mut pieces: impl Iterator<Item = &'a [u8]>,
    ) -> String {
        let tools = [ToolSpec { name: "f", description: "", parameters: &self.parameters }];
        let model_request = match request {
            Request::Text => ModelRequest::Chat(ChatRequest::default()),
            Request::Tools => ModelRequest::Chat(ChatRequest { tools: &tools, ..ChatRequest::default() }),
            Request::TwoVectors => ModelRequest::Embed {
                texts: &[String::new(), String::new()],
                dimensions: None,
                parameters: Default::default(),
            },
        };
        let mut decoder = self.endpoint.decoder(&model_request, status, headers, limit);
        let mut shown = 0;
        let result = loop {
            match pieces.next().map(|piece| decoder.feed(piece)) {
                Some(Err(failure)) => break Err(failure),
                Some(Ok(decoded)) if decoded.phase != Phase::Ended => {
                    assert!(decoder.text().is_char_boundary(shown), "text that was shown has been taken back");
                    shown = decoder.text().len();
                }
                _ => break decoder.finish(),
            }
        };
        if let Ok(reply) = &result {
            assert!(reply.text.is_char_boundary(reply.answer_from), "the answer starts outside the text");
        }
        format!("{result:?} {:?} {:?}", decoder.usage(), decoder.take_request_id())
    }
}
