//! What the spelling of the return type gives away. An alias can hide any of it, so types decide the rest.

use quote::quote_spanned;
use syn::spanned::Spanned as _;
use syn::{
    GenericArgument, PathArguments, PathSegment, ReturnType, Signature, Type, TypeParamBound, parse_quote_spanned,
};

use super::body::is_async_trait;
use crate::tokens::{bare_type, last_segment, mentions};

pub(super) struct Returns {
    /// The type that awaiting the function gives.
    pub(super) whole: Type,
    /// The `T` of `Result<T, _>`, `Result<Answer<T>, _>` or `Result<Streamed<T>, _>`, or the `Vec<T>` of a
    /// `StreamedList<T>`; otherwise the whole type.
    pub(super) value: Type,
    pub(super) streamed: bool,
}

impl Returns {
    pub(super) fn of(signature: &Signature) -> Self {
        let whole = match &signature.output {
            ReturnType::Type(_, ty) if is_async_trait(signature) => boxed_future_output(ty).unwrap_or(ty).clone(),
            ReturnType::Type(_, ty) => (**ty).clone(),
            ReturnType::Default => Type::Verbatim(quote_spanned!(signature.ident.span()=> ())),
        };
        let ok = argument_of(&whole, "Result");
        let item = ok.and_then(|ok| argument_of(ok, "StreamedList"));
        let list: Option<Type> = item.map(|item| parse_quote_spanned!(item.span()=> Vec<#item>));
        let streamed = ok.and_then(|ok| argument_of(ok, "Streamed")).or(list.as_ref());
        let value = streamed.or_else(|| argument_of(ok?, "Answer")).or(ok).unwrap_or(&whole).clone();
        Self { streamed: streamed.is_some(), value, whole }
    }
}

/// Whether the type cannot be `String` under any alias that someone would write.
pub(super) fn is_plainly_structured(ty: &Type) -> bool {
    const BUILT_IN: [&str; 20] = [
        "Vec", "Option", "HashMap", "BTreeMap", "HashSet", "BTreeSet", "bool", "char", "f32", "f64", "i8", "i16",
        "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize",
    ];
    matches!(bare_type(ty), Type::Tuple(_) | Type::Array(_))
        || last_segment(ty).is_some_and(|segment| BUILT_IN.iter().any(|name| segment.ident == name))
}

/// Whether the type depends on one of the function's own type parameters.
pub(super) fn is_generic(ty: &Type, signature: &Signature) -> bool {
    signature.generics.type_params().any(|param| mentions(ty, &param.ident.to_string()))
}

fn arguments(segment: &PathSegment) -> impl Iterator<Item = &GenericArgument> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(bracketed) => Some(&bracketed.args),
        _ => None,
    };
    arguments.into_iter().flatten()
}

/// The `T` of `name<T, ..>`.
fn argument_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    arguments(last_segment(ty).filter(|segment| segment.ident == name)?).find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// The `T` of `Pin<Box<dyn Future<Output = T>>>`.
fn boxed_future_output(ty: &Type) -> Option<&Type> {
    let Type::TraitObject(object) = bare_type(argument_of(argument_of(ty, "Pin")?, "Box")?) else { return None };
    let TypeParamBound::Trait(future) = object.bounds.first()? else { return None };
    arguments(future.path.segments.last()?).find_map(|argument| match argument {
        GenericArgument::AssocType(output) => Some(&output.ty),
        _ => None,
    })
}
