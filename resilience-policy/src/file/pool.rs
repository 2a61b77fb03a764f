//! The keys of a `[pools.NAME]` table.

use super::reader::{Entry, Reader};
use super::tables::read_keys;
use crate::keys::table;
use crate::{PoolSpec, Value};

pub(super) fn pool(reader: &mut Reader, table: &Entry<'_>) -> PoolSpec {
    let mut pool = PoolSpec::default();
    read_keys!(reader, entry in &reader.table(table), {
        "models" => pool.members = members(reader, entry),
    });
    pool
}

/// A table of weights, or a list for equal ones.
fn members(reader: &mut Reader, entry: &Entry<'_>) -> Vec<(String, u32)> {
    if entry.value.is_table() {
        let entries = reader.table(entry);
        let weighted = |entry: &Entry<'_>| (entry.key.trim().to_owned(), reader.read(entry, Value::count).unwrap_or(1));
        return entries.iter().map(weighted).collect();
    }
    let names = reader.read_items(entry, |value| table::list("models", value, Value::name));
    names.into_iter().flatten().map(|name| (name, 1)).collect()
}
