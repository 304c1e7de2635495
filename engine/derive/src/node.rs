//! One member of a `SyncTree` as a node.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Field, Ident, Result, Type, WherePredicate};

use crate::attributes::{Attributes, Form, Table};
use crate::hints::{self, HINTS, NAME};
use crate::member::{arguments_of, is_named};
use crate::sent::{SENT, Sent, Skipped};

const NODE: Table = &[
    ("id", Form::Value("1")),
    ("init_only", Form::Flag),
    ("critical", Form::Flag),
    ("migrate_only", Form::Flag),
    ("no_checksum", Form::Flag),
    ("owner_only", Form::Flag),
    ("except_owner", Form::Flag),
    ("group_only", Form::Flag),
    ("every_write", Form::Flag),
    ("smooth", Form::Flag),
    ("unit", Form::Flag),
    ("parent", Form::Flag),
    ("list", Form::Flag),
    ("map", Form::Flag),
];
pub const UNIT: Table = &[("level", Form::Value("2")), ("client_writable", Form::Flag)];

/// An attribute, those that it cannot stand with, and why.
const CONFLICTS: &[(&str, &[&str], &str)] = &[
    ("init_only", &["critical", "migrate_only", "every_write", "smooth"], "the node never changes"),
    ("migrate_only", &["critical", "no_checksum", "smooth"], "no replica gets the node"),
    ("owner_only", &["except_owner", "group_only"], "a node has one audience"),
    ("except_owner", &["group_only"], "a node has one audience"),
    ("parent", &["list", "map", "every_write", "smooth"], "a parent only holds other nodes"),
    ("list", &["map"], "a collection is one or the other"),
    ("list", &["every_write", "smooth", "client_writable"], "that is not for collections"),
    ("map", &["every_write", "smooth", "client_writable"], "that is not for collections"),
];

/// A constant of the tree that names a node or a call.
pub struct Handle {
    pub name: Ident,
    /// `Node`, `Collection` or `Call`.
    pub sort: Ident,
    pub value: TokenStream,
    pub id: u16,
    pub doc: String,
}

/// A member's share of the generated code.
pub struct Node {
    /// A `NodeDef`, where `__TREE` is the type's name and `__calls` collects calls. A skipped member
    /// has none.
    pub def: Option<TokenStream>,
    /// A statement that gives the member to `__out`.
    pub write: TokenStream,
    /// The member's initializer, from `__input`.
    pub read: TokenStream,
    pub handle: Option<Handle>,
    pub bounds: Vec<WherePredicate>,
}

/// What every sort of node starts from.
struct Member<'a> {
    ident: &'a Ident,
    ty: &'a Type,
    id: u16,
    name: String,
    attributes: Attributes,
}

pub fn expand(field: &Field, ids: &mut Vec<(u16, Ident)>) -> Result<Node> {
    let ident = field.ident.as_ref().expect("a tree's members are named");
    let attributes = Attributes::parse(&field.attrs, "a node", &[NODE, UNIT, HINTS, NAME, SENT])?;
    if let Some(Skipped { value, bound }) = Skipped::new(&attributes, &field.ty)? {
        let (write, read) = (TokenStream::new(), quote!(#ident: #value));
        return Ok(Node { def: None, write, read, handle: None, bounds: vec![bound] });
    }
    let id = attributes.id(ident, ids)?;
    for (name, others, reason) in CONFLICTS {
        attributes.exclude(name, others, reason)?;
    }
    let is_collection = attributes.has("list") || attributes.has("map");
    let name = attributes.name_or(ident.unraw().to_string())?;
    let member = Member { ident, ty: &field.ty, id, name, attributes };
    let mut node = if member.attributes.has("parent") {
        member.parent()
    } else if is_collection {
        member.collection()
    } else {
        member.data()
    }?;
    let settings = settings(&member.attributes);
    node.def = node.def.map(|def| quote!(#def #settings));
    Ok(node)
}

impl Member<'_> {
    fn handle(&self, sort: &str, value: &Type) -> Handle {
        let name = self.ident.unraw().to_string();
        Handle {
            name: format_ident!("{}", name.to_uppercase()),
            sort: format_ident!("{sort}"),
            value: quote!(#value),
            id: self.id,
            doc: format!("The {} `{name}`, with id {}.", sort.to_lowercase(), self.id),
        }
    }

    fn fields(&self, ty: &Type, length: &str) -> Result<TokenStream> {
        hints::check(&self.attributes, ty, length)?;
        let (name, hints) = (&self.name, hints::expand(&self.attributes, length, hints::none())?);
        Ok(quote!(::syncgrove::__private::node_fields::<#ty>(__TREE, #name, #hints)?))
    }

    fn data(&self) -> Result<Node> {
        let Self { ident, id, name, .. } = self;
        let sent = Sent::new(&self.attributes, self.ty)?;
        let ty = sent.ty();
        let (fields, handle) = (self.fields(ty, "max_len")?, self.handle("Node", ty));
        let constant = &handle.name;
        let written = sent.lend(quote!(&self.#ident));
        let read = sent.restore(quote!(__input.node::<#ty>(Self::#constant)?));
        Ok(Node {
            def: Some(quote!(::syncgrove::NodeDef::data(#id, #name, #fields))),
            write: quote!(__out.node::<#ty>(Self::#constant, #written)?;),
            read: quote!(#ident: #read),
            handle: Some(handle),
            bounds: sent.bounds(quote!(::syncgrove::SyncData)),
        })
    }

    fn parent(&self) -> Result<Node> {
        let Self { ident, ty, id, name, attributes } = self;
        let hints: Vec<_> = HINTS.iter().map(|&(name, _)| name).collect();
        attributes.exclude("parent", &hints, "a parent has no fields")?;
        let sent = Sent::new(attributes, ty)?;
        let (ty, written) = (sent.ty(), sent.lend(quote!(&self.#ident)));
        let read = sent.restore(quote!(<#ty as ::syncgrove::SyncTree>::read_nodes(__input)?));
        Ok(Node {
            def: Some(
                quote!(::syncgrove::__private::parent_node::<#ty>(__TREE, #id, #name, &mut __calls)?),
            ),
            write: quote!(<#ty as ::syncgrove::SyncTree>::write_nodes(#written, __out)?;),
            read: quote!(#ident: #read),
            handle: None,
            bounds: sent.bounds(quote!(::syncgrove::SyncTree)),
        })
    }

    fn collection(&self) -> Result<Node> {
        let Self { ident, ty, id, name, attributes } = self;
        let (element, content, entries) = if attributes.has("list") {
            let Some(&[element]) = arguments_of(ty, "Vec").as_deref() else {
                return Err(Error::new_spanned(ty, "make the member of a `list` a `Vec<T>`"));
            };
            (element, quote!(List), quote!((0u64..).zip(&self.#ident)))
        } else {
            let element = match arguments_of(ty, "BTreeMap").as_deref() {
                Some(&[key, element]) if is_named(key, "u64") => element,
                _ => {
                    let message = "make the member of a `map` a `BTreeMap<u64, T>`";
                    return Err(Error::new_spanned(ty, message));
                }
            };
            (
                element,
                quote!(Map),
                quote!(self.#ident.iter().map(|__entry| (*__entry.0, __entry.1))),
            )
        };
        let max_len = attributes.value("max_len").map(hints::count).ok_or_else(|| {
            Error::new(ident.span(), "add `max_len = N` to `#[sync(...)]`: the most elements")
        })?;
        let sent = Sent::new(attributes, element)?;
        let (element, written) = (sent.ty(), sent.lend(quote!(__value)));
        let read = sent.restore(quote!(__entry.1));
        let item = if attributes.has("list") { read } else { quote!((__entry.0, #read)) };
        let fields = self.fields(element, "element_max_len")?;
        let handle = self.handle("Collection", element);
        let constant = &handle.name;
        Ok(Node {
            def: Some(quote!(::syncgrove::NodeDef::new(
                #id,
                #name,
                ::syncgrove::Content::#content { max_len: #max_len, element: #fields },
            ))),
            write: quote!(for (__key, __value) in #entries {
                __out.element::<#element>(Self::#constant, __key, #written)?;
            }),
            read: quote! {
                #ident: __input.elements::<#element>(Self::#constant)?.into_iter().map(|__entry| #item).collect()
            },
            handle: Some(handle),
            bounds: sent.bounds(quote!(::syncgrove::SyncData)),
        })
    }
}

/// The builder calls that follow a `NodeDef`.
fn settings(attributes: &Attributes) -> TokenStream {
    let has = |name| attributes.has(name);
    let is_replicated = !has("migrate_only");
    let modes = [
        ("CREATE", is_replicated),
        ("UPDATE", is_replicated && !has("init_only")),
        ("CRITICAL", has("critical")),
        ("MIGRATE", !is_replicated),
        ("CHECKSUM", is_replicated && !has("no_checksum")),
    ];
    let modes = modes.iter().filter(|(_, is_set)| *is_set).map(|(mode, _)| format_ident!("{mode}"));
    let mut calls = quote!(.declared_by::<Self>().modes(#(::syncgrove::Modes::#modes)|*));
    for (name, call) in [
        ("owner_only", quote!(.audience(::syncgrove::Audience::Owner))),
        ("except_owner", quote!(.audience(::syncgrove::Audience::Others))),
        ("group_only", quote!(.audience(::syncgrove::Audience::Group))),
        ("every_write", quote!(.every_write())),
        ("smooth", quote!(.smooth())),
    ] {
        calls.extend(has(name).then_some(call));
    }
    calls.extend(unit(attributes));
    calls
}

/// The `.unit(...)` call of a `NodeDef` or a `TypeDef`, if the attributes ask for one.
pub fn unit(attributes: &Attributes) -> Option<TokenStream> {
    let level = attributes.value("level").map(|level| quote!(.level(#level)));
    let writable = attributes.has("client_writable").then(|| quote!(.client_writable()));
    (attributes.has("unit") || level.is_some() || writable.is_some())
        .then(|| quote!(.unit(::syncgrove::UnitDef::default() #level #writable)))
}
