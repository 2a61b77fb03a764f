use schemars::JsonSchema;
use serde_json::json;

use super::{Difficulty, Expr, Reader, Recipe, TOAST, reader};
use crate::output::{ValidJson, ValidationError};

fn deserialize<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> Result<T, ValidationError> {
    ValidJson::of(value).deserialize()
}

fn summary<T: JsonSchema>(text: &str, local_repair: bool) -> String {
    reader::<T>().read(text, local_repair).unwrap_err().summary()
}

#[test]
fn the_re_ask_lists_every_error_by_path_and_nothing_that_was_repaired() {
    let text = "```\n{'Title': 'Pie', 'minutes': '500', 'ingredients': [{'grams': 2-3}], 'difficulty': 'expert'}\n```";
    assert_eq!(
        reader::<Recipe>().read(text, true).unwrap_err().re_ask(true),
        "Your answer could not be used:\n\
         - $.minutes: 500 is greater than the maximum of 240\n\
         - $.ingredients[0].grams: expected a number or null, found `2-3`, which is not JSON\n\
         - $.ingredients[0].name: is missing; expected a string\n\
         - $.difficulty: expected \"easy\", \"medium\" or \"hard\", found the string \"expert\"\n\
         - $.vegetarian: is missing; expected true or false\n\
         Fix this and send the whole answer again as one JSON value that matches the schema. \
         Write only the JSON, with no other text."
    );
}

#[test]
fn paths_follow_what_the_model_wrote() {
    assert!(summary::<Vec<u8>>(r#"{"value": [1, true]}"#, true).starts_with("$.value[1]: expected a whole number"));
    assert!(summary::<Vec<u8>>("[1, true]", true).starts_with("$[1]: "));
    let wrapped = format!("{{\"my recipe\": {}}}", TOAST.replace("15", "0"));
    assert!(summary::<Recipe>(&wrapped, true).starts_with("$[\"my recipe\"].minutes: "));
}

#[test]
fn an_enum_is_explained_by_the_variant_that_was_meant() {
    assert_eq!(summary::<Expr>(r#"{"op": "literal"}"#, true), "$.value: is missing; expected a whole number");
    assert_eq!(
        summary::<Expr>(r#"{"op": "divide"}"#, true),
        r#"$.op: expected "literal", "add" or "multiply", found the string "divide""#
    );
    assert_eq!(summary::<Result<u8, u8>>(r#"{"Err": []}"#, true), "$.Err: expected a whole number, found a list");
    assert!(summary::<Result<u8, u8>>(r#"{"Maybe": 1}"#, true).ends_with(r#"the key "Ok" or "Err""#));
    assert!(summary::<Difficulty>("not easy", true).starts_with(r#"$: expected "easy", "medium" or "hard""#));
}

#[test]
fn trouble_with_the_whole_answer_is_named() {
    for (text, expected) in [
        (" \n", "the answer is empty"),
        ("Sorry, no.", "the answer holds no JSON value"),
        (&TOAST[..30], "the JSON stops before it is complete"),
        (&format!("{TOAST}{}", TOAST.replace("15", "20")), "the answer holds two different values"),
        (&TOAST.replace("15,", "15,:"), "the JSON is not valid: expected a key in double quotes at `:\"ingredients"),
        ("<think>Hm", "the reasoning never ends"),
    ] {
        assert!(summary::<Recipe>(text, true).starts_with(expected), "{}", summary::<Recipe>(text, true));
    }
}

#[test]
fn without_local_repair_what_serde_would_lose_or_reject_is_an_error() {
    let with = |member: &str| summary::<Recipe>(&TOAST.replace("\"minutes\":15", member), false);
    assert_eq!(with(r#""minutes":15,"Note":"Hot""#), "$.Note: this key must be written as \"note\"");
    assert_eq!(with(r#""minutes":15.0"#), "$.minutes: must be written as 15");
    assert_eq!(with(r#""minutes":15,"minutes":9"#), "$.minutes: is given twice, with different values; give it once");
    assert!(with("minutes:15").starts_with("the answer is not valid JSON: key must be a string at line 1"));
}

#[test]
fn keywords_that_guide_no_repair_are_still_enforced_and_explained() {
    let schema = json!({"type": "object", "properties": {"ids": {"type": "array", "uniqueItems": true}}});
    let invalid = Reader::new(&schema).unwrap().read(r#"{"ids": [1, 1]}"#, true).unwrap_err();
    assert_eq!(invalid.summary(), "$.ids: this list has non-unique elements");
}

#[test]
fn errors_are_bounded_however_large_the_answer() {
    let invalid = reader::<Vec<u8>>().read(&json!(vec!["x".repeat(1000); 500]).to_string(), true).unwrap_err();
    assert!(invalid.summary().ends_with("(and 499 more)"));
    assert!(invalid.for_tool().contains("- and 490 more\n") && invalid.for_tool().len() < 1500);
    let own = ValidationError::new("line\n".repeat(10_000));
    assert!(own.re_ask(false).len() < 500 && !own.re_ask(false).contains("JSON") && !own.summary().contains('\n'));
}

#[test]
fn a_failure_to_deserialize_has_its_path() {
    let invalid = deserialize::<Vec<Expr>>(&json!([{"op": "literal", "value": 1}, 7])).unwrap_err();
    assert!(invalid.summary().starts_with("$[1]: invalid type"), "{invalid:?}");
    assert!(deserialize::<u8>(&json!(300)).unwrap_err().summary().starts_with("$: invalid value"));
    assert!(deserialize::<Recipe>(&json!({"title": 1})).unwrap_err().summary().starts_with("$.title: "));
}
