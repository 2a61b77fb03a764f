//! Where two requests differ.

use serde_json::Value;

/// How many characters are shown before the first that differs, and how many in all.
const LEAD: usize = 30;
const SHOWN: usize = 100;

pub(super) struct Difference {
    /// A path such as `request.messages[0].content`.
    pub(super) place: String,
    pub(super) recorded: String,
    pub(super) sent: String,
    /// Roughly how many characters differ.
    pub(super) size: usize,
}

pub(super) fn differences(recorded: &Value, sent: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", Some(recorded), Some(sent), &mut found);
    found
}

fn compare(place: &str, recorded: Option<&Value>, sent: Option<&Value>, found: &mut Vec<Difference>) {
    match (recorded, sent) {
        _ if recorded == sent => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                compare(format!("{place}.{name}").trim_start_matches('.'), old.get(name), new.get(name), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            (0..old.len().max(new.len()))
                .for_each(|at| compare(&format!("{place}[{at}]"), old.get(at), new.get(at), found));
        }
        _ => {
            let [old, new]: [Vec<char>; 2] = [recorded, sent]
                .map(|value| value.map_or_else(|| "nothing".to_owned(), Value::to_string).chars().collect());
            let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
            let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
            let (recorded, sent) = (around(&old, start), around(&new, start));
            found.push(Difference {
                place: place.to_owned(),
                recorded,
                sent,
                size: old.len() + new.len() - 2 * (start + end),
            });
        }
    }
}

fn around(text: &[char], at: usize) -> String {
    let from = at.saturating_sub(LEAD);
    let to = text.len().min(from + SHOWN);
    (from > 0).then_some(&'…').into_iter().chain(&text[from..to]).chain((to < text.len()).then_some(&'…')).collect()
}
