//! Every kind of output type under every kind of repair, alone and in pairs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use fastrand::Rng;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Difficulty, Expr, Ingredient, typed_reader, values};
use crate::types::wrapping;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Contact {
    email: Option<String>,
    age: Option<u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Flattened {
    cook_time: u8,
    #[serde(flatten)]
    contact: Contact,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Count(u32),
    Pair { left: Box<Untagged>, right: Box<Untagged> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Documented {
    /// No heat.
    Raw,
    /// In degrees.
    Oven(u16),
    /// On the hob.
    Boiled,
}

/// A departure from JSON that changes no data.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Syntax {
    None,
    SingleQuotes,
    CurlyQuotes,
    TripleQuotes,
    BareKeys,
    MissingColons,
    EqualsSigns,
    MissingCommas,
    TrailingCommas,
    LeadingCommas,
    DoubledCommas,
    Comments,
    PythonLiterals,
    QuotedScalars,
    LetterCase,
    RepeatedKeys,
}

const SYNTAX: [Syntax; 16] = {
    use Syntax::*;
    [
        None,
        SingleQuotes,
        CurlyQuotes,
        TripleQuotes,
        BareKeys,
        MissingColons,
        EqualsSigns,
        MissingCommas,
        TrailingCommas,
        LeadingCommas,
        DoubledCommas,
        Comments,
        PythonLiterals,
        QuotedScalars,
        LetterCase,
        RepeatedKeys,
    ]
};

/// Keys and labels of the types here, whose letter case is no data.
const NAMES: [&str; 10] = ["name", "grams", "email", "cookTime", "left", "op", "easy", "hard", "Oven", "Boiled"];

fn write(value: &Value, syntax: Syntax) -> String {
    let string = |text: &str| match syntax {
        Syntax::SingleQuotes => format!("'{text}'"),
        Syntax::CurlyQuotes => format!("“{text}”"),
        Syntax::TripleQuotes => format!("\"\"\"{text}\"\"\""),
        Syntax::LetterCase if NAMES.contains(&text) => format!("\"{}\"", text.to_uppercase()),
        _ => format!("\"{text}\""),
    };
    let join = |entries: Vec<String>, is_object: bool| match syntax {
        _ if entries.is_empty() => String::new(),
        Syntax::MissingCommas => entries.join("\n"),
        Syntax::TrailingCommas => entries.join(", ") + ",",
        Syntax::LeadingCommas => format!(", {}", entries.join(", ")),
        Syntax::DoubledCommas if is_object => entries.join(",, "),
        Syntax::DoubledCommas => entries.join(", ") + ",,",
        Syntax::Comments => entries.join(", /* next */ ") + " // last\n",
        Syntax::RepeatedKeys if is_object => format!("{}, {}", entries.join(", "), entries[0]),
        _ => entries.join(", "),
    };
    let member = |(key, value): (&String, &Value)| {
        let key = if syntax == Syntax::BareKeys { key.clone() } else { string(key) };
        let colon = match syntax {
            Syntax::MissingColons => " ",
            Syntax::EqualsSigns => " = ",
            _ => ": ",
        };
        format!("{key}{colon}{}", write(value, syntax))
    };
    match value {
        Value::Null if syntax == Syntax::PythonLiterals => "None".to_owned(),
        Value::Bool(flag) if syntax == Syntax::PythonLiterals => if *flag { "True" } else { "False" }.to_owned(),
        Value::Bool(_) | Value::Number(_) if syntax == Syntax::QuotedScalars => format!("\"{value}\""),
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", join(items.iter().map(|item| write(item, syntax)).collect(), false)),
        Value::Object(members) => format!("{{{}}}", join(members.iter().map(member).collect(), true)),
        _ => value.to_string(),
    }
}

/// `@` is the answer, and `§` another valid value.
const SURROUNDINGS: [&str; 14] = [
    "@",
    "\u{feff}@\r\n",
    "```json\n@\n```",
    "```\r\n@\r\n```",
    "Here it is:\n```json\n@\n```\nAnything else?",
    "Sure!\n@",
    "<answer>@</answer>",
    "<think>Perhaps §, or not.</think>\n@",
    "Perhaps §\n</think>\n\n```json\n@\n```",
    "<|channel>thought\n§\n<channel|>@",
    "<|channel|>analysis<|message|>§<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
    "```json\n@\n```\nOnce more:\n```json\n@\n```",
    "The schema is\n```json\n¶\n```\nso the answer is\n```json\n@\n```",
    "{\"result\": @}",
];

/// Each holds a valid value that is not the one answer.
const TRAPS: [&str; 6] = [
    "```json\n@\n```\nor\n```json\n§\n```",
    "<think>@",
    "<|channel>thought\n@\n<channel|>I cannot say.",
    "<|channel|>analysis<|message|>\n@\n<|end|>",
    "{\"first\": @, \"second\": §}",
    "```json\n¶\n```",
];

fn cross<T: Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema>(answer: T, other: T) {
    let (reader, schema) = (typed_reader::<T>(), schemars::schema_for!(T).to_value());
    let read = |text: &str| reader.read(text, true).and_then(|reading| reading.json.deserialize::<T>());
    let takes_strings = reader.read("\"any text\"", true).is_ok();
    let mut failures = Vec::new();
    for is_wrapped in [false, true].into_iter().filter(|&wraps| !wraps || wrapping::is_needed(&schema)) {
        let [value, other] = [&answer, &other].map(|it| if is_wrapped { json!({ "value": it }) } else { json!(it) });
        for syntax in SYNTAX {
            let (written, other) = (write(&value, syntax), write(&other, syntax));
            let fill = |frame: &str, written: &str| {
                frame.replace('@', written).replace('§', &other).replace('¶', &schema.to_string())
            };
            // For a type that takes any string, an encoded value is one; and "null" in quotes is a word.
            let encoded = Some(json!(written).to_string())
                .filter(|_| !takes_strings && !value.is_null() && syntax == Syntax::None);
            for written in [written.clone()].into_iter().chain(encoded) {
                let texts = SURROUNDINGS.map(|frame| fill(frame, &written));
                let wrong = texts.into_iter().filter(|text| read(text).as_ref() != Ok(&answer));
                failures.extend(wrong.map(|text| format!("{text:?}: {:?}", read(&text))));
            }
            let taken = TRAPS.map(|frame| fill(frame, &written)).into_iter().filter(|text| read(text).is_ok());
            failures.extend(taken.map(|text| format!("{text:?} was read as {:?}", read(&text))));
        }
    }
    let shown = &failures[..failures.len().min(4)];
    assert!(failures.is_empty(), "{} for {}:\n{}", failures.len(), std::any::type_name::<T>(), shown.join("\n"));
}

fn ingredient(rng: &mut Rng) -> Ingredient {
    let name = values::pick(rng, &["leek", "red lentils", "味噌"]).to_owned();
    Ingredient { name, grams: rng.bool().then(|| f64::from(rng.u16(..)) / 4.0) }
}

fn salt() -> Ingredient {
    Ingredient { name: "salt".to_owned(), grams: None }
}

fn contact(age: u8) -> Contact {
    Contact { email: Some("cook at home".to_owned()), age: Some(age) }
}

#[test]
fn scalars() {
    let rng = &mut Rng::with_seed(1);
    cross(rng.i64(..0), 7);
    cross(f64::from(rng.u16(1..)) / 8.0, 0.0);
    cross(true, false);
}

#[test]
fn enums_of_labels() {
    cross(Difficulty::Easy, Difficulty::Hard);
    cross(Documented::Boiled, Documented::Raw);
}

#[test]
fn enums_with_data() {
    cross(Documented::Oven(180), Documented::Oven(200));
    cross(values::expr(&mut Rng::with_seed(2), 1), Expr::Literal { value: 0 });
    let pair = |right| Untagged::Pair { left: Box::new(Untagged::Count(1)), right: Box::new(right) };
    cross(pair(pair(Untagged::Count(2))), pair(Untagged::Count(3)));
}

#[test]
fn structs() {
    cross(ingredient(&mut Rng::with_seed(3)), salt());
    cross(contact(30), contact(31));
    cross(Flattened { cook_time: 5, contact: contact(30) }, Flattened { cook_time: 6, contact: contact(30) });
}

#[test]
fn options() {
    cross(Some(ingredient(&mut Rng::with_seed(4))), Some(salt()));
    cross(None, Some(salt()));
    cross(Some(contact(30)), Some(contact(31)));
    cross(Some(Difficulty::Hard), Some(Difficulty::Medium));
    cross(Some(12_u8), Some(13));
    cross(Some(vec![1_u8, 2]), Some(vec![3, 4]));
}

#[test]
fn optional_text() {
    cross(Some("leek soup".to_owned()), Some("stew".to_owned()));
}

#[test]
fn lists() {
    let rng = &mut Rng::with_seed(5);
    cross(vec![ingredient(rng), ingredient(rng)], vec![salt()]);
    cross(vec!["B12".to_owned(), "iron".to_owned()], vec!["zinc".to_owned()]);
    cross(vec![Difficulty::Easy, Difficulty::Hard], vec![Difficulty::Medium]);
    cross(BTreeSet::from([1_u32, 20]), BTreeSet::from([3, 4]));
    cross(("a".to_owned(), 1_u8, true), ("b".to_owned(), 2, false));
}

#[test]
fn maps() {
    cross(BTreeMap::from([("a".to_owned(), vec![1_u8])]), BTreeMap::from([("b".to_owned(), vec![2])]));
    cross(BTreeMap::from([(1_u8, true), (20, false)]), BTreeMap::from([(3, true)]));
    cross(BTreeMap::from([(Difficulty::Easy, 1_u8)]), BTreeMap::from([(Difficulty::Hard, 2)]));
}
