//! The cells of plain text tables.

pub(super) use crate::types::write_table as write;

/// Only all is shown as 100%, and only none as 0%.
pub(super) fn percent(share: f64) -> String {
    let tenths = (share * 1000.0).round();
    let tenths = if share > 0.0 && share < 1.0 { tenths.clamp(1.0, 999.0) } else { tenths };
    format!("{}%", tenths / 10.0)
}

/// The items with commas between them, or a dash.
pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    items.reduce(|list, item| format!("{list}, {item}")).unwrap_or_else(|| "-".to_owned())
}

#[cfg(test)]
mod tests {
    use super::percent;

    #[test]
    fn rounding_hides_no_failure() {
        assert_eq!([0.0, 0.0001, 2.0 / 3.0, 0.9999, 1.0].map(percent), ["0%", "0.1%", "66.7%", "99.9%", "100%"]);
    }
}
