//! Plain text tables.

use std::fmt;

/// Writes the rows under their headings, each column as wide as its widest cell.
pub(super) fn write<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<[String; N]> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    for row in rows {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(f, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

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
