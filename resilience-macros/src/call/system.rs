//! Catches a literal `system` that was meant as a format string. The model would be sent the braces.

use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{PatIdent, Signature};

use super::keys::Written;
use crate::errors::Errors;

/// The longest text that the message repeats in full.
const QUOTED_BYTES: usize = 200;

pub(super) fn check(written: &Written, signature: &Signature, errors: &mut Errors) {
    let (Some(text), Some(entry)) = (&written.keys.system, written.entry("system")) else { return };
    let mut parameters = Parameters::default();
    signature.inputs.clone().iter_mut().for_each(|input| parameters.visit_fn_arg_mut(input));
    let Some((first, template)) = as_template(text, &parameters.0) else { return };
    let shown = if template.len() <= QUOTED_BYTES { template } else { format!("... {first} ...") };
    let message = format!(
        "`system` is sent as it is written, so the model would see `{first}` and not its value: write \
         `system = format!({shown:?})`. To send the braces, write `system = String::from(\"...\")`"
    );
    errors.at(entry.value_tokens(), message);
}

#[derive(Default)]
struct Parameters(Vec<String>);

impl VisitMut for Parameters {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        self.0.push(binding.ident.unraw().to_string());
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

/// The first placeholder that names a parameter, and the text as a format string with every other brace doubled.
fn as_template<'a>(text: &'a str, parameters: &[String]) -> Option<(&'a str, String)> {
    let (mut first, mut template, mut rest) = (None, String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        template.push_str(&rest[..at]);
        rest = &rest[at..];
        let taken = match placeholder(rest, parameters) {
            Some(placeholder) => {
                first.get_or_insert(placeholder);
                template.push_str(placeholder);
                placeholder.len()
            }
            None => {
                // `{{name}}` is no placeholder, in a format string or here.
                let braces = if rest.starts_with("{{") { &rest[..2] } else { &rest[..1] };
                template.push_str(&braces.repeat(2));
                braces.len()
            }
        };
        rest = &rest[taken..];
    }
    first.map(|first| (first, template + rest))
}

/// The `{name}` or `{name:spec}` with which the text starts, if `name` is a parameter.
fn placeholder<'a>(text: &'a str, parameters: &[String]) -> Option<&'a str> {
    let after = text.strip_prefix('{')?;
    let inside = &after[..after.find(['{', '}']).filter(|end| after[*end..].starts_with('}'))?];
    let (name, spec) = inside.split_once(':').unwrap_or((inside, ""));
    // `{name: string}` and `{name:string}` describe an object.
    let is_spec = spec.chars().all(|c| c.is_ascii_digit() || "?#.<>^+xXeEbo".contains(c));
    (is_spec && parameters.iter().any(|parameter| parameter == name)).then(|| &text[..inside.len() + 2])
}

#[cfg(test)]
mod tests {
    use super::as_template;

    #[test]
    fn only_a_parameter_in_single_braces_is_a_placeholder() {
        let parameters = ["tone".to_owned(), "größe".to_owned()];
        for (text, template) in [
            ("Be {tone}.", Some("Be {tone}.")),
            ("{größe:.2} as {\"a\": {tone:?}} {other}", Some("{größe:.2} as {{\"a\": {tone:?}}} {{other}}")),
            ("{{tone}} {other} {tone: string} {tone:string} {tone { } {", None),
        ] {
            assert_eq!(as_template(text, &parameters).map(|(_, template)| template).as_deref(), template);
        }
    }
}
