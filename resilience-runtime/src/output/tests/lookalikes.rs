//! Texts that hold a valid value which the model did not mean as its answer.

use std::collections::BTreeMap;

use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::Value;

use super::{Difficulty, Ingredient, Recipe, TOAST, assert_reads, assert_refuses, reader};

/// A line for the front page.
#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Headline {
    title: String,
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Contact {
    email: Option<String>,
    phone: Option<String>,
}

#[test]
fn an_echo_of_the_schema_is_no_answer() {
    let schema = schema_for!(Headline).to_value().to_string();
    assert_refuses::<Headline>(&[
        &schema,
        &format!("```json\n{schema}\n```"),
        &format!("{{\"schema\": {schema}}}"),
        &format!("[{schema}]"),
        r#"{"title": "Headline", "type": "object"}"#,
        r#"{"title": "Headline", "additionalProperties": false}"#,
        r#"{"title": "Headline", "type": "OBJECT"}"#,
        r#"{"title": "Headline", "description": "A line for the front page."}"#,
        r#"{"title": "Headline", "required": ["title"]}"#,
        r#"{"title": "News", "properties": {"title": {"type": "string"}}}"#,
        r#"{"title": "Headline", "type": "object", "properties": {"title": "Rain at last"}}"#,
        r#"{"title": "Rain", "description": "A line for the front page.", "type": "object"}"#,
    ]);
    assert_refuses::<Vec<Headline>>(&[&format!("[{schema}]")]);
    assert_refuses::<BTreeMap<String, Value>>(&[&schema_for!(BTreeMap<String, Value>).to_value().to_string()]);
    assert_refuses::<Vec<String>>(&[r#"{"required": ["value"]}"#]);
    assert_refuses::<Option<String>>(&[r#"{"type": "string"}"#, r#"{"value": {"type": "string"}}"#]);
    assert!(reader::<Headline>().read(&schema, false).unwrap_err().summary().contains("repeats the schema"));
}

#[test]
fn an_answer_may_stand_beside_the_schema_or_be_one() {
    let (schema, rain) = (schema_for!(Headline).to_value().to_string(), r#"{"title": "Rain"}"#);
    let typed = r#"{"title": "Rain", "type": "object"}"#;
    assert_reads::<Headline>(&[(&format!("{schema}\n{rain}"), rain), (typed, typed)]);
    assert_reads::<Value>(&[(&schema, &schema)]);
}

#[test]
fn an_object_with_no_known_key_is_no_struct_of_optional_fields() {
    assert_refuses::<Contact>(&[r#"{"error": "I cannot read this"}"#, r#"{"mail": "a"}"#, "I would send {} but no."]);
    assert_refuses::<Option<Contact>>(&[r#"{"error": "no"}"#, r#"{"value": {"error": "no"}}"#]);
    assert_refuses::<Vec<Contact>>(&[r#"[{"email": "a"}, {"error": "no"}]"#]);
    assert_reads::<Contact>(&[("{}", "{}"), (r#"{"contact": {"email": "a"}}"#, r#"{"email": "a"}"#)]);
}

#[test]
fn a_draft_in_any_models_reasoning_is_no_answer() {
    let draft = TOAST.replace("15", "20");
    for (open, close) in [
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("<|start|>assistant<|channel|>commentary<|message|>", "<|channel|>final <|constrain|>json<|message|>"),
        ("analysisPerhaps ", "assistantfinal"),
        ("<seed:think>", "</seed:think>"),
        ("<thinking effort=\"low\">", "</thinking>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<unused94>thought\n", "<unused95>"),
        ("◁think▷", "◁/think▷"),
        ("[THINK]", "[/THINK]"),
        ("```thinking\n", "\n```\n"),
    ] {
        assert_reads::<Recipe>(&[(&format!("{open}{draft}{close}{TOAST}"), TOAST)]);
        assert_refuses::<Recipe>(&[
            &format!("{open}{draft} has nuts.{close}Nothing is safe."),
            &format!("{open}{draft}"),
        ]);
        assert_reads::<Difficulty>(&[(&format!("{open}\nhard\n{close}easy"), "\"easy\"")]);
    }
    assert_refuses::<Recipe>(&[
        &format!("Perhaps {draft}<channel|>Nothing is safe."),
        &format!("<|channel|>final<|message|>{draft}<|end|><|channel|>final<|message|>{TOAST}"),
    ]);
}

#[test]
fn a_backslash_of_latex_or_a_path_never_becomes_a_control_character() {
    let doubtful = [
        r"add $\frac{1}{2}$ cup",
        r"\beta decay",
        r"3 \times 4",
        r"$\nu = 5$",
        r"5 \text{ g}",
        r"a \rightarrow b",
        r"\\(a \to b\\)",
        r"$$a \ne b$$",
        r"\bword\b",
        r"C:\temp\new",
        r"save it to E:\temp",
        r"c:\new folder",
        r"see \ref{a}",
        r"so $\nvdash$ holds",
        r"x \to y",
    ];
    for text in doubtful.map(|text| format!("[\"{text}\"]")) {
        assert_refuses::<Vec<String>>(&[&text, &format!("```json\n{text}\n```")]);
        for local_repair in [true, false] {
            let invalid = reader::<Vec<String>>().read(&text, local_repair).unwrap_err();
            assert!(invalid.summary().contains("for each backslash"), "{text}: {invalid:?}");
        }
    }
    let clear = [r"$\\frac{1}{2}$", r"one\nuse two\ttons", r"$5\ne.g. tea", r"\b\f\n", r"Q:\nwhy", r"\u000crac"];
    let ordinary = [r"C:\\a\nC:\\b", r"vitamin C:\nit helps", r"a\r\nb", r"$$\nxy = 1\n$$", r"5$\nand 6$", r"{\n\ttop"];
    for text in clear.iter().chain(&ordinary).map(|text| format!("[\"{text}\"]")) {
        assert_reads::<Vec<String>>(&[(&text, &text), (&text.replace("\"]", "\",]"), &text)]);
    }
}

#[test]
fn triple_quotes_delimit_a_string_and_doubled_ones_are_unclear() {
    assert_reads::<Vec<String>>(&[
        ("[\"\"\"\nStir well.\n\"\"\"]", r#"["\nStir well.\n"]"#),
        (r#"['''a "b", it's c''', """"""]"#, r#"["a \"b\", it's c", ""]"#),
    ]);
    assert_refuses::<Vec<String>>(&[r#"["""a"]"#, r#"[""""a""""]"#, r#"[""a""]"#, r#"["say ""hi"" now"]"#]);
}

#[test]
fn items_that_lost_a_comma_or_a_quote_are_never_merged() {
    assert_refuses::<Vec<String>>(&[
        r#"["B12" B6", "iron"]"#,
        "['peas' beans', 'rice']",
        r#"["a, "b, "c"]"#,
        r#"["a, "b", "c"]"#,
        r#"["a", b", "c"]"#,
        r#"["味噌"，"汁"]"#,
        r#"["味噌""汁"]"#,
        r#"[“a", "b”]"#,
        r#"['a", "b']"#,
    ]);
    assert_refuses::<Ingredient>(&[r#"{"name": "B12" grams": 5}"#, r#"{"name": "B12" note: "x"}"#]);
}

#[test]
fn a_missing_colon_or_a_stray_comma_is_repaired_unless_data_may_be_missing() {
    let leek = r#"{"name": "leek", "grams": 5}"#;
    let texts =
        [r#"{"name" "leek", "grams" 5}"#, "{name = 'leek', 'grams' => 5}", r#"{,"name": "leek",, "grams": 5,,}"#];
    assert_reads::<Ingredient>(&texts.map(|text| (text, leek)));
    assert_reads::<Vec<String>>(&[(r#"[, "a",, "b"]"#, r#"["a", "b"]"#)]);
    assert_refuses::<Ingredient>(&[r#"{"name", "leek"}"#, r#"{"name" leek}"#, r#"{"name": "leek", "grams":,}"#]);
    assert_refuses::<Vec<u8>>(&["[1,,3]", "[,]"]);
    assert_refuses::<Vec<Option<String>>>(&[r#"["a",, "b"]"#, r#"[, "a"]"#]);
}

#[test]
fn a_status_an_error_or_a_keyword_is_no_wrapper() {
    assert_refuses::<u32>(&[r#"{"errorCode": 404}"#, r#"{"status": 404}"#, r#"{"maxLength": 3}"#]);
    assert_refuses::<bool>(&[r#"{"success": false}"#, r#"{"refused": true}"#, r#"{"additionalProperties": false}"#]);
    assert_refuses::<Option<String>>(&[r#"{"message": "I cannot"}"#, r#"{"title": "Nullable_string"}"#]);
    assert_refuses::<Vec<String>>(&[r#"{"warnings": ["no text"]}"#]);
    assert_refuses::<Contact>(&[r#"{"properties": {}}"#, r#"{"message": {}}"#]);
    assert_reads::<Difficulty>(&[(r#"{"status": "easy"}"#, r#""easy""#)]);
    assert_reads::<u32>(&[(r#"{"minutes": 4}"#, "4")]);
}

#[test]
fn a_variant_of_optional_fields_does_not_take_another_variants_object() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Found {
        Contact { email: Option<String> },
        Ingredient(Ingredient),
    }
    let leek = Ingredient { name: "leek".into(), grams: None };
    assert_eq!(super::read(r#"{"name": "leek"}"#), Some(Found::Ingredient(leek)));
    assert_eq!(super::read("{}"), Some(Found::Contact { email: None }));
}

#[test]
fn granites_thought_process_holds_no_answer() {
    let thought = format!("Here is my thought process: {} Here is my response: ", TOAST.replace("15", "20"));
    assert_reads::<Recipe>(&[(&format!("{thought}{TOAST}"), TOAST)]);
    assert_refuses::<Recipe>(&[&format!("{thought}Nothing is safe.")]);
}

#[test]
fn a_semicolon_or_a_full_width_comma_may_part_members() {
    let texts = [r#"{"name": "leek"; "grams": 5}"#, "{“name”：“leek”，“grams”：5}", r#"{"grams": 5，"name": "leek"}"#];
    assert_reads::<Ingredient>(&texts.map(|text| (text, r#"{"name": "leek", "grams": 5}"#)));
    assert_refuses::<Ingredient>(&[r#"{"name": "leek", "grams": 1，500}"#]);
}
