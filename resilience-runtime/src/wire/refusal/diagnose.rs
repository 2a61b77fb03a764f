//! Decides what a refusal teaches, from its message and from the request that was really sent.

use std::collections::BTreeMap;

use resilience_policy::{Api, Effort, Efforts, Structured, ThinkingMode, ToolChoice};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::complaint::{Complaint, Subject, TOO_COMPLEX, TOOLS};
use super::{Change, Lesson, converse};
use crate::wire::ChatRequest;
use crate::wire::errors::Words;

const TOKEN_LIMITS: [&str; 4] =
    ["/max_tokens", "/max_completion_tokens", "/max_output_tokens", "/generationConfig/maxOutputTokens"];
const EFFORTS: [&str; 4] = [
    "/reasoning_effort",
    "/reasoning/effort",
    "/output_config/effort",
    "/generationConfig/thinkingConfig/thinkingLevel",
];
const FORMATS: [&str; 4] =
    ["/response_format", "/text/format", "/output_config/format", "/generationConfig/responseMimeType"];
const TOP_P: [&str; 2] = ["/top_p", "/generationConfig/topP"];
const STOPS: [&str; 3] = ["/stop", "/stop_sequences", "/generationConfig/stopSequences"];
const SEEDS: [&str; 3] = ["/seed", "/random_seed", "/generationConfig/seed"];
const ONE_OF_TWO: &str = "both|only one|together|either|same time|simultaneous*|exclusive";
const TOO_HIGH: &str = "exceed*|too large|too high|too big|too many|at most|less than|greater than|larger than|above|\
    maximum|range|between|up to|limited|cap|capped|>|<|<=";
const TOO_LOW: &str = "at least|minimum|below|too small|too low|greater than|less than|range|between|>=|>|<";
/// A limit that is too high beside this prompt would be right for a shorter one.
const OF_THE_PROMPT: &str = "input tokens|inputs tokens|input length|prompt|messages|remain*|left";
const NO_SUCH_FIELD: &str = "unsupported parameter|unknown|unrecognized|unrecognised|instead|deprecated";
const CANNOT_STOP: &str = "mandatory|required|always|disable*|turned off";
/// What to try when a model says that the token limit is too high, and not what it takes.
const COMMON_LIMITS: [u32; 2] = [8192, 4096];
/// No model's lowest token limit is above this, and no model's highest is below it.
const SMALL_LIMIT: u32 = 256;

/// What to change before the request is sent again. Empty if the message names nothing that the library chose.
pub(in crate::wire) fn diagnose(
    message: &str,
    body: &[u8],
    theirs: &Map<String, Value>,
    api: Api,
    chat: &ChatRequest<'_>,
) -> Vec<Lesson> {
    let mut fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(body).unwrap_or_default();
    let prompt =
        ["messages", "input", "contents"].iter().find_map(|list| fields.remove(list)).map_or("", RawValue::get);
    let fields =
        fields.into_iter().filter_map(|(name, json)| Some((name.to_owned(), serde_json::from_str(json.get()).ok()?)));
    let mut sent = Sent { fields: Value::Object(fields.collect()), theirs: Value::Object(theirs.clone()), api, chat };
    // In a string, these quotation marks would be escaped.
    let marks_a_block = [r#""cache_control":{"#, r#"{"cachePoint":"#]
        .iter()
        .any(|mark| prompt.contains(mark) || sent.fields["system"].to_string().contains(mark));
    if api == Api::Converse {
        (sent.fields, sent.theirs) = (converse::in_usual_places(&sent.fields), converse::in_usual_places(&sent.theirs));
    }
    if marks_a_block {
        sent.fields["cache_control"] = true.into();
    }
    if let Some(change) = sent.tool_option(message) {
        return vec![Lesson::for_model(change)];
    }
    let Some(complaint) = Complaint::of(message, &field_names(theirs), prompt, chat) else { return Vec::new() };
    let mut subjects = complaint.subjects.clone();
    // "`temperature` is not supported with thinking" is mended by the cheaper change.
    if ((subjects.contains(&Subject::Temperature) && sent.temperature(&complaint).is_some())
        || (subjects.contains(&Subject::TopP) && sent.ours(&TOP_P).is_some()))
        && !complaint.sentence_says("parameters|arguments|fields|params|body")
    {
        subjects.retain(|subject| !matches!(subject, Subject::Effort | Subject::Thinking));
    }
    let names_both = subjects.contains(&Subject::Temperature) && subjects.contains(&Subject::TopP);
    if names_both && complaint.says(ONE_OF_TWO) && sent.ours(&TOP_P).is_some() && sent.temperature(&complaint).is_some()
    {
        return vec![Lesson::for_model(Change::NoTopPWithTemperature)];
    }
    if subjects.contains(&Subject::Effort) {
        subjects.retain(|subject| *subject != Subject::Thinking || complaint.sentence_says("adaptive"));
    }
    if subjects.contains(&Subject::Format) && !complaint.sentence_says(TOOLS) {
        subjects.retain(|subject| *subject != Subject::StrictTools);
    }
    // To Vertex AI's policies, strict tools are structured outputs too.
    if subjects == [Subject::Format] && complaint.sentence_says("disallowed feature") {
        subjects.push(Subject::StrictTools);
    }
    let changes = subjects.into_iter().flat_map(|subject| match subject {
        Subject::Temperature => Vec::from_iter(sent.temperature(&complaint)),
        Subject::TopP => Vec::from_iter(sent.ours(&TOP_P).map(|_| Change::NoTopP)),
        Subject::Stop => Vec::from_iter(sent.ours(&STOPS).map(|_| Change::NoStop)),
        Subject::Seed => Vec::from_iter(sent.ours(&SEEDS).map(|_| Change::NoSeed)),
        Subject::TokenLimit => Vec::from_iter(sent.token_limit(&complaint, message)),
        Subject::Effort => sent.effort(&complaint),
        Subject::Thinking => sent.thinking(&complaint),
        Subject::Format => Vec::from_iter(sent.format(&complaint)),
        Subject::StrictTools => {
            Vec::from_iter(sent.strict_tools().filter(|_| !complaint.sentence_says("invalid schema")))
        }
        Subject::StreamOptions => Vec::from_iter(sent.ours(&["/stream_options"]).map(|_| Change::NoStreamOptions)),
        Subject::PromptCaching => Vec::from_iter(sent.ours(&["/cache_control"]).map(|_| Change::NoPromptCaching)),
    });
    let is_about_these_schemas = complaint.says(TOO_COMPLEX)
        || complaint.says("invalid schema|keyword*|propert*|minimum|maximum|nest*|recursi*|enum|too large|too many");
    let lesson = |change| match change {
        Change::Structured(_) | Change::NoStrictTools if is_about_these_schemas => Lesson::for_schemas(change, chat),
        // These often depend on whether the model thinks.
        Change::NoTemperature | Change::NoTopP => Lesson::for_effort(change, chat),
        _ => Lesson::for_model(change),
    };
    changes.map(lesson).collect()
}

/// A request without its messages.
struct Sent<'a> {
    fields: Value,
    /// The user's `body`.
    theirs: Value,
    api: Api,
    chat: &'a ChatRequest<'a>,
}

impl Sent<'_> {
    /// The first of these fields that was sent, and not by the user's `body`.
    fn ours(&self, paths: &[&'static str]) -> Option<(&'static str, &Value)> {
        let mut ours = paths.iter().filter(|path| self.theirs.pointer(path).is_none());
        ours.find_map(|path| Some((*path, self.fields.pointer(path)?)))
    }

    /// This comes before any other option that the message names, since the reply can be checked without it.
    fn tool_option(&self, message: &str) -> Option<Change> {
        let (_, option) = self.ours(&["/tool_choice", "/toolConfig", "/parallel_tool_calls"])?;
        let words = Words::new(&message.to_lowercase());
        if words.has("parallel tool*")
            && self.ours(&["/parallel_tool_calls", "/tool_choice/disable_parallel_tool_use"]).is_some()
        {
            return Some(Change::NoLimitOnToolCalls);
        }
        let choice = self.chat.tool_use.choice.filter(|_| !option.is_boolean() && option["type"] != "auto")?;
        let change = if *choice == ToolChoice::None { Change::NoForbiddenTools } else { Change::NoForcedTools };
        words.has("tool choice|toolchoice|tool config|toolconfig|function calling config").then_some(change)
    }

    fn temperature(&self, complaint: &Complaint) -> Option<Change> {
        let value = self.ours(&["/temperature", "/generationConfig/temperature"])?.1.as_f64()?;
        Some(if value > 1.0 && complaint.says(TOO_HIGH) { Change::MaxTemperature(1.0) } else { Change::NoTemperature })
    }

    fn token_limit(&self, complaint: &Complaint, message: &str) -> Option<Change> {
        if TOKEN_LIMITS.iter().any(|path| self.theirs.pointer(path).is_some_and(|limit| !limit.is_null())) {
            return None;
        }
        let (path, sent) = self.ours(&TOKEN_LIMITS)?;
        let sent = u32::try_from(sent.as_u64()?).ok()?;
        let is_strict = |comparison| u32::from(complaint.says(comparison) && !complaint.says("equal"));
        let below = numbers(message).filter(|number| (SMALL_LIMIT..sent).contains(number)).max();
        let above = numbers(message).filter(|number| *number > sent && *number <= SMALL_LIMIT).min();
        match (below, above) {
            _ if complaint.sentence_says(OF_THE_PROMPT) || complaint.says("input tokens|prompt tokens") => None,
            _ if self.api == Api::Chat
                && (complaint.sentence_says(NO_SUCH_FIELD) || complaint.says("max completion tokens instead"))
                && !complaint.sentence_says(TOO_HIGH) =>
            {
                Some(Change::MaxCompletionTokens(path == "/max_tokens"))
            }
            (Some(most), _) => Some(Change::OutputLimit(most - is_strict("be less than|exclusive"))),
            (_, Some(least)) if complaint.says(TOO_LOW) => {
                Some(Change::LeastOutput(least + is_strict("be greater than")))
            }
            _ if complaint.sentence_says("exceed*|too large|too high|too big") => {
                COMMON_LIMITS.into_iter().find(|limit| *limit < sent).map(Change::OutputLimit)
            }
            _ if self.api == Api::Chat && !complaint.sentence_says(TOO_LOW) => {
                Some(Change::MaxCompletionTokens(path == "/max_tokens"))
            }
            _ => None,
        }
    }

    fn effort(&self, complaint: &Complaint) -> Vec<Change> {
        let sent = self.ours(&EFFORTS).and_then(|(_, word)| word.as_str()).map(Effort::of);
        if complaint.sentence_says(TOOLS) {
            let is_ours = self.api == Api::Chat && self.theirs.get("reasoning_effort").is_none();
            let may_help = sent.map_or_else(|| complaint.says("none"), |sent| sent != Effort::None);
            return Vec::from_iter(
                (is_ours && may_help && !self.chat.tools.is_empty()).then_some(Change::ToolsWithoutThinking),
            );
        }
        let Some(sent) = sent else { return self.mode(complaint) };
        let is_named = |effort: &Effort| effort.word().is_some_and(|word| complaint.says(word));
        let listed: Efforts = Efforts::ALL.without(sent).iter().filter(is_named).collect();
        let efforts = if listed.iter().count() > 1 || (listed != Efforts::EMPTY && complaint.says("only|must be")) {
            listed
        } else if is_named(&sent) || (sent == Effort::None && complaint.says(CANNOT_STOP)) {
            // Every model that takes an effort takes these, unless it has just refused one of them.
            let usual: Efforts = [Effort::Low, Effort::Medium, Effort::High].into_iter().collect();
            usual.without(sent).iter().chain((sent > Effort::None).then_some(Effort::None)).collect()
        } else {
            Efforts::EMPTY
        };
        let efforts = if sent == Effort::Other { Efforts::EMPTY } else { efforts };
        // On these protocols a gateway turns the effort into a mode, so the modes must not bring it back.
        let no_modes = matches!(self.api, Api::Chat | Api::Responses).then_some(Change::NoModes);
        [Change::Efforts(efforts)].into_iter().chain(no_modes).collect()
    }

    fn thinking(&self, complaint: &Complaint) -> Vec<Change> {
        if self.ours(&["/thinking", "/generationConfig/thinkingConfig/thinkingBudget"]).is_some() {
            return self.mode(complaint);
        }
        let is_theirs = ["thinking", "reasoning"].iter().any(|field| self.theirs.get(*field).is_some());
        let mut changes = if is_theirs { Vec::new() } else { self.effort(complaint) };
        if changes == [Change::Efforts(Efforts::EMPTY)] {
            changes.push(Change::NoModes);
        }
        changes
    }

    fn mode(&self, complaint: &Complaint) -> Vec<Change> {
        let sent = self.ours(&["/thinking/type", "/generationConfig/thinkingConfig/thinkingBudget"]);
        let mode = match sent.map(|(_, value)| value).filter(|_| complaint.subjects.contains(&Subject::Thinking)) {
            None => return Vec::new(),
            Some(value) if value == "adaptive" => ThinkingMode::Adaptive,
            Some(value) if value == "between_tools" => ThinkingMode::BetweenTools,
            Some(value) if value == "disabled" || value == 0 => ThinkingMode::Disabled,
            Some(_) => ThinkingMode::Budget,
        };
        let is_about_the_mode = mode != ThinkingMode::Adaptive || complaint.says("adaptive|enabled|thinking type|mode");
        vec![if is_about_the_mode { Change::NoMode(mode) } else { Change::NoModes }]
    }

    fn format(&self, complaint: &Complaint) -> Option<Change> {
        let Some((_, format)) = self.ours(&FORMATS) else {
            return self.strict_tools().filter(|_| complaint.says(TOO_COMPLEX));
        };
        if !self.chat.tools.is_empty() && complaint.sentence_says(TOOLS) && !complaint.says(TOO_COMPLEX) {
            return Some(Change::NoFormatWithTools);
        }
        let had_schema =
            format["type"] == "json_schema" || self.fields["generationConfig"]["responseJsonSchema"].is_object();
        let may_have_json_mode =
            had_schema && complaint.says("schema*|response format type|grammar|json object|responsejsonschema");
        Some(Change::Structured(if may_have_json_mode { Structured::Json } else { Structured::Prompt }))
    }

    fn strict_tools(&self) -> Option<Change> {
        let is_strict = |tool: &Value| tool["strict"] == true || tool["function"]["strict"] == true;
        self.ours(&["/tools"])?.1.as_array()?.iter().any(is_strict).then_some(Change::NoStrictTools)
    }
}

/// The names of these fields and of those directly inside them, as [`Words`].
fn field_names(fields: &Map<String, Value>) -> Vec<String> {
    let names = fields.iter().filter(|(_, value)| !value.is_null()).flat_map(|(name, value)| match value.as_object() {
        // The library writes into these too.
        Some(inner) if matches!(name.as_str(), "generationConfig" | "output_config" | "text") => inner.keys().collect(),
        Some(inner) if matches!(name.as_str(), "inferenceConfig" | "outputConfig" | "additionalModelRequestFields") => {
            inner.keys().collect()
        }
        _ => vec![name],
    });
    let words = names.map(|name| Words::new(&name.to_lowercase()).sentences().collect::<String>().trim().to_owned());
    words.filter(|name| !name.is_empty()).collect()
}

/// The whole numbers that stand by themselves in a message: not in a name, a version or an id, and no HTTP status.
fn numbers(message: &str) -> impl Iterator<Item = u32> {
    let pieces = message.split(|c: char| !c.is_alphanumeric() && !"-_./,".contains(c));
    let numbers = pieces.flat_map(|piece| {
        let piece = piece.trim_matches(['.', ',']);
        let is_grouped = piece.split(',').skip(1).all(|group| group.len() == 3);
        let is_range = piece.starts_with("1-") || piece.starts_with("1..") || piece.starts_with("1,");
        let whole = piece.replace(',', "").parse().ok().filter(|_| is_grouped);
        whole.or_else(|| piece.get(1..).filter(|_| is_range)?.trim_start_matches(['-', '.', ',']).parse().ok())
    });
    numbers.filter(|number| !matches!(number, 200 | 400 | 422))
}
