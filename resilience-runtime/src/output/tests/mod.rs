mod attributes;
mod corpus;
mod crossed;
mod lookalikes;
mod messes;
mod mixtures;
mod previews;
mod properties;
mod surroundings;
mod syntax;
mod typed;
mod types;
mod validation_errors;
mod values;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reader;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Recipe {
    #[schemars(length(min = 1))]
    title: String,
    #[schemars(range(min = 1, max = 240))]
    minutes: u32,
    #[schemars(length(min = 1))]
    ingredients: Vec<Ingredient>,
    /// How much skill it takes.
    difficulty: Difficulty,
    vegetarian: bool,
    note: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Ingredient {
    name: String,
    grams: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Difficulty {
    Easy,
    Medium,
    Hard,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Expr {
    Literal { value: i64 },
    Add { left: Box<Expr>, right: Box<Expr> },
    Multiply { left: Box<Expr>, right: Box<Expr> },
}

const TOAST: &str =
    r#"{"title":"Toast","minutes":15,"ingredients":[{"name":"bread"}],"difficulty":"easy","vegetarian":true}"#;

fn reader<T: JsonSchema>() -> Reader {
    Reader::new(schemars::schema_for!(T).as_value()).unwrap()
}

fn typed_reader<T: DeserializeOwned + JsonSchema>() -> Reader {
    Reader::of_type::<T>(schemars::schema_for!(T).as_value()).unwrap()
}

/// From the text to the user's value.
fn read<T: DeserializeOwned + JsonSchema>(text: &str) -> Option<T> {
    typed_reader::<T>().read(text, true).ok()?.json.deserialize().ok()
}

fn recipe(reader: &Reader, text: &str) -> Option<Recipe> {
    reader.read(text, true).ok().map(|reading| reading.json.deserialize().unwrap())
}

/// Each text reads as the JSON beside it.
#[track_caller]
fn assert_reads<T: JsonSchema>(cases: &[(&str, &str)]) {
    let reader = reader::<T>();
    for (text, expected) in cases {
        let expected: Value = serde_json::from_str(expected).unwrap();
        assert_eq!(reader.read(text, true).map(|reading| reading.json.to_value()), Ok(expected), "{text}");
    }
}

#[track_caller]
fn assert_refuses<T: JsonSchema>(texts: &[&str]) {
    let reader = reader::<T>();
    for text in texts {
        assert_eq!(reader.read(text, true).ok().map(|reading| reading.json.to_value()), None, "{text}");
    }
}
