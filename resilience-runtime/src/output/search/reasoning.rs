//! The markers that models put around their reasoning, where a server has left them in the text.

/// The longest marker, attributes included.
const MAX_MARKER_BYTES: usize = 64;

const NAMES: [&str; 12] = [
    "think",
    "thinking",
    "thought",
    "thoughts",
    "reasoning",
    "reflection",
    "scratchpad",
    "analysis",
    "inner_monologue",
    "chain_of_thought",
    "thought_process",
    "thinking_process",
];

const FENCE: &str = "```";
const HARMONY: &str = "harmony";
const HARMONY_CHANNEL: &str = "<|channel|>";
const HARMONY_MESSAGE: &str = "<|message|>";
/// What is left of Harmony's final channel when a server drops special tokens.
const STRIPPED_FINAL: &str = "assistantfinal";

/// Markers that follow no pattern: the text, its family, and whether it closes.
const SPECIAL: [(&str, &str, bool); 11] = [
    ("<|channel>", "gemma", false),
    ("<channel|>", "gemma", true),
    ("<unused94>", "medgemma", false),
    ("<unused95>", "medgemma", true),
    ("<|inner_prefix|>", "apertus", false),
    ("<|inner_suffix|>", "apertus", true),
    ("◁think▷", "think", false),
    ("◁/think▷", "think", true),
    // No other name counts in square brackets: `[analysis]` is a link.
    ("[think]", "think", false),
    ("[/think]", "think", true),
    ("[begin final response]", "apriel", true),
];

/// The characters with which a closing marker can start.
const STARTS: [char; 3] = ['<', '[', '◁'];

pub(super) struct Marker<'a> {
    family: &'static str,
    pub(super) closes: bool,
    /// The text after it.
    pub(super) after: &'a str,
}

impl<'a> Marker<'a> {
    /// The marker that starts the text.
    pub(super) fn at(text: &'a str) -> Option<Self> {
        let special = SPECIAL.iter().find_map(|&(marker, family, closes)| {
            Some(Self { family, closes, after: strip_ignoring_case(text, marker)? })
        });
        special.or_else(|| Self::channel(text)).or_else(|| Self::tag(text)).or_else(|| Self::fence(text))
    }

    /// In Harmony, only the channel `final` holds the answer.
    fn channel(text: &'a str) -> Option<Self> {
        let name = text.strip_prefix(HARMONY_CHANNEL)?.trim_start();
        let Some(header) = name.strip_prefix("final") else {
            return Some(Self { family: HARMONY, closes: false, after: name });
        };
        let end = head(header).find(HARMONY_MESSAGE).filter(|&at| !header[..at].contains(['{', '[']));
        Some(Self { family: HARMONY, closes: true, after: &header[end.map_or(0, |at| at + HARMONY_MESSAGE.len())..] })
    }

    /// `<think>`, `</seed:think>`, `<thinking effort="low">`, `<|begin_of_thought|>`, `<|END_THINKING|>` and the like.
    fn tag(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('<')?;
        let (inside, after) = text.split_at(head(text).find('>')?);
        let inside = inside.trim_matches(['|', '｜']);
        let (slash, inside) = inside.strip_prefix('/').map_or((false, inside), |inside| (true, inside));
        let name = inside.split_once(' ').filter(|(_, attributes)| attributes.contains('=')).map_or(inside, |it| it.0);
        let name = name.rsplit(':').next()?;
        let strip_any = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| strip_ignoring_case(name, prefix));
        let ended = strip_any(&["end_of_", "end_"]);
        let name = ended.or_else(|| strip_any(&["begin_of_", "start_of_", "begin_", "start_"])).unwrap_or(name);
        let family = NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name))?;
        Some(Self { family, closes: slash || ended.is_some(), after: &after[1..] })
    }

    /// A code fence whose language is `thinking` or the like.
    fn fence(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix(FENCE)?;
        let (name, after) = text.split_at(head(text).find(['\r', '\n'])?);
        NAMES.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(Self {
            family: FENCE,
            closes: false,
            after,
        })
    }

    /// Whether this starts Harmony's final channel.
    pub(super) fn is_final_channel(&self) -> bool {
        self.family == HARMONY && self.closes
    }

    /// The marker that ends the block which this one opens.
    pub(super) fn end(&self) -> Option<Self> {
        if self.family == FENCE {
            // A fence with a language opens a block inside this one.
            let mut open = 1;
            let mut rests = self.after.match_indices(FENCE).map(|(at, _)| &self.after[at + FENCE.len()..]);
            let after = rests.find(|rest| {
                open += if rest.starts_with(char::is_alphabetic) { 1 } else { -1 };
                open == 0
            })?;
            return Some(Self { family: FENCE, closes: true, after });
        }
        self.after.match_indices(STARTS).find_map(|(at, _)| {
            let rest = &self.after[at..];
            match rest.strip_prefix("<|end|>").filter(|_| self.family == HARMONY) {
                Some(after) => Some(Self { family: "", closes: true, after }),
                None => Self::at(rest).filter(|marker| marker.closes && marker.family == self.family),
            }
        })
    }
}

/// The reasoning with which an unfinished text starts.
pub(in crate::output) enum Leading<'a> {
    Ended { after: &'a str },
    Open { marker: &'a str, inside: &'a str },
}

/// Reasoning in a fence does not count, since its end cannot be told from the latest text alone.
pub(in crate::output) fn leading_reasoning(text: &str) -> Option<Leading<'_>> {
    let start = Marker::at(text).filter(|marker| marker.family != FENCE)?;
    if start.closes {
        return Some(Leading::Ended { after: start.after });
    }
    let (marker, inside) = text.split_at(text.len() - start.after.len());
    Some(start.end().map_or(Leading::Open { marker, inside }, |end| Leading::Ended { after: end.after }))
}

/// For a reply whose reasoning is marked by plain words, the text after it; `Some(None)` if it never ends. Granite
/// writes such words, and Harmony's markers become them when a server drops special tokens.
pub(super) fn after_worded_reasoning(text: &str) -> Option<Option<&str>> {
    if let Some(reasoning) = text.trim_start().strip_prefix("Here is my thought process:") {
        // Any other model may say this too, and then go on to answer.
        return reasoning.split_once("Here is my response:").map(|(_, answer)| Some(answer));
    }
    let reasoning = text.trim_start().strip_prefix("analysis")?;
    let answer = reasoning.split_once(STRIPPED_FINAL).map(|(_, answer)| answer);
    (answer.is_some() || reasoning.starts_with(char::is_uppercase)).then_some(answer)
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MARKER_BYTES)]
}

fn strip_ignoring_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(head, _)| head.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}
