//! Answers that are costly for their size: peak memory, many labels, and untagged enums that recurse.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use resilience_runtime::Client;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Basket, Shape, filled};
use crate::rig::child::{self, Child};
use crate::rig::{Bound, Figures, Tenfold, client_saying, kernel_status, on_one_thread};

pub const ROLE: &str = "repair-memory";

const MEMORY_SIZES: [usize; 2] = [400_000, 4_000_000];

/// Each is a `Basket`, with as many values for its length as that kind of text can have.
const DENSE: [Shape; 7] = [
    ("small objects", [r#"{"items":["#, r#"{"name":"","count":0},"#, r#"{"name":"","count":0}]}"#]),
    ("one-digit numbers", [r#"{"items":[],"x":["#, "0,", "0]}"]),
    ("nested lists", [r#"{"items":[],"x":["#, "[[[[[[[[0]]]]]]]],", "0]}"]),
    ("nested lists, repaired", ["```json\n{Items:[],x:[", "[[[[[[[[0]]]]]]]],", "]}\n```"]),
    ("nested objects, repaired", ["{items:[],x:[", "{a:{a:{a:0}}},", "]}"]),
    ("one key many times", ["{items:[],", "a:0,", "}"]),
    ("encoded in a string", [r#""{\"items\":[],\"x\":["#, "0,", r#"0]}""#]),
];

/// One of 1,000 labels, with the schema that schemars gives an enum whose variants have doc comments.
#[derive(Deserialize)]
struct Label(String);

impl JsonSchema for Label {
    fn schema_name() -> Cow<'static, str> {
        "Label".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let variant = |n| json_schema!({"description": "A topic.", "type": "string", "const": format!("topic_{n}")});
        json_schema!({"oneOf": (0..1000).map(variant).collect::<Vec<_>>()})
    }
}

/// The answers use the last variant, which serde reaches only after it has read `of` for the others.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Formula {
    Number(u8),
    Sum { of: Box<Formula>, plus: u8 },
    Named { of: Box<Formula>, by: String },
    Scaled { of: Box<Formula>, by: u8 },
}

pub fn run(figures: &mut Figures) -> Result<()> {
    for (index, (name, _)) in DENSE.iter().enumerate() {
        let peak = |size| Child::start(&mut child::command(&[], ROLE, &(index, size))?)?.receive::<f64>();
        let [small, large] = MEMORY_SIZES;
        let detail = format!("{:.1} at 400 kB", peak(small)? / small as f64);
        let what = format!("{name}: peak memory over 4 MB");
        figures.check(&what, peak(large)? / large as f64, Bound::AtMost(25.0), &detail);
    }
    on_one_thread(async {
        let prose = |bytes| filled(&["", "Let me weigh each of the topics in turn. ", "\ntopic_731"], bytes);
        let labels = tenfold([19_000, 190_000].map(prose), |label: &Label| label.0 == "topic_731");
        labels.await?.check(figures, "1,000 labels: 190 kB of prose over 19 kB");
        let chain = format!("{}7{}", r#"{"of":"#.repeat(36), r#","by":2}"#.repeat(36));
        let chains = [1, 10].map(|count| format!("[{}]", vec![chain.as_str(); count].join(",")));
        let is_scaled = |all: &Vec<Formula>| all.iter().all(|formula| matches!(formula, Formula::Scaled { .. }));
        tenfold(chains, is_scaled).await?.check(figures, "untagged, 36 deep: 5 kB over 0.5 kB");
        Ok(())
    })
}

async fn tenfold<T: DeserializeOwned + JsonSchema + Send + 'static>(
    answers: [String; 2],
    is_right: impl Fn(&T) -> bool,
) -> Result<Tenfold> {
    let [small, large] = answers.map(|answer| client_saying(move || answer.clone()));
    let read = async |client: &Client| {
        ensure!(is_right(&client.call::<T>("Go.").send().await?.value), "a wrong value was read");
        Ok(())
    };
    Tenfold::measure([small?, large?], read).await
}

/// Reports how many bytes one call adds to the peak of a fresh process.
pub fn measure_memory((index, size): (usize, usize)) -> Result<()> {
    child::end_with_parent();
    let (_, parts) = DENSE.get(index).context("there is no such answer")?;
    let added = on_one_thread(async {
        client_saying(|| r#"{"items":[]}"#.to_owned())?.call::<Basket>("Warm up.").send().await?;
        let before = kernel_status("VmRSS")?;
        client_saying(move || filled(parts, size))?.call::<Basket>("Go.").send().await?;
        Ok((kernel_status("VmHWM")? - before) * 1024.0)
    })?;
    child::report(&added)
}
