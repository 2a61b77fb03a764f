//! Prints each figure beside its bound, and keeps the score.

use std::fmt;

#[derive(Clone, Copy)]
pub enum Bound {
    Under(f64),
    AtMost(f64),
    AtLeast(f64),
    Between(f64, f64),
}

impl Bound {
    fn admits(self, value: f64) -> bool {
        match self {
            Self::Under(limit) => value < limit,
            Self::AtMost(most) => value <= most,
            Self::AtLeast(least) => value >= least,
            Self::Between(least, most) => (least..=most).contains(&value),
        }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Under(limit) => format!("under {limit}"),
            Self::AtMost(most) => format!("at most {most}"),
            Self::AtLeast(least) => format!("at least {least}"),
            Self::Between(least, most) => format!("{least} to {most}"),
        })
    }
}

#[derive(Default)]
pub struct Figures {
    pub held: usize,
    pub missed: usize,
}

impl Figures {
    /// `detail` is what the value was worked out from.
    pub fn check(&mut self, what: &str, value: f64, bound: Bound, detail: &str) {
        let (count, verdict) = if bound.admits(value) { (&mut self.held, "ok") } else { (&mut self.missed, "MISSED") };
        *count += 1;
        print_row(what, value, &format!("{bound:13} {verdict}"), detail);
    }

    /// A figure that has no bound.
    pub fn note(&self, what: &str, value: f64, detail: &str) {
        print_row(what, value, "", detail);
    }
}

fn print_row(what: &str, value: f64, verdict: &str, detail: &str) {
    println!("  {what:56} {value:9.2}  {verdict:20}  {detail}");
}
