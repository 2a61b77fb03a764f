//! What only a Rust type knows: aliases, the dialect of its patterns, and how serde reads untagged enums.

use std::cell::Cell;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::{Reader, read, typed_reader};

#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
struct Timer {
    #[serde(alias = "time", alias = "duration")]
    #[schemars(range(max = 60))]
    minutes: Option<u8>,
    label: Option<String>,
}

fn timer(minutes: u8) -> Timer {
    Timer { minutes: Some(minutes), label: None }
}

#[test]
fn an_alias_is_repaired_and_constrained_like_its_field() {
    for text in [r#"{"time": 5}"#, "{Duration: '5'}", "{time: 5, minutes: 5}"] {
        assert_eq!(read(text), Some(timer(5)), "{text}");
    }
    for text in [r#"{"time": 61}"#, "{time: 5, minutes: 6}", "{time: 5, duration: 6}"] {
        assert_eq!(read::<Timer>(text), None, "{text}");
    }
    let strict = typed_reader::<Timer>().read(r#"{"time": 5}"#, false).unwrap();
    assert_eq!((strict.json.to_value(), strict.repairs), (json!({"minutes": 5}), vec![]));
}

#[test]
fn aliases_are_known_at_depth_and_for_required_fields_and_variants() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Dish {
        #[serde(alias = "dish")]
        name: String,
        steps: BTreeMap<String, Vec<Option<Step>>>,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Step {
        #[serde(alias = "mix")]
        Stir,
        #[serde(alias = "rest")]
        Wait(Timer),
    }
    let steps = BTreeMap::from([("a".to_owned(), vec![Some(Step::Stir), Some(Step::Wait(timer(5)))])]);
    let text = "{dish: 'Pie', steps: {a: ['MIX', {rest: {Time: '5'}}]}}";
    assert_eq!(read(text), Some(Dish { name: "Pie".into(), steps }));
    assert_eq!(read::<Dish>(&text.replace('5', "99")), None);
}

#[test]
fn an_alias_is_constrained_in_flattened_tagged_and_untagged_types() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Flat {
        #[serde(alias = "number")]
        id: u8,
        #[serde(flatten)]
        timer: Timer,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(tag = "label_of")]
    enum Tagged {
        Wait(Timer),
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Untagged {
        Flag(bool),
        Wait(Flat),
    }
    let flat = || Flat { id: 1, timer: timer(5) };
    assert_eq!(read(r#"{"id": 1, "time": 5, "other": 2}"#), Some(flat()));
    assert_eq!(read("```json\n{time: '5', other: 2, number: '1'}\n```"), Some(flat()));
    assert_eq!(read::<Flat>(r#"{"count": 1, "time": 5}"#), None);
    let invalid = typed_reader::<Flat>().read(r#"{"number": 1, "time": 61}"#, true).unwrap_err();
    assert_eq!(invalid.summary(), "$.minutes: 61 is greater than the maximum of 60");
    assert_eq!(read::<Flat>(r#"{"id": 1, "time": 61, "other": 2}"#), None);
    assert_eq!(read(r#"{"label_of": "Wait", "time": 5}"#), Some(Tagged::Wait(timer(5))));
    assert_eq!(read::<Tagged>(r#"{"label_of": "Wait", "time": 61}"#), None);
    assert_eq!(read(r#"[true, {"id": 1, "time": 5}]"#), Some(vec![Untagged::Flag(true), Untagged::Wait(flat())]));
    assert_eq!(read::<Vec<Untagged>>(r#"[{"id": 1, "time": 5}, {"id": 1, "time": 61}]"#), None);
}

#[test]
fn a_types_pattern_is_rusts_and_a_documents_is_json_schemas() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Town {
        #[schemars(regex(pattern = r"^\w+$"))]
        name: String,
        #[schemars(regex(pattern = r"(?i)\A(?!x)[[:alpha:]]{2}\z"))]
        country: Option<String>,
    }
    assert!(read::<Town>(r#"{"name": "München", "country": "DE"}"#).is_some());
    assert!(read::<Town>(r#"{"name": "Bad Tölz"}"#).is_none());
    assert!(read::<Town>(r#"{"name": "Ulm", "country": "XX"}"#).is_none());
    let document = Reader::new(&json!({"type": "string", "pattern": r"^\w+$"})).unwrap();
    assert!(document.read("\"München\"", true).is_err());
}

thread_local! {
    static LEAVES_READ: Cell<usize> = const { Cell::new(0) };
}

/// Counts how often serde tries it.
#[derive(Debug, PartialEq, JsonSchema)]
struct Leaf(u8);

impl<'de> Deserialize<'de> for Leaf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        LEAVES_READ.set(LEAVES_READ.get() + 1);
        u8::deserialize(deserializer).map(Self)
    }
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Formula {
    Leaf(Leaf),
    Sum { of: Box<Formula>, plus: u8 },
    Named { of: Box<Formula>, by: String },
    Scaled { of: Box<Formula>, by: u8 },
    Pair(Box<Formula>, Box<Formula>),
    Many(Vec<Formula>),
}

#[test]
fn serde_reads_each_level_of_an_untagged_enum_once() {
    let text = format!("{}7{}", r#"{"of":"#.repeat(50), r#","by":2}"#.repeat(50));
    let expected = (0..50).fold(Formula::Leaf(Leaf(7)), |of, _| Formula::Scaled { of: Box::new(of), by: 2 });
    assert_eq!(read(&text), Some(expected));
    assert!(LEAVES_READ.get() < 60, "{}", LEAVES_READ.get());
}

#[test]
fn an_untagged_value_that_serde_would_never_finish_is_refused() {
    let nested = |depth| format!("{}7{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read::<Formula>(&nested(8)).is_some());
    let invalid = typed_reader::<Formula>().read(&nested(60), true).unwrap_err();
    assert!(invalid.summary().contains("nested too deeply"), "{invalid:?}");
}

#[test]
fn a_label_among_a_thousand_is_found_after_long_prose() {
    let variants: Vec<_> = (0..1000).map(|n| json!({"type": "string", "const": format!("label{n}")})).collect();
    let reader = Reader::new(&json!({ "oneOf": variants })).unwrap();
    let prose = "Let me weigh each of the choices in turn. ".repeat(450);
    assert_eq!(reader.read(&format!("{prose}\nLABEL731"), true).unwrap().json.to_value(), "label731");
    assert!(reader.read(&format!("{prose} Or label7.\nlabel731"), true).is_err());
}

#[test]
fn a_set_takes_no_value_twice_however_it_is_written() {
    let reader = Reader::new(&json!({"type": "array", "uniqueItems": true})).unwrap();
    assert!(reader.read(r#"[1, "1", [1, 2], [2, 1], {"a": 1, "b": 2}, {"a": 2, "b": 1}]"#, true).is_ok());
    for text in ["[1, 1.0]", r#"[{"a": 1, "b": 2}, {"b": 2, "a": 1}]"#] {
        assert!(reader.read(text, true).is_err(), "{text}");
    }
}
