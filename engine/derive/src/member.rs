//! What can be told about a struct's members from their syntax.

use syn::{Field, GenericArgument, Generics, Member, PathArguments, Type, WherePredicate};

/// How the member at `index` is reached from `self`.
pub fn member_of(index: usize, field: &Field) -> Member {
    field.ident.clone().map_or_else(|| index.into(), Member::Named)
}

/// The type arguments of `ty`, if its last name is `name`. An alias goes unrecognised.
pub fn arguments_of<'a>(ty: &'a Type, name: &str) -> Option<Vec<&'a Type>> {
    arguments_if(ty, &|own| own == name)
}

/// The same if that name ends with `suffix`, as those of all maps and of all sets do.
pub fn arguments_of_any<'a>(ty: &'a Type, suffix: &str) -> Option<Vec<&'a Type>> {
    arguments_if(ty, &|own| own.ends_with(suffix))
}

fn arguments_if<'a>(ty: &'a Type, is_it: &dyn Fn(&str) -> bool) -> Option<Vec<&'a Type>> {
    let last = match ty {
        Type::Group(group) => return arguments_if(&group.elem, is_it),
        Type::Path(path) => {
            path.path.segments.last().filter(|last| is_it(&last.ident.to_string()))?
        }
        _ => return None,
    };
    let PathArguments::AngleBracketed(list) = &last.arguments else { return Some(Vec::new()) };
    let types = list.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some(types.collect())
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    arguments_of(ty, name).is_some()
}

/// Adds `bounds` only to a generic type: on any other, a false bound hides the better error.
pub fn bounded(generics: &Generics, bounds: impl IntoIterator<Item = WherePredicate>) -> Generics {
    let mut generics = generics.clone();
    if !generics.params.is_empty() {
        generics.make_where_clause().predicates.extend(bounds);
    }
    generics
}

/// Collects the results, or every error, so that one build shows all mistakes.
pub fn all_of<T>(results: impl IntoIterator<Item = syn::Result<T>>) -> syn::Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), None::<syn::Error>);
    for result in results {
        match (result, &mut errors) {
            (Ok(value), _) => values.push(value),
            (Err(error), Some(errors)) => errors.combine(error),
            (Err(error), None) => errors = Some(error),
        }
    }
    errors.map_or(Ok(values), Err)
}
