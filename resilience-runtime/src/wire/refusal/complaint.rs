//! Finds the options that an error's message objects to. Providers reword their errors, so this goes by the names of
//! fields, and never by whole sentences.

use crate::wire::ChatRequest;
use crate::wire::errors::{Words, find};

/// Something in a request that the library chose, and can say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Temperature,
    TopP,
    Stop,
    Seed,
    TokenLimit,
    Effort,
    Thinking,
    Format,
    StrictTools,
    StreamOptions,
    PromptCaching,
}

/// Names in the form of [`Words`], separated by `|`.
const NAMES: [(Subject, &str); 11] = [
    (Subject::TopP, "top p|topp|sampling"),
    (Subject::Stop, "stop|stopsequences"),
    (Subject::Seed, "seed"),
    (Subject::Temperature, "temperature*|sampling"),
    (
        Subject::TokenLimit,
        "max tokens|max completion tokens|max output tokens|max new tokens|maxtokens|maxoutputtokens|\
         maxcompletiontokens|maximum tokens|output tokens|completion tokens|output token limit|output limit",
    ),
    (
        Subject::Effort,
        "effort*|reasoningeffort|reasoning config|reasoningconfig|maxreasoningeffort|thinking level|thinkinglevel|reasoning level",
    ),
    (Subject::Thinking, "thinking*|think|reasoning|adaptive|budget|includethoughts|include thoughts"),
    (Subject::Format, FORMAT),
    (Subject::StrictTools, "strict"),
    (Subject::StreamOptions, "stream options|streamoptions|include usage"),
    (Subject::PromptCaching, "cache control|cachecontrol|cachepoint|cache point*|prompt caching"),
];
const FORMAT: &str = "response format*|responseformat|output format|output config format|text format|json object|\
    json mode|mime type application json|response mime type|responsemimetype|response schema|responseschema|\
    response json schema|responsejsonschema|structured output*|\
    textformat|output schema|controlled generation";
/// These may mean the output's schema or a tool's.
const SCHEMA: &str = "schema|schemas|grammar";
pub(super) const TOOLS: &str = "tool|tools|function|functions|functiondeclarations";
const MESSAGES: &str = "messages|contents|image|images|role|roles|attachment|file|system prompt|user message|\
    assistant message|tool message|system message|message at|message index|tool result*|call arguments|tool arguments|\
    function arguments|reasoning content";
pub(super) const TOO_COMPLEX: &str = "grammar|too complex|complexity|too many states|compil*";
/// These say what a model is, and name no option.
const KINDS_OF_MODEL: [&str; 4] = ["reasoning model", "thinking model", "-reasoning", "-thinking"];
/// These say where a request went, and name none of its messages.
const ENDPOINTS: [&str; 3] = ["v1/messages", "messages api", "messages endpoint"];
/// What follows these is what the model does take.
const ALTERNATIVES: &str = "expected one of|supported parameters|supported fields|allowed parameters|allowed fields|\
    valid parameters|valid fields|accepted parameters|accepted fields";
/// A validator's words for the request as a whole.
const WHOLE_REQUEST: &str = "schema validation|request schema|request does not match|body does not match";
/// Tools as a circumstance, and not as the fault.
const WITH_TOOLS: &str = "with tools|using tools|with function calling|with tool use";
/// The lists that hold what the caller wrote.
const CALLERS_LISTS: [&str; 6] = ["messages", "input", "contents", "system", "tools", "functions"];
/// How much of a message must also stand in the prompt to count as a quotation of it.
const QUOTED: usize = 24;

pub(super) struct Complaint {
    /// What it objects to, in the order in which it names them.
    pub(super) subjects: Vec<Subject>,
    /// The sentence that names them.
    pub(super) sentence: String,
    /// The whole message, as [`Words`].
    pub(super) words: Words,
}

impl Complaint {
    /// `theirs` names the fields of the user's `body`. `prompt` is the JSON of the request's messages.
    pub(super) fn of(message: &str, theirs: &[String], prompt: &str, chat: &ChatRequest<'_>) -> Option<Self> {
        let (tools, written) = (chat.tools, chat.parameters);
        // These are everyday words, so they name an option only if it was set.
        let is_possible = |subject: &Subject| match subject {
            Subject::TopP => written.top_p.is_some(),
            Subject::Stop => !written.stop.is_empty(),
            Subject::Seed => written.seed.is_some(),
            _ => true,
        };
        let lower = without_quotations(message, prompt).to_lowercase().replace("\\n", "\n").replace('\\', "");
        let lower = KINDS_OF_MODEL.iter().fold(lower, |text, kind| text.replace(kind, " model"));
        let lower = ENDPOINTS.iter().fold(lower, |text, endpoint| text.replace(endpoint, "endpoint"));
        let words = Words::new(&lower);
        let places = locations(&lower);
        let focus = if places.is_empty() { &lower } else { &places };
        let names_a_tool = tools.iter().any(|tool| is_quoted_in(focus, &tool.name.to_lowercase()));
        let points_at = CALLERS_LISTS.into_iter().find(|list| is_indexed(focus, list));
        let points_at = points_at.or(names_a_tool.then_some("tools"));
        let focus = Words::new(focus);
        // Later sentences give advice, which names options that are not at fault.
        let is_theirs = |sentence: &str| theirs.iter().any(|field| find(sentence, field).is_some());
        let subjects = |sentence: &str| Vec::from_iter(subjects(sentence).into_iter().filter(&is_possible));
        let names_a_fault = |sentence: &&str| {
            !subjects(sentence).is_empty() || is_theirs(sentence) || find(sentence, MESSAGES).is_some()
        };
        let first = focus.sentences().map(without_advice).find(names_a_fault)?;
        // "Thinking is on. The temperature must then be 1."
        let is_background =
            subjects(first) == [Subject::Thinking] && find(first, "not|cannot|t|invalid|unsupported").is_none();
        let of_sampling = || {
            focus
                .sentences()
                .find(|sentence| subjects(sentence).iter().any(|it| matches!(it, Subject::Temperature | Subject::TopP)))
        };
        let sentence = is_background.then(of_sampling).flatten().unwrap_or(first);
        let mut subjects = subjects(sentence);
        match points_at {
            Some("system") => subjects.retain(|subject| *subject == Subject::PromptCaching),
            Some("tools" | "functions") => subjects.retain(|subject| *subject == Subject::StrictTools),
            Some("messages") if words.has("cache control|cachepoint") => subjects = vec![Subject::PromptCaching],
            Some(_) => return None,
            None => {}
        }
        Some(Self { subjects, sentence: sentence.to_owned(), words })
    }

    pub(super) fn says(&self, list: &str) -> bool {
        self.words.has(list)
    }

    pub(super) fn sentence_says(&self, list: &str) -> bool {
        find(&self.sentence, list).is_some()
    }
}

/// Cuts off what a sentence recommends: "`top_k` is unknown, use `temperature` instead".
fn without_advice(sentence: &str) -> &str {
    let is_advice = |at: &usize| {
        let (before, after) = sentence.split_at(*at);
        find(before, "not|t|unsupported|unknown|invalid|deprecated").is_some() && after.trim_end().ends_with(" instead")
    };
    let advice = find(sentence, "use|try|set").filter(is_advice);
    &sentence[..advice.into_iter().chain(find(sentence, ALTERNATIVES)).min().unwrap_or(sentence.len())]
}

/// Whether the text has this name between quotation marks.
fn is_quoted_in(text: &str, name: &str) -> bool {
    let marks = ['\'', '"', '`'];
    text.match_indices(name).any(|(at, _)| text[..at].ends_with(marks) && text[at + name.len()..].starts_with(marks))
}

fn subjects(sentence: &str) -> Vec<Subject> {
    let mut named: Vec<_> =
        NAMES.iter().filter_map(|(subject, names)| Some((find(sentence, names)?, *subject))).collect();
    let (tools, messages) = (find(sentence, TOOLS), find(sentence, MESSAGES));
    let means_the_request = !named.is_empty() && find(sentence, WHOLE_REQUEST).is_some();
    let any_schema = find(sentence, SCHEMA).filter(|_| !means_the_request);
    named.extend(any_schema.filter(|_| tools.is_none()).map(|at| (at, Subject::Format)));
    let tools = tools.filter(|_| find(sentence, WITH_TOOLS).is_none());
    named.extend(find(sentence, TOO_COMPLEX).map(|at| (at, Subject::Format)));
    if let Some(at) = find(sentence, "output config|outputconfig").filter(|_| named.is_empty()) {
        named.extend([(at, Subject::Effort), (at, Subject::Format)]);
    }
    // A name that follows a tool, a message or a schema is one of its own: "tool `weather`: `temperature` has no type".
    let schema = named.iter().filter(|(_, subject)| *subject == Subject::Format).map(|(at, _)| *at).min();
    let is_list = find(sentence, "parameters|arguments|fields|params").is_some() && any_schema.is_none();
    named.retain(|(at, subject)| {
        let follows = |other: Option<usize>| other.is_some_and(|other| other < *at);
        match subject {
            _ if messages.is_some_and(|messages| messages <= *at) => false,
            Subject::Format | Subject::StrictTools => true,
            Subject::Effort => !follows(schema.filter(|_| !is_list)) && any_schema.is_none(),
            _ => !follows(tools) && !follows(schema.filter(|_| !is_list)),
        }
    });
    named.sort_by_key(|(at, _)| *at);
    let mut subjects = Vec::new();
    for (_, subject) in named {
        if !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    subjects
}

/// The paths in a validator's `loc` lists, as in `body.messages.0`. The rest of such an error may repeat the request.
fn locations(text: &str) -> String {
    let lists = ["\"loc\":", "'loc':"].into_iter().flat_map(|key| text.split(key).skip(1));
    let paths = lists.filter_map(|rest| rest.split([']', ')']).next()).map(|list| {
        let steps = list.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|step| !step.is_empty());
        steps.collect::<Vec<_>>().join(".")
    });
    paths.collect::<Vec<_>>().join(" ")
}

/// Whether the text has a path into this list, as in `messages[0]` or `messages.0`.
fn is_indexed(text: &str, list: &str) -> bool {
    text.split(list).skip(1).any(|rest| matches!(rest.as_bytes(), [b'[' | b'.' | b'/', b'0'..=b'9', ..]))
}

/// Leaves out whatever the message quotes of the prompt, whose words must not pass for the provider's.
fn without_quotations(message: &str, prompt: &str) -> String {
    let is_quoted = |part: &&str| {
        let part = part.trim_matches(['.', '…', '\\']);
        let start = &part[..part.floor_char_boundary(QUOTED)];
        start.contains(' ') && prompt.contains(start)
    };
    let parts = message.split_inclusive(['\'', '"']).enumerate().map(|(at, part)| {
        // Each search reads the whole prompt, so a long message gets a fixed number of them.
        Some(part.trim_end_matches(['\'', '"'])).filter(|_| at < 32).filter(is_quoted).map_or(part, |_| " ")
    });
    parts.collect()
}
