//! Sorts a tool's parameters into those that the model fills and those that the runtime does.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, FnArg, GenericArgument, GenericParam, Pat, PatType, PathArguments, Signature, Type};

use crate::errors::Errors;
use crate::tokens::{bare_type, contains, last_segment, mentions};

pub(super) struct Parameter {
    pub(super) role: Role,
    pub(super) passing: Passing,
    pub(super) written: Type,
    /// `#[cfg]`, which everything generated for the parameter needs too.
    pub(super) conditions: Vec<Attribute>,
}

pub(super) enum Role {
    /// A field of the arguments that the model writes, with its doc comments, `#[serde]` and `#[schemars]`.
    Argument {
        name: Ident,
        stored: TokenStream,
        attributes: Vec<Attribute>,
    },
    /// `#[context] name: &lent`.
    Context {
        name: Option<Ident>,
        lent: Box<Type>,
    },
    Key,
}

/// How the function takes a value that the generated code owns.
#[derive(Clone, Copy)]
pub(super) enum Passing {
    Owned,
    Shared,
    Exclusive,
    OptionallyShared,
}

/// Strips the attributes that are ours from the signature. `None` when the function cannot be called as a tool.
pub(super) fn take(signature: &mut Signature, errors: &mut Errors) -> Option<Vec<Parameter>> {
    let generic = signature.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_)));
    let concrete = generic.inspect(|param| errors.at(param, GENERIC)).is_none();
    let taken: Vec<_> = signature
        .inputs
        .iter_mut()
        .map(|input| match input {
            FnArg::Typed(typed) => parameter(typed, errors),
            FnArg::Receiver(receiver) => {
                errors.at(
                    receiver,
                    "a tool is a free function: move it out of the `impl`, and take `#[context] this: &YourType`",
                );
                None
            }
        })
        .collect();
    taken.into_iter().collect::<Option<_>>().filter(|_| concrete)
}

const GENERIC: &str = "a tool cannot be generic, since the model is given one schema: name the type";

fn parameter(typed: &mut PatType, errors: &mut Errors) -> Option<Parameter> {
    let is = |attribute: &Attribute, name: &str| attribute.path().is_ident(name);
    let is_context = typed.attrs.extract_if(.., |attribute| is(attribute, "context")).count() > 0;
    let for_field = |attribute: &mut Attribute| ["doc", "serde", "schemars"].iter().any(|name| is(attribute, name));
    let attributes = typed.attrs.extract_if(.., for_field).collect();
    let conditions = typed.attrs.iter().filter(|attribute| is(attribute, "cfg")).cloned().collect();

    let written = &*typed.ty;
    if mentions(written, "impl") {
        errors.at(written, GENERIC);
        return None;
    }
    let (passing, inner) = passing(written);
    let role = if is_context {
        if !matches!(passing, Passing::Shared) {
            errors.at(written, "the context is shared by every tool of a call, so it is only lent: take it as `&T`");
            return None;
        }
        let name = if let Pat::Ident(bound) = &*typed.pat { Some(bound.ident.clone()) } else { None };
        Role::Context { name, lent: Box::new(inner.clone()) }
    } else if last_segment(inner).is_some_and(|segment| segment.ident == "IdempotencyKey") {
        if matches!(passing, Passing::OptionallyShared) {
            errors.at(written, "a side effect always has a key: take `IdempotencyKey` itself");
            return None;
        }
        Role::Key
    } else {
        Role::Argument { name: field_name(&typed.pat, errors)?, stored: stored(inner, passing, errors)?, attributes }
    };
    Some(Parameter { role, passing, written: written.clone(), conditions })
}

/// How the type is passed, and what it refers to.
fn passing(ty: &Type) -> (Passing, &Type) {
    if let Type::Reference(reference) = bare_type(ty) {
        let passing = if reference.mutability.is_some() { Passing::Exclusive } else { Passing::Shared };
        return (passing, &reference.elem);
    }
    if let Some(segment) = last_segment(ty).filter(|segment| segment.ident == "Option")
        && let PathArguments::AngleBracketed(arguments) = &segment.arguments
        && let Some(GenericArgument::Type(optional)) = arguments.args.first()
        && let (Passing::Shared, inner) = passing(optional)
    {
        return (Passing::OptionallyShared, inner);
    }
    (Passing::Owned, ty)
}

fn field_name(pattern: &Pat, errors: &mut Errors) -> Option<Ident> {
    if let Pat::Ident(bound) = pattern {
        return Some(bound.ident.clone());
    }
    errors
        .at(pattern, "the model knows an argument by its name: give this one a plain name, and unpack it in the body");
    None
}

/// The owned type that the model's argument is read into.
fn stored(inner: &Type, passing: Passing, errors: &mut Errors) -> Option<TokenStream> {
    if contains(inner, &|token| matches!(token, TokenTree::Punct(mark) if matches!(mark.as_char(), '&' | '\''))) {
        errors.at(
            inner,
            "the model's arguments cannot be borrowed this deep: use an owned type, such as `String` for `&str`",
        );
        return None;
    }
    let owned = match (passing, bare_type(inner)) {
        (Passing::Owned, _) => inner.to_token_stream(),
        (_, Type::Path(text)) if text.path.is_ident("str") => quote!(::std::string::String),
        (_, Type::Slice(syn::TypeSlice { elem, .. })) => quote!(::std::vec::Vec<#elem>),
        _ => quote!(::std::boxed::Box<#inner>),
    };
    Some(if matches!(passing, Passing::OptionallyShared) { quote!(::core::option::Option<#owned>) } else { owned })
}
