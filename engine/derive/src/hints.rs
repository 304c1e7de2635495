//! The attributes that describe a field, as a `Hints` expression.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, Expr, ExprRange, Lit, LitInt, RangeLimits, Result, Type};

use crate::attributes::{Attributes, Form, Table, ungrouped};
use crate::member::{arguments_of, is_named};

pub const HINTS: Table = &[
    ("range", Form::Value("0..=100")),
    ("step", Form::Value("0.01")),
    ("rotation", Form::Flag),
    ("angle", Form::Flag),
    ("direction", Form::Flag),
    ("bits", Form::Value("10")),
    ("max_len", Form::Value("32")),
    ("element_max_len", Form::Value("32")),
    ("position", Form::Flag),
    ("velocity", Form::Flag),
    ("default", Form::Value("1")),
    ("one_off", Form::Flag),
];
pub const NAME: Table = &[("name", Form::Value("\"old_name\""))];

/// Reports what the spelling of the type already shows. The builder finds the rest.
///
/// `length` is the attribute that bounds text and bytes here.
pub fn check(attributes: &Attributes, ty: &Type, length: &str) -> Result<()> {
    attributes.exclude("position", &["velocity"], "a vector has one meaning")?;
    let others = ["rotation", "angle", "direction", "range", "step", "position", "velocity"];
    for (at, kind) in others[..3].iter().enumerate() {
        attributes.exclude(kind, &others[at + 1..], "it takes only `bits`")?;
    }
    if !attributes.has("range") {
        attributes.forbid("step", "`step` needs bounds: add `range = min..=max`")?;
    }
    let (ty, length) = elements(attributes, innermost(ty), length)?;
    if (is_named(ty, "f32") || is_named(ty, "f64")) && !attributes.has("step") {
        attributes.forbid("range", "a float's `range` needs a precision: add `step = 0.01`")?;
    }
    // A game's own type may have any of these names, but hardly with such arguments.
    let sorts = [
        ("BTreeMap", 2, "map"),
        ("HashMap", 2, "map"),
        ("BTreeSet", 1, "set"),
        ("HashSet", 1, "set"),
    ];
    for (name, count, sort) in sorts {
        if arguments_of(ty, name).is_some_and(|arguments| arguments.len() >= count) {
            let advice = format!("make it a member of a `SyncTree` with `{sort}, max_len = N`");
            return Err(Error::new_spanned(ty, format!("a {sort} is a node of its own: {advice}")));
        }
    }
    if !is_bytes(ty) && !is_named(ty, "String") {
        return Ok(());
    }
    if length == "max_len" {
        attributes.forbid("element_max_len", "this is for a `Vec` or a `map`: use `max_len`")?;
    }
    if !attributes.has(length) {
        let message = format!("add `{length} = N` to `#[sync(...)]`: the most bytes that it holds");
        return Err(Error::new_spanned(ty, message));
    }
    Ok(())
}

fn is_bytes(ty: &Type) -> bool {
    matches!(arguments_of(ty, "Vec").as_deref(), Some([element]) if is_named(element, "u8"))
}

/// Goes into any `Vec`s, each of which spends one bound. Returns what is in them, and the attribute
/// that is left to bound that.
fn elements<'a>(
    attributes: &Attributes,
    ty: &'a Type,
    length: &'a str,
) -> Result<(&'a Type, &'a str)> {
    let Some(&[element]) = arguments_of(ty, "Vec").as_deref().filter(|_| !is_bytes(ty)) else {
        return Ok((ty, length));
    };
    if !attributes.has(length) {
        let list = "a node that sends only the elements that change takes `list, max_len = N`";
        let message = format!("add `{length} = N` to `#[sync(...)]`: the most elements ({list})");
        return Err(Error::new_spanned(ty, message));
    }
    let element = innermost(element);
    if length == "max_len" {
        return elements(attributes, element, "element_max_len");
    }
    if is_named(element, "Vec") || is_named(element, "String") {
        let advice = "wrap it in a tuple struct, as in `struct Name(#[sync(max_len = 16)] String)`";
        return Err(Error::new_spanned(
            element,
            format!("no attribute is left to bound this: {advice}"),
        ));
    }
    Ok((element, length))
}

/// What the attributes describe, inside any options and arrays.
fn innermost(ty: &Type) -> &Type {
    match (ty, arguments_of(ty, "Option").as_deref()) {
        (Type::Array(array), _) => innermost(&array.elem),
        (_, Some(&[inner])) => innermost(inner),
        _ => ty,
    }
}

/// The hints that `attributes` give, and the others from the expression `rest`.
pub fn expand(attributes: &Attributes, length: &str, rest: TokenStream) -> Result<TokenStream> {
    let some = quote!(::core::option::Option::Some);
    let mut given = Vec::new();
    if let Some(range) = attributes.value("range") {
        let ranges = match range {
            Expr::Array(each) => each.elems.iter().map(bounds).collect::<Result<_>>()?,
            all => vec![bounds(all)?],
        };
        given.push(quote!(ranges: ::std::vec![#(#ranges),*]));
    }
    given.extend(attributes.value("step").map(|step| quote!(step: #some((#step) as f64))));
    given.extend(attributes.has("rotation").then(|| quote!(rotation: true)));
    given.extend(attributes.has("one_off").then(|| quote!(one_off: true)));
    given.extend(attributes.has("angle").then(|| quote!(angle: true)));
    given.extend(attributes.has("direction").then(|| quote!(direction: true)));
    given.extend(attributes.value("bits").map(|bits| quote!(bits: #some(#bits))));
    given.extend(attributes.value(length).map(count).map(|bytes| quote!(max_len: #some(#bytes))));
    // A collection has spent `max_len` on itself, and `element_max_len` on its element.
    let inner = attributes.value("element_max_len").filter(|_| length == "max_len");
    given.extend(inner.map(count).map(|most| quote!(element_max_len: #some(#most))));
    for (name, role) in [("position", quote!(Position)), ("velocity", quote!(Velocity))] {
        given.extend(attributes.has(name).then(|| quote!(role: #some(::syncgrove::Role::#role))));
    }
    given
        .extend(attributes.value("default").map(value).map(|value| quote!(default: #some(#value))));
    Ok(quote!(::syncgrove::__private::Hints { #(#given,)* ..#rest }))
}

pub fn none() -> TokenStream {
    quote!(::core::default::Default::default())
}

/// An integer of any type as a `u32`. The builder refuses the stand-in for one that does not fit.
pub fn count(expr: &Expr) -> TokenStream {
    quote!(<u32 as ::core::convert::TryFrom<_>>::try_from(#expr).unwrap_or(u32::MAX))
}

fn bounds(range: &Expr) -> Result<TokenStream> {
    match ungrouped(range) {
        Expr::Range(ExprRange {
            start: Some(min),
            limits: RangeLimits::Closed(_),
            end: Some(max),
            ..
        }) => {
            let (min, max) = (value(min), value(max));
            Ok(quote!((#min, #max)))
        }
        Expr::Path(constant) => Ok(quote!({
            let (min, max) = ::core::ops::RangeInclusive::into_inner(#constant);
            (::syncgrove::Value::from(min), ::syncgrove::Value::from(max))
        })),
        _ => Err(Error::new_spanned(range, "write a range that includes both ends: `min..=max`")),
    }
}

fn value(expr: &Expr) -> TokenStream {
    match ungrouped(expr) {
        Expr::Array(components) => {
            let components = components.elems.iter();
            quote!(::syncgrove::Value::Vector(::std::vec![#((#components) as f64),*]))
        }
        Expr::Path(path) if path.path.is_ident("None") => quote!(::syncgrove::Value::None),
        _ => {
            let tokens = widened(expr.to_token_stream()).unwrap_or_else(|| expr.to_token_stream());
            quote_spanned!(expr.span()=> ::syncgrove::Value::from(#tokens))
        }
    }
}

/// Makes an expression of bare literals an `i128`, as `1 << 40` would otherwise overflow an `i32`.
/// `None` if a name or a suffix gives it a type.
fn widened(tokens: TokenStream) -> Option<TokenStream> {
    let widen = |token| match token {
        TokenTree::Punct(_) => Some(token),
        TokenTree::Ident(ref name) => (name == "Some").then_some(token),
        TokenTree::Group(group) => {
            Some(Group::new(group.delimiter(), widened(group.stream())?).into())
        }
        TokenTree::Literal(literal) => match Lit::new(literal) {
            Lit::Int(int) if int.suffix().is_empty() => Some(
                LitInt::new(&format!("{}i128", int.base10_digits()), int.span()).token().into(),
            ),
            _ => None,
        },
    };
    tokens.into_iter().map(widen).collect()
}
