//! Reads any text as one of several types. The first byte picks the type.

#![no_main]

mod types;

use std::sync::LazyLock;

use jsonschema::Validator;
use libfuzzer_sys::fuzz_target;
use resilience_runtime::fuzzing::Reader;

static READERS: LazyLock<Vec<(Reader, Validator)>> = LazyLock::new(|| {
    let validator = |schema| jsonschema::options().should_validate_formats(true).build(schema).unwrap();
    let schemas = types::schemas();
    schemas.iter().map(|schema| (Reader::new(schema.as_value()), validator(schema.as_value()))).collect()
});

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
        assert_eq!(reader.read(&value.to_string(), true), Ok((value, 0)), "a result does not read as itself");
    }
});
