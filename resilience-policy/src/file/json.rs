//! Writes a value of a model's `body` table as JSON.

use toml::de::DeValue;

use crate::text::secret;
use crate::value::quoted;

pub(super) enum Unfit {
    Secret,
    /// Infinite, not a number, or too large.
    Number,
}

/// The TOML parser bounds the depth.
pub(super) fn to_json(value: &DeValue<'_>) -> Result<String, Unfit> {
    Ok(match value {
        DeValue::String(text) if secret::is_key(text) => return Err(Unfit::Secret),
        DeValue::String(text) => quoted(text),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).map_err(|_| Unfit::Number)?.to_string()
        }
        DeValue::Float(number) => {
            let number = number.as_str().parse::<f64>().ok().filter(|number| number.is_finite());
            format!("{:?}", number.ok_or(Unfit::Number)?)
        }
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(moment) => quoted(&moment.to_string()),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| to_json(item.get_ref()));
            format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(","))
        }
        DeValue::Table(table) => {
            let fields =
                table.iter().map(|(key, value)| Ok(format!("{}:{}", quoted(key.get_ref()), to_json(value.get_ref())?)));
            format!("{{{}}}", fields.collect::<Result<Vec<_>, _>>()?.join(","))
        }
    })
}
