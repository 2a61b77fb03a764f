use std::fmt;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::Error;
use crate::ErrorKind;

const MAX_BYTES: usize = 20 << 20;
const PDF: &str = "application/pdf";

/// An image or a PDF for a prompt. Cloning one does not copy its bytes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    media_type: String,
    base64: Arc<str>,
}

impl Attachment {
    /// Takes the bytes of a PNG, JPEG, GIF, WebP or PDF file, and tells which it is from the bytes themselves.
    ///
    /// # Errors
    ///
    /// `invalid_request`, for any other format or for more than 20 MiB.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        let bytes = bytes.as_ref();
        let refuse = |message: String| Err(Error::new(ErrorKind::InvalidRequest, message));
        if bytes.len() > MAX_BYTES {
            return refuse(format!("the attachment has {} bytes, and the limit is 20 MiB", bytes.len()));
        }
        let media_type = match bytes {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            [b'%', b'P', b'D', b'F', b'-', ..] => PDF,
            [] => return refuse("the attachment is empty".to_owned()),
            _ => return refuse("the attachment is not a PNG, JPEG, GIF, WebP or PDF file".to_owned()),
        };
        Ok(Self { media_type: media_type.to_owned(), base64: STANDARD.encode(bytes).into() })
    }

    /// Such as `image/png` or `application/pdf`.
    #[must_use]
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The bytes in standard base64, as providers take them.
    #[must_use]
    pub fn base64(&self) -> &str {
        &self.base64
    }

    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}
