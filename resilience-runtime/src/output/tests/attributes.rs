//! Serde's attributes, from the text to the user's value.

use schemars::JsonSchema;
use serde::Deserialize;

use super::read;
use crate::types::wrapping;

#[test]
fn a_default_stands_in_only_for_a_field_that_is_absent() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Dish {
        #[serde(default)]
        serves: u8,
    }
    assert_eq!(read("{}"), Some(Dish { serves: 0 }));
    assert_eq!(read(r#"{"Serves": "4"}"#), Some(Dish { serves: 4 }));
    assert_eq!(read::<Dish>(r#"{"serves": null}"#), None);
}

#[test]
fn denying_unknown_fields_refuses_them_and_still_repairs_known_ones() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Dish {
        serves: u8,
    }
    assert_eq!(read("{'dish': {'SERVES': 4}}"), Some(Dish { serves: 4 }));
    assert_eq!(read::<Dish>(r#"{"serves": 4, "hot": true}"#), None);
}

#[test]
fn flattened_structs_and_enums_are_repaired_wrapped_or_bare() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Dish {
        #[serde(flatten)]
        size: Option<Size>,
        #[serde(flatten)]
        heat: Heat,
        #[serde(flatten)]
        time: Time,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Size {
        serves: u8,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(tag = "heat")]
    enum Heat {
        Raw,
        Oven { degrees: u16 },
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    enum Time {
        Minutes(u8),
        Hours(u8),
    }
    assert!(wrapping::is_needed(schemars::schema_for!(Dish).as_value()));
    let bare = r#"{"Serves": "2", "heat": "oven", "degrees": 180.0, "hours": 1}"#;
    for text in [bare, &format!(r#"{{"value": {bare}}}"#)] {
        let dish = Dish { size: Some(Size { serves: 2 }), heat: Heat::Oven { degrees: 180 }, time: Time::Hours(1) };
        assert_eq!(read(text), Some(dish));
    }
}

#[test]
fn the_wires_wrapper_is_never_taken_for_a_key_to_ignore() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Dish {
        serves: Option<u8>,
    }
    assert_eq!(read(r#"{"value": {"serves": "3"}}"#), Some(Some(Dish { serves: Some(3) })));
    assert_eq!(read::<Option<Dish>>(r#"{"value": {"serves": "many"}}"#), None);
}
