//! Learns from a refused request. `complaint` finds what a message objects to, `diagnose` what to do about that, and
//! `lessons` keeps the result for later requests.

mod complaint;
mod converse;
mod diagnose;
mod lessons;

pub(super) use diagnose::diagnose;
pub(crate) use lessons::Lesson;
pub(super) use lessons::{Change, Lessons};
