//! A reply of 10 MB against one of 1 MB, on each protocol.

use anyhow::{Context, Result, ensure};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Model};

use crate::rig::child::{self, Child};
use crate::rig::{Figures, Tenfold, on_one_thread};

pub const ROLE: &str = "decoder";
/// Left alone, glibc reuses the buffers for 1 MB but returns those for 10 MB to the kernel, so that only the larger
/// reply would pay for fresh pages.
const KEEP_FREED_MEMORY: &str = "glibc.malloc.trim_threshold=1000000000:glibc.malloc.mmap_threshold=33554432";
const MEGABYTE: usize = 1_000_000;
/// Has an escape and a character of two bytes, so that pieces end inside both.
const PHRASE: &str = "the café is open\n";
const SAMPLE_PHRASES: usize = 2000;

struct Shape {
    name: &'static str,
    streamed: bool,
    event_for_each_phrase: bool,
    /// How many bytes of the body arrive at a time.
    piece: usize,
}

const SHAPES: [Shape; 3] = [
    Shape { name: "small events", streamed: true, event_for_each_phrase: true, piece: 4096 },
    Shape { name: "one huge event", streamed: true, event_for_each_phrase: false, piece: 256 },
    Shape { name: "whole JSON", streamed: false, event_for_each_phrase: false, piece: 4096 },
];

pub fn run(figures: &mut Figures) -> Result<()> {
    let mut decoder = Child::start(child::command(&[], ROLE, &())?.env("GLIBC_TUNABLES", KEEP_FREED_MEMORY))?;
    for (case, times) in decoder.receive::<Vec<(String, Tenfold)>>()? {
        times.check(figures, &format!("{case}: 10 MB over 1 MB"));
    }
    Ok(())
}

pub fn decoder() -> Result<()> {
    child::end_with_parent();
    child::end_if_hung();
    let protocols = [
        ("Chat Completions", Model::new("openai", "bench").chat_api()),
        ("Responses", Model::new("openai", "bench").responses_api()),
        ("Anthropic", Model::new("anthropic", "bench")),
        ("Gemini", Model::new("gemini", "bench")),
    ];
    on_one_thread(async {
        let mut cases = Vec::new();
        for (protocol, model) in protocols {
            for shape in &SHAPES {
                let model = model.clone().stream(shape.streamed);
                let sample = Recording::make(&model, shape, SAMPLE_PHRASES).await?;
                let phrases = SAMPLE_PHRASES * MEGABYTE / sample.bytes;
                let small = Recording::make(&model, shape, phrases).await?;
                let large = Recording::make(&model, shape, 10 * phrases).await?;
                let times = Tenfold::measure([small, large], Recording::decode).await?;
                cases.push((format!("{protocol}, {}", shape.name), times));
            }
        }
        child::report(&cases)
    })
}

/// A client whose model plays back a body that was encoded beforehand, so that encoding it is not timed.
struct Recording {
    client: Client,
    text: String,
    bytes: usize,
}

impl Recording {
    async fn make(model: &Model, shape: &Shape, phrases: usize) -> Result<Self> {
        let fake = FakeModel::new([Reply::text(PHRASE)]);
        let client = Client::builder().model("a", model.clone()).fake("a", &fake).default_model("a").build()?;
        ask(&client).await?;
        let request = fake.requests().pop().context("the fake was not asked")?;

        let text = PHRASE.repeat(phrases);
        fake.script([Reply::text(&text).chunks(if shape.event_for_each_phrase { phrases } else { 1 })]);
        let server = fake.listen().await?;
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let again = http.post(server.origin() + request.path()).body(request.body().to_owned());
        let body = again.send().await?.error_for_status()?.bytes().await?;

        let content_type = if shape.streamed { "text/event-stream" } else { "application/json" };
        let bytes = body.len();
        fake.script([Reply::raw(200, content_type, body).chunks(bytes / shape.piece)]);
        Ok(Self { client, text, bytes })
    }

    async fn decode(&self) -> Result<()> {
        ensure!(ask(&self.client).await? == self.text, "the decoded text is not what was sent");
        Ok(())
    }
}

async fn ask(client: &Client) -> Result<String> {
    Ok(client.call("Go on.").send().await?.value)
}
