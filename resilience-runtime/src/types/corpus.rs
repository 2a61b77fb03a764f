use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::{Digest, Failure, lock};

type OnProgress = dyn Fn(usize, usize) + Send + Sync;

/// Keeps the vectors of a long call for embeddings as they arrive, so that a second call sends only the rest.
///
/// Clones share the vectors, which stay in memory until the last clone is dropped.
///
/// ```
/// use resilience_runtime::{Corpus, Error, llm_embed};
///
/// #[llm_embed(model = "openai/text-embedding-3-small", when_busy = wait, corpus = corpus)]
/// async fn embed_all(texts: &[String], corpus: &Corpus) -> Result<Vec<Vec<f32>>, Error> {
///     texts
/// }
///
/// async fn index(texts: &[String]) -> Result<Vec<Vec<f32>>, Error> {
///     let corpus = Corpus::new().on_progress(|done, total| println!("{done} of {total}"));
///     match embed_all(texts, &corpus).await {
///         Err(_) => embed_all(texts, &corpus).await,
///         vectors => vectors,
///     }
/// }
/// ```
#[derive(Clone, Default)]
pub struct Corpus {
    kept: Arc<Mutex<Kept>>,
    on_progress: Option<Arc<OnProgress>>,
}

#[derive(Default)]
struct Kept {
    /// A digest of the settings under which vectors can be compared.
    space: String,
    /// By the digest of their text, so that the texts may come in any order next time.
    vectors: HashMap<String, Vec<f32>>,
}

impl Corpus {
    /// A corpus with no vectors.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Hears how many of a call's texts have their vector, and how many there are: at the start, and after each batch.
    ///
    /// It runs inside the call, so it must be quick.
    #[must_use]
    pub fn on_progress(self, hear: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(hear)), ..self }
    }

    /// The vector of this text, if it has arrived. Use it to save what a failed call got done.
    #[must_use]
    pub fn vector(&self, text: &str) -> Option<Vec<f32>> {
        let key = key(text);
        lock(&self.kept).vectors.get(&key).cloned()
    }

    /// Refuses a call whose vectors could not be compared with those that are here.
    pub(crate) fn enter_space(&self, space: &str) -> Result<(), Failure> {
        let mut kept = lock(&self.kept);
        if kept.vectors.is_empty() {
            space.clone_into(&mut kept.space);
        }
        if kept.space == space {
            return Ok(());
        }
        Err(Failure::config(
            "the `corpus` holds vectors of another model, tenant, `dimensions`, `input_type` or `body`, and mixing them \
             ruins an index; use a new `Corpus`",
        ))
    }

    pub(crate) fn add(&self, space: &str, texts: &[String], vectors: &[Vec<f32>]) {
        let new: Vec<_> = texts.iter().map(|text| key(text)).zip(vectors.iter().cloned()).collect();
        let mut kept = lock(&self.kept);
        // Another call may have taken the corpus while it was still empty.
        if kept.space == space {
            kept.vectors.extend(new);
        }
    }

    pub(crate) fn tell_progress(&self, done: usize, total: usize) {
        self.on_progress.iter().for_each(|hear| hear(done, total));
    }
}

fn key(text: &str) -> String {
    Digest::new("text 1").part(text).finish()
}

impl fmt::Debug for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Corpus").field("vectors", &lock(&self.kept).vectors.len()).finish_non_exhaustive()
    }
}
