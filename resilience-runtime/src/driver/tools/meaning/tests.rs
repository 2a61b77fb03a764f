use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde_json::json;

use super::*;

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Order {
    size: Option<Größe>,
    tags: Option<BTreeSet<String>>,
    route: Option<Vec<String>>,
    labels: Option<BTreeMap<String, Option<u64>>>,
    shelves: Option<BTreeMap<u8, BTreeSet<u8>>>,
    either: Option<Either>,
    parcel: Option<Parcel>,
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Größe {
    #[schemars(default)]
    spare: u32,
    item: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code)]
enum Either {
    Set(BTreeSet<u8>),
    List(Vec<u8>),
}

#[derive(JsonSchema)]
#[expect(dead_code)]
struct Parcel {
    weight: Option<f64>,
    #[schemars(flatten)]
    by: By,
}

#[derive(JsonSchema)]
#[schemars(tag = "by")]
#[expect(dead_code)]
enum By {
    Air { stops: BTreeSet<u8> },
    Road { stops: Vec<u8> },
}

#[test]
fn structures_are_equal_only_where_the_type_says_so() {
    let schema = schemars::schema_for!(Order).to_value();
    for (field, one, other, equal) in [
        ("size", json!({}), json!({"spare": 0, "note": null, "why": "x"}), true),
        ("size", json!({}), json!({"spare": 1}), false),
        ("size", json!({}), json!(null), false),
        ("tags", json!(["a", "b"]), json!(["b", "a"]), true),
        ("route", json!(["a", "b"]), json!(["b", "a"]), false),
        ("labels", json!({"id": null}), json!({}), false),
        ("labels", json!({"id": 9_007_199_254_740_993_u64}), json!({"id": 9_007_199_254_740_992_u64}), false),
        ("shelves", json!({"1": [1, 2]}), json!({"1": [2, 1]}), true),
        ("shelves", json!({"1": [1]}), json!({"2": [1]}), false),
        ("either", json!([1, 2]), json!([2, 1]), false),
        (
            "parcel",
            json!({"by": "Air", "stops": [1, 2], "weight": 1}),
            json!({"weight": 1.0, "stops": [2, 1], "by": "Air"}),
            true,
        ),
        ("parcel", json!({"by": "Road", "stops": [1, 2]}), json!({"by": "Road", "stops": [2, 1]}), false),
        ("parcel", json!({"by": "Road", "stops": [1]}), json!({"by": "Air", "stops": [1]}), false),
    ] {
        let of = |value| meaning(&json!({field: value}), &schema);
        assert_eq!(of(&one) == of(&other), equal, "{field}: {one} and {other}");
    }
}

#[test]
fn scalars_are_equal_only_where_their_format_says_so() {
    let digits = r"^-?\d+(\.\d+)?([eE]\d+)?$";
    let (decimal, version) =
        (json!({"type": ["string", "number"], "pattern": digits}), json!({"type": "string", "pattern": digits}));
    let [uuid, time, uri, text] = ["uuid", "date-time", "uri", ""].map(|format| json!({"format": format}));
    let id = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    for (schema, one, other, equal) in [
        (&decimal, json!("1.50"), json!(1.5), true),
        (&decimal, json!("15e2"), json!("01500.0"), true),
        (&decimal, json!("-0.0"), json!(0), true),
        (&decimal, json!("150"), json!("15"), false),
        (&decimal, json!("0.15"), json!("0.015"), false),
        (&decimal, json!("-1"), json!("1"), false),
        (&decimal, json!("0.10000000000000000001"), json!("0.1"), false),
        (&version, json!("1.10"), json!("1.1"), false),
        (&uuid, json!(id), json!(id.to_uppercase().replace('-', "")), true),
        (&text, json!(id), json!(id.to_uppercase()), false),
        (&time, json!("2024-03-01T00:30:00.000+01:00"), json!("2024-02-29t23:30:00Z"), true),
        (&time, json!("2023-12-31T22:00:10-05:00"), json!("2024-01-01T03:00:10+00:00"), true),
        (&time, json!("2024-03-01T10:00:00+01:00"), json!("2024-03-01T10:00:00Z"), false),
        (&time, json!("2024-03-01T10:00:10Z"), json!("2024-03-01T10:00:01Z"), false),
        (&uri, json!("HTTPS://Example.com:443"), json!("https://example.com/"), true),
        (&uri, json!("https://example.com/A"), json!("https://example.com/a"), false),
    ] {
        assert_eq!(meaning(&one, schema) == meaning(&other, schema), equal, "{one} and {other}");
    }
}
