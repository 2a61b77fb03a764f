//! `outputs.jsonl` is synthetic and model-labelled: each text with its one reading, or null where it has none.

use serde::Deserialize;

use super::{Recipe, reader, recipe};

#[derive(Deserialize)]
pub(super) struct Case {
    id: String,
    pub(super) text: String,
    expect: Option<Recipe>,
}

pub(super) fn cases() -> Vec<Case> {
    include_str!("outputs.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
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
