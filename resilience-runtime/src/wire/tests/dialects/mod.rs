//! Each dialect's schemas against that provider's documented rules.

mod samples;

use super::*;
use crate::types::wrapping;
use crate::wire::schema::Dialect;
use samples::{Recipe, samples};

const DIALECTS: [(Dialect, char); 5] = [
    (Dialect::OpenAi, 'O'),
    (Dialect::OpenAiFineTuned, 'O'),
    (Dialect::Grammar, 'O'),
    (Dialect::Anthropic, 'A'),
    (Dialect::Gemini, 'G'),
];

fn check(node: &Value, root: &Value, dialect: Dialect) {
    let common = "type title description properties required additionalProperties items anyOf enum $ref $defs";
    let own = match dialect {
        Dialect::OpenAi => {
            "format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"
        }
        Dialect::Grammar => {
            "format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems minLength maxLength"
        }
        Dialect::OpenAiFineTuned => "",
        Dialect::Anthropic => "format minItems",
        Dialect::Gemini => "format minimum maximum minItems maxItems prefixItems",
    };
    let fields = node.as_object().unwrap_or_else(|| panic!("a boolean schema in {root}"));
    let has = |keyword: &str| fields.contains_key(keyword);
    let ensure = |holds: bool, rule: &str| assert!(holds, "{dialect:?}: {rule}: {node} in {root}");
    ensure(
        fields.keys().all(|key| common.split(' ').chain(own.split(' ')).any(|known| known == key)),
        "known keywords",
    );
    ensure(!has("format") || node["type"] == "string", "formats on strings");
    ensure(!node["pattern"].as_str().is_some_and(|pattern| pattern.contains("(?")), "no lookaround");
    ensure(!has("anyOf") || !(has("type") || has("properties")), "a union stands alone");
    if let Some(reference) = node["$ref"].as_str() {
        ensure(root.pointer(&reference[1..]).is_some(), "references resolve");
        ensure(fields.len() == 1 + usize::from(dialect == Dialect::Anthropic && has("description")), "no siblings");
    }
    if dialect != Dialect::Gemini {
        ensure(["type", "anyOf", "$ref", "enum"].into_iter().any(has), "typed");
        ensure(node["type"] != "object" || node["additionalProperties"] == false, "closed");
        ensure(node["type"] != "array" || has("items"), "arrays have items");
    }
    if let (Dialect::OpenAi | Dialect::OpenAiFineTuned, Some(properties)) = (dialect, node["properties"].as_object()) {
        ensure(node["required"] == json!(properties.keys().collect::<Vec<_>>()), "all required");
    }
    ensure(dialect != Dialect::Anthropic || node["minItems"].as_u64() <= Some(1), "minItems of 0 or 1");
    let named =
        ["properties", "$defs"].into_iter().filter_map(|key| node[key].as_object()).flat_map(|map| map.values());
    let listed = ["anyOf", "prefixItems"].into_iter().filter_map(|key| node[key].as_array()).flatten();
    let single =
        fields.get("items").into_iter().chain(fields.get("additionalProperties").filter(|value| value.is_object()));
    named.chain(listed).chain(single).for_each(|child| check(child, root, dialect));
}

fn assert_accepts(schema: &str, shape: &Shape, value: &Value) -> Value {
    let schema: Value = serde_json::from_str(schema).unwrap();
    let sent = if wrapping::is_needed(shape.original()) { json!({ wrapping::KEY: value }) } else { value.clone() };
    assert!(schema["type"] == "object" && schema.get("anyOf").is_none(), "{schema}");
    assert!(
        jsonschema::is_valid(&schema, &sent) && !jsonschema::is_valid(&schema, &json!([sent])),
        "{sent} against {schema}"
    );
    schema
}

#[test]
fn every_translation_obeys_its_rules_and_accepts_the_types_values() {
    for sample in samples() {
        assert_accepts(sample.shape.plain(), &sample.shape, &sample.value);
        assert_accepts(sample.shape.loose_parameters(), &sample.shape, &sample.value);
        for (dialect, initial) in DIALECTS {
            let translation = sample.shape.translation(dialect);
            let is_exact = translation.is_some_and(|translation| translation.exact);
            assert_eq!(is_exact, sample.exact_in.contains(initial), "{dialect:?}: {}", sample.shape.original());
            if let Some(translation) = translation {
                let schema = assert_accepts(&translation.json, &sample.shape, &sample.value);
                check(&schema, &schema, dialect);
            }
        }
    }
}

fn translation(shape: &Shape, dialect: Dialect) -> Value {
    serde_json::from_str(&shape.translation(dialect).unwrap().json).unwrap()
}

#[test]
fn properties_keep_their_names_and_order() {
    for (dialect, _) in DIALECTS {
        let schema = translation(&shape::<Recipe>(), dialect);
        let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
        assert_eq!(names, ["reasoning", "title", "type", "properties", "minutes", "format", "default", "answer"]);
    }
}

#[test]
fn a_refused_constraint_goes_into_the_description() {
    let minutes = |dialect| translation(&shape::<Recipe>(), dialect)["properties"]["minutes"].clone();
    assert_eq!(minutes(Dialect::OpenAi)["maximum"], 240);
    assert_eq!(minutes(Dialect::Anthropic)["description"], "Cooking included. (minimum: 0, maximum: 240)");
}

#[test]
fn a_grammar_gets_the_lengths_of_strings_unless_they_are_huge() {
    let title = json!({"type": "string", "minLength": 1, "maxLength": 9000});
    let shape = Shape::new(json!({"type": "object", "properties": {"title": title}, "required": ["title"]}));
    let sent = json!({"type": "string", "minLength": 1, "description": "(maxLength: 9000)"});
    assert_eq!(translation(&shape, Dialect::Grammar)["properties"]["title"], sent);
}

#[test]
fn a_decimal_is_asked_for_as_a_string_and_a_local_time_by_example() {
    let price = json!({"type": ["string", "number"], "pattern": r"^-?\d+(\.\d+)?([eE]\d+)?$", "minimum": 0});
    let properties = json!({"price": price, "opens": {"type": "string", "format": "partial-time"}});
    let shape = Shape::new(json!({"type": "object", "properties": properties, "required": ["price", "opens"]}));
    for (dialect, _) in DIALECTS {
        let schema = translation(&shape, dialect);
        check(&schema, &schema, dialect);
        let note = |name: &str| schema["properties"][name]["description"].to_string();
        assert_eq!(schema["properties"]["price"]["type"], "string");
        assert!(note("price").contains("minimum: 0") && note("opens").contains("14:30:00"), "{schema}");
    }
}

#[test]
fn a_field_with_a_default_does_not_become_nullable() {
    assert_eq!(translation(&shape::<Recipe>(), Dialect::OpenAi)["properties"]["default"]["type"], "number");
}

#[test]
fn a_recursive_tool_is_loosened_for_gemini() {
    let properties = json!({ "name": { "type": "string" }, "parts": { "type": "array", "items": { "$ref": "#" } } });
    let tree = Shape::new(json!({ "type": "object", "properties": properties, "required": ["name", "parts"] }));
    assert_eq!(translation(&tree, Dialect::Gemini)["$defs"]["Type1"]["required"], json!(["name"]));
}

#[test]
fn a_schema_that_includes_itself_is_given_up_on() {
    let endless = Shape::new(json!({ "type": "object", "properties": {}, "$ref": "#" }));
    assert!(DIALECTS.iter().all(|(dialect, _)| endless.translation(*dialect).is_none()));
}

#[test]
fn long_lists_are_described_to_gemini_and_a_long_enum_is_not_strict_at_openai() {
    let of = |field: Value| Shape::new(json!({ "type": "object", "properties": { "a": field }, "required": ["a"] }));
    let list = |most: u32| of(json!({ "type": "array", "items": { "type": "string" }, "maxItems": most }));
    assert!(list(900).translation(Dialect::Gemini).unwrap().json.contains(r#""maxItems":900"#));
    assert!(list(1000).translation(Dialect::Gemini).unwrap().json.contains("(maxItems: 1000)"));
    let choice = |count: usize| of(json!({ "enum": Vec::from_iter((0..count).map(|at| format!("{at:080}"))) }));
    assert!(choice(250).translation(Dialect::OpenAi).is_some() && choice(251).translation(Dialect::OpenAi).is_none());
}
