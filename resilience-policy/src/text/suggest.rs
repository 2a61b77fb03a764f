//! Finds the name that someone meant.

use super::{listed, shown};

/// Longer text is no misspelt name, and comparing it takes quadratic time.
const LONGEST_NAME: usize = 100;

/// The name among `among` that `name` most likely stands for, if any is close.
pub fn nearest<'a>(name: &str, among: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = folded(name);
    among
        .into_iter()
        .filter_map(|candidate| Some((distance(&name, &folded(candidate))?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase().replace(['-', ' '], "_")
}

/// How unlike two names are, as a rank and then a number of edits. `None` when they are unrelated.
fn distance(name: &str, candidate: &str) -> Option<(u8, usize)> {
    let edits = strsim::osa_distance(name, candidate);
    let (shorter, longer) = if name.len() <= candidate.len() { (name, candidate) } else { (candidate, name) };
    if edits <= (name.len() / 3).max(1) && edits < longer.len() {
        Some((0, edits))
    } else if shorter.len() >= 4 && shorter.split('_').all(|word| longer.split('_').any(|other| other == word)) {
        Some((1, longer.len() - shorter.len()))
    } else {
        (strsim::jaro_winkler(name, candidate) > 0.87).then_some((2, edits))
    }
}

/// Says that `name` is no known `thing`, with the nearest name or else all of them.
pub(crate) fn unknown<'a>(thing: &str, name: &str, among: impl IntoIterator<Item = &'a str>) -> String {
    let among: Vec<&str> = among.into_iter().collect();
    worded(thing, name, nearest(name, among.iter().copied()), &among)
}

/// As [`unknown`], for a caller that knows what was meant.
pub(crate) fn worded(thing: &str, name: &str, meant: Option<&str>, among: &[&str]) -> String {
    let advice = match meant {
        Some(near) => format!("did you mean `{near}`?"),
        None if among.is_empty() => "none is defined.".to_owned(),
        None => format!("expected one of {}.", listed(among.iter().copied())),
    };
    format!("unknown {thing} `{}`: {advice}", shown(name))
}
