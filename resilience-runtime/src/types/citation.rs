use serde::{Deserialize, Serialize};

/// A source that a provider's own tool found for an answer. Providers differ in which fields they fill.
///
/// All of it comes from the web or from the model, so escape it before it goes into a page.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The page's address, which starts with `https://` or `http://`. A file has none.
    pub url: Option<String>,
    /// The page's title, or the file's name.
    pub title: Option<String>,
    /// The words of the source that are cited.
    pub quote: Option<String>,
    /// The part of the answer that cites it.
    pub passage: Option<String>,
}
