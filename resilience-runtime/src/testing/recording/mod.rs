//! Record and replay: the requests of one run and their replies, in a file that later answers in the models' place.

mod diff;
mod file;
mod record;
mod redact;
mod replay;

use std::path::Path;
use std::sync::Arc;

use resilience_policy::ModelSpec;

use self::record::Recorder;
use self::replay::Replayer;
use crate::{ClientBuilder, Error, ErrorKind};

const VARIABLE: &str = "RESILIENCE_RECORD";

impl ClientBuilder {
    /// Answers for every model from a file that [`record`](Self::record) wrote, with no key and no network. With
    /// `RESILIENCE_RECORD=1` set, it records that file instead.
    ///
    /// A request gets the reply of the recorded one with the same model and body. If there is none, the call fails with
    /// `config` and says what differs. A model with a [fake](Self::fake) keeps it.
    ///
    /// ```no_run
    /// # fn main() -> Result<(), resilience_runtime::Error> {
    /// let client = resilience_runtime::load_config!()?.replay("tests/recordings/dinner.json")?.build()?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// `config`, if the file is missing, is over 256 MiB or is no recording.
    pub fn replay(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        if is_switched_on(&std::env::var(VARIABLE).unwrap_or_default())? {
            return self.record(path);
        }
        self.additions.recording = Some(Arc::new(Replayer::open(path.as_ref())?));
        Ok(self)
    }

    /// Sends requests to the real models, and writes each with its reply to a JSON file, for [`replay`](Self::replay).
    ///
    /// The first reply replaces the file. It holds prompts and answers, and no credential. Give each test its own.
    ///
    /// # Errors
    ///
    /// `config`, if the file cannot be written.
    pub fn record(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        self.additions.recording = Some(Arc::new(Recorder::create(path.as_ref())?));
        Ok(self)
    }
}

fn is_switched_on(value: &str) -> Result<bool, Error> {
    match value.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(Error::new(ErrorKind::Config, format!("set {VARIABLE} to 1 to record, or leave it unset to replay"))),
    }
}

/// Not the alias, so that it does not matter which member of a pool is asked.
fn model_name(spec: &ModelSpec) -> String {
    format!("{}/{}", spec.provider, spec.name)
}
