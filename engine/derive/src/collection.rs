//! The Rust container of a `list`, a `map` or a `set`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, Ident, Result, Type, parse_quote};

use crate::attributes::Attributes;
use crate::hints::{self, HINTS};
use crate::member::{arguments_of, arguments_of_any, is_named};

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    List,
    Map,
    Set,
}

pub struct Container {
    sort: Sort,
    pub key: Type,
    pub element: Type,
}

impl Container {
    pub fn new(attributes: &Attributes, ty: &Type) -> Result<Self> {
        let wrong = |advice| Err(Error::new_spanned(ty, format!("make the member of a {advice}")));
        let (sort, key, element) = if attributes.has("list") {
            let Some(&[element]) = arguments_of(ty, "Vec").as_deref() else {
                return wrong("`list` a `Vec<T>`");
            };
            (Sort::List, parse_quote!(u64), element.clone())
        } else if attributes.has("map") {
            let Some(&[key, element, ..]) = arguments_of_any(ty, "Map").as_deref() else {
                return wrong("`map` a `BTreeMap<K, T>` or a `HashMap<K, T>`");
            };
            (Sort::Map, key.clone(), element.clone())
        } else {
            let Some(&[key, ..]) = arguments_of_any(ty, "Set").as_deref() else {
                return wrong("`set` a `BTreeSet<K>` or a `HashSet<K>`");
            };
            let of_element = HINTS.iter().map(|&(name, _)| name).filter(|&name| name != "max_len");
            let of_element: Vec<_> = of_element.chain(["as"]).collect();
            attributes.exclude(
                "set",
                &of_element,
                "a set has only keys, and `key_max_len` bounds text",
            )?;
            (Sort::Set, key.clone(), parse_quote!(()))
        };
        check_key(attributes, &key).map(|()| Self { sort, key, element })
    }

    pub fn has_plain_keys(&self) -> bool {
        self.sort != Sort::Set && is_named(&self.key, "u64")
    }

    /// The name and the arguments of its constant's type. `element` is what is sent.
    pub fn handle_type(&self, element: &Type) -> (&'static str, TokenStream) {
        let key = &self.key;
        match self.sort {
            _ if self.has_plain_keys() => ("Collection", quote!(#element)),
            Sort::Set => ("Set", quote!(#key)),
            _ => ("Map", quote!(#key, #element)),
        }
    }

    /// Its variant of `Content`.
    pub fn content(&self) -> TokenStream {
        if self.sort == Sort::List { quote!(List) } else { quote!(Map) }
    }

    /// The `.key(...)` call of its `NodeDef`, if it needs one.
    pub fn key_kind(&self, attributes: &Attributes, name: &str) -> Option<TokenStream> {
        let max_len = match attributes.value("key_max_len").map(hints::count) {
            Some(bytes) => quote!(::core::option::Option::Some(#bytes)),
            None => quote!(::core::option::Option::None),
        };
        let key = Some(&self.key).filter(|_| !self.has_plain_keys())?;
        Some(quote!(.key(::syncgrove::__private::key_kind::<#key>(__TREE, #name, #max_len)?)))
    }

    /// The member's keys and elements as an iterator, and what `__key` and `element` are in it.
    pub fn conversions(&self, member: &Ident, element: TokenStream) -> (TokenStream, TokenStream) {
        match self.sort {
            Sort::List => (quote!((0u64..).zip(&self.#member)), element),
            Sort::Map => (quote!(&self.#member), quote!((__key, #element))),
            Sort::Set => (quote!(self.#member.iter().map(|__key| (__key, &()))), quote!(__key)),
        }
    }
}

fn check_key(attributes: &Attributes, key: &Type) -> Result<()> {
    let is_other = matches!(key, Type::Tuple(_) | Type::Array(_) | Type::Reference(_))
        || ["bool", "char", "u128", "i128", "Option", "Vec"].iter().any(|name| is_named(key, name));
    if is_other {
        return Err(Error::new_spanned(key, "make the key an integer, a `String` or an id"));
    }
    if is_named(key, "String") && !attributes.has("key_max_len") {
        let message = "add `key_max_len = N` to `#[sync(...)]`: the most bytes in a key";
        return Err(Error::new_spanned(key, message));
    }
    if is_named(key, "u64") {
        attributes.forbid("key_max_len", "`key_max_len` is for keys of text: remove it")?;
    }
    Ok(())
}
