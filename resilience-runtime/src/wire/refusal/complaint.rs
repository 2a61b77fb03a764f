//! Finds the options that an error's message objects to. Providers reword their errors, so this goes by the names of
//! fields, and never by whole sentences.

use crate::wire::errors::{Words, find};

/// Something in a request that the library chose, and can say otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Temperature,
    TokenLimit,
    Effort,
    Thinking,
    Format,
    StrictTools,
    StreamOptions,
    PromptCaching,
}

/// Names in the form of [`Words`], separated by `|`.
const NAMES: [(Subject, &str); 8] = [
    (Subject::Temperature, "temperature*|sampling"),
    (
        Subject::TokenLimit,
        "max tokens|max completion tokens|max output tokens|max new tokens|maxtokens|maxoutputtokens|\
         maxcompletiontokens|maximum tokens|output tokens|completion tokens|output token limit",
    ),
    (Subject::Effort, "effort*|reasoningeffort|thinking level|thinkinglevel|reasoning level"),
    (Subject::Thinking, "thinking*|think|reasoning|adaptive|budget|includethoughts|include thoughts"),
    (Subject::Format, FORMAT),
    (Subject::StrictTools, "strict"),
    (Subject::StreamOptions, "stream options|streamoptions|include usage"),
    (Subject::PromptCaching, "cache control|cachecontrol|prompt caching"),
];
const FORMAT: &str = "response format*|responseformat|output format|output config format|text format|json object|\
    json mode|mime type application|response mime type|responsemimetype|response schema|responseschema|\
    response json schema|responsejsonschema|structured output*|output schema|controlled generation";
/// These may mean the output's schema or a tool's.
const SCHEMA: &str = "schema|schemas|grammar";
pub(super) const TOOLS: &str = "tool|tools|function|functions|functiondeclarations";
const MESSAGES: &str = "messages|contents|image|images|role|attachment|file|system prompt";
pub(super) const TOO_COMPLEX: &str = "grammar|too complex|complexity|too many states|compil*";
/// These say what a model is, and name no option.
const KINDS_OF_MODEL: [&str; 4] = ["reasoning model", "thinking model", "-reasoning", "-thinking"];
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
    pub(super) fn of(message: &str, theirs: &[String], prompt: &str) -> Option<Self> {
        let lower = without_quotations(message, prompt).to_lowercase().replace("\\n", "\n").replace('\\', "");
        let lower = KINDS_OF_MODEL.iter().fold(lower, |text, kind| text.replace(kind, " model"));
        let words = Words::new(&lower);
        let places = locations(&lower);
        let focus = if places.is_empty() { &lower } else { &places };
        let points_at = CALLERS_LISTS.into_iter().find(|list| is_indexed(focus, list));
        let focus = Words::new(focus);
        // Later sentences give advice, which names options that are not at fault.
        let is_theirs = |sentence: &str| theirs.iter().any(|field| find(sentence, field).is_some());
        let first = focus.sentences().find(|sentence| !subjects(sentence).is_empty() || is_theirs(sentence))?;
        // "Thinking is on. The temperature must then be 1."
        let is_background =
            subjects(first) == [Subject::Thinking] && find(first, "not|cannot|t|invalid|unsupported").is_none();
        let of_temperature = || focus.sentences().find(|sentence| subjects(sentence).contains(&Subject::Temperature));
        let sentence = is_background.then(of_temperature).flatten().unwrap_or(first);
        let mut subjects = subjects(sentence);
        match points_at {
            Some("system") => subjects.retain(|subject| *subject == Subject::PromptCaching),
            Some("tools" | "functions") => subjects.retain(|subject| *subject == Subject::StrictTools),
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

fn subjects(sentence: &str) -> Vec<Subject> {
    let mut named: Vec<_> =
        NAMES.iter().filter_map(|(subject, names)| Some((find(sentence, names)?, *subject))).collect();
    let (tools, messages) = (find(sentence, TOOLS), find(sentence, MESSAGES));
    named.extend(find(sentence, SCHEMA).filter(|_| tools.is_none()).map(|at| (at, Subject::Format)));
    named.extend(find(sentence, TOO_COMPLEX).map(|at| (at, Subject::Format)));
    if let Some(at) = find(sentence, "output config").filter(|_| named.is_empty()) {
        named.extend([(at, Subject::Effort), (at, Subject::Format)]);
    }
    // A name that follows a tool, a message or a schema is one of its own: "tool `weather`: `temperature` has no type".
    let schema = named.iter().filter(|(_, subject)| *subject == Subject::Format).map(|(at, _)| *at).min();
    let is_list = find(sentence, "parameters|arguments|fields|params").is_some() && find(sentence, SCHEMA).is_none();
    named.retain(|(at, subject)| {
        let follows = |other: Option<usize>| other.is_some_and(|other| other < *at);
        match subject {
            _ if follows(messages) => false,
            Subject::Format | Subject::StrictTools => true,
            Subject::Effort => !follows(schema.filter(|_| !is_list)) && find(sentence, SCHEMA).is_none(),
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
