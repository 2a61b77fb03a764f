//! The least that a client can do: no clocks, retries or schema, and it reads only the text, borrowed where it can be.

use std::borrow::Cow;

use anyhow::Result;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::{Deserialize, Serialize};

use crate::rig::KEY;

pub struct ByHand {
    http: reqwest::Client,
    url: Url,
    stream: bool,
}

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    messages: [Message<'a>; 2],
    stream: bool,
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'a str,
    content: &'a str,
}

#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    choices: Vec<Choice<'a>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow, alias = "delta")]
    message: Written<'a>,
}

#[derive(Deserialize)]
struct Written<'a> {
    #[serde(borrow, default)]
    content: Cow<'a, str>,
}

impl ByHand {
    pub fn new(base_url: &str, stream: bool) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { http, url: format!("{base_url}/chat/completions").parse()?, stream })
    }

    pub async fn ask(&self, system: &str, question: &str) -> Result<String> {
        let messages = [Message { role: "system", content: system }, Message { role: "user", content: question }];
        let body = serde_json::to_vec(&Request { model: "bench", messages, stream: self.stream })?;
        let json = HeaderValue::from_static("application/json");
        let request = self.http.post(self.url.clone()).bearer_auth(KEY).header(CONTENT_TYPE, json).body(body);
        let mut response = request.send().await?.error_for_status()?;

        let mut text = String::new();
        if !self.stream {
            read_into(&mut text, &response.bytes().await?)?;
            return Ok(text);
        }
        let mut unread = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            unread.extend_from_slice(&chunk);
            let mut read = 0;
            for line_end in memchr::memchr_iter(b'\n', &unread) {
                match unread[read..line_end].strip_prefix(b"data: ") {
                    None | Some(b"[DONE]") => {}
                    Some(json) => read_into(&mut text, json)?,
                }
                read = line_end + 1;
            }
            unread.drain(..read);
        }
        Ok(text)
    }
}

fn read_into(text: &mut String, json: &[u8]) -> Result<()> {
    let completion: Completion<'_> = serde_json::from_str(str::from_utf8(json)?)?;
    completion.choices.iter().for_each(|choice| text.push_str(&choice.message.content));
    Ok(())
}
