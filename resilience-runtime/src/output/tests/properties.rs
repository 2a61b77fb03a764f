use fastrand::Rng;
use schemars::schema_for;
use serde_json::{Value, json};

use super::values::{self, pick};
use super::{Difficulty, Expr, Reader, Recipe, corpus, reader};

fn valid_values(count: u64) -> Vec<(Reader, Vec<Value>)> {
    let many = |make: fn(&mut Rng) -> Value| (0..count).map(|seed| make(&mut Rng::with_seed(seed))).collect();
    vec![
        (reader::<Recipe>(), many(|rng| json!(values::recipe(rng)))),
        (reader::<Expr>(), many(|rng| json!(values::expr(rng, 2)))),
        (reader::<Value>(), many(|rng| values::any_json(rng, 3))),
        (reader::<Vec<Value>>(), many(|rng| json!([values::any_json(rng, 2), values::any_json(rng, 2)]))),
    ]
}

#[test]
fn valid_json_is_never_changed() {
    for (reader, values) in valid_values(300) {
        for value in values {
            for (text, local_repair) in [(format!("{value}"), true), (format!("{value:#}\n"), false)] {
                let reading = reader.read(&text, local_repair).unwrap_or_else(|error| panic!("{text}: {error:?}"));
                assert_eq!((&reading.json.to_value(), reading.repairs), (&value, vec![]));
            }
        }
    }
}

#[test]
fn no_proper_prefix_of_an_object_or_list_is_accepted() {
    for (reader, values) in valid_values(25) {
        for value in values.iter().filter(|value| value.is_object() || value.is_array()) {
            for text in [format!("{value}"), format!("{value:#}"), json!({"value": value}).to_string()] {
                for (end, _) in text.char_indices() {
                    assert!(reader.read(&text[..end], true).is_err(), "{}", &text[..end]);
                }
            }
        }
    }
}

#[test]
fn damaged_text_never_panics_and_every_result_passes_the_schema() {
    let splinters = [
        "{", "}", "[", "]", "\"", "'", "“", "”", "\\", "\\u", "\\ud83c", ":", ",", "//", "/*", "#", "\n", "```",
        "<think>", "</think>", "-", "e999", ".", "0", "é", "\u{feff}", "\0",
    ];
    let schemas = [schema_for!(Recipe), schema_for!(Value), schema_for!(Vec<Expr>), schema_for!(Option<Difficulty>)];
    let readers = schemas
        .map(|schema| (Reader::new(schema.as_value()).unwrap(), jsonschema::validator_for(schema.as_value()).unwrap()));
    let (cases, rng) = (corpus::cases(), &mut Rng::with_seed(1));
    let mut accepted = 0;
    for case in cases.iter().cycle().take(2000) {
        let mut text = case.text.clone();
        for _ in 0..rng.usize(1..5) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + pick(rng, &[0, 0, 1, 5, 200]));
            text.replace_range(start..end, pick(rng, &splinters));
        }
        for (reader, validator) in &readers {
            reader.so_far(&text);
            if let Ok(reading) = reader.read(&text, true) {
                assert!(validator.is_valid(&reading.json.to_value()), "{text}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100, "the damage leaves too little to check");
}
