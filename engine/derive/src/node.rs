//! One member of a `SyncTree` as a node.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Field, Ident, Result, Type, WherePredicate};

use crate::attributes::{Attributes, Form, Table};
use crate::collection::Container;
use crate::hints::{self, HINTS, NAME};
use crate::member::arguments_of;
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
    ("set", Form::Flag),
    ("key_max_len", Form::Value("32")),
    ("same_unit", Form::Flag),
    ("removable", Form::Flag),
    ("rewind", Form::Flag),
    ("id_offset", Form::Value("100")),
];
pub const UNIT: Table = &[("level", Form::Value("2")), ("client_writable", Form::Flag)];

/// An attribute, those that it cannot stand with, and why.
const CONFLICTS: &[(&str, &[&str], &str)] = &[
    ("init_only", &["critical", "migrate_only", "every_write", "smooth"], "the node never changes"),
    ("migrate_only", &["critical", "no_checksum", "smooth", "rewind"], "no replica gets the node"),
    ("owner_only", &["except_owner", "group_only"], "a node has one audience"),
    ("except_owner", &["group_only"], "a node has one audience"),
    (
        "parent",
        &["list", "map", "set", "every_write", "smooth", "removable", "rewind"],
        "a parent only holds other nodes",
    ),
    ("list", &["map", "set"], "a collection is one or the other"),
    ("map", &["set"], "a collection is one or the other"),
    ("list", NOT_FOR_COLLECTIONS, "that is not for collections"),
    ("map", NOT_FOR_COLLECTIONS, "that is not for collections"),
    ("set", NOT_FOR_COLLECTIONS, "that is not for collections"),
    ("same_unit", &["unit", "level"], "the collection has no unit of its own"),
    ("removable", &["smooth", "position", "velocity"], "motion must always be present"),
];
const NOT_FOR_COLLECTIONS: &[&str] =
    &["every_write", "smooth", "client_writable", "removable", "rewind"];
/// An attribute, and those of which it needs one.
const NEEDS: &[(&str, &[&str])] = &[
    ("id_offset", &["parent"]),
    ("key_max_len", &["map", "set"]),
    ("same_unit", &["list", "map", "set"]),
];

/// A constant of the tree that names a node, a subtree or a call.
pub struct Handle {
    pub name: Ident,
    pub ty: TokenStream,
    pub value: TokenStream,
    pub doc: String,
}

impl Handle {
    /// `sort` is `Node`, `Collection`, `Map`, `Set`, `Call` or `Input`.
    pub fn new(constant: Ident, (id, name): (u16, &str), sort: &str, types: TokenStream) -> Self {
        let doc = format!("The {} `{name}`, with id {id}.", sort.to_lowercase());
        let sort = format_ident!("{sort}");
        let value = quote!(::syncgrove::#sort::declared_by::<Self>(#id));
        Self { name: constant, ty: quote!(::syncgrove::#sort<#types>), value, doc }
    }
}

/// What the members before one have taken.
#[derive(Default)]
pub struct Taken {
    ids: Vec<(u16, Ident)>,
    /// The type and the offset of each `parent`, as they are spelled.
    subtrees: Vec<(String, Ident)>,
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

pub fn expand(field: &Field, taken: &mut Taken) -> Result<Node> {
    let ident = field.ident.as_ref().expect("a tree's members are named");
    let attributes = Attributes::parse(&field.attrs, "a node", &[NODE, UNIT, HINTS, NAME, SENT])?;
    if let Some(Skipped { value, bound }) = Skipped::new(&attributes, &field.ty)? {
        let (write, read) = (TokenStream::new(), quote!(#ident: #value));
        return Ok(Node { def: None, write, read, handle: None, bounds: vec![bound] });
    }
    let id = attributes.id(ident, &mut taken.ids)?;
    for (name, others, reason) in CONFLICTS {
        attributes.exclude(name, others, reason)?;
    }
    for (name, any) in
        NEEDS.iter().filter(|(_, any)| !any.iter().any(|other| attributes.has(other)))
    {
        attributes
            .forbid(name, &format!("`{name}` is for a `{}`: remove it", any.join("` or a `")))?;
    }
    attributes.forbid("one_off", "`one_off` is for a member of an input's `args`: remove it")?;
    let is_collection = ["list", "map", "set"].iter().any(|sort| attributes.has(sort));
    let name = attributes.name_or(ident.unraw().to_string())?;
    let member = Member { ident, ty: &field.ty, id, name, attributes };
    let mut node = if member.attributes.has("parent") {
        member.parent(taken)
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
    fn constant(&self) -> Ident {
        format_ident!("{}", self.ident.unraw().to_string().to_uppercase())
    }

    fn handle(&self, sort: &str, types: TokenStream) -> Handle {
        Handle::new(self.constant(), (self.id, &self.ident.unraw().to_string()), sort, types)
    }

    fn fields(&self, ty: &Type, length: &str) -> Result<TokenStream> {
        hints::check(&self.attributes, ty, length)?;
        let (name, hints) = (&self.name, hints::expand(&self.attributes, length, hints::none())?);
        Ok(quote!(::syncgrove::__private::node_fields::<#ty>(__TREE, #name, #hints)?))
    }

    fn data(&self) -> Result<Node> {
        let Self { ident, id, name, attributes, .. } = self;
        let own = match (attributes.has("removable"), arguments_of(self.ty, "Option").as_deref()) {
            (false, _) => self.ty,
            (true, Some(&[inner])) => inner,
            (true, _) => {
                return Err(Error::new_spanned(
                    self.ty,
                    "make a `removable` member an `Option<T>`",
                ));
            }
        };
        let sent = Sent::new(attributes, own)?;
        let ty = sent.ty();
        let (fields, handle) = (self.fields(ty, "max_len")?, self.handle("Node", quote!(#ty)));
        let constant = &handle.name;
        let (write, read) = if attributes.has("removable") {
            let (written, read) = (sent.lend(quote!(__value)), sent.restore(quote!(__value)));
            let write = quote!(match &self.#ident {
                ::core::option::Option::Some(__value) => __out.node::<#ty>(Self::#constant, #written)?,
                ::core::option::Option::None => __out.absent(Self::#constant)?,
            });
            (write, quote!(__input.node::<#ty>(Self::#constant).map(|__value| #read)))
        } else {
            let written = sent.lend(quote!(&self.#ident));
            let read = sent.restore(quote!(__input.node::<#ty>(Self::#constant)?));
            (quote!(__out.node::<#ty>(Self::#constant, #written)?;), read)
        };
        Ok(Node {
            def: Some(quote!(::syncgrove::NodeDef::data(#id, #name, #fields))),
            write,
            read: quote!(#ident: #read),
            handle: Some(handle),
            bounds: sent.bounds(quote!(::syncgrove::SyncData)),
        })
    }

    fn parent(&self, taken: &mut Taken) -> Result<Node> {
        let Self { ident, ty, id, name, attributes } = self;
        let hints: Vec<_> = HINTS.iter().map(|&(name, _)| name).collect();
        attributes.exclude("parent", &hints, "a parent has no fields")?;
        let sent = Sent::new(attributes, ty)?;
        let (ty, written) = (sent.ty(), sent.lend(quote!(&self.#ident)));
        let offset = attributes.value("id_offset").map_or(quote!(0), ToTokens::to_token_stream);
        let spelling = quote!(#ty #offset).to_string();
        if let Some((_, twin)) = taken.subtrees.iter().find(|(other, _)| *other == spelling) {
            let advice = format!("give `{ident}` an `id_offset` that no other member has");
            return Err(Error::new_spanned(
                ty,
                format!("`{twin}` has the same node ids: {advice}"),
            ));
        }
        taken.subtrees.push((spelling, (*ident).clone()));
        let subtree = quote!(::syncgrove::Subtree::new(#offset));
        let within = |nodes| quote!(::syncgrove::__private::Within(#nodes, #subtree));
        let (out, input) = (within(quote!(&mut *__out)), within(quote!(__input)));
        let read = sent.restore(quote!(<#ty as ::syncgrove::SyncTree>::read_nodes(&#input)?));
        Ok(Node {
            def: Some(
                quote!(::syncgrove::__private::parent_node::<#ty>(__TREE, (#id, #name), #subtree, &mut __calls)?),
            ),
            write: quote!(<#ty as ::syncgrove::SyncTree>::write_nodes(#written, &mut #out)?;),
            read: quote!(#ident: #read),
            // Without an offset the inner constants work as they are, and the name stays free.
            handle: attributes.has("id_offset").then(|| Handle {
                name: self.constant(),
                ty: quote!(::syncgrove::Subtree),
                value: subtree.clone(),
                doc: format!("The subtree `{name}`, for `within`."),
            }),
            bounds: sent.bounds(quote!(::syncgrove::SyncTree)),
        })
    }

    fn collection(&self) -> Result<Node> {
        let Self { ident, ty, id, name, attributes } = self;
        let container = Container::new(attributes, ty)?;
        let max_len = attributes.value("max_len").map(hints::count).ok_or_else(|| {
            Error::new(ident.span(), "add `max_len = N` to `#[sync(...)]`: the most elements")
        })?;
        let sent = Sent::new(attributes, &container.element)?;
        let (element, written) = (sent.ty(), sent.lend(quote!(__value)));
        let fields = self.fields(element, "element_max_len")?;
        let (sort, types) = container.handle_type(element);
        let (handle, key) = (self.handle(sort, types), &container.key);
        let (content, key_kind) = (container.content(), container.key_kind(attributes, name));
        let (entries, item) = container.conversions(ident, sent.restore(quote!(__value)));
        let constant = &handle.name;
        let map = quote!(::core::convert::Into::into(Self::#constant));
        let mut bounds = sent.bounds(quote!(::syncgrove::SyncData));
        bounds.push(syn::parse_quote!(#key: ::syncgrove::SyncData));
        let borrowed = quote!(::core::borrow::Borrow::<#key>::borrow(&__key));
        let write = if container.has_plain_keys() {
            quote!(__out.element::<#element>(Self::#constant, *#borrowed, #written))
        } else {
            quote!(__out.entry::<#key, #element>(Self::#constant, #borrowed, #written))
        };
        Ok(Node {
            def: Some(quote!(::syncgrove::NodeDef::new(
                #id,
                #name,
                ::syncgrove::Content::#content { max_len: #max_len, element: #fields },
            ) #key_kind)),
            write: quote!(for (__key, __value) in #entries {
                #write?;
            }),
            read: quote! {
                #ident: __input.elements::<#key, #element>(#map)?.into_iter().map(|(__key, __value)| #item).collect()
            },
            handle: Some(handle),
            bounds,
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
        ("removable", quote!(.removable())),
        ("same_unit", quote!(.same_unit())),
        ("rewind", quote!(.rewind())),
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
