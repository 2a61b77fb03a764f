//! Several kinds of mess at once, around answers that have one reading and around answers that have none.

use fastrand::Rng;
use serde_json::{Value, json};

use super::messes::{Writer, fence, surround, wrap};
use super::values::{self, pick};
use super::{Expr, Recipe, reader, recipe};

const SEEDS: u64 = 1000;

fn written(rng: &mut Rng, value: &Value) -> String {
    let text = Writer::new(rng).write(value);
    wrap(rng, text)
}

fn fenced(rng: &mut Rng, value: &Value) -> String {
    let text = written(rng, value);
    fence(rng, &text)
}

fn surrounded(rng: &mut Rng, text: &str) -> String {
    let decoy = json!(values::recipe(rng));
    let decoy = Writer::new(rng).write(&decoy);
    surround(rng, text, &decoy)
}

fn spoiled(rng: &mut Rng) -> Value {
    let mut value = json!(values::recipe(rng));
    let flaws = [
        ("minutes", "241"),
        ("minutes", "-15"),
        ("minutes", "12.5"),
        ("minutes", "\"10-15\""),
        ("minutes", "\"1,500\""),
        ("title", "\"\""),
        ("title", "null"),
        ("ingredients", "[]"),
        ("ingredients", "[{\"grams\": 90}]"),
        ("difficulty", "\"not easy\""),
        ("vegetarian", "\"depends\""),
        ("Minutes", "0"),
    ];
    let (key, flaw) = pick(rng, &flaws);
    value[key] = serde_json::from_str(flaw).unwrap();
    value
}

/// Cut anywhere after its first key and before its last bracket.
fn truncated(rng: &mut Rng) -> String {
    let value = json!(values::recipe(rng));
    let text = written(rng, &value);
    let end = rng.usize(text.find(':').unwrap() + 1..text.len());
    text[..text.floor_char_boundary(end)].to_owned()
}

fn assert_never_read(make: impl Fn(&mut Rng) -> String) {
    let reader = reader::<Recipe>();
    for seed in 0..SEEDS {
        let text = make(&mut Rng::with_seed(seed));
        assert_eq!(recipe(&reader, &text), None, "seed {seed}:\n{text}");
    }
}

#[test]
fn a_recipe_survives_any_mixture_of_messes() {
    let reader = reader::<Recipe>();
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let expected = values::recipe(rng);
        let text = fenced(rng, &json!(expected));
        let text = if rng.u8(..8) == 0 { format!("{text}\nOnce more:\n{text}") } else { text };
        let text = surrounded(rng, &text);
        let read = reader.read(&text, true).and_then(|reading| reading.json.deserialize());
        assert_eq!(read, Ok(expected), "seed {seed}:\n{text}");
    }
}

#[test]
fn a_recursive_tagged_enum_survives_any_mixture_of_messes() {
    let reader = reader::<Expr>();
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let expected = values::expr(rng, seed as usize % 3);
        let text = fenced(rng, &json!(expected));
        let text = surround(rng, &text, r#"{"op": "literal", "value": 0}"#);
        let read = reader.read(&text, true).and_then(|reading| reading.json.deserialize());
        assert_eq!(read, Ok(expected), "seed {seed}:\n{text}");
    }
}

#[test]
fn an_invalid_value_is_refused_in_any_mess() {
    assert_never_read(|rng| {
        let value = spoiled(rng);
        let text = fenced(rng, &value);
        surrounded(rng, &text)
    });
}

#[test]
fn a_truncated_value_is_refused_in_any_mess() {
    assert_never_read(|rng| {
        let text = truncated(rng);
        let text = fence(rng, &text);
        surrounded(rng, &text)
    });
}

#[test]
fn a_valid_value_beside_another_attempt_is_refused_in_any_mess() {
    assert_never_read(|rng| {
        let (first, second, invalid) = (json!(values::recipe(rng)), json!(values::recipe(rng)), spoiled(rng));
        let rival = match rng.u8(..3) {
            0 => written(rng, &second),
            1 => written(rng, &invalid),
            _ => truncated(rng),
        };
        let mut both = [fenced(rng, &first), fence(rng, &rival)];
        rng.shuffle(&mut both);
        let text = both.join(pick(rng, &["\n", "\nOr rather:\n", " "]));
        surrounded(rng, &text)
    });
}

#[test]
fn a_valid_value_inside_something_larger_is_refused_in_any_mess() {
    assert_never_read(|rng| {
        let (first, second) = (json!(values::recipe(rng)), json!(values::recipe(rng)));
        let (first, second) = (Writer::new(rng).write(&first), Writer::new(rng).write(&second));
        let text = match rng.u8(..6) {
            0 => format!("[{first}, {second}]"),
            1 => format!("{{\"weekday\": {first}, \"weekend\": {second}}}"),
            2 => format!("[{first}, ...]"),
            3 => format!("[{first},"),
            4 => format!("{{\"a\": oops(\"), \"recipe\": {first}"),
            _ => format!("{{recipe: {first}"),
        };
        let text = fence(rng, &text);
        surrounded(rng, &text)
    });
}
