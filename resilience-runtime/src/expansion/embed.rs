//! Matches the texts that an `#[llm_embed]` body gives to the vectors that it returns.

use std::borrow::Cow;

use super::Tag;

type One = Vec<f32>;
type Many = Vec<Vec<f32>>;

/// `Same` is `Self`, but stays unknown when `Self` is a mistake, so that the body is not blamed for it too.
#[diagnostic::on_unimplemented(
    message = "`#[llm_embed]` cannot return `{Self}`",
    label = "not a vector",
    note = "return `Vec<f32>` for one text, `Vec<Vec<f32>>` for a batch, or an `Answer` of either"
)]
pub trait Vectors<Same> {
    fn from_vectors(vectors: Many) -> Self;
}

#[diagnostic::do_not_recommend]
impl Vectors<One> for One {
    fn from_vectors(vectors: Many) -> Self {
        vectors.into_iter().next().unwrap_or_default()
    }
}

#[diagnostic::do_not_recommend]
impl Vectors<Many> for Many {
    fn from_vectors(vectors: Many) -> Self {
        vectors
    }
}

#[must_use]
pub fn vectors<V: Vectors<Same>, Same>(_: Tag<V>) -> (Tag<Same>, fn(Many) -> V) {
    (Tag::NEW, V::from_vectors)
}

#[diagnostic::on_unimplemented(
    message = "the body ends with `{Self}`, which cannot be embedded as `{V}`",
    label = "does not fit the return type",
    note = "one string gives a `Vec<f32>`; a `Vec`, slice or array of strings gives a `Vec<Vec<f32>>`"
)]
pub trait Texts<V> {
    fn into_texts(self) -> Vec<String>;
}

pub fn texts<V>(_: Tag<V>, tail: impl Texts<V>) -> Vec<String> {
    tail.into_texts()
}

macro_rules! one_text {
    ($($text:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<V> Texts<V> for $text {
            fn into_texts(self) -> Vec<String> {
                vec![self.into()]
            }
        }
    )*};
}

one_text!(String, &String, &str, Box<str>, Cow<'_, str>);

macro_rules! batch {
    ($([$($length:tt)*] $batch:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: AsRef<str>, $($length)*> Texts<Many> for $batch {
            fn into_texts(self) -> Vec<String> {
                self.iter().map(|text| text.as_ref().to_owned()).collect()
            }
        }
    )*};
}

batch!([] Vec<S>, [] &Vec<S>, [] &[S], [const N: usize] [S; N], [const N: usize] &[S; N]);
