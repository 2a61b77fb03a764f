//! Recognises a spent quota and an overlong prompt by what a message says: a subject, and what is wrong with it.
//!
//! Each list holds words or short phrases, separated by `|`. They match whole words, or with `*` the start of one.

/// A message in lower case, with one space around each word. A sentence ends at ` . `.
pub(in crate::wire) struct Words(String);

/// No error needs more than this to say what it is, and what follows may quote the prompt.
const MAX_TEXT: usize = 2000;

const SHORT_PERIOD: &str = "minute|per min|per second|per sec|per hour|hourly|rpm|tpm|itpm|otpm|rps|qps|qpm|concurren*|\
    in flight";
const RATE: &str = "rate limit*|ratelimit*|too many requests";
const PERMISSION: &str = "permission*|scope*|privilege*|role|not authorized|not authorised";

const MONEY: &str = "credit|credits|balance|funds|budget|spend|spending|allowance|wallet|payment|arrears|free trial|\
    usage limit*|usage cap|billing limit|hard limit|cost limit|insufficient quota|prepaid|invoice*";
/// Gemini's ordinary rate limit speaks of a quota, so under a 429 these are not enough.
const ALLOTMENT: &str = "quota|quotas|key limit|key s limit|total limit|account limit|plan limit|subscription limit|\
    free tier|allotment";
const LONG_PERIOD: &str =
    "daily|per day|today|weekly|per week|monthly|per month|this month|billing period|billing cycle";
const SPENT: &str = "exceed*|exhaust*|deplet*|insufficient|out of|run out|ran out|used up|used all|spent|reached|hit|\
    too low|not enough|enough|no more|more credits|no credit*|no remaining|left|negative|empty|zero|expired|ended|\
    overdue|unpaid|past due|in arrears|top up|recharge|too many|over budget|over quota|over the|over its|over your";
const OTHER_BUDGETS: &str = "thinking|reasoning|retry|time|budget tokens|context|token budget";

const INPUT: &str = "input|inputs|prompt|prompts|context|conversation|history|message|messages|sequence|text|request|\
    payload|image|n ctx|token limit|token count|total tokens|number of tokens|many tokens|model length";
const WINDOW: &str =
    "context window|context length|context size|context limit|prompt length|model len|n ctx|context overflow";
const SIZE: &str = "token|tokens|length|size|too long|too large|too big|longer|token budget|image exceeds";
const EXCESS: &str = "exceed*|too long|too large|too big|too many|longer than|larger than|greater than|more than|\
    over the|above the|beyond|overflow*|not fit|t fit|cannot fit|less than|fewer than|at most|reduce|shorten|surpass*|\
    no longer fit*|\
    is full|maximum context|maximum prompt|maximum input|limited to|only supports|range of input length|<=|>";
/// Settings, and parts of a request that have small limits of their own.
const OTHER_LIMITS: &str = "schema|tool|tools|function|name|id|stop|enum|metadata|array|batch|temperature|dimensions|\
    input should|than 0|at least|empty|deadline|timeout|images|header|headers";
const OUTPUT: &str = "max tokens|max completion tokens|max output tokens|max new tokens|maxoutputtokens|maxtokens|\
    output tokens|completion tokens|budget tokens";

impl Words {
    pub(in crate::wire) fn new(lower_case: &str) -> Self {
        let mut words = String::from(" ");
        let mut chars = lower_case[..lower_case.floor_char_boundary(MAX_TEXT)].chars().peekable();
        while let Some(c) = chars.next() {
            if c.is_alphanumeric() || matches!(c, '<' | '>' | '=') {
                words.push(c);
                continue;
            }
            if !words.ends_with(' ') {
                words.push(' ');
            }
            if c == '\n' || (matches!(c, '.' | '!' | '?') && chars.peek().is_some_and(|next| next.is_whitespace())) {
                words.push_str(". ");
            }
        }
        Self(words + " ")
    }

    /// Whether it speaks of a limit that clears within moments.
    fn is_about_a_rate(&self) -> bool {
        has(&self.0, SHORT_PERIOD) || has(&self.0, RATE)
    }

    pub(super) fn says_quota_is_spent(&self, status: Option<u16>) -> bool {
        let may_be_a_rate = matches!(status, None | Some(429));
        let says_so = |sentence: &str| {
            let has_subject = (has(sentence, MONEY) && !has(sentence, OTHER_BUDGETS))
                || (has(sentence, ALLOTMENT) && !may_be_a_rate)
                || (has(sentence, LONG_PERIOD) && has(sentence, "limit*|quota*|cap|allotment|tokens|requests"));
            has_subject && has(sentence, SPENT) && !has(sentence, PERMISSION)
        };
        // What follows a rate limit is advice, such as to add credits.
        let mut sentences = self.sentences().take_while(|sentence| !has(sentence, RATE));
        !has(&self.0, SHORT_PERIOD) && sentences.any(says_so)
    }

    pub(super) fn says_prompt_is_too_long(&self) -> bool {
        let says_so = |sentence: &str| {
            let is_about_the_prompt = has(sentence, INPUT)
                && has(sentence, SIZE)
                && !has(sentence, OTHER_LIMITS)
                && (!has(sentence, OUTPUT) || has(sentence, "input tokens|inputs tokens|prompt tokens|input length"));
            (has(sentence, WINDOW) || is_about_the_prompt) && has(sentence, EXCESS)
        };
        // "The prompt has 9000 tokens. The limit is 8000."
        let gives_both_sizes = || {
            has(&self.0, "prompt has|prompt contains|input has|input contains|messages resulted")
                && has(&self.0, "tokens")
                && has(&self.0, "limit|maximum|max")
        };
        !self.is_about_a_rate() && (self.sentences().any(says_so) || gives_both_sizes())
    }

    pub(in crate::wire) fn has(&self, list: &str) -> bool {
        has(&self.0, list)
    }

    pub(in crate::wire) fn sentences(&self) -> impl Iterator<Item = &str> {
        self.0.split('.')
    }
}

fn has(words: &str, list: &str) -> bool {
    places(words, list).next().is_some()
}

/// Where the earliest of the list's entries stands.
pub(in crate::wire) fn find(words: &str, list: &str) -> Option<usize> {
    places(words, list).min()
}

fn places(words: &str, list: &str) -> impl Iterator<Item = usize> {
    list.split('|').filter_map(move |entry| {
        let stem = entry.trim_end_matches('*');
        words.match_indices(stem).map(|(at, _)| at).find(|at| {
            words[..*at].ends_with(' ') && (stem.len() < entry.len() || words[at + stem.len()..].starts_with(' '))
        })
    })
}
