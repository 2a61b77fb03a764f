use std::collections::BTreeMap;

use super::{Difficulty, Recipe, TOAST, assert_reads, assert_refuses, reader};
use crate::types::Repair;

#[test]
fn each_kind_of_repair_is_reported_once_and_in_order() {
    let reader = reader::<Recipe>();
    let repairs = |text: &str| reader.read(text, true).unwrap().repairs;
    assert_eq!(repairs(&format!(" {TOAST}\n")), []);
    assert_eq!(repairs(&format!("```json\n{TOAST}\n```")), [Repair::Surroundings]);
    assert_eq!(repairs(&format!("<think>Hm.</think>\n{TOAST}")), [Repair::Reasoning]);
    assert_eq!(repairs(&TOAST.replace('"', "'")), [Repair::Syntax]);
    assert_eq!(repairs(&TOAST.repeat(3)), [Repair::Repetition]);
    assert_eq!(repairs(&format!("[{TOAST}]")), [Repair::Wrapper]);
    assert_eq!(repairs(&format!("{TOAST:?}")), [Repair::DoubleEncoding]);
    assert_eq!(repairs(&TOAST.replace("15", "15.0")), [Repair::Scalar]);
    let mixed = format!("Sure: [{},]", TOAST.replace("easy", "EASY").replace("title", "Title"));
    assert_eq!(repairs(&mixed), [Repair::Surroundings, Repair::Syntax, Repair::Wrapper, Repair::LetterCase]);
}

#[test]
fn a_later_fragment_counts_only_if_it_disagrees() {
    assert_reads::<Recipe>(&[(&format!("{TOAST} As asked, {{\"vegetarian\": true}}."), TOAST)]);
    assert_refuses::<Recipe>(&[&format!("{TOAST} Correction: {{\"minutes\": 20}}")]);
}

#[test]
fn fields_outside_the_brackets_are_not_dropped() {
    assert_refuses::<Recipe>(&[&format!("{TOAST}, \"note\": \"Hot\"}}"), &format!("{TOAST}, note: 'Hot'}}")]);
    assert_refuses::<Vec<u32>>(&["[1, 2], 3]"]);
}

#[test]
fn an_attempt_that_cannot_be_parsed_still_rivals_a_valid_value() {
    let broken = TOAST.replace("\"Toast\"", "\"Toast\" or \"Pie\"");
    let unfinished = ["{", "{\"ti", "[", "```json\n{\"title\": \"Pi\n```\nA 9\" tin.", "<think>Wait,"];
    for rival in unfinished.into_iter().chain([broken.as_str()]) {
        assert_refuses::<Recipe>(&[&format!("{TOAST}\n{rival}")]);
    }
}

#[test]
fn a_scalar_on_a_line_of_its_own_is_read() {
    let texts = [
        "Easy.",
        "**EASY**",
        "'easy'",
        "Difficulty: easy",
        "The answer is easy.",
        "<answer>easy</answer>",
        "easy<|im_end|>",
        "<think>hard?</think>easy",
        "Easy\n\nNo step takes long.",
        "It is not hard:\n```\neasy\n```",
        "{\"difficulty\": \"easy\"}",
        "[\"easy\"]",
        r#""\"easy\"""#,
    ];
    assert_reads::<Difficulty>(&texts.map(|text| (text, "\"easy\"")));
    assert_reads::<i32>(&[("```\n42\n```", "42"), ("After 3 tries:\n```json\n-42\n```", "-42"), ("`42`.", "42")]);
    assert_reads::<bool>(&[("True.", "true"), ("\"false\"", "false")]);
    assert_reads::<Option<u8>>(&[("None", "null")]);
}

#[test]
fn a_scalar_that_is_denied_qualified_or_rivalled_is_refused() {
    assert_refuses::<Difficulty>(&[
        "not easy",
        "It is not\neasy",
        "Not: easy",
        "easy?",
        "easy...",
        "~~easy~~",
        "easy or medium",
        "easy\nhard",
        "Easy.\nOn second thoughts it is hard.",
        "{\"not\": \"easy\"}",
    ]);
    assert_refuses::<u8>(&[
        "1 2",
        "```\n1\n2\n```",
        "7\n300",
        "42\nor perhaps 43",
        "about 42",
        "1,500",
        "```\n18",
        "Error: 42",
        "{\"error\": 42}",
        "I cannot say, see [1].",
        "{\"value\": 1}\n{\"value\": 300}",
    ]);
}

#[test]
fn a_list_is_told_from_brackets_in_prose() {
    assert_reads::<Vec<String>>(&[("From [1] and [the notes](a.md): [\"a\"]", r#"["a"]"#), ("```json\n[]\n```", "[]")]);
    assert_reads::<Vec<u32>>(&[("The primes are [2, 3].", "[2, 3]"), ("{\"primes\": [2]}", "[2]")]);
    assert_refuses::<Vec<u32>>(&["Sorry, see [1].", "[1, 2] or [3, 4]", "[1, 2]\n[3, -4]", "[[1, 2], [3"]);
}

#[test]
fn a_repetition_may_add_only_nulls_and_ignored_keys() {
    let with = |more: &str| TOAST.replace("true}", &format!("true,{more}}}"));
    let (full, noted) = (with(r#""note":null,"serves":2"#), with(r#""note":"Hot""#));
    assert_reads::<Recipe>(&[(&format!("{TOAST} {full}"), &full), (&format!("[{full}, {TOAST}]"), &full)]);
    assert_refuses::<Recipe>(&[
        &format!("{TOAST} {noted}"),
        &format!("[{TOAST}, {TOAST}, {noted}]"),
        &format!("{full} {}", with(r#""serves":3"#)),
    ]);
    assert_refuses::<BTreeMap<String, Option<u8>>>(&[r#"{"a": 1} {"a": 1, "b": null}"#]);
    assert_refuses::<u8>(&["[3, 3]"]);
}

#[test]
fn a_tag_that_is_only_named_opens_no_reasoning() {
    assert_reads::<Recipe>(&[(&format!("Without `<think>`: {TOAST}"), TOAST)]);
    assert_refuses::<Recipe>(&[&format!("Sure. <think> maybe {TOAST}")]);
}
