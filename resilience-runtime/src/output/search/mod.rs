//! Finds the one answer in a messy text, or the reason why there is not exactly one.

mod bare;
pub(super) mod candidates;
mod judge;
mod labels;
mod reasoning;
mod repetition;
mod resemblance;

use self::candidates::{Candidate, Piece, Pieces, Reasoning};
use self::resemblance::{Resemblance, holds_fields};
use super::coerce::{self, Coerced};
use super::repairs::Repairs;
use super::shape::{Kinds, ShapeId};
use super::syntax::{self, Broken, Fault, Fuel, MAX_DEPTH, Node};
use super::{Complaint, Reader};
use crate::types::{Repair, excerpt};

pub(super) const ROOT: &str = "$";

const TWO_ANSWERS: &str = "the answer holds two different values; give only the one that you mean";
const CUT_OFF: &str = "the JSON stops before it is complete; write all of it, and close every string and bracket";
const PART_OF_MORE: &str = "the JSON is part of something larger; check its brackets, and write nothing around it";
const ONLY_REASONING: &str = "the reasoning never ends, so there is no final answer";
const TANGLED: &str = "the answer has too many unmatched quotes, brackets or comments to be read";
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
enum Verdict {
    Answer(Coerced),
    /// An answer was attempted and cannot be had, so nothing beside it can be trusted either.
    Refused(Complaint),
    #[default]
    Nothing,
}

/// What the pieces of one text have come to so far.
#[derive(Default)]
struct Findings {
    verdict: Verdict,
    repairs: Repairs,
    /// The prose, with a mark for each bracketed piece. Gathered only for a type that may be a bare scalar.
    prose: String,
}

impl Findings {
    fn add(&mut self, search: &Search<'_>, next: Verdict) {
        match (&mut self.verdict, next) {
            (Verdict::Refused(_), _) | (_, Verdict::Nothing) => {}
            (Verdict::Answer(first), Verdict::Answer(second)) => {
                if !repetition::merge(&search.reader.shapes, search.fuel, first, second) {
                    self.refuse(TWO_ANSWERS);
                }
            }
            (_, next) => self.verdict = next,
        }
    }

    fn refuse(&mut self, problem: &str) {
        self.add_refusal(Complaint::new(problem));
    }

    fn add_refusal(&mut self, complaint: Complaint) {
        if !matches!(self.verdict, Verdict::Refused(_)) {
            self.verdict = Verdict::Refused(complaint);
        }
    }
}

impl<'r> Search<'r> {
    pub(super) fn new(reader: &'r Reader, fuel: &'r Fuel) -> Self {
        Self { reader, fuel, layers: 0 }
    }

    pub(super) fn find(&self, text: &str) -> Result<Coerced, Complaint> {
        match self.text(text) {
            _ if self.fuel.is_spent() => Err(Complaint::new(TANGLED)),
            Verdict::Answer(answer) => Ok(answer),
            Verdict::Refused(complaint) => Err(complaint),
            Verdict::Nothing => Err(self.explain_closest(text)),
        }
    }

    fn text(&self, text: &str) -> Verdict {
        let mut findings = Findings::default();
        if let Some(whole) =
            syntax::parse_whole(text, self.fuel).filter(|whole| !matches!(whole.tree.root(), Node::Word(_)))
        {
            self.weigh(Candidate { tree: whole.tree, loose: whole.loose, stands_alone: true }, &mut findings);
            return findings.verdict;
        }
        let may_be_bare = self.reader.shapes.takes(self.reader.shapes.root, Kinds::SCALAR);
        for piece in Pieces::new(text, &self.reader.shapes, self.fuel) {
            let trace = match piece {
                Piece::Prose(prose) => prose,
                Piece::Reasoning(_) => "\n",
                Piece::Value(_) | Piece::Broken(..) => PLACEHOLDER,
            };
            if may_be_bare {
                findings.prose.push_str(trace);
            }
            if let Piece::Broken(broken @ Broken { fault: Fault::TooDeep, .. }, _) = &piece {
                findings.add_refusal(complain_of(broken));
                break;
            }
            self.take(piece, &mut findings);
        }
        self.weigh_bare_scalars(&mut findings);
        if let Verdict::Answer(answer) = &mut findings.verdict {
            answer.repairs.merge(findings.repairs);
        }
        findings.verdict
    }

    fn take(&self, piece: Piece<'_>, findings: &mut Findings) {
        match piece {
            Piece::Prose(prose) if prose.trim_ascii().is_empty() => {}
            Piece::Prose(_) => findings.repairs.add(Repair::Surroundings),
            Piece::Reasoning(Reasoning::Unclosed) => findings.refuse(ONLY_REASONING),
            Piece::Reasoning(reasoning) => {
                if reasoning == Reasoning::Unopened {
                    *findings = Findings::default();
                }
                findings.repairs.add(Repair::Reasoning);
            }
            _ if matches!(findings.verdict, Verdict::Refused(_)) => {}
            Piece::Value(candidate) => self.weigh(candidate, findings),
            Piece::Broken(broken, unread) => {
                // `{"title": "Soup", ...}` is an example.
                let is_elided = unread.starts_with("...") || unread.starts_with('…');
                let was_attempt = |partial: Node<'_>| {
                    (!is_elided && self.resemblance(partial) == Resemblance::Fragment) || self.holds_attempt(partial)
                };
                if broken.fault == Fault::CutOff
                    || candidates::is_list_of_text(&broken, &self.reader.shapes)
                    || was_attempt(broken.partial.root())
                    || holds_fields(&self.reader.shapes, self.fuel, unread)
                {
                    findings.add_refusal(complain_of(&broken));
                }
                findings.repairs.add(Repair::Surroundings);
            }
        }
    }

    fn weigh(&self, candidate: Candidate<'_>, findings: &mut Findings) {
        match self.judge(candidate.tree.root(), ROOT) {
            Verdict::Answer(_) if !candidate.stands_alone => findings.refuse(PART_OF_MORE),
            Verdict::Answer(mut answer) => {
                if candidate.loose {
                    answer.repairs.add(Repair::Syntax);
                }
                findings.add(self, Verdict::Answer(answer));
            }
            Verdict::Nothing => {
                if matches!(&findings.verdict, Verdict::Answer(answer) if self.corrects(candidate.tree.root(), &answer.json))
                {
                    findings.refuse(TWO_ANSWERS);
                }
                findings.repairs.add(Repair::Surroundings);
            }
            refused => findings.add(self, refused),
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
        self.resemblance(node) == Resemblance::Fragment
            && !coerce::coerce(&self.reader.shapes, self.fuel, node, ShapeId::ANY).is_some_and(agrees)
    }

    fn weigh_bare_scalars(&self, findings: &mut Findings) {
        let prose = std::mem::take(&mut findings.prose);
        let wants_number = self.reader.shapes.takes(self.reader.shapes.root, Kinds::NUMBER);
        let mut fenced = matches!(findings.verdict, Verdict::Answer(_));
        for line in bare::lines(self.reader, &prose) {
            // What stood in brackets has been evaluated already.
            let parsed = (!line.core.contains(PLACEHOLDER)).then(|| syntax::parse_whole(line.core, self.fuel));
            let Some(parsed) = parsed.flatten() else { continue };
            let node = parsed.tree.root();
            if let Verdict::Answer(answer) = self.judge(node, ROOT) {
                fenced |= line.fenced;
                findings.add(self, Verdict::Answer(answer));
            } else if line.fenced || (wants_number && matches!(node, Node::Number(_))) {
                findings.add_refusal(self.explain(node, ROOT, false));
            }
            if matches!(findings.verdict, Verdict::Refused(_)) {
                return;
            }
        }
        // Without a fence or brackets to mark the answer, any other value in the prose may be the one meant.
        let Verdict::Answer(answer) = &findings.verdict else { return };
        if fenced {
            return;
        }
        let answer = syntax::parse_own(&answer.json);
        let is_rival = |word: &str| match self.reading(Node::Word(word)) {
            Some(other) => !syntax::parse_own(&other.json).root().same(answer.root()),
            None => matches!(answer.root(), Node::Number(_)) && word.contains(|c: char| c.is_ascii_digit()),
        };
        if bare::words(&prose).any(is_rival) {
            findings.refuse(TWO_ANSWERS);
        }
    }

    /// With no attempt in sight, the model is told of the last thing that it wrote in brackets.
    fn explain_closest(&self, text: &str) -> Complaint {
        let lone_scalar = syntax::parse_whole(text, self.fuel).filter(|whole| match whole.tree.root() {
            Node::Word(_) => self.reader.shapes.takes(self.reader.shapes.root, Kinds::SCALAR),
            _ => true,
        });
        if let Some(whole) = lone_scalar {
            return self.explain(whole.tree.root(), ROOT, false);
        }
        let pieces = Pieces::new(text, &self.reader.shapes, self.fuel);
        match pieces.filter(|piece| matches!(piece, Piece::Value(_) | Piece::Broken(..))).last() {
            Some(Piece::Value(candidate)) => self.explain(candidate.tree.root(), ROOT, false),
            Some(Piece::Broken(broken, _)) => complain_of(&broken),
            _ => Complaint::new(NO_JSON),
        }
    }
}

pub(super) fn complain_of(broken: &Broken<'_>) -> Complaint {
    match broken.fault {
        Fault::TooDeep => Complaint::new(format_args!("the JSON is nested more than {MAX_DEPTH} levels deep")),
        Fault::Expected(what) => {
            Complaint::new(format_args!("the JSON is not valid: expected {what} at `{}`", excerpt(broken.rest, 40)))
        }
        Fault::CutOff => Complaint::new(CUT_OFF),
    }
}
