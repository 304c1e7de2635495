//! `#[derive(SyncTree)]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, Ident, Result, parse_quote};

use crate::attributes::{Attributes, Form, Table};
use crate::hints::{self, NAME};
use crate::member::{all_of, bounded};
use crate::node::{self, Handle, Taken, UNIT};

const TREE: Table = &[
    ("importance", Form::Value("high")),
    ("resources", Form::Value("degrade")),
    ("call", Form::Group(CALL, "id = 1, name = EXPLODE")),
    ("input", Form::Group(INPUT, "id = 1, name = STEER, args = Steer")),
];
const INPUT: Table =
    &[("id", Form::Value("1")), ("name", Form::Value("STEER")), ("args", Form::Type("Steer"))];
const CALL: Table = &[
    ("id", Form::Value("1")),
    ("name", Form::Value("EXPLODE")),
    ("args", Form::Type("Explosion")),
    ("from", Form::Value("owner")),
    ("unreliable", Form::Flag),
];
const IMPORTANCES: &[(&str, &str)] = &[
    ("lowest", "Lowest"),
    ("low", "Low"),
    ("normal", "Normal"),
    ("high", "High"),
    ("highest", "Highest"),
];
const POLICIES: &[(&str, &str)] = &[("wait", "Wait"), ("degrade", "Degrade"), ("cancel", "Cancel")];
const CALLERS: &[(&str, &str)] =
    &[("server", "Server"), ("owner", "Owner"), ("any_player", "AnyPlayer")];

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Data::Struct(DataStruct { fields: fields @ (Fields::Named(_) | Fields::Unit), .. }) =
        &input.data
    else {
        let message = "a `SyncTree` is a struct with named members: for a value, derive `SyncData`";
        return Err(Error::new(ident.span(), message));
    };
    let attributes = Attributes::parse(&input.attrs, "a `SyncTree` struct", &[UNIT, TREE, NAME])?;
    let (mut taken, mut call_ids) = (Taken::default(), Vec::new());
    let nodes = all_of(fields.iter().map(|field| node::expand(field, &mut taken)))?;
    let calls = attributes.groups("call").map(|call| (call, false));
    let calls = calls.chain(attributes.groups("input").map(|input| (input, true)));
    let calls = calls.map(|(call, is_input)| expand_call(call, is_input, &mut call_ids));
    let (call_defs, call_handles): (Vec<_>, Vec<_>) = all_of(calls)?.into_iter().unzip();

    let handles = nodes.iter().filter_map(|node| node.handle.as_ref()).chain(&call_handles);
    let constants = constants(input, handles)?;
    let (name, settings) = (attributes.name_or(ident.unraw().to_string())?, settings(&attributes)?);
    let defs = nodes.iter().filter_map(|node| node.def.as_ref());
    let writes = nodes.iter().map(|node| &node.write);
    let reads = nodes.iter().map(|node| &node.read);

    let bounds = nodes.iter().flat_map(|node| node.bounds.clone());
    let generics = bounded(&input.generics, bounds.chain([parse_quote!(Self: 'static)]));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[allow(dead_code, private_interfaces)]
        impl #parameters #ident #arguments #bounds {
            #(#constants)*
        }

        #[automatically_derived]
        impl #parameters ::syncgrove::SyncTree for #ident #arguments #bounds {
            fn describe() -> ::core::result::Result<::syncgrove::TypeDef, ::syncgrove::SchemaError> {
                const __TREE: &str = #name;
                let mut __calls = ::std::vec![#(#call_defs),*];
                let mut __def = ::syncgrove::TypeDef::new(0, __TREE, [#(#defs),*]) #settings;
                __def.calls.append(&mut __calls);
                ::core::result::Result::Ok(__def)
            }

            #[inline]
            fn write_nodes(
                &self,
                __out: &mut impl ::syncgrove::__private::NodeSink,
            ) -> ::core::result::Result<(), ::syncgrove::Error> {
                #(#writes)*
                ::core::result::Result::Ok(())
            }

            fn read_nodes(
                __input: &impl ::syncgrove::__private::NodeSource,
            ) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(Self { #(#reads),* })
            }
        }
    })
}

/// The builder calls that follow the `TypeDef`.
fn settings(attributes: &Attributes) -> Result<TokenStream> {
    let importance = attributes.choice("importance", IMPORTANCES)?.into_iter();
    let policy = attributes.choice("resources", POLICIES)?.into_iter();
    let unit = node::unit(attributes);
    Ok(quote! {
        #unit
        #(.importance(::syncgrove::Importance::#importance))*
        #(.resources(::syncgrove::ResourcePolicy::#policy))*
    })
}

/// The constants are as visible as the struct: code that sets a node need not see its members.
fn constants<'a>(
    input: &DeriveInput,
    handles: impl Iterator<Item = &'a Handle>,
) -> Result<Vec<TokenStream>> {
    let (visibility, mut names) = (&input.vis, Vec::new());
    all_of(handles.map(|Handle { name, ty, value, doc }| {
        if names.contains(&name) {
            let message =
                format!("a member or a call already has the constant `{name}`: rename one");
            return Err(Error::new(name.span(), message));
        }
        names.push(name);
        Ok(quote! {
            #[doc = #doc]
            #visibility const #name: #ty = #value;
        })
    }))
}

fn expand_call(
    (span, call): (Span, &Attributes),
    is_input: bool,
    ids: &mut Vec<(u16, Ident)>,
) -> Result<(TokenStream, Handle)> {
    let unnamed = || Error::new(span, "name the call's constant: add `name = EXPLODE`");
    let constant = call.word("name")?.ok_or_else(unnamed)?;
    let (id, name) = (call.id(constant, ids)?, constant.unraw().to_string().to_lowercase());
    let args = call.value("args").map_or(quote!(()), |args| quote!(#args));
    let (caller, sort) = if is_input { ("Input", "Input") } else { ("Server", "Call") };
    let caller = call.choice("from", CALLERS)?.unwrap_or(format_ident!("{caller}"));
    let unreliable = call.has("unreliable").then(|| quote!(.unreliable()));
    let hints = hints::none();
    let def = quote! {
        ::syncgrove::CallDef::new(
            #id,
            #name,
            ::syncgrove::Caller::#caller,
            ::syncgrove::__private::node_fields::<#args>(__TREE, #name, #hints)?,
        )
        .declared_by::<Self>()
        #unreliable
    };
    Ok((def, Handle::new(constant.clone(), (id, &name), sort, args)))
}
