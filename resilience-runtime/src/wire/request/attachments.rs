//! Which files a model takes.

use resilience_policy::Api;

use super::{Model, converse, refuse};
use crate::types::{Attachment, Failure, Media};

/// Refuses a file that could not be sent. Otherwise gives roughly the bytes that it adds to the body.
pub(super) fn check(model: &Model, file: &Attachment) -> Result<usize, Failure> {
    let (it, is_gemini) = (&model.capabilities, model.api == Api::Gemini);
    let why_not = match (file.media(), file.url()) {
        (Media::Pdf, _) if !it.pdfs => "takes no PDFs; if it does, give it `pdfs = true`",
        (Media::Image, _) if !it.images => "takes no images; if it does, give it `images = true`",
        (Media::Image, _) if !it.gifs && file.media_type() == "image/gif" => {
            "takes no GIF images; convert it to PNG, JPEG or WebP"
        }
        (Media::Audio, _) if model.api == Api::Responses => {
            "takes no audio on Responses; if it does on Chat Completions, give it `api = \"chat\"`"
        }
        (Media::Audio, _) if !it.audio => "takes no audio",
        (Media::Text, _) => "takes a text file only through `Prompt::attach`",
        (media, Some(url)) if !is_gemini && (media == Media::Audio || url.starts_with("gs:")) => NO_URL,
        (Media::Pdf, Some(_)) if !it.pdf_urls => NO_URL,
        (Media::Image, Some(_)) if !it.image_urls => NO_URL,
        _ if model.api == Api::Converse => return converse::check_size(file).map(|()| file.base64().len() + 64),
        _ => return Ok(file.identity().len() + 64),
    };
    Err(refuse(format!("this model {why_not}")))
}

const NO_URL: &str = "cannot fetch this file from its URL; download it, and use `Attachment::new`";
