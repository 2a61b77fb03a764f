//! Matches the texts that an `#[llm_embed]` body gives to the vectors that it returns.

use std::borrow::Cow;

use super::Tag;

/// The function returns one vector.
pub struct One;
/// The function returns a vector for each text.
pub struct Many;

#[diagnostic::on_unimplemented(
    message = "`#[llm_embed]` cannot return `{Self}`",
    label = "not a vector",
    note = "return `Vec<f32>` for one text, `Vec<Vec<f32>>` for a batch, or an `Answer` of either"
)]
pub trait Vectors {
    type Count;
    fn from_vectors(vectors: Vec<Vec<f32>>) -> Self;
}

#[diagnostic::do_not_recommend]
impl Vectors for Vec<f32> {
    type Count = One;

    fn from_vectors(vectors: Vec<Vec<f32>>) -> Self {
        vectors.into_iter().next().unwrap_or_default()
    }
}

#[diagnostic::do_not_recommend]
impl Vectors for Vec<Vec<f32>> {
    type Count = Many;

    fn from_vectors(vectors: Vec<Vec<f32>>) -> Self {
        vectors
    }
}

type Gather<V> = fn(Vec<Vec<f32>>) -> V;

#[must_use]
pub fn vectors<V: Vectors>(_: Tag<V>) -> (Tag<V::Count>, Gather<V>) {
    (Tag::NEW, V::from_vectors)
}

pub fn texts<Count>(_: Tag<Count>, tail: impl Texts<Count>) -> Vec<String> {
    tail.into_texts()
}

pub trait Texts<Count> {
    fn into_texts(self) -> Vec<String>;
}

impl<T: OneText> Texts<One> for T {
    fn into_texts(self) -> Vec<String> {
        vec![self.into_text()]
    }
}

impl<T: Batch> Texts<Many> for T {
    fn into_texts(self) -> Vec<String> {
        self.into_batch()
    }
}

#[diagnostic::on_unimplemented(
    message = "this function returns one vector, so its body must end with one text, not `{Self}`",
    label = "not a string",
    note = "to embed a batch, return `Vec<Vec<f32>>`"
)]
pub trait OneText {
    fn into_text(self) -> String;
}

#[diagnostic::on_unimplemented(
    message = "the body must end with the texts to embed, but it ends with `{Self}`",
    label = "not text",
    note = "end it with a string, or a `Vec`, slice or array of strings, without `Ok(..)`"
)]
pub trait Batch {
    fn into_batch(self) -> Vec<String>;
}

macro_rules! one_text {
    ($($text:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl OneText for $text {
            fn into_text(self) -> String {
                self.into()
            }
        }

        #[diagnostic::do_not_recommend]
        impl Batch for $text {
            fn into_batch(self) -> Vec<String> {
                vec![self.into()]
            }
        }
    )*};
}

one_text!(String, &String, &str, Box<str>, Cow<'_, str>);

macro_rules! batch {
    ($([$($length:tt)*] $batch:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: AsRef<str>, $($length)*> Batch for $batch {
            fn into_batch(self) -> Vec<String> {
                self.iter().map(|text| text.as_ref().to_owned()).collect()
            }
        }
    )*};
}

batch!([] Vec<S>, [] &Vec<S>, [] &[S], [const N: usize] [S; N], [const N: usize] &[S; N]);
