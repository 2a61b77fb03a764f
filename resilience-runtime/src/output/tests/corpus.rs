//! Each text with its one reading, or null where it has none. Both files are synthetic and model-labelled:
//! `outputs.jsonl` has one kind of mess in a text, and `combinations.jsonl` several.

use serde::Deserialize;

use super::{Recipe, reader, recipe};

#[derive(Deserialize)]
pub(super) struct Case {
    id: String,
    pub(super) text: String,
    expect: Option<Recipe>,
}

pub(super) fn cases() -> Vec<Case> {
    parse(include_str!("outputs.jsonl"))
}

fn parse(lines: &str) -> Vec<Case> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn combined_messes_get_their_one_reading_or_none() {
    let reader = reader::<Recipe>();
    let failed = parse(include_str!("combinations.jsonl")).into_iter().filter_map(|case| {
        let read = recipe(&reader, &case.text);
        (read != case.expect).then(|| format!("{}: {read:?}\n", case.id))
    });
    let failed: String = failed.collect();
    assert!(failed.is_empty(), "{failed}");
}

#[test]
fn every_text_with_one_reading_is_recovered_and_no_other() {
    let (reader, cases) = (reader::<Recipe>(), cases());
    let failed = cases.iter().filter(|case| recipe(&reader, &case.text) != case.expect);
    assert_eq!(failed.map(|case| case.id.as_str()).collect::<Vec<_>>(), [""; 0]);
    assert_eq!((cases.iter().filter(|case| case.expect.is_some()).count(), cases.len()), (100, 142));
}

#[test]
fn verdicts_hold_inside_further_surroundings() {
    let reader = reader::<Recipe>();
    for case in cases() {
        for (before, after) in [
            ("Here's {what} you asked for [1]:\n```json\n", "\n```\nIt suits a 9\" tin, see [notes](a.md)."),
            ("<think>Try {\"title\": \"Pie\n</think>\n<answer>\n", "\n</answer><|im_end|>"),
        ] {
            let text = format!("{before}{}{after}", case.text);
            assert_eq!(recipe(&reader, &text), case.expect, "{text}");
        }
        let encoded = serde_json::to_string(&case.text).unwrap();
        assert_eq!(recipe(&reader, &encoded), case.expect, "{encoded}");
    }
}

#[test]
fn without_local_repair_only_what_needs_none_is_accepted() {
    let reader = reader::<Recipe>();
    for case in cases() {
        let clean = reader.read(&case.text, true).is_ok_and(|reading| reading.repairs.is_empty());
        assert_eq!(reader.read(&case.text, false).is_ok(), clean, "{}", case.id);
    }
}
