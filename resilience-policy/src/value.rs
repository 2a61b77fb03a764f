//! A value as an attribute or the file wrote it, and its reading as the type that a key takes.

use std::time::Duration;

use crate::parse_duration;
use crate::text::duration::{scaled, split_while};
use crate::text::{shown, suggest};

/// A literal. A bare word such as `wait` is a `Str`.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Str(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    List(Vec<Value>),
    Table(Vec<(String, Value)>),
    /// Only an expression gives it. In `body` it removes a field.
    Null,
}

/// Each reading takes the key's name, for its message.
impl Value {
    fn mismatch(&self, key: &str, wanted: &str) -> String {
        let found = match self {
            Self::Str(_) => "text".to_owned(),
            Self::Int(number) => format!("`{number}`"),
            Self::Float(number) => format!("`{number:?}`"),
            Self::Bool(flag) => format!("`{flag}`"),
            Self::List(_) => "a list".to_owned(),
            Self::Table(_) => "a table".to_owned(),
            Self::Null => "`null`".to_owned(),
        };
        format!("`{key}` takes {wanted}, not {found}")
    }

    pub(crate) fn text(&self, key: &str) -> Result<String, String> {
        match self {
            Self::Str(text) => Ok(text.clone()),
            _ => Err(self.mismatch(key, "text in quotes")),
        }
    }

    /// Text that names something, so that space around it means nothing.
    pub(crate) fn name(&self, key: &str) -> Result<String, String> {
        self.text(key).map(|text| text.trim().to_owned())
    }

    pub(crate) fn flag(&self, key: &str) -> Result<bool, String> {
        match self {
            Self::Bool(flag) => Ok(*flag),
            _ => Err(self.mismatch(key, "`true` or `false` without quotes")),
        }
    }

    pub(crate) fn count(&self, key: &str) -> Result<u32, String> {
        match self {
            Self::Int(number) if *number < 0 => Err(format!("`{key}` cannot be negative, and is {number}")),
            Self::Int(number) => u32::try_from(*number).map_err(|_| format!("`{key}` is far too large at {number}")),
            Self::Str(_) => Err(self.mismatch(key, "a whole number without quotes")),
            _ => Err(self.mismatch(key, "a whole number")),
        }
    }

    pub(crate) fn number(&self, key: &str) -> Result<f64, String> {
        match self {
            Self::Float(number) => Ok(*number),
            Self::Int(number) => Ok(*number as f64),
            _ => Err(self.mismatch(key, "a number without quotes")),
        }
    }

    pub(crate) fn duration(&self, key: &str) -> Result<Duration, String> {
        let with_unit =
            |number: String| format!("`{key}` takes a duration with a unit: write \"{number}s\" for seconds");
        match self {
            Self::Str(text) => parse_duration(text).map_err(|why| format!("`{key}`: {why}")),
            Self::Int(number) if *number > 0 => Err(with_unit(number.to_string())),
            Self::Float(number) if *number > 0.0 && number.is_finite() => Err(with_unit(number.to_string())),
            _ => Err(self.mismatch(key, "a duration such as \"30s\"")),
        }
    }

    /// A number of bytes, or text such as `"16MiB"`.
    pub(crate) fn size(&self, key: &str) -> Result<usize, String> {
        let bytes = match self {
            Self::Int(number) => u128::try_from(*number).ok(),
            Self::Str(text) => bytes_in(text),
            _ => None,
        };
        bytes.map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX)).ok_or_else(|| {
            format!("`{key}` takes a number of bytes, or a size such as \"16MiB\" (B, kB, KiB, MB, MiB, GB or GiB)")
        })
    }

    /// One of a fixed set of words, in any letter case, with or without its underscores.
    pub(crate) fn word<T: Copy>(&self, key: &str, thing: &str, words: &[(&str, T)]) -> Result<T, String> {
        let Self::Str(text) = self else {
            return Err(self.mismatch(key, &format!("a word such as `{}`", words.first().map_or("", |word| word.0))));
        };
        let letters = |word: &str| word.trim().replace(['_', '-'], "").to_ascii_lowercase();
        let wanted = letters(text);
        let found = words.iter().find(|(word, _)| letters(word) == wanted);
        found.map(|(_, meaning)| *meaning).ok_or_else(|| suggest::unknown(thing, text, words.iter().map(|word| word.0)))
    }

    pub(crate) fn items(&self, key: &str) -> Result<&[Self], String> {
        match self {
            Self::List(items) => Ok(items),
            Self::Str(text) => Err(format!("`{key}` takes a list: write `{key} = [\"{}\"]`", shown(text))),
            _ => Err(self.mismatch(key, "a list in square brackets")),
        }
    }

    pub(crate) fn fields(&self, key: &str) -> Result<Vec<(String, Self)>, String> {
        match self {
            Self::Table(fields) => Ok(fields.clone()),
            _ => Err(self.mismatch(key, "names, each with a value")),
        }
    }
}

impl Value {
    /// Whether this value, or one at any depth in it, passes the test.
    pub(crate) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.contains(test)),
                Self::Table(fields) => fields.iter().any(|(_, value)| value.contains(test)),
                _ => false,
            }
    }

    /// Its numbers must be finite.
    pub(crate) fn to_json(&self) -> String {
        match self {
            Self::Str(text) => quoted(text),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Bool(flag) => flag.to_string(),
            Self::List(items) => format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(",")),
            Self::Table(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{}:{}", quoted(name), value.to_json()));
                format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
            }
            Self::Null => "null".to_owned(),
        }
    }
}

/// The text as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => json.extend(['\\', c]),
            ..' ' => json.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => json.push(c),
        }
    }
    json + "\""
}

fn bytes_in(text: &str) -> Option<u128> {
    let (number, unit) = split_while(text.trim(), |c| c.is_ascii_digit() || c == '.');
    let unit = match unit.to_ascii_lowercase().as_str() {
        "" | "b" | "bytes" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    scaled(number, unit)
}
