//! Writes a value as a careless model would, in several ways at once, none of which changes what it means.

use fastrand::Rng;
use serde_json::Value;

use super::values::pick;

const ENUM_KEYS: [&str; 2] = ["difficulty", "op"];

pub(super) struct Writer {
    rng: Rng,
    /// One bit for each [`Habit`] that this writer has.
    habits: u32,
}

#[derive(Clone, Copy)]
enum Habit {
    Lines,
    TrailingCommas,
    MissingCommas,
    Comments,
    SingleQuotes,
    CurlyQuotes,
    BareKeys,
    OtherLiterals,
    RawControls,
    InnerQuotes,
    UnicodeEscapes,
    QuotedScalars,
    WholeFloats,
    LetterCase,
    EncodedParts,
    ExtraFields,
    RepeatedKeys,
    Shuffled,
}

impl Writer {
    pub(super) fn new(rng: &mut Rng) -> Self {
        Self { habits: rng.u32(..) & rng.u32(..), rng: rng.fork() }
    }

    fn has(&self, habit: Habit) -> bool {
        self.habits & (1 << habit as u32) != 0
    }

    fn does(&mut self, habit: Habit) -> bool {
        self.has(habit) && self.rng.u8(..4) > 0
    }

    pub(super) fn write(&mut self, value: &Value) -> String {
        match value {
            Value::Null if self.does(Habit::OtherLiterals) => pick(&mut self.rng, &["None", "undefined"]).to_owned(),
            Value::Bool(flag) if self.does(Habit::OtherLiterals) => if *flag { "True" } else { "False" }.to_owned(),
            Value::Bool(_) | Value::Number(_) if self.does(Habit::QuotedScalars) => self.string(&format!("{value} ")),
            Value::Number(number) if !number.is_f64() && self.does(Habit::WholeFloats) => format!("{number}.0"),
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                let items = items.iter().map(|item| self.part(item)).collect();
                self.join('[', items, ']')
            }
            Value::Object(object) => {
                let mut members: Vec<_> = object.iter().map(|(key, value)| self.member(key, value)).collect();
                if let Some((key, value)) = object.iter().next().filter(|_| self.does(Habit::RepeatedKeys)) {
                    members.push(self.member(key, value));
                }
                if self.does(Habit::ExtraFields) {
                    members.push(r#""side": {"title": "Salad", "minutes": 5}"#.to_owned());
                }
                if self.does(Habit::Shuffled) {
                    self.rng.shuffle(&mut members);
                }
                self.join('{', members, '}')
            }
            _ => value.to_string(),
        }
    }

    fn part(&mut self, value: &Value) -> String {
        let written = self.write(value);
        let encode = (value.is_array() || value.is_object()) && self.does(Habit::EncodedParts) && self.rng.bool();
        if encode { Value::String(written).to_string() } else { written }
    }

    fn member(&mut self, key: &str, value: &Value) -> String {
        let value = match value {
            Value::String(name) if ENUM_KEYS.contains(&key) => self.recase(name).into(),
            _ => value.clone(),
        };
        let key = self.recase(key);
        let key = if self.does(Habit::BareKeys) { key } else { self.string(&key) };
        format!("{key}: {}", self.part(&value))
    }

    fn recase(&mut self, name: &str) -> String {
        let capitals = if self.does(Habit::LetterCase) { pick(&mut self.rng, &[1, name.len()]) } else { 0 };
        name[..capitals].to_uppercase() + &name[capitals..]
    }

    fn string(&mut self, text: &str) -> String {
        let (open, close) = match () {
            () if self.does(Habit::SingleQuotes) => ('\'', '\''),
            () if self.does(Habit::CurlyQuotes) => ('“', '”'),
            () => ('"', '"'),
        };
        // A quoted key inside a string cannot be told from the end of the string.
        let raw_quotes = self.does(Habit::InnerQuotes) && !text.contains("\":") && !text.contains("”,");
        let (raw_controls, escapes) = (self.does(Habit::RawControls), self.does(Habit::UnicodeEscapes));
        let escape = |c: char| match c {
            '\\' => "\\\\".to_owned(),
            '"' | '\'' if c == close && !raw_quotes => format!("\\{c}"),
            _ if (c < ' ' && !raw_controls) || (!c.is_ascii() && escapes) => {
                c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
            }
            _ => c.to_string(),
        };
        format!("{open}{}{close}", text.chars().map(escape).collect::<String>())
    }

    fn join(&mut self, open: char, entries: Vec<String>, close: char) -> String {
        let lines = self.has(Habit::Lines);
        let mut text = open.to_string();
        for (index, entry) in entries.iter().enumerate() {
            text += if lines { "\n  " } else { " " };
            text += entry;
            let is_last = index + 1 == entries.len();
            if if is_last { self.does(Habit::TrailingCommas) } else { !(lines && self.does(Habit::MissingCommas)) } {
                text.push(',');
            }
            if self.does(Habit::Comments) {
                let comments = [" /* or \"haddock\" } */", " // that's with soaking", "  # see [1]"];
                text += pick(&mut self.rng, &comments[..if lines { 3 } else { 1 }]);
            }
        }
        format!("{text}{}{close}", if lines { "\n" } else { "" })
    }
}

/// Perhaps a lone list, object or string around the value, or two of them.
pub(super) fn wrap(rng: &mut Rng, mut text: String) -> String {
    for _ in 0..2 {
        text = match rng.u8(..12) {
            0 => format!("[{text}]"),
            1 => format!("{{\"result\": {text}}}"),
            2 => format!("{{'Response': {text},}}"),
            3 => Value::String(text).to_string(),
            _ => text,
        };
    }
    text
}

pub(super) fn fence(rng: &mut Rng, text: &str) -> String {
    let fences = [
        ("", ""),
        ("", ""),
        ("```json\n", "\n```"),
        ("```\r\n", "\r\n```"),
        ("```json ", ""),
        ("<answer>", "</answer>"),
        ("<result>\n```python\n", "\n```\n</result>"),
        ("const answer = ", ";"),
    ];
    let (open, close) = pick(rng, &fences);
    format!("{open}{text}{close}")
}

const PROSE: [&str; 14] = [
    "Happy to help! Here's the one you wanted:",
    "You asked for \"something light\", so:",
    "It serves 2 and suits a 9\" dish.",
    "I filled in the {title} and {minutes} slots from source [1]:",
    "Each item has the form {\"name\": \"...\"}; see [the notes](notes.md).",
    "Oven temperatures tried: [160, 180]. The first one burnt :-{ so use this.",
    "Format: { title: string, minutes: int, ingredients: [{ name: string }], difficulty: easy | medium | hard }",
    "Like {\"title\": \"...\", \"minutes\": <int>, ...} but filled in.",
    "Times lie in [1, 240) and JSON starts with \"{\", as in [#2].",
    r#"{"title": "Recipe", "type": "object", "properties": {"title": {"type": "string"}, "minutes": {"minimum": 1}}}"#,
    "はい、どうぞ：",
    "## Don't skip the chef's notes",
    "\u{feff}",
    "<|im_end|>",
];

/// Prose on either side, and reasoning that holds the decoy.
pub(super) fn surround(rng: &mut Rng, text: &str, decoy: &str) -> String {
    let reasoning = match rng.u8(..10) {
        0 => format!("<think>First idea: {decoy} No, that's wrong.</think>"),
        1 => format!("<thinking>\n```json\n{decoy}\n```\nI start with {{\"title\": \"Stew and\n</thinking>\n\n"),
        2 => format!("Perhaps {decoy} but it's tricky.\n</think>\n\n"),
        3 => format!("Perhaps {decoy} or {{\"title\": \"Stew and\n</think>\n"),
        _ => String::new(),
    };
    let mut prose = || (0..rng.usize(..3)).map(|_| pick(rng, &PROSE)).collect::<Vec<_>>().join("\n");
    let (before, after) = (prose(), prose());
    format!("{reasoning}{before}{}{text}{}{after}", pick(rng, &["\n", " "]), pick(rng, &["\n", " "]))
}
