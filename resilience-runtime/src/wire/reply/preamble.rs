//! Skips the fields that every event of a Chat Completions stream repeats before its `choices`.
//!
//! They are half of its bytes, and comparing them costs far less than parsing them.

/// An event that is longer than this is mostly content, and not worth a copy.
const SMALL_EVENT: usize = 1024;

#[derive(Default)]
pub(super) struct Preamble {
    /// From the opening brace to a comma between two top-level fields. It is empty if the stream has none.
    text: Option<String>,
    rest: String,
}

impl Preamble {
    /// `json` without its preamble. `is_idle` says whether an object holds no output, usage or error.
    pub(super) fn skip<'a>(&'a mut self, json: &'a str, is_idle: impl FnOnce(&str) -> bool) -> &'a str {
        if json.len() > SMALL_EVENT {
            return json;
        }
        let text = self.text.get_or_insert_with(|| {
            let fields = json.split_once(r#","choices":"#).map(|(fields, _)| fields);
            // The fields parse with one closing brace only if `choices` is at the top level.
            let skippable = fields.filter(|fields| fields.contains(':') && is_idle(&[fields, "}"].concat()));
            skippable.map(|fields| [fields, ","].concat()).unwrap_or_default()
        });
        match json.strip_prefix(text.as_str()) {
            Some(rest) if !text.is_empty() && rest.starts_with('"') => {
                self.rest.clear();
                // The index of the first choice is its default.
                match rest.strip_prefix(r#""choices":[{"index":0,""#) {
                    Some(rest) => self.rest.extend([r#"{"choices":[{""#, rest]),
                    None => self.rest.extend(["{", rest]),
                }
                &self.rest
            }
            _ => json,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skipped(events: &[&str]) -> Vec<String> {
        let mut preamble = Preamble::default();
        let is_idle =
            |json: &str| serde_json::from_str::<serde_json::Value>(json).is_ok_and(|event| event["usage"].is_null());
        events.iter().map(|event| preamble.skip(event, is_idle).to_owned()).collect()
    }

    #[test]
    fn only_the_very_same_fields_are_skipped() {
        let events = [r#"{"id":1,"choices":[]}"#, r#"{"id":1,"error":{}}"#, r#"{"id":2,"choices":[]}"#, r#"{"id":1,}"#];
        assert_eq!(skipped(&events), [r#"{"choices":[]}"#, r#"{"error":{}}"#, events[2], events[3]]);
    }

    #[test]
    fn fields_that_matter_or_are_nested_are_not() {
        for event in [r#"{"usage":1,"choices":[]}"#, r#"{"a":{"b":1,"choices":[]}}"#, r#"{,"choices":[]}"#] {
            assert_eq!(skipped(&[event, event]), [event, event]);
        }
    }
}
