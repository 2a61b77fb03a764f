//! The vectors that a call has so far.

use std::ops::Range;

use super::batch::Learned;
use crate::driver::Job;
use crate::types::{Corpus, Digest, Failure};

pub(super) struct Progress {
    /// One for each of the caller's texts. It is empty until it has arrived.
    pub(super) vectors: Vec<Vec<f32>>,
    pub(super) learned: Learned,
    /// For each text that is to be sent, its index among the caller's.
    places: Vec<usize>,
    done: usize,
    /// With the digest of this call's vector space.
    corpus: Option<(Corpus, String)>,
}

impl Progress {
    /// Takes what the corpus has, and gives the texts that are left to send.
    pub(super) fn start(job: &Job, texts: Vec<String>, corpus: Option<Corpus>) -> Result<(Self, Vec<String>), Failure> {
        let corpus = corpus.map(|corpus| (corpus, vector_space(job)));
        corpus.iter().try_for_each(|(corpus, space)| corpus.enter_space(space))?;
        let known = |text: &String| corpus.as_ref().and_then(|(corpus, _)| corpus.vector(text)).unwrap_or_default();
        let vectors: Vec<_> = texts.iter().map(known).collect();
        let (places, texts): (Vec<_>, Vec<_>) =
            texts.into_iter().enumerate().filter(|(at, _)| vectors[*at].is_empty()).unzip();
        let written = job.policy().dimensions.map(|length| length as usize);
        let length = written.or_else(|| vectors.iter().map(Vec::len).find(|length| *length > 0));
        let done = vectors.len() - places.len();
        corpus.iter().for_each(|(corpus, _)| corpus.tell_progress(done, vectors.len()));
        Ok((Self { vectors, learned: Learned { length, preferred: None }, places, done, corpus }, texts))
    }

    /// Whether the vectors outlast a call that fails.
    pub(super) fn is_kept(&self) -> bool {
        self.corpus.is_some()
    }

    /// `range` says which of the `sent` texts these vectors are for.
    pub(super) fn add(&mut self, sent: &[String], range: Range<usize>, (vectors, learned): (Vec<Vec<f32>>, Learned)) {
        (self.learned, self.done) = (learned, self.done + range.len());
        if let Some((corpus, space)) = &self.corpus {
            corpus.add(space, &sent[range.clone()], &vectors);
            corpus.tell_progress(self.done, self.vectors.len());
        }
        for (place, vector) in self.places[range].iter().zip(vectors) {
            self.vectors[*place] = vector;
        }
    }
}

/// The chain's other models have been checked to share the first one's.
fn vector_space(job: &Job) -> String {
    let policy = job.policy();
    let mut digest = Digest::new("space 1").optional(job.client.tenant_id());
    for spec in policy.chain.iter().take(1).flat_map(|link| &link.spec) {
        digest = digest.part(&spec.provider).part(&spec.name).optional(spec.base_url.as_ref());
        digest = spec.body.iter().fold(digest, |digest, (name, json)| digest.part(name).part(json));
    }
    digest.part(format!("{:?}", (policy.dimensions, policy.parameters.input_type, &policy.parameters.body))).finish()
}
