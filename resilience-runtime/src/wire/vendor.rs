//! Whose model stands behind Converse. The protocol is one, but each vendor's models take their own part of it.

use resilience_policy::ModelSpec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vendor {
    Claude,
    Nova,
    GptOss,
    Qwen,
    /// It is sent only what all of them take. An application profile's ARN is this, unless it has a `family`.
    Other,
}

impl Vendor {
    pub(super) fn of(spec: &ModelSpec) -> Self {
        let words = [("claude", Self::Claude), ("nova-", Self::Nova), ("gpt-oss", Self::GptOss), ("qwen", Self::Qwen)];
        words.into_iter().find(|(word, _)| spec.is_named(word)).map_or(Self::Other, |(_, vendor)| vendor)
    }

    /// Whether a tool's result may have a status and files.
    pub(super) fn takes_rich_results(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }

    /// The others refuse a cache point with a 403, which nothing could be learned from.
    pub(super) fn takes_cache_points(self) -> bool {
        matches!(self, Self::Claude | Self::Nova)
    }
}
