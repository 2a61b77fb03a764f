//! What journals hold of a turn. These values were written by the first release, and must never be regenerated.

use super::*;

#[test]
fn a_turn_is_stored_with_the_same_origin_and_metadata_as_ever() {
    let pinned = [
        (
            "ae65108d475e73a3f6ef332ef1af9791",
            json!({ "marks": [{ "at": 29, "what": { "call": {} } }, { "at": 29, "what": { "item":
                r#"{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"hm","signature":"c2ln"}]}"# } }] }),
        ),
        (
            "0b61c853870f72531bd189eaae5cf924",
            json!({ "marks": [{ "at": 0, "what": { "item":
                r#"{"type":"reasoning","summary":[{"type":"summary_text","text":"hm"}],"encrypted_content":"c2ln","id":"rs_1"}"# } },
                { "at": 0, "what": { "text": "commentary" } }, { "at": 29, "what": { "call": {} } }] }),
        ),
        (
            "e592d8533bceea429d833bd4d822830e",
            json!({ "binding": "defd63fa3cf139506fb7f3e855a50098", "marks": [
                { "at": 0, "what": { "item": r#"{"type":"thinking","thinking":"hm","signature":"c2ln"}"# } },
                { "at": 0, "what": { "text": null } }, { "at": 29, "what": { "call": {} } }] }),
        ),
        (
            "2b5de63144ad6c25aff3e726e6153263",
            json!({ "marks": [{ "at": 29, "what": { "call": { "signature": "c2ln", "anonymous": true } } }] }),
        ),
    ];
    for (api, (origin, data)) in APIS.into_iter().zip(pinned) {
        let native = decode(api, &events(&turn(api))).unwrap().native.unwrap();
        assert_eq!((&*native.origin, native.data), (origin, data), "{api:?}");
    }
}
