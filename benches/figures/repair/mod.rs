//! Local repair of 1 MB against 100 kB, on ordinary and awkward shapes.

pub mod limits;

use anyhow::{Result, ensure};
use resilience_runtime::{Client, Error, ErrorKind, llm_call};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::rig::{Figures, Tenfold, client_saying, on_one_thread};

const SIZES: [usize; 2] = [100_000, 1_000_000];
const BASKET: &str = r#"{"items": [{"name": "egg", "count": 2}]}"#;

#[derive(Deserialize, JsonSchema)]
struct Basket {
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    name: String,
    count: u32,
}

#[llm_call(model = "a", client = client, repairs = 0)]
async fn basket(client: &Client) -> Result<Basket, Error> {
    "Fill a basket."
}

/// Each answer is a head, a middle that is repeated to fill the size, and a tail.
type Shape = (&'static str, [&'static str; 3]);

const RECOVERED: [Shape; 5] = [
    ("valid JSON", [r#"{"items": ["#, r#"{"name": "egg", "count": 2}, "#, r#"{"name": "egg", "count": 2}]}"#]),
    ("loose syntax in a fence", ["Sure:\n```json\n{items: [\n", "{Name: 'egg', count: \"2\",}, // more\n", "]}\n```"]),
    ("long prose first", ["", "Eggs keep well, so I chose them. ", BASKET]),
    ("small candidates, one fits", ["", "See [1] and {x}. ", BASKET]),
    ("one value many times", ["", "{\"items\": [{\"name\": \"egg\", \"count\": 2}]}\n", ""]),
];

const REFUSED: [Shape; 6] = [
    ("open brackets", ["", "[", ""]),
    ("open objects", ["", r#"{"items": "#, ""]),
    ("open brackets in prose", ["", "see [ or { then ", ""]),
    ("open quotes and comments", ["", "{'a /* [\" ", ""]),
    ("small candidates, none fits", ["", r#"{"items": 1} "#, ""]),
    ("cut off", [r#"{"items": ["#, r#"{"name": "egg", "count": 2}, "#, r#"{"name": "egg", "count": 2"#]),
];

pub fn run(figures: &mut Figures) -> Result<()> {
    on_one_thread(async {
        for (shapes, has_one_reading) in [(RECOVERED.as_slice(), true), (REFUSED.as_slice(), false)] {
            for (name, parts) in shapes {
                let [small, large] = SIZES.map(|size| {
                    let answer = filled(parts, size);
                    client_saying(move || answer.clone())
                });
                let read = async |client: &Client| {
                    ensure!(is_recovered(client).await? == has_one_reading, "`{name}` had the wrong outcome");
                    Ok(())
                };
                Tenfold::measure([small?, large?], read).await?.check(figures, &format!("{name}: 1 MB over 100 kB"));
            }
        }
        Ok(())
    })?;
    limits::run(figures)
}

fn filled([head, middle, tail]: &[&str; 3], size: usize) -> String {
    [*head, &middle.repeat(size / middle.len()), tail].concat()
}

async fn is_recovered(client: &Client) -> Result<bool> {
    match basket(client).await {
        Ok(Basket { items }) => {
            ensure!(items.last().is_some_and(|item| item.name == "egg" && item.count == 2), "a wrong value was read");
            Ok(true)
        }
        Err(error) if error.kind() == ErrorKind::InvalidOutput => Ok(false),
        Err(error) => Err(error.into()),
    }
}
