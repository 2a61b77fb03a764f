//! Finds the one answer in a messy text, or the reason why there is not exactly one.

mod bare;
mod evaluate;
mod labels;
mod reasoning;
mod repetition;
pub(super) mod segments;
mod similarity;

pub(super) use reasoning::{Leading, leading_reasoning};

use self::segments::{Candidate, Reasoning, Segment, Segments};
use self::similarity::{Similarity, holds_fields};
use super::coerce::{self, Coerced};
use super::repairs::Repairs;
use super::shape::{Kinds, ShapeId};
use super::syntax::{self, Fuel, MAX_DEPTH, Malformed, Node, SyntaxError};
use super::{Reader, ValidationError};
use crate::types::{Repair, excerpt};

pub(super) const ROOT: &str = "$";

const TWO_ANSWERS: &str = "the answer holds two different values; give only the one that you mean";
const CUT_OFF: &str = "the JSON stops before it is complete; write all of it, and close every string and bracket";
const PART_OF_MORE: &str = "the JSON is part of something larger; check its brackets, and write nothing around it";
const ONLY_REASONING: &str = "the reasoning never ends, so there is no final answer";
const OUT_OF_FUEL: &str = "the answer has too many unmatched quotes, brackets or comments to be read";
/// Stands for a bracketed value in the prose that is searched for bare scalars.
const PLACEHOLDER: &str = "\u{fffc}";

const NO_JSON: &str = "the answer holds no JSON value";

#[derive(Clone, Copy)]
pub(super) struct Search<'r> {
    reader: &'r Reader,
    fuel: &'r Fuel,
    /// How many wrappers and encodings have been entered.
    layers: usize,
}

#[derive(Default)]
enum Outcome {
    Answer(Coerced),
    /// The model tried to answer and failed, so a valid value beside that may be a discarded draft.
    Refused(ValidationError),
    #[default]
    Nothing,
}

/// The result of the segments that have been read so far.
#[derive(Default)]
struct SearchState {
    outcome: Outcome,
    repairs: Repairs,
    /// The prose, with a mark for each bracketed segment. Gathered only for a type that may be a bare scalar.
    prose: String,
}

impl SearchState {
    fn add(&mut self, search: &Search<'_>, next: Outcome) {
        match (&mut self.outcome, next) {
            (Outcome::Refused(_), _) | (_, Outcome::Nothing) => {}
            (Outcome::Answer(first), Outcome::Answer(second)) => {
                if !repetition::merge(&search.reader.shapes, search.fuel, first, second) {
                    self.refuse(TWO_ANSWERS);
                }
            }
            (_, next) => self.outcome = next,
        }
    }

    fn refuse(&mut self, problem: &str) {
        self.add_refusal(ValidationError::new(problem));
    }

    fn add_refusal(&mut self, invalid: ValidationError) {
        if !matches!(self.outcome, Outcome::Refused(_)) {
            self.outcome = Outcome::Refused(invalid);
        }
    }
}

impl<'r> Search<'r> {
    pub(super) fn new(reader: &'r Reader, fuel: &'r Fuel) -> Self {
        Self { reader, fuel, layers: 0 }
    }

    pub(super) fn find(&self, text: &str) -> Result<Coerced, ValidationError> {
        match self.text(text) {
            _ if self.fuel.is_spent() => Err(ValidationError::new(OUT_OF_FUEL)),
            Outcome::Answer(answer) => Ok(answer),
            Outcome::Refused(invalid) => Err(invalid),
            Outcome::Nothing => Err(self.explain_closest(text)),
        }
    }

    fn text(&self, text: &str) -> Outcome {
        let mut state = SearchState::default();
        if let Some(whole) =
            syntax::parse_whole(text, self.fuel).filter(|whole| !matches!(whole.tree.root(), Node::Word(_)))
        {
            self.add_candidate(Candidate { tree: whole.tree, loose: whole.loose, stands_alone: true }, &mut state);
            return state.outcome;
        }
        let may_be_bare = self.reader.shapes.takes(self.reader.shapes.root, Kinds::SCALAR);
        for segment in Segments::new(text, &self.reader.shapes, self.fuel) {
            let trace = match segment {
                Segment::Prose(prose) => prose,
                Segment::Reasoning(_) => "\n",
                Segment::Value(_) | Segment::Malformed(..) => PLACEHOLDER,
            };
            if may_be_bare {
                state.prose.push_str(trace);
            }
            if let Segment::Malformed(broken @ Malformed { error: SyntaxError::TooDeep, .. }, _) = &segment {
                state.add_refusal(syntax_error(broken));
                break;
            }
            self.add_segment(segment, &mut state);
        }
        self.add_bare_scalars(&mut state);
        if let Outcome::Answer(answer) = &mut state.outcome {
            answer.repairs.merge(state.repairs);
        }
        state.outcome
    }

    fn add_segment(&self, segment: Segment<'_>, state: &mut SearchState) {
        match segment {
            Segment::Prose(prose) if prose.trim_ascii().is_empty() => {}
            Segment::Prose(_) => state.repairs.add(Repair::Surroundings),
            Segment::Reasoning(Reasoning::Unclosed) => state.refuse(ONLY_REASONING),
            Segment::Reasoning(reasoning) => {
                if reasoning == Reasoning::Unopened {
                    *state = SearchState::default();
                }
                state.repairs.add(Repair::Reasoning);
            }
            _ if matches!(state.outcome, Outcome::Refused(_)) => {}
            Segment::Value(candidate) => self.add_candidate(candidate, state),
            Segment::Malformed(broken, unread) => {
                // `{"title": "Soup", ...}` is an example.
                let is_elided = unread.starts_with("...") || unread.starts_with('…');
                let was_attempt = |partial: Node<'_>| {
                    (!is_elided && self.similarity(partial) == Similarity::Fragment) || self.holds_attempt(partial)
                };
                if broken.error == SyntaxError::CutOff
                    || segments::is_list_of_text(&broken, &self.reader.shapes)
                    || was_attempt(broken.partial.root())
                    || holds_fields(&self.reader.shapes, self.fuel, unread)
                {
                    state.add_refusal(syntax_error(&broken));
                }
                state.repairs.add(Repair::Surroundings);
            }
        }
    }

    fn add_candidate(&self, candidate: Candidate<'_>, state: &mut SearchState) {
        match self.evaluate(candidate.tree.root(), ROOT) {
            Outcome::Answer(_) if !candidate.stands_alone => state.refuse(PART_OF_MORE),
            Outcome::Answer(mut answer) => {
                if candidate.loose {
                    answer.repairs.add(Repair::Syntax);
                }
                state.add(self, Outcome::Answer(answer));
            }
            Outcome::Nothing => {
                if matches!(&state.outcome, Outcome::Answer(answer) if self.corrects(candidate.tree.root(), &answer.json))
                {
                    state.refuse(TWO_ANSWERS);
                }
                state.repairs.add(Repair::Surroundings);
            }
            refused => state.add(self, refused),
        }
    }

    /// Whether a fragment that follows the answer gives one of its fields another value.
    fn corrects(&self, node: Node<'_>, answer: &str) -> bool {
        let agrees = |fragment: Coerced| {
            self.fuel.spend(answer.len());
            let (fragment, answer) = (syntax::parse_own(&fragment.json), syntax::parse_own(answer));
            let (Node::Object(mut fields), Node::Object(answer)) = (fragment.root(), answer.root()) else {
                return false;
            };
            fields.all(|(key, value)| value.same(answer.get(key).unwrap_or(Node::Null)))
        };
        self.similarity(node) == Similarity::Fragment
            && !coerce::coerce(&self.reader.shapes, self.fuel, node, ShapeId::ANY).is_some_and(agrees)
    }

    fn add_bare_scalars(&self, state: &mut SearchState) {
        let prose = std::mem::take(&mut state.prose);
        let wants_number = self.reader.shapes.takes(self.reader.shapes.root, Kinds::NUMBER);
        let mut fenced = matches!(state.outcome, Outcome::Answer(_));
        for line in bare::lines(self.reader, &prose) {
            // What stood in brackets has been evaluated already.
            let parsed = (!line.core.contains(PLACEHOLDER)).then(|| syntax::parse_whole(line.core, self.fuel));
            let Some(parsed) = parsed.flatten() else { continue };
            let node = parsed.tree.root();
            if let Outcome::Answer(answer) = self.evaluate(node, ROOT) {
                fenced |= line.fenced;
                state.add(self, Outcome::Answer(answer));
            } else if line.fenced || (wants_number && matches!(node, Node::Number(_))) {
                state.add_refusal(self.explain(node, ROOT, false));
            }
            if matches!(state.outcome, Outcome::Refused(_)) {
                return;
            }
        }
        // Without a fence or brackets to mark the answer, any other value in the prose may be the one meant.
        let Outcome::Answer(answer) = &state.outcome else { return };
        if fenced {
            return;
        }
        let answer = syntax::parse_own(&answer.json);
        let conflicts = |word: &str| match self.reading(Node::Word(word)) {
            Some(other) => !syntax::parse_own(&other.json).root().same(answer.root()),
            None => matches!(answer.root(), Node::Number(_)) && word.contains(|c: char| c.is_ascii_digit()),
        };
        if bare::words(&prose).any(conflicts) {
            state.refuse(TWO_ANSWERS);
        }
    }

    /// When nothing looks like an answer, the error is about the last bracketed value.
    fn explain_closest(&self, text: &str) -> ValidationError {
        let lone_scalar = syntax::parse_whole(text, self.fuel).filter(|whole| match whole.tree.root() {
            Node::Word(_) => self.reader.shapes.takes(self.reader.shapes.root, Kinds::SCALAR),
            _ => true,
        });
        if let Some(whole) = lone_scalar {
            return self.explain(whole.tree.root(), ROOT, false);
        }
        let segments = Segments::new(text, &self.reader.shapes, self.fuel);
        match segments.filter(|segment| matches!(segment, Segment::Value(_) | Segment::Malformed(..))).last() {
            Some(Segment::Value(candidate)) => self.explain(candidate.tree.root(), ROOT, false),
            Some(Segment::Malformed(broken, _)) => syntax_error(&broken),
            _ => ValidationError::new(NO_JSON),
        }
    }
}

pub(super) fn syntax_error(broken: &Malformed<'_>) -> ValidationError {
    match broken.error {
        SyntaxError::TooDeep => {
            ValidationError::new(format_args!("the JSON is nested more than {MAX_DEPTH} levels deep"))
        }
        SyntaxError::Expected(what) => ValidationError::new(format_args!(
            "the JSON is not valid: expected {what} at `{}`",
            excerpt(broken.rest, 40)
        )),
        SyntaxError::CutOff => ValidationError::new(CUT_OFF),
    }
}
