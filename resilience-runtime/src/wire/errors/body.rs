//! Reads the facts out of an error, whichever vendor's shape it has.

use std::time::Duration;

use serde_json::Value;

use super::hint;

/// No real error has this many values, and each costs far more in memory than on the wire.
const MAX_VALUES: usize = 50_000;
/// Enough to hold any real error, and quick to search.
const MAX_TEXT: usize = 64 << 10;

#[derive(Default)]
pub(in crate::wire) struct ErrorBody {
    pub(super) message: String,
    /// The field of the request that the error is about, if the message does not name it.
    pub(super) field: String,
    /// Every code and type, in lower case, the most specific first.
    pub(super) codes: Vec<String>,
    /// The most specific code or type that is safe to log, as the provider spelled it.
    pub(super) loggable_code: Option<Box<str>>,
    /// An HTTP status that the body gives.
    pub(super) status: Option<u16>,
    pub(super) retry_delay: Option<Duration>,
    pub(super) request_id: String,
    /// OpenRouter's name for the limit that was hit.
    pub(super) limit_source: String,
    /// The message is the title of a proxy's page.
    pub(super) is_page: bool,
    pub(super) is_json: bool,
}

/// Parses JSON of a size that is safe to hold as a tree.
pub(in crate::wire) fn parse_bounded(json: &str) -> Option<Value> {
    let is_small = memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).nth(MAX_VALUES).is_none();
    is_small.then(|| serde_json::Deserializer::from_str(json).into_iter().next()?.ok()).flatten()
}

impl ErrorBody {
    /// Reads something that is known to be an error: JSON, an event holding JSON, HTML, text or nothing.
    pub(in crate::wire) fn of_body(body: &[u8]) -> Self {
        let body = String::from_utf8_lossy(body);
        let body = body.trim_start_matches('\u{feff}').trim();
        let start = &body[..body.floor_char_boundary(MAX_TEXT)];
        if body.starts_with('<') {
            let title = start.split_once("<title>").and_then(|(_, rest)| rest.split_once('<'));
            return Self {
                message: title.map_or("an HTML page", |(title, _)| title).to_owned(),
                is_page: true,
                ..Self::default()
            };
        }
        let json =
            if body.starts_with(['{', '[']) { Some(body) } else { body.split_once("data:").map(|(_, data)| data) };
        let mut error_body = json.and_then(parse_bounded).map(|root| Self::of_value(&root)).unwrap_or_default();
        if error_body.message.is_empty() && error_body.codes.is_empty() {
            error_body.message = start.to_owned();
        }
        error_body
    }

    /// Reads JSON inside a success, if it is an error.
    pub(in crate::wire) fn within(json: &str) -> Option<Self> {
        let root = parse_bounded(json)?;
        let root = root.get(0).unwrap_or(&root);
        let is_flat = root["type"] == "error"
            || root["object"] == "error"
            || (root["message"].is_string() && root["type"].is_null() && !root["code"].is_null());
        let error_body = Self::of_value(root);
        let says_something =
            !error_body.message.is_empty() || !error_body.codes.is_empty() || error_body.status.is_some();
        (is_flat || (error_in(root).is_some() && says_something)).then_some(error_body)
    }

    fn of_value(root: &Value) -> Self {
        let root = root.get(0).unwrap_or(root);
        let error = error_in(root).unwrap_or(root);
        let fields = if error.is_object() { error } else { root };
        let metadata = &fields["metadata"];
        let mut this = Self {
            message: message(error).unwrap_or_default(),
            request_id: root["request_id"].as_str().unwrap_or_default().to_owned(),
            limit_source: metadata["limit_source"].as_str().unwrap_or_default().to_owned(),
            is_json: true,
            ..Self::default()
        };
        if !metadata["reasons"].is_null() || !metadata["patterns"].is_null() {
            this.codes.push("moderation_blocked".to_owned());
        }
        for error_type in [&metadata["error_type"], &root["error_type"], &root["response"]["error_type"]] {
            // To OpenRouter this means a malformed prompt, and to OpenAI one against its policy.
            this.add_code(&if error_type == "invalid_prompt" { "malformed_prompt".into() } else { error_type.clone() });
        }
        fields["details"].as_array().into_iter().flatten().for_each(|detail| this.add_google_detail(detail));
        for code in [&fields["details"]["error_code"], &fields["innererror"]["code"], &metadata["provider_code"]] {
            this.add_code(code);
        }
        for name in ["code", "type", "status", "__type", "status_code", "statusCode", "raw_status_code"] {
            this.add_code(&fields[name]);
        }
        // A gateway's own message may say only that the provider behind it failed.
        let beside = if error.is_string() { root["message"].as_str() } else { metadata["raw"].as_str() };
        if let Some(beside) = beside {
            this.message = format!("{}: {beside}", this.message);
        }
        // The field at fault may be named nowhere else.
        let violations =
            fields["details"].as_array().into_iter().flatten().map(|detail| &detail["fieldViolations"][0]["field"]);
        let field = violations.chain([&fields["param"]]).find_map(Value::as_str);
        if let Some(field) = field.filter(|field| !matches!(*field, "" | "None") && !this.message.contains(field)) {
            this.field = field[..field.floor_char_boundary(100)].to_owned();
        }
        this.message.truncate(this.message.floor_char_boundary(MAX_TEXT));
        this
    }

    fn add_code(&mut self, code: &Value) {
        match code {
            Value::String(code) if code.len() <= 100 => self.add_code_text(code),
            Value::Number(code) => self.add_code_text(&code.to_string()),
            _ => {}
        }
    }

    pub(in crate::wire) fn add_code_text(&mut self, spelled: &str) {
        // AWS may put a namespace in front.
        let spelled = spelled.rsplit('#').next().unwrap_or(spelled);
        let code = spelled.to_lowercase();
        match code.parse() {
            Ok(status @ 400..600) => self.status = self.status.or(Some(status)),
            _ if code.is_empty() || code == "error" || code == "0" => {}
            _ => {
                if self.loggable_code.is_none() && is_identifier(spelled) {
                    self.loggable_code = Some(spelled.into());
                }
                self.codes.push(code);
            }
        }
    }

    fn add_google_detail(&mut self, detail: &Value) {
        self.add_code(&detail["reason"]);
        self.retry_delay = self.retry_delay.or_else(|| hint::duration(detail["retryDelay"].as_str()?));
        let quotas =
            detail["violations"].as_array().into_iter().flatten().filter_map(|violation| violation["quotaId"].as_str());
        if quotas.into_iter().any(|quota| quota.contains("PerDay") || quota.contains("Daily")) {
            self.codes.push("daily_quota".to_owned());
        }
    }
}

/// Whether a code is a small number, or a few short words in `snake_case` or `CamelCase`.
///
/// A sentence has spaces or too many words. A key has digits among its letters, a long run of them, or random case.
fn is_identifier(code: &str) -> bool {
    if code.bytes().all(|byte| byte.is_ascii_digit()) {
        return code.len() <= 5;
    }
    let is_one_case = !code.contains(char::is_uppercase) || !code.contains(char::is_lowercase);
    let words = || code.split(|c: char| c == '_' || c == '.' || (!is_one_case && c.is_uppercase()));
    code.len() <= 48
        && code.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_' || byte == b'.')
        && words().count() <= 6
        && words().all(|word| word.len() <= 15)
}

fn error_in(root: &Value) -> Option<&Value> {
    let places = [&root["error"], &root["response"]["error"], &root["choices"][0]["error"], &root["x_groq"]["error"]];
    places.into_iter().find(|error| error.is_object() || error.is_string())
}

fn message(error: &Value) -> Option<String> {
    let said = [&error["message"], &error["Message"], &error["detail"], &error["msg"]]
        .into_iter()
        .find(|said| !said.is_null());
    match said.unwrap_or(error) {
        Value::String(text) => Some(text.clone()),
        _ => said.map(Value::to_string),
    }
}
