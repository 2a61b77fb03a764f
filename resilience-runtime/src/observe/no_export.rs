//! What stands for `export` without the `metrics` feature.

use std::time::Duration;

use super::AlertKind;
use super::meters::Ending;
use crate::ErrorKind;
use crate::types::{Attempt, Report};

pub(super) struct FunctionSeries;

impl FunctionSeries {
    pub(super) fn new(_: &str) -> Self {
        Self
    }
}

pub(super) struct ModelSeries;

impl ModelSeries {
    pub(super) fn new(_: &str, _: &str, _: &str) -> Self {
        Self
    }
}

#[derive(Clone, Copy)]
pub(super) struct Exporter;

impl Exporter {
    pub(super) const OFF: Self = Self;

    pub(super) fn on() -> Self {
        Self
    }

    pub(super) fn call(self, _: &FunctionSeries, _: Ending, _: bool, _: &Report) {}
    pub(super) fn request(self, _: &ModelSeries, _: bool, _: &Attempt, _: Option<&'static str>) {}
    pub(super) fn attempt_failed(self, _: &ModelSeries, _: bool, _: ErrorKind) {}
    pub(super) fn tool(self, _: &str, _: Option<&'static str>, _: Duration) {}
    pub(super) fn alert(self, _: AlertKind) {}
    pub(super) fn dropped(self, _: &'static str) {}
}
