//! `[profiles.NAME]`: tables that are laid over the rest of the file in one environment.

use toml::de::{DeTable, DeValue};

use super::{Located, read};
use crate::text::{shown, suggest};
use crate::{Config, Rules};

/// The whole file is checked once for each.
const MOST_PROFILES: usize = 32;
/// Keys that exclude each other, so that writing one takes the other away.
const ALTERNATIVES: [(&str, &str); 5] = [
    ("url", "url_env"),
    ("url_env", "url"),
    ("bulkhead", "max_concurrency"),
    ("bulkhead", "max_queue"),
    ("max_concurrency", "bulkhead"),
];

/// Checks every profile, and gives the configuration under the `wanted` one. `base` is that under none.
pub(super) fn choose(root: &DeTable<'_>, base: Config, wanted: Option<&str>) -> Result<Config, Vec<Located>> {
    let Some((key, value)) = root.get_key_value("profiles") else { return Ok(base) };
    let Some(profiles) = value.get_ref().as_table() else { return Ok(base) };
    if profiles.len() > MOST_PROFILES {
        return Err(vec![(key.span().start, format!("a file has at most {MOST_PROFILES} profiles"))]);
    }
    let mut shared = root.clone();
    shared.remove("profiles");
    let (mut chosen, mut mistakes) = (None, Vec::new());
    for (name, profile) in profiles {
        let Some(profile) = profile.get_ref().as_table() else { continue };
        match under(&shared, &base.rules, profile, name.span().start) {
            Ok(config) if wanted.is_some_and(|wanted| wanted.eq_ignore_ascii_case(name.get_ref())) => {
                chosen = Some(config);
            }
            Ok(_) => {}
            Err(found) => mistakes.extend(
                found.into_iter().map(|(at, why)| (at, format!("with [profiles.{}], {why}", shown(name.get_ref())))),
            ),
        }
    }
    match (chosen, wanted) {
        _ if !mistakes.is_empty() => Err(mistakes),
        (Some(config), _) => Ok(config),
        (None, None) => Ok(base),
        (None, Some(wanted)) => {
            let unknown = suggest::unknown("profile", wanted, profiles.keys().map(|name| &**name.get_ref()));
            Err(vec![(key.span().start, format!("RESILIENCE_PROFILE: {unknown}"))])
        }
    }
}

fn under<'a>(shared: &DeTable<'a>, rules: &Rules, profile: &DeTable<'a>, at: usize) -> Result<Config, Vec<Located>> {
    if profile.contains_key("profiles") {
        return Err(vec![(at, "a profile cannot hold profiles".to_owned())]);
    }
    let mut merged = shared.clone();
    lay_over(&mut merged, profile);
    let config = read(&merged)?;
    let mut strictest = config.rules.clone();
    strictest.tighten(rules);
    let needs_key = |rules: &Rules| rules.require_idempotency_key != Some(false);
    if strictest != config.rules || (needs_key(rules) && !needs_key(&config.rules)) {
        return Err(vec![(at, "`[rules]` would be looser, and a profile can only tighten them".to_owned())]);
    }
    Ok(config)
}

fn lay_over<'a>(table: &mut DeTable<'a>, over: &DeTable<'a>) {
    for (_, other) in ALTERNATIVES.iter().filter(|(key, _)| over.contains_key(*key)) {
        table.remove(*other);
    }
    for (key, value) in over {
        let name: &str = key.get_ref();
        match (table.get_mut(name).map(|known| known.get_mut()), value.get_ref()) {
            // A model that names its provider is another model, and must not get the first one's key or address.
            (Some(DeValue::Table(known)), DeValue::Table(more)) if !more.contains_key("provider") => {
                lay_over(known, more);
            }
            _ => {
                // Removed first, since the map would keep the old key and so its line.
                table.remove(name);
                table.insert(key.clone(), value.clone());
            }
        }
    }
}
