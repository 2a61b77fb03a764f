//! Types that between them use each kind of schema. Only their schemas are needed, so no field is read.

#![expect(dead_code)]

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use schemars::{JsonSchema, Schema, schema_for};
use serde_json::Value;

/// `seed.py` counts on this order.
pub fn schemas() -> [Schema; 10] {
    [
        schema_for!(Recipe),
        schema_for!(Vec<Ingredient>),
        schema_for!(Difficulty),
        schema_for!(i64),
        schema_for!(Option<bool>),
        schema_for!(Expr),
        schema_for!(Untagged),
        schema_for!(BTreeMap<String, Result<f32, String>>),
        schema_for!((String, u8, Difficulty)),
        schema_for!(Open),
    ]
}

#[derive(JsonSchema)]
struct Recipe {
    #[schemars(length(min = 1))]
    title: String,
    #[schemars(range(min = 1, max = 240))]
    minutes: u32,
    #[schemars(length(min = 1))]
    ingredients: Vec<Ingredient>,
    difficulty: Difficulty,
    vegetarian: bool,
    note: Option<String>,
}

#[derive(JsonSchema)]
struct Ingredient {
    name: String,
    grams: Option<f64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Difficulty {
    Easy,
    Medium,
    Hard,
}

#[derive(JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Expr {
    Literal { value: i64 },
    Add { left: Box<Expr>, right: Box<Expr> },
}

#[derive(JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Short { a: u8 },
    Long { a: u8, cook_time: Option<u8> },
    Address(Ipv4Addr),
    Count(u8),
    Many(Vec<Untagged>),
}

#[derive(JsonSchema)]
struct Open {
    name: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}
