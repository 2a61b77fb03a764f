//! Types that between them use each kind of schema. No field is read.

#![expect(dead_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use schemars::{JsonSchema, Schema, schema_for};
use serde::Deserialize;
use serde_json::Value;

/// `seed.py` counts on this order.
pub fn schemas() -> [Schema; 12] {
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
        schema_for!(Option<Headline>),
        schema_for!(BTreeMap<u8, BTreeSet<Option<String>>>),
    ]
}

/// Its fields are optional and named like a schema's keywords.
#[derive(JsonSchema)]
struct Headline {
    title: Option<String>,
    description: Option<String>,
}

/// Read as a Rust type, after those of `schemas`.
#[derive(Deserialize, JsonSchema)]
pub struct Order {
    #[serde(alias = "number")]
    id: u8,
    total: Option<Formula>,
    #[serde(flatten)]
    timer: Timer,
}

#[derive(Deserialize, JsonSchema)]
pub struct Timer {
    #[serde(alias = "time")]
    #[schemars(range(max = 60))]
    minutes: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Formula {
    Number(u8),
    Sum { of: Box<Formula>, plus: u8 },
    Scaled { of: Box<Formula>, by: u8 },
    Pair(Box<Formula>, Box<Formula>),
    Many(Vec<Formula>),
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
