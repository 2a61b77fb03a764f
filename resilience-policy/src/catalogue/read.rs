//! Reads `catalogue.toml`.

use toml::de::{DeTable, DeValue};

use super::{Facts, Family, date};
use crate::file::reader::plain;
use crate::{Value, preset};

/// One entry for each name, or the first mistake.
pub(super) fn families(text: &str) -> Result<Vec<Family>, String> {
    let root = DeTable::parse(text).map_err(|error| error.to_string())?.into_inner();
    let get = |key: &str| root.get(key).map(|value| value.get_ref()).ok_or_else(|| format!("`{key}` is missing"));
    date::read("checked", get("checked")?.as_str().unwrap_or_default())?;
    let sources = get("sources")?.as_table().ok_or("`sources` must be a table")?;
    let mut families = Vec::new();
    for entry in get("family")?.as_array().ok_or("each family must start with `[[family]]`")?.iter() {
        let line = || text[..entry.span().start].matches('\n').count() + 1;
        families.extend(family(entry.get_ref(), sources).map_err(|why| format!("line {}: {why}", line()))?);
    }
    Ok(families)
}

fn family(entry: &DeValue<'_>, sources: &DeTable<'_>) -> Result<Vec<Family>, String> {
    let (mut facts, mut names, mut only_at, mut source) = (Facts::UNKNOWN, Vec::new(), None, String::new());
    for (key, value) in entry.as_table().ok_or("a family must be a table")? {
        let key: &str = key.get_ref();
        let value: Value = plain(value.get_ref()).map_err(|found| format!("`{key}` cannot be {found}"))?;
        match key {
            "names" => names = value.items(key)?.iter().map(|name| name.name(key)).collect::<Result<_, _>>()?,
            "only_at" => only_at = Some(value.name(key)?),
            "source" => source = value.name(key)?,
            _ => facts.set(key, &value)?,
        }
    }
    if names.is_empty() {
        return Err("`names` is missing".to_owned());
    }
    if !sources.contains_key(source.as_str()) {
        return Err("`source` must name a line of `[sources]`".to_owned());
    }
    if only_at.as_deref().is_some_and(|provider| preset(provider).is_none()) {
        return Err("`only_at` must name a provider".to_owned());
    }
    Ok(names.into_iter().map(|name| Family { name, only_at: only_at.clone(), facts }).collect())
}
