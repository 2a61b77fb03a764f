//! A type's schema in each provider's dialect.

mod measure;
mod merge;
mod plain;
mod rules;
mod translate;

use std::sync::OnceLock;

use serde_json::{Map, Value};

use measure::Measure;

type Node = Map<String, Value>;

/// The most optional properties, unions and tools that Anthropic compiles for one request.
const ANTHROPIC: Allowance = Allowance { optional: 24, unions: 16, tools: 20 };

/// Gemini refuses a schema, without saying why, once its `maxItems` sum to about 960.
const GEMINI_ITEMS: u64 = 900;

/// A schema that schemars made. Each form of it is worked out on first use, and kept.
#[derive(Debug)]
pub(crate) struct Shape {
    original: Value,
    /// See [`Shape::keep_optional_properties`].
    has_optional_to_keep: bool,
    plain: OnceLock<String>,
    loose_parameters: OnceLock<String>,
    translations: [OnceLock<Option<Translation>>; 5],
}

/// The subset of JSON Schema that a provider enforces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    OpenAi,
    OpenAiFineTuned,
    /// OpenAI's, and the lengths of strings, for a server that turns the schema into a grammar.
    Grammar,
    Anthropic,
    Gemini,
}

impl Dialect {
    fn requires_all_properties(self) -> bool {
        matches!(self, Self::OpenAi | Self::OpenAiFineTuned | Self::Grammar)
    }
}

/// A schema in one dialect.
#[derive(Debug)]
pub(super) struct Translation {
    pub(super) json: String,
    /// It has the structure of the original. Otherwise it is looser, and fit only to describe a tool.
    pub(super) exact: bool,
    measure: Measure,
}

impl Shape {
    pub(crate) fn new(schema: Value) -> Self {
        Self {
            original: schema,
            has_optional_to_keep: false,
            plain: OnceLock::new(),
            loose_parameters: OnceLock::new(),
            translations: Default::default(),
        }
    }

    /// Goes without a dialect that would require every property. To code that reads plain JSON, such as an MCP server's
    /// tool, an absent argument differs from every value that a model could give it.
    pub(crate) fn keep_optional_properties(&mut self) {
        plain::visit(&mut self.original.clone(), &mut |node| {
            let mut names = node.get("properties").and_then(Value::as_object).into_iter().flat_map(Node::keys);
            self.has_optional_to_keep |= names.any(|name| !is_required(node, name));
        });
    }

    /// For a schema that was given as JSON, where to leave a property out seldom means the same as any value of it.
    /// If it has an optional one, it gets no form in the dialects that require them all.
    pub(crate) fn keeping_optional(self) -> Self {
        let mut has_optional = false;
        plain::visit(&mut self.original.clone(), &mut |node| {
            let required = node.get("required").and_then(Value::as_array).map_or(0, Vec::len);
            has_optional |= node.get("properties").and_then(Value::as_object).is_some_and(|all| all.len() > required);
        });
        if has_optional {
            for dialect in [Dialect::OpenAi, Dialect::OpenAiFineTuned, Dialect::Grammar] {
                _ = self.translations[dialect as usize].set(None);
            }
        }
        self
    }

    /// The schema as it was given, without the wrapper that a type other than an object has on the wire.
    pub(crate) fn original(&self) -> &Value {
        &self.original
    }

    /// Ordinary JSON Schema with an object at its root.
    pub(super) fn plain(&self) -> &str {
        self.plain.get_or_init(|| plain::rooted(&self.original).to_string())
    }

    /// The same for an OpenAI tool that is not strict.
    pub(super) fn loose_parameters(&self) -> &str {
        self.loose_parameters.get_or_init(|| plain::with_items(plain::rooted(&self.original)).to_string())
    }

    /// `None` if the dialect cannot express the type.
    pub(super) fn translation(&self, dialect: Dialect) -> Option<&Translation> {
        if self.has_optional_to_keep && dialect.requires_all_properties() {
            return None;
        }
        self.translations[dialect as usize].get_or_init(|| Translation::new(&self.original, dialect)).as_ref()
    }
}

impl Translation {
    fn new(original: &Value, dialect: Dialect) -> Option<Self> {
        let mut schema = translate::translate(&plain::rooted(original), dialect)?;
        let measure = Measure::of(&schema, dialect == Dialect::Gemini);
        if dialect == Dialect::Gemini && Measure::of(&schema, false).items > GEMINI_ITEMS {
            translate::describe_item_counts(&mut schema);
        }
        let fits = match dialect {
            Dialect::OpenAi | Dialect::OpenAiFineTuned | Dialect::Grammar => {
                measure.depth <= 10
                    && measure.properties <= 5000
                    && measure.values <= 1000
                    && measure.characters <= 120_000
                    && !measure.has_long_enum
            }
            Dialect::Anthropic => {
                !measure.recursive && measure.optional <= ANTHROPIC.optional && measure.unions <= ANTHROPIC.unions
            }
            Dialect::Gemini => true,
        };
        let exact = dialect != Dialect::Gemini || !measure.recursive;
        if !exact {
            measure::make_recursion_optional(&mut schema);
        }
        fits.then(|| Self { json: schema.to_string(), exact, measure })
    }
}

/// What is left of Anthropic's limits, which hold for the schemas of one request together.
pub(super) struct Allowance {
    optional: usize,
    unions: usize,
    tools: usize,
}

impl Allowance {
    pub(super) fn after(output: Option<&Translation>) -> Self {
        let mut allowance = ANTHROPIC;
        if output.is_some_and(|translation| allowance.take(translation)) {
            allowance.tools += 1;
        }
        allowance
    }

    /// Whether one more strict tool fits.
    pub(super) fn take(&mut self, translation: &Translation) -> bool {
        let Measure { optional, unions, .. } = translation.measure;
        let fits = self.tools > 0 && optional <= self.optional && unions <= self.unions;
        if fits {
            *self = Self { optional: self.optional - optional, unions: self.unions - unions, tools: self.tools - 1 };
        }
        fits
    }
}

/// The name of the definition that a node refers to.
fn referent(node: &Node) -> Option<&str> {
    node.get("$ref")?.as_str()?.strip_prefix("#/$defs/")
}

fn is_required(node: &Node, property: &str) -> bool {
    node.get("required").and_then(Value::as_array).is_some_and(|names| names.iter().any(|name| name == property))
}

fn has_type(node: &Node, name: &str) -> bool {
    node.get("type")
        .is_some_and(|types| types == name || types.as_array().is_some_and(|all| all.iter().any(|one| one == name)))
}
