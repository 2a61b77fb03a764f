//! Types of every form that schemars writes, each with a value.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::wire::Shape;

#[derive(Default, JsonSchema, Serialize)]
pub(super) struct Recipe {
    reasoning: String,
    #[schemars(length(max = 80))]
    title: String,
    r#type: Option<bool>,
    properties: Vec<Step>,
    /// Cooking included.
    #[schemars(range(max = 240))]
    minutes: u32,
    /// The last step.
    format: Step,
    #[serde(default)]
    default: f64,
    answer: Option<Step>,
}

#[derive(Default, JsonSchema, Serialize)]
struct Step {
    #[schemars(regex(pattern = r"^(?!x).*$"))]
    text: String,
    tags: BTreeSet<Heat>,
}

#[derive(Default, JsonSchema, Serialize, PartialEq, Eq, PartialOrd, Ord)]
enum Heat {
    #[default]
    Low,
    /// Smoking.
    High,
}

#[derive(JsonSchema, Serialize, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    Left,
    #[expect(dead_code)]
    Right,
}

#[derive(JsonSchema, Serialize)]
enum External {
    Unit,
    Newtype(u8),
    Struct { a: i64 },
}

#[derive(JsonSchema, Serialize)]
#[serde(tag = "kind", deny_unknown_fields)]
enum Internal {
    Unit,
    Step(Step),
    Struct { a: i64 },
}

#[derive(JsonSchema, Serialize)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    One(Heat),
}

#[derive(JsonSchema, Serialize)]
#[serde(untagged)]
enum Untagged {
    Number(f32),
    Nested(Vec<Untagged>),
}

#[derive(JsonSchema, Serialize)]
struct Flattened {
    id: u8,
    #[serde(flatten)]
    first: Adjacent,
    #[serde(flatten)]
    second: Internal,
}

#[derive(JsonSchema, Serialize)]
struct Tree {
    children: Vec<Tree>,
}

#[derive(JsonSchema, Serialize)]
struct Chain {
    next: Option<Box<Chain>>,
}

#[derive(JsonSchema, Serialize)]
#[schemars(rename = "Größe/cm")]
struct Escaped {
    size: u8,
}

#[derive(JsonSchema, Serialize)]
struct Empty {}

pub(super) struct Sample {
    pub(super) shape: Shape,
    pub(super) value: Value,
    /// The dialects that can express it: OpenAI, Anthropic and Gemini, by initial.
    pub(super) exact_in: &'static str,
}

fn sample<T: JsonSchema + Serialize>(value: T, exact_in: &'static str) -> Sample {
    Sample { shape: super::shape::<T>(), value: json!(value), exact_in }
}

pub(super) fn samples() -> Vec<Sample> {
    let flattened = || Flattened { id: 1, first: Adjacent::One(Heat::Low), second: Internal::Step(Step::default()) };
    vec![
        sample(Recipe::default(), "OAG"),
        sample(vec![Recipe::default()], "OAG"),
        sample(7_u8, "OAG"),
        sample(Some('c'), "OAG"),
        sample(Some(Step::default()), "OAG"),
        sample(Heat::High, "OAG"),
        sample(Some(Heat::Low), "OAG"),
        sample(std::net::Ipv4Addr::LOCALHOST, "OAG"),
        sample([External::Unit, External::Newtype(1), External::Struct { a: 1 }], "OAG"),
        sample([Internal::Unit, Internal::Step(Step::default()), Internal::Struct { a: 1 }], "OAG"),
        sample([flattened()], "OAG"),
        sample(flattened(), "OAG"),
        sample([Escaped { size: 1 }], "OAG"),
        sample([Empty {}], "G"),
        sample(Empty {}, "OAG"),
        sample(Chain { next: Some(Box::new(Chain { next: None })) }, "OG"),
        sample(Tree { children: vec![Tree { children: vec![] }] }, "O"),
        sample(Untagged::Nested(vec![Untagged::Number(1.5)]), "O"),
        sample(BTreeMap::from([("a".to_owned(), Step::default())]), "G"),
        sample(vec![BTreeMap::from([(1_u8, true)])], "G"),
        sample(BTreeMap::from([(Side::Left, 1_u8)]), "AG"),
        sample((1_u8, Heat::Low), "G"),
        sample(vec![json!({ "any": [1] })], "G"),
        sample([[[[[[[[[[[1_u8]]]]]]]]]]], "AG"),
    ]
}
