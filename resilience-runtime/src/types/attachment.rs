use std::fmt;
use std::fs::File;
use std::io::Read as _;
use std::path::Path;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Error, excerpt};
use crate::ErrorKind;

const MAX_BYTES: usize = 20 << 20;
const MAX_URL_BYTES: usize = 16 << 10;
const PDF: &str = "application/pdf";
const TEXT: &str = "text/plain";
/// Each media type that is sent as a file, with the endings of such files' names.
const FORMATS: [(&str, &[&str]); 10] = [
    ("image/png", &["png"]),
    ("image/jpeg", &["jpg", "jpeg"]),
    ("image/gif", &["gif"]),
    ("image/webp", &["webp"]),
    (PDF, &["pdf"]),
    ("audio/wav", &["wav"]),
    ("audio/mpeg", &["mp3"]),
    ("audio/ogg", &["ogg", "oga", "opus"]),
    ("audio/flac", &["flac"]),
    ("audio/mp4", &["m4a"]),
];
const FORMAT_NAMES: &str = "PNG, JPEG, GIF, WebP, PDF, WAV, MP3, Ogg, FLAC or M4A";

/// An image, a PDF, audio or a text file for a prompt. Cloning one does not copy its bytes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    media_type: String,
    base64: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    url: Option<Arc<str>>,
}

/// What a model must be able to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Media {
    Image,
    Pdf,
    Audio,
    /// A prompt turns it into plain text.
    Text,
}

impl Attachment {
    /// Takes the bytes of an image (PNG, JPEG, GIF, WebP), a PDF or audio (WAV, MP3, Ogg, FLAC, M4A), and tells which
    /// it is from the bytes themselves.
    ///
    /// # Errors
    ///
    /// `invalid_request`, for any other format or for more than 20 MiB.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        let bytes = check_size(bytes.as_ref(), "the attachment")?;
        let unknown = || refuse(format!("the attachment is not a {FORMAT_NAMES} file"));
        Ok(Self::of_bytes(media_type_of(bytes).ok_or_else(unknown)?, bytes))
    }

    /// Reads a file that [`Attachment::new`] takes, or a text file in UTF-8, such as Markdown, CSV or code.
    ///
    /// Every model takes text. It goes into the prompt under the file's name, without its folder. This blocks while it
    /// reads.
    ///
    /// # Errors
    ///
    /// `invalid_request`, if the file cannot be read, has another format, or has more than 20 MiB.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let what = format!("`{}`", path.display());
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(format!("{what} cannot be read: {error}")))?;
        let media_type = media_type_of(check_size(&bytes, &what)?);
        // Text can begin with the letters that another format begins with, and a PDF can be valid text.
        match (str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')), media_type) {
            (_, Some(PDF)) => Ok(Self::of_bytes(PDF, &bytes)),
            (Some(text), _) => {
                let name = serde_json::Value::from(path.file_name().unwrap_or_default().to_string_lossy());
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                let framed = format!("<file name={name}>\n{}\n</file>", text.trim_end_matches('\n'));
                Ok(Self::of_bytes(TEXT, framed.as_bytes()))
            }
            (None, Some(media_type)) => Ok(Self::of_bytes(media_type, &bytes)),
            (None, None) => Err(refuse(format!("{what} is neither text in UTF-8 nor a {FORMAT_NAMES} file"))),
        }
    }

    /// An image, a PDF or audio that the provider fetches by itself. This process never requests the URL.
    ///
    /// `media_type`, such as `Some("image/png")`, is needed only if the URL's path does not end in `.png` or the like.
    ///
    /// # Errors
    ///
    /// `invalid_request`, unless the URL starts with `https://`, `http://` or `gs://`, holds no password, and has a
    /// format that [`Attachment::new`] takes.
    pub fn from_url(url: impl AsRef<str>, media_type: Option<&str>) -> Result<Self, Error> {
        // No message repeats the URL, which may be signed.
        let parsed = Some(url.as_ref()).filter(|url| url.len() <= MAX_URL_BYTES).and_then(|url| Url::parse(url).ok());
        let url = parsed.filter(|url| matches!(url.scheme(), "https" | "http" | "gs")).ok_or_else(|| {
            refuse("an attachment's URL must start with https://, http:// or gs://, and have at most 16 KiB".to_owned())
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse("the attachment's URL holds a login, which the provider would be sent".to_owned()));
        }
        let ending = url.path().rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        let given = media_type.map(|given| given.split(';').next().unwrap_or_default().trim().to_ascii_lowercase());
        let format = FORMATS.iter().find(|(known, endings)| match &given {
            // People write `image/jpg` and `audio/mp3` too.
            Some(given) => given == known || given.split_once('/').is_some_and(|(_, kind)| endings.contains(&kind)),
            None => endings.contains(&ending.as_str()),
        });
        let (media_type, _) = format.ok_or_else(|| {
            refuse(match given {
                Some(given) => format!("`{}` is not the media type of {FORMAT_NAMES}", excerpt(&given, 60)),
                None => {
                    "the attachment's URL does not show its format; give one, as in `Some(\"image/png\")`".to_owned()
                }
            })
        })?;
        Ok(Self { media_type: (*media_type).to_owned(), base64: "".into(), url: Some(url.as_str().into()) })
    }

    fn of_bytes(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.to_owned(), base64: STANDARD.encode(bytes).into(), url: None }
    }

    /// Such as `image/png` or `application/pdf`.
    #[must_use]
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The bytes in standard base64, as providers take them. It is empty if there is a [`url`](Attachment::url).
    #[must_use]
    pub fn base64(&self) -> &str {
        &self.base64
    }

    /// Where the provider is to fetch it, if it was made by [`Attachment::from_url`].
    #[must_use]
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    pub(crate) fn media(&self) -> Media {
        match self.media_type.as_str() {
            PDF => Media::Pdf,
            TEXT => Media::Text,
            other if other.starts_with("audio/") => Media::Audio,
            _ => Media::Image,
        }
    }

    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }

    /// The usual ending of such a file's name, by which some protocols name a format.
    pub(crate) fn extension(&self) -> &'static str {
        FORMATS.iter().find(|(known, _)| *known == self.media_type).map_or("", |(_, endings)| endings[0])
    }

    /// A text file, as it goes into a prompt.
    pub(crate) fn text(&self) -> Option<String> {
        (self.media() == Media::Text).then(|| String::from_utf8(STANDARD.decode(&*self.base64).ok()?).ok()).flatten()
    }

    /// What tells it from any other. Digests of it are stored.
    pub(crate) fn identity(&self) -> &str {
        self.url().unwrap_or(&self.base64)
    }
}

fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [b'%', b'P', b'D', b'F', b'-', ..] => PDF,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => "audio/wav",
        [b'I', b'D', b'3', ..] | [0xff, 0xfb | 0xfa | 0xf3 | 0xf2 | 0xe3 | 0xe2, ..] => "audio/mpeg",
        [b'O', b'g', b'g', b'S', ..] => "audio/ogg",
        [b'f', b'L', b'a', b'C', ..] => "audio/flac",
        [_, _, _, _, b'f', b't', b'y', b'p', b'M', b'4', b'A', ..] => "audio/mp4",
        _ => return None,
    })
}

fn check_size<'a>(bytes: &'a [u8], what: &str) -> Result<&'a [u8], Error> {
    match bytes.len() {
        0 => Err(refuse(format!("{what} is empty"))),
        1..=MAX_BYTES => Ok(bytes),
        _ => Err(refuse(format!("{what} is over the limit of 20 MiB"))),
    }
}

fn refuse(message: String) -> Error {
    Error::new(ErrorKind::InvalidRequest, message)
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}
