//! Numbers, read from their digits so that none changes its value on the way through a float.

use serde_json::Number;

/// A decimal number as written.
pub(in crate::output) struct Decimal<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: Option<&'a str>,
    exponent: Option<&'a str>,
}

impl<'a> Decimal<'a> {
    /// Takes JSON's numbers, and `+5`, `.5` and `5.`. A leading zero may mean octal or a code, and is refused.
    pub(in crate::output) fn parse(text: &'a str) -> Option<Self> {
        let unsigned = |text: &'a str| text.strip_prefix(['-', '+']).unwrap_or(text);
        let split = |text: &'a str, marks: &[char]| text.split_once(marks).map_or((text, None), |(a, b)| (a, Some(b)));
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (mantissa, exponent) = split(unsigned(text), &['e', 'E']);
        let (whole, fraction) = split(mantissa, &['.']);
        let sound = digits(whole)
            && fraction.is_none_or(digits)
            && !matches!(mantissa, "" | ".")
            && (whole == "0" || !whole.starts_with('0'))
            && exponent.map(unsigned).is_none_or(|exponent| !exponent.is_empty() && digits(exponent));
        sound.then_some(Self { text, whole, fraction, exponent })
    }

    pub(in crate::output) fn is_json(&self) -> bool {
        !self.text.starts_with('+') && !self.whole.is_empty() && self.fraction != Some("")
    }

    pub(in crate::output) fn is_written_as_integer(&self) -> bool {
        self.fraction.is_none() && self.exponent.is_none()
    }

    /// The exact value, if it is whole and fits 64 bits.
    pub(in crate::output) fn integer(&self) -> Option<Number> {
        let fraction = self.fraction.unwrap_or("").trim_end_matches('0');
        let whole = if fraction.is_empty() { self.whole.trim_end_matches('0') } else { self.whole };
        let mut digits = whole.bytes().chain(fraction.bytes());
        let significant =
            digits.try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        if significant == 0 {
            return Some(0.into());
        }
        let exponent: i64 = self.exponent.map_or(Ok(0), str::parse).ok()?;
        let shift = i64::try_from(self.whole.len() - whole.len()).ok()? - i64::try_from(fraction.len()).ok()?;
        let size = significant.checked_mul(10_i128.checked_pow(exponent.checked_add(shift)?.try_into().ok()?)?)?;
        let value = if self.text.starts_with('-') { -size } else { size };
        u64::try_from(value).map(Number::from).or_else(|_| i64::try_from(value).map(Number::from)).ok()
    }

    /// Whether the two are the same number, however each is written.
    pub(super) fn equals(&self, other: &Self) -> bool {
        self.normalized().is_some_and(|own| Some(own) == other.normalized())
    }

    /// The sign, the digits without zeros at either end, and the power of ten of the last of them.
    pub(in crate::output) fn normalized(&self) -> Option<(bool, String, i64)> {
        let fraction = self.fraction.unwrap_or("");
        let all = [self.whole, fraction].concat();
        let digits = all.trim_end_matches('0');
        if digits.is_empty() {
            return Some((false, String::new(), 0));
        }
        let shift = i64::try_from(all.len() - digits.len()).ok()? - i64::try_from(fraction.len()).ok()?;
        let exponent = self.exponent.map_or(Ok(0), str::parse::<i64>).ok()?.checked_add(shift)?;
        Some((self.text.starts_with('-'), digits.trim_start_matches('0').to_owned(), exponent))
    }

    /// The same digits in JSON's form: `+5`, `.5` and `5.` become `5`, `0.5` and `5.0`.
    pub(in crate::output) fn to_json(&self) -> String {
        let sign = if self.text.starts_with('-') { "-" } else { "" };
        let whole = if self.whole.is_empty() { "0" } else { self.whole };
        let fraction = self.fraction.map(|digits| format!(".{digits:0<1}")).unwrap_or_default();
        let exponent = self.exponent.map(|digits| format!("e{digits}")).unwrap_or_default();
        format!("{sign}{whole}{fraction}{exponent}")
    }

    /// The nearest float, unless that is infinite, or zero for a number that is not.
    pub(in crate::output) fn float(&self) -> Option<Number> {
        let float: f64 = self.text.parse().ok()?;
        let is_zero = || self.whole.bytes().chain(self.fraction.unwrap_or("").bytes()).all(|digit| digit == b'0');
        Number::from_f64(float).filter(|_| float != 0.0 || is_zero())
    }
}
