//! The keys of a `[budgets.NAME]` table.

use super::reader::{Entry, Reader};
use super::tables::read_keys;
use crate::{BudgetSpec, Period, Value};

pub(super) fn budget(reader: &mut Reader, table: &Entry<'_>) -> BudgetSpec {
    let (mut limit, mut length, mut per_tenant) = (None, None, None);
    read_keys!(reader, entry in &reader.table(table), {
        "limit" => limit = reader.read(entry, Value::number),
        "period" => length = reader.read(entry, period),
        "per" => per_tenant = reader.read(entry, |value, key| value.word(key, "`per` value", &[("tenant", true)])),
    });
    for (key, is_missing) in [("limit", limit.is_none()), ("period", length.is_none())] {
        if is_missing {
            reader.require(table, key);
        }
    }
    BudgetSpec {
        limit: limit.unwrap_or_default(),
        period: length.unwrap_or(Period::Month),
        per_tenant: per_tenant.unwrap_or_default(),
    }
}

fn period(value: &Value, key: &str) -> Result<Period, String> {
    (value.word(key, "period", &[("day", Period::Day), ("month", Period::Month)]))
        .or_else(|_| value.duration(key).map(Period::Every))
        .map_err(|_| format!("`{key}` takes \"day\", \"month\" or a duration such as \"12h\""))
}
