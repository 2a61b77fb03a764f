use fastrand::Rng;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{Difficulty, Expr, Recipe, reader, values};

#[track_caller]
fn assert_shows<T: JsonSchema>(cases: &[(&str, Option<Value>)]) {
    let reader = reader::<T>();
    for (text, expected) in cases {
        assert_eq!(&reader.so_far(text), expected, "{text}");
    }
}

#[test]
fn open_strings_are_shown_and_other_unfinished_parts_are_left_out() {
    assert_shows::<Recipe>(&[
        ("", None),
        ("{", Some(json!({}))),
        (r#"{"title": "Da"#, Some(json!({"title": "Da"}))),
        (r#"{"title": "Da\ud83c\ud"#, Some(json!({"title": "Da"}))),
        (r#"{"title": "Dal", "min"#, Some(json!({"title": "Dal"}))),
        (r#"{"minutes": 18"#, Some(json!({}))),
        (r#"{"minutes": "18"#, Some(json!({}))),
        (r#"{"Minutes": "180", "difficulty": "ea"#, Some(json!({"minutes": 180}))),
        (r#"{"difficulty": "Easy", "vegetarian": tr"#, Some(json!({"difficulty": "easy"}))),
        (r#"{"ingredients": [{"name": "a"}, {"na"#, Some(json!({"ingredients": [{"name": "a"}, {}]}))),
    ]);
}

#[test]
fn prose_fences_reasoning_and_wrappers_are_passed_over() {
    let pie = || Some(json!({"title": "Pi"}));
    assert_shows::<Recipe>(&[
        ("From [1], with {care}:\n```json\n", None),
        ("From [1], with {care}:\n```json\n{\"title\": \"Pi", pie()),
        ("<think>{\"title\": \"Dal\"}", None),
        ("<think>{\"title\": \"Dal\"}</think>{\"title\": \"Pi", pie()),
        ("{\"title\": \"Dal\"}\n</think>\n", None),
        ("{\"recipe\": {\"title\": \"Pi", pie()),
        ("{\"title\": \"Pi\"} Items are {\"name\": \"...\"} or {", pie()),
    ]);
}

#[test]
fn the_wire_wrapper_is_never_shown() {
    assert_shows::<Vec<String>>(&[
        (r#"{"val"#, None),
        (r#"{"value": ["#, Some(json!([]))),
        (r#"{"value": ["a", "b"#, Some(json!(["a", "b"]))),
        (r#"["a", "b"#, Some(json!(["a", "b"]))),
    ]);
    assert_shows::<Difficulty>(&[
        (r#"{"value": "ea"#, None),
        ("\"ea", None),
        (r#"{"value": "easy""#, Some(json!("easy"))),
    ]);
    assert_shows::<Option<String>>(&[("\"ea", Some(json!("ea")))]);
    assert_shows::<u8>(&[("18", None), (r#"{"value": 18"#, None), (r#"{"value": 18}"#, Some(json!(18)))]);
    assert_shows::<Expr>(&[(r#"{"value": {"op": "add", "left": {"op": "lit"#, Some(json!({"op": "add", "left": {}})))]);
}

fn grows_into(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() <= whole.len() && part.iter().zip(whole).all(|(part, whole)| grows_into(part, whole))
        }
        (Value::Object(part), _) => part.iter().all(|(key, part)| grows_into(part, &whole[key])),
        _ => part == whole,
    }
}

#[test]
fn a_preview_only_ever_grows() {
    let reader = reader::<Recipe>();
    for seed in 0..40 {
        let value = json!(values::recipe(&mut Rng::with_seed(seed)));
        let text = format!("```json\n{value:#}\n```");
        let mut shown = json!({});
        for (end, _) in text.char_indices().skip("```json\n{".len()) {
            let next = reader.so_far(&text[..end]).unwrap_or_default();
            assert!(grows_into(&shown, &next), "{shown} became {next} at {}", &text[..end]);
            shown = next;
        }
        assert_eq!(shown, value);
    }
}
