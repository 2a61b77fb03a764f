//! The sources that a provider's own tools found, from each protocol's way of naming them.
//!
//! The answer does not depend on them, so one in an unexpected form is passed over.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::fields::{Count, List, Raw, Text, optional};
use crate::types::Citation;

const MOST: usize = 1024;
/// In bytes, for each field.
const LONGEST: usize = 4096;

#[derive(Default)]
pub(super) struct Citations(Vec<(Citation, Passage)>);

/// Which part of the answer cites a source. That part may not have arrived yet.
enum Passage {
    Known,
    /// These characters of the block that starts at this byte.
    Characters(usize, Range<usize>),
    /// These bytes. The end is open until the next block starts.
    Block(usize, Option<usize>),
}

/// OpenAI's annotation, Anthropic's citation, or the page or document of one of Gemini's chunks.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Source<'a> {
    #[serde(borrow, alias = "uri")]
    url: Text<'a>,
    #[serde(alias = "filename", alias = "document_title")]
    title: Text<'a>,
    #[serde(alias = "cited_text")]
    content: Text<'a>,
    start_index: Count,
    end_index: Count,
    /// Where Chat Completions and Gemini put all of the above.
    #[serde(alias = "web", alias = "retrievedContext", alias = "maps")]
    url_citation: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Grounding<'a> {
    #[serde(borrow)]
    grounding_chunks: List<&'a RawValue>,
    grounding_supports: List<Support<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Support<'a> {
    #[serde(borrow)]
    segment: Segment<'a>,
    grounding_chunk_indices: List<Count>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Segment<'a> {
    #[serde(borrow)]
    text: Text<'a>,
}

impl<'a> Source<'a> {
    fn read(raw: &'a RawValue) -> Self {
        let outer: Self = optional(Some(raw)).unwrap_or_default();
        optional(outer.url_citation).unwrap_or(outer)
    }

    fn citation(&self) -> Citation {
        // Applications make links of these.
        let is_page = |url: &&str| url.len() <= LONGEST && (url.starts_with("https://") || url.starts_with("http://"));
        let url = Some(&*self.url).filter(is_page).map(str::to_owned);
        Citation { url, title: bounded(&self.title), quote: bounded(&self.content), passage: None }
    }
}

impl Citations {
    /// OpenAI's, for the block of text that starts at byte `from`.
    #[cold]
    pub(super) fn add_annotations(&mut self, annotations: Raw<'_>, from: usize) {
        for source in optional::<List<&RawValue>>(annotations).unwrap_or_default().iter().map(|raw| Source::read(raw)) {
            let [start, end] = [source.start_index, source.end_index].map(|at| at.or_zero() as usize);
            self.add(source.citation(), Passage::Characters(from, start..end));
        }
    }

    /// Anthropic's, for the block of text that starts at byte `from`.
    #[cold]
    pub(super) fn add_to_block(&mut self, citation: &RawValue, from: usize) {
        self.add(Source::read(citation).citation(), Passage::Block(from, None));
    }

    pub(super) fn end_block(&mut self, at: usize) {
        for (_, passage) in self.0.iter_mut().rev() {
            let Passage::Block(_, end @ None) = passage else { return };
            *end = Some(at);
        }
    }

    /// Gemini's. Each report stands for the whole answer so far.
    #[cold]
    pub(super) fn set_grounding(&mut self, metadata: Raw<'_>) {
        let grounding: Grounding<'_> = optional(metadata).unwrap_or_default();
        let chunks = grounding.grounding_chunks.iter().take(MOST);
        let mut sources: Vec<_> = chunks.map(|raw| (Source::read(raw).citation(), false)).collect();
        if !sources.is_empty() {
            self.0.clear();
        }
        let supports = grounding.grounding_supports.iter();
        let pairs = supports.flat_map(|it| it.grounding_chunk_indices.iter().map(move |at| (&it.segment.text, at)));
        for (passage, at) in pairs.take(MOST) {
            if let Some((source, is_cited)) = sources.get_mut(at.or_zero() as usize) {
                *is_cited = true;
                self.add(Citation { passage: bounded(passage), ..source.clone() }, Passage::Known);
            }
        }
        for (source, _) in sources.into_iter().filter(|(_, is_cited)| !is_cited) {
            self.add(source, Passage::Known);
        }
    }

    fn add(&mut self, citation: Citation, passage: Passage) {
        if self.0.len() < MOST && (citation.url.is_some() || citation.title.is_some()) {
            self.0.push((citation, passage));
        }
    }

    /// Each once, with its passage out of the whole `text`.
    pub(super) fn take(&mut self, text: &str) -> Vec<Citation> {
        let mut all = Vec::new();
        for (mut citation, passage) in self.0.drain(..) {
            match passage {
                Passage::Known => {}
                Passage::Block(from, end) => {
                    citation.passage = text.get(from..end.unwrap_or(text.len())).and_then(bounded)
                }
                Passage::Characters(from, range) => {
                    let characters = text.get(from..).unwrap_or_default().chars().skip(range.start);
                    citation.passage = bounded(&characters.take(range.len().min(LONGEST)).collect::<String>());
                }
            }
            if !all.contains(&citation) {
                all.push(citation);
            }
        }
        all
    }
}

fn bounded(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(LONGEST)].to_owned())
}
