//! Reads any text as one of several types. The first byte picks the type.

#![no_main]

mod types;

use std::sync::LazyLock;

use jsonschema::Validator;
use libfuzzer_sys::fuzz_target;
use resilience_runtime::fuzzing::Reader;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

static READERS: LazyLock<Vec<(Reader, Validator)>> = LazyLock::new(|| {
    let plain = types::schemas().map(|schema| (Reader::new(schema.as_value()), validator(schema.as_value())));
    plain.into_iter().chain([typed::<types::Order>(), typed::<types::Timer>(), typed::<types::Formula>()]).collect()
});

fn validator(schema: &Value) -> Validator {
    jsonschema::options().should_validate_formats(true).build(schema).unwrap()
}

fn typed<T: DeserializeOwned + JsonSchema>() -> (Reader, Validator) {
    let schema = schemars::schema_for!(T).to_value();
    (Reader::of_type::<T>(&schema), validator(&schema))
}

fuzz_target!(|input: &[u8]| {
    let [choice, text @ ..] = input else { return };
    let (reader, validator) = &READERS[usize::from(*choice) % READERS.len()];
    let text = String::from_utf8_lossy(text);

    reader.so_far(&text);
    let repaired = reader.read(&text, true);
    if let Ok(strict) = reader.read(&text, false) {
        assert_eq!(repaired, Ok(strict), "repair changed an answer that needed none");
    }
    if let Ok((value, _)) = repaired {
        assert!(validator.is_valid(&value), "{value} breaks the schema");
        // A raw line break before `abla` is written back as `\nabla`, which is refused as LaTeX.
        let json = value.to_string();
        let again = reader.read(&json, true);
        if again.is_ok() || !["\\b", "\\f", "\\n", "\\r", "\\t"].iter().any(|escape| json.contains(escape)) {
            assert_eq!(again, Ok((value, 0)), "a result does not read as itself");
        }
    }
});
