use std::collections::BTreeMap;

use serde_json::Value;

use super::{Ingredient, assert_reads, assert_refuses, reader};

#[test]
fn unescaped_quotes_that_are_plainly_text_stay_in_the_string() {
    assert_reads::<Ingredient>(&[
        (r#"{"name": "Try "a", "b" too"}"#, r#"{"name": "Try \"a\", \"b\" too"}"#),
        (r#"{"name": "a 9", round tin"}"#, r#"{"name": "a 9\", round tin"}"#),
        (r#"{"name": ""Best" cod"}"#, r#"{"name": "\"Best\" cod"}"#),
        ("{'name': 'Mum's pie'}", r#"{"name": "Mum's pie"}"#),
    ]);
}

#[test]
fn a_string_whose_end_is_in_doubt_is_refused() {
    assert_refuses::<Ingredient>(&[
        r#"{"name": "cod" or "hake"}"#,
        r#"{"name": "cod" + "fish"}"#,
        r#"{"name": "9" or "10"}"#,
        r#"{"name": "cod, "note": "fresh"}"#,
        r#"{"name": "say "when}"}"#,
        "{\"name\": \"tin \"#2\" is best\"\n}",
    ]);
    assert_refuses::<Vec<String>>(&[r#"["a" "b"]"#, r#"["a" and "b"]"#, "[a, b]"]);
}

#[test]
fn a_backslash_is_kept_or_read_only_where_it_has_one_meaning() {
    assert_reads::<Vec<String>>(&[(r#"["\d+"]"#, r#"["\\d+"]"#), (r"['a\xa0b']", r#"["a\u00a0b"]"#)]);
    assert_refuses::<Vec<String>>(&[r#"["C:\new\dir"]"#, r#"["a\_b"]"#, r#"["\ud83c"]"#, r#"["\u12"]"#]);
}

#[test]
fn large_integers_stay_exact() {
    assert_reads::<Vec<u64>>(&[
        ("[18446744073709551615]", "[18446744073709551615]"),
        (r#"["9007199254740993", 9007199254740993.0]"#, "[9007199254740993, 9007199254740993]"),
        ("[1500e-2, 0.0, -0, 1.5e1, +15]", "[15, 0, 0, 15, 15]"),
    ]);
    assert_reads::<i64>(&[("-9223372036854775808.0", "-9223372036854775808")]);
}

#[test]
fn a_number_that_would_lose_its_value_is_refused() {
    assert_refuses::<Vec<u64>>(&[
        "[18446744073709551616]",
        "[15.0000000000000000001]",
        "[1e20]",
        "[1e99999999999999999999]",
    ]);
    assert_refuses::<Vec<f64>>(&["[1e400]", "[1e-400]", "[NaN]", "[Infinity]", "[015]", "[1 200]", "[1/2]", "[1_000]"]);
    assert_refuses::<f32>(&["1e39"]);
    assert_refuses::<Value>(&["[123456789012345678901234567890]"]);
}

#[test]
fn a_key_may_repeat_only_with_the_same_value() {
    assert_reads::<BTreeMap<String, f64>>(&[(r#"{"a": 1, "a": 1.0}"#, r#"{"a": 1}"#)]);
    assert_refuses::<Value>(&[r#"{"a": 1, "a": 2}"#, r#"{"a": 9007199254740993, "a": 9007199254740992.0}"#]);
    assert_refuses::<Ingredient>(&[r#"{"name": "cod", "grams": null, "Grams": 5}"#]);
}

#[test]
fn nesting_is_refused_past_the_stated_depth() {
    let (reader, nested) = (reader::<Value>(), |depth| "[".repeat(depth) + &"]".repeat(depth));
    assert!(reader.read(&nested(64), false).is_ok());
    for text in [nested(65), "[".repeat(100_000), "{\"a\":".repeat(100_000)] {
        for local_repair in [true, false] {
            assert!(reader.read(&text, local_repair).is_err());
        }
        assert_eq!(reader.read(&text, true).unwrap_err().summary(), "the JSON is nested more than 64 levels deep");
    }
}

#[test]
fn text_that_would_take_quadratic_time_is_refused() {
    let invalid = reader::<Ingredient>().read(&("{/*".repeat(5000) + "*/ !"), true).unwrap_err();
    assert!(invalid.summary().contains("too many unmatched"), "{invalid:?}");
}

#[test]
fn a_quote_and_a_bracket_inside_a_string_do_not_end_the_value() {
    assert_refuses::<Ingredient>(&[
        r#"{"name": "Type "}" to stop"}"#,
        r#"{"name": "Type "}" to st"#,
        r#"{"name": "a 9"} tin"}"#,
        "{'name': 'Type '}' to stop'\n}",
    ]);
    assert_refuses::<Vec<String>>(&[r#"["Type "]" to stop"]"#]);
    let cod = r#"{"name": "cod"}"#;
    assert_reads::<Ingredient>(&[(&format!("Use \"{cod}\"."), cod), (&format!("{cod} suits a 9\" tin"), cod)]);
}

#[test]
fn an_apostrophe_after_a_word_is_text_unless_another_string_follows() {
    assert_reads::<Ingredient>(&[("{'name': 'the kids' pie'}", r#"{"name": "the kids' pie"}"#)]);
    assert_refuses::<Ingredient>(&[
        "{'name': 'peas' or 'beans'}",
        "{name: 'peas' note: 'fresh'}",
        "{name: 'peas' grams: 5}",
    ]);
    assert_refuses::<Vec<String>>(&["['peas' and 'beans' and 'rice']"]);
}

#[test]
fn round_brackets_are_a_list_only_around_several_items() {
    assert_reads::<Vec<(String, u8)>>(&[("[('a)', 1), ('b', 2,)]", r#"[["a)", 1], ["b", 2]]"#)]);
    assert_reads::<(u8, bool)>(&[("(1, True)", "[1, true]")]);
    assert_refuses::<Vec<Vec<u8>>>(&["[(1)]", "[(1 2)]", "[(1, 2]", "[(1, 2"]);
}

#[test]
fn json_in_quotes_needs_no_escapes() {
    assert_reads::<Ingredient>(&[(r#"{"name": "{"a": 1}"}"#, r#"{"name": "{\"a\": 1}"}"#)]);
    assert_reads::<Vec<Ingredient>>(&[(r#"["{"name": "cod"}"]"#, r#"[{"name": "cod"}]"#)]);
    assert_refuses::<Ingredient>(&[r#"{"name": "{"a": "b\nc"}"}"#, r#"{"name": "{"a": 1}}"#]);
}
