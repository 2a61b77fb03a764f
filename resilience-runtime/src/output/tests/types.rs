use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Difficulty, Expr, Ingredient, Reader, assert_reads, assert_refuses, reader};
use crate::ErrorKind;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Short { a: u8 },
    Long { a: u8, cook_time: Option<u8> },
    Address(Ipv4Addr),
    Count(u8),
}

#[derive(Serialize, JsonSchema)]
struct Optional {
    note: Option<String>,
    size: Option<u8>,
}

#[test]
fn the_wire_wrapper_is_optional_and_no_repair() {
    let reader = reader::<Vec<u8>>();
    for text in ["[1]", r#"{"value": [1]}"#] {
        let reading = reader.read(text, false).unwrap();
        assert_eq!((reading.json.to_value(), reading.repairs), (json!([1]), vec![]));
    }
}

#[test]
fn the_wrapped_reading_wins_where_both_are_valid() {
    assert_reads::<Value>(&[(r#"{"value": 1}"#, "1"), (r#"{"value": {"value": 1}}"#, r#"{"value": 1}"#)]);
    assert_reads::<Option<BTreeMap<String, u8>>>(&[(r#"{"value": 1}"#, r#"{"value": 1}"#)]);
}

#[test]
fn map_keys_keep_their_case_and_their_place() {
    assert_reads::<BTreeMap<String, Difficulty>>(&[("{Pie: 'HARD', pie: easy}", r#"{"Pie": "hard", "pie": "easy"}"#)]);
    assert_reads::<BTreeMap<u8, bool>>(&[("{1: 'true'}", r#"{"1": true}"#)]);
    assert_refuses::<BTreeMap<String, u8>>(&[r#"{"monday": {"eggs": 1}}"#]);
}

#[test]
fn a_flattened_map_gives_up_a_key_only_to_a_missing_field() {
    #[derive(Serialize, JsonSchema)]
    struct Open {
        name: String,
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    let both = r#"{"Name": "a", "name": "b"}"#;
    assert_reads::<Open>(&[(both, both), (r#"{"Name": "a"}"#, r#"{"name": "a"}"#)]);
}

#[test]
fn tuple_items_take_the_type_of_their_position() {
    assert_reads::<(String, u8, bool)>(&[(r#"["1", "1", "true"]"#, r#"["1", 1, true]"#)]);
    assert_refuses::<(u8, u8)>(&["[1]", "[1, 2, 3]"]);
}

#[test]
fn variants_are_found_under_every_way_of_tagging() {
    assert_reads::<Expr>(&[(r#"{"OP": "Literal", "Value": "3"}"#, r#"{"op": "literal", "value": 3}"#)]);
    assert_reads::<Result<u8, String>>(&[(r#"{"ok": "3"}"#, r#"{"Ok": 3}"#), (r#"{"ERR": "3"}"#, r#"{"Err": "3"}"#)]);
    assert_refuses::<Result<u8, String>>(&[r#"{"Maybe": {"Ok": 3}}"#, r#"{"Ok": 3, "Err": "no"}"#]);
    let address = json!(Untagged::Address(Ipv4Addr::LOCALHOST)).to_string();
    assert_reads::<Untagged>(&[(&address, &address), ("\"7\"", &json!(Untagged::Count(7)).to_string())]);
}

#[test]
fn the_untagged_variant_that_loses_no_key_wins() {
    let (short, long) = (json!(Untagged::Short { a: 1 }), json!(Untagged::Long { a: 1, cook_time: Some(2) }));
    assert_reads::<Untagged>(&[
        (r#"{"a": "1"}"#, &short.to_string()),
        (r#"{"a": 1, "cookTime": 2}"#, &long.to_string()),
    ]);
}

#[test]
fn a_repair_that_could_go_two_ways_is_refused() {
    let refuses = |schema: Value, text: &str| Reader::new(&schema).unwrap().read(text, true).is_err();
    assert!(refuses(json!({"enum": ["mb", "MB"]}), "\"Mb\""));
    assert!(refuses(json!({"oneOf": [{"const": "mb"}, {"const": "MB"}]}), "\"Mb\""));
    assert!(refuses(json!({"enum": ["none", null]}), "None"));
    assert!(refuses(json!({"enum": ["12"]}), "\"1-2\""));
    let pair = |second| json!({"type": "array", "prefixItems": [{"type": "integer"}, {"type": second}]});
    assert!(refuses(json!({"anyOf": [pair("integer"), pair("string")]}), r#"["1", "2"]"#));
}

#[test]
fn nested_unions_are_not_tried_exponentially() {
    let link = |kind| json!({"type": "object", "properties": {"next": {"$ref": "#"}, "n": {"type": kind}}});
    let reader = Reader::new(&json!({"anyOf": [link("boolean"), link("null"), link("integer")]})).unwrap();
    let chain = |last: &str| format!("{}{{\"n\": {last}}}{}", "{\"next\": ".repeat(60), ", \"n\": 1}".repeat(60));
    assert_eq!(reader.read(&chain("\"2\""), true).unwrap().json.to_value().to_string(), chain("2").replace(' ', ""));
    assert!(reader.read(&chain("\"two\""), true).unwrap_err().summary().starts_with("$.next.next"));
}

#[test]
fn a_struct_of_optional_fields_is_not_filled_from_unrelated_objects() {
    let note = json!({"note": "hi"}).to_string();
    assert_reads::<Optional>(&[
        ("Sure: {\"result\": {\"Note\": \"hi\"}}", &note),
        ("{\"x\": 1}\n{\"note\": \"hi\"}", &note),
    ]);
    assert_refuses::<Optional>(&["```json\n{\"error\": \"no\"}\n```"]);
}

#[test]
fn no_value_is_converted_to_a_string_a_list_or_a_null() {
    assert_refuses::<Ingredient>(&[r#"{"name": 7}"#, r#"{"name": cod}"#, r#"{"name": "cod", "grams": "None"}"#]);
    assert_refuses::<Vec<Ingredient>>(&[r#"{"name": "cod"}"#]);
    assert_refuses::<bool>(&["1", "\"yes\""]);
}

#[test]
fn references_are_followed_when_escaped_or_circular() {
    let escaped =
        json!({"type": "array", "items": {"$ref": "#/$defs/Gr%C3%B6%C3%9Fe"}, "$defs": {"Größe": {"type": "integer"}}});
    assert_eq!(Reader::new(&escaped).unwrap().read("['1']", true).unwrap().json.to_value(), json!([1]));
    let circular = json!({"anyOf": [{"type": "integer"}, {"$ref": "#"}]});
    assert_eq!(Reader::new(&circular).unwrap().read("1", true).unwrap().json.to_value(), json!(1));
}

#[test]
fn a_schema_that_does_not_compile_is_a_config_failure() {
    for schema in [json!({"title": "Code", "pattern": "("}), json!({"title": "Code", "$ref": "#/$defs/gone"})] {
        assert_eq!(Reader::new(&schema).err().unwrap().kind, ErrorKind::Config);
        let failure = Reader::of_type::<String>(&schema).err().unwrap();
        assert_eq!(failure.kind, ErrorKind::Config);
        assert!(failure.message.starts_with("the schema of Code does not compile"), "{}", failure.message);
    }
}
