//! A journal's entries. They are stored data that older releases read too, so their form only gains optional fields.
//! The entries of an approval have a newer format, so that a release that would ignore them refuses their journal.

use serde::{Deserialize, Serialize};

use crate::driver::accept::Accepted;
use crate::types::{Attachment, Failure, Message, ToolOutput};

/// The newest format that this release reads. Each entry is written in the oldest that can hold it.
const FORMAT: u32 = 2;

/// `call` is a position among the calls of the latest turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The model asked for tools.
    Turn {
        message: Message,
    },
    /// A side effect is about to run.
    Started {
        call: usize,
        effect: Started,
        /// Unique to this run, so that a doubt about it never fits a later journal under the same key.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        run: Option<String>,
    },
    Returned {
        call: usize,
        result: Returned,
        /// The key of the effect that this call asked for again, in which case nothing ran.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repeat_of: Option<String>,
    },
    /// Someone found that the effect had not happened, so it may run again.
    Cleared {
        call: usize,
    },
    /// The call must not start without a decision. This voids any earlier request for it.
    ApprovalRequested {
        call: usize,
        request: ApprovalRequest,
    },
    Decided {
        call: usize,
        verdict: Verdict,
        at_ms: u64,
    },
    Answer {
        #[serde(flatten)]
        answer: Accepted,
        /// A digest of the system text, which the first release did not record.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        system: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Started {
    pub(crate) key: String,
    /// Whether the tool took the key then. One that has gained it since cannot make up for that.
    pub(crate) keyed: bool,
    /// A digest that equal arguments share.
    pub(crate) arguments: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ApprovalRequest {
    /// Unique to this request.
    pub(crate) id: String,
    pub(crate) tenant: Option<String>,
    /// The JSON that the tool will get.
    pub(crate) arguments: String,
    /// A digest of that and of the defaults that fill it in. The request holds only while it stays the same.
    pub(crate) binding: String,
    /// Since 1970, by the clock of the process that asked.
    pub(crate) asked_at_ms: u64,
    pub(crate) timeout_ms: u64,
    /// By the store's clock.
    pub(crate) expires_at: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Approved { by: String },
    Denied { by: String, reason: String },
    Expired,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Returned {
    pub(crate) content: String,
    /// For a side effect, this means that it was rejected and nothing happened.
    pub(crate) is_error: bool,
    /// The tool ran and reported a failure. `is_error` is then false, so that older releases count the effect too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reports_failure: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) images: Vec<Attachment>,
}

impl From<ToolOutput> for Returned {
    fn from(ToolOutput { text, images, is_error }: ToolOutput) -> Self {
        Self { content: text, is_error: false, reports_failure: is_error, images }
    }
}

impl Returned {
    pub(crate) fn text(content: String) -> Self {
        Self { content, ..Self::default() }
    }

    pub(crate) fn error(content: String) -> Self {
        Self { is_error: true, ..Self::text(content) }
    }

    /// What the model is told when it asks again for an effect whose result was `first`.
    pub(super) fn repeat(first: &Self) -> Self {
        let content = format!(
            "Not run: this tool has already run with the same arguments, and does not run twice. Nothing was done or \
             changed this time. The result of that earlier run was:\n{}",
            first.content
        );
        Self { reports_failure: first.reports_failure, ..Self::text(content) }
    }
}

/// An entry as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored<T> {
    format: u32,
    /// The earlier entries were made under another system text, and no longer count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) starts_over: bool,
    #[serde(flatten)]
    pub(super) entry: T,
}

impl Entry {
    pub(crate) fn returned(call: usize, result: Returned) -> Self {
        Self::Returned { call, result, repeat_of: None }
    }

    pub(crate) fn to_stored(&self) -> Result<String, Failure> {
        self.encode(false)
    }

    pub(super) fn encode(&self, starts_over: bool) -> Result<String, Failure> {
        let format = if matches!(self, Self::ApprovalRequested { .. } | Self::Decided { .. }) { 2 } else { 1 };
        let stored = Stored { format, starts_over, entry: self };
        serde_json::to_string(&stored).map_err(|_| damaged("cannot be written"))
    }

    pub(super) fn decode(text: &str) -> Result<Stored<Self>, Failure> {
        let Stored::<serde_json::Value> { format, starts_over, entry } =
            serde_json::from_str(text).map_err(|_| damaged("is damaged"))?;
        if format > FORMAT {
            return Err(damaged(&format!(
                "has format {format}, and this version reads up to {FORMAT}; upgrade to use it"
            )));
        }
        Ok(Stored { format, starts_over, entry: Self::deserialize(entry).map_err(|_| damaged("is damaged"))? })
    }
}

pub(super) fn damaged(how: &str) -> Failure {
    Failure::store(format!("an entry of the journal {how}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry as the first release declares it.
    #[derive(Deserialize)]
    #[serde(tag = "entry", rename_all = "snake_case")]
    enum FirstRelease {
        Returned { call: usize, result: Returned },
        Answer(Accepted),
    }

    #[test]
    fn the_first_release_reads_entries_with_the_newer_fields() {
        let read = |entry: Entry| {
            let stored: Stored<serde_json::Value> = serde_json::from_str(&entry.encode(true).unwrap()).unwrap();
            assert_eq!(stored.format, 1);
            serde_json::from_str::<FirstRelease>(&entry.encode(true).unwrap()).unwrap()
        };
        let repeat = Entry::Returned {
            call: 2,
            result: Returned::repeat(&Returned::text("receipt".into())),
            repeat_of: Some("key".into()),
        };
        assert!(
            matches!(read(repeat), FirstRelease::Returned { call: 2, result } if result.content.ends_with("receipt"))
        );
        let answer = Accepted {
            model: "a".into(),
            message: Message::assistant("hi"),
            truncated: true,
            reasoning: String::new(),
            generation: Default::default(),
        };
        let entry = Entry::Answer { answer: answer.clone(), system: Some("digest".into()) };
        assert!(matches!(read(entry), FirstRelease::Answer(read) if read == answer));
    }
}
