//! `#[derive(SyncData)]`.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Generics, Ident, Result};

use crate::attributes::Attributes;
use crate::data_members::{Members, claim};
use crate::hints::NAME;
use crate::member::{all_of, bounded};

/// The bodies of the trait's items.
struct Bodies {
    constants: TokenStream,
    fields: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    Attributes::parse(&input.attrs, "a `SyncData` type", &[])?;
    match &input.data {
        Data::Struct(data) => of_struct(input, &data.fields),
        Data::Enum(data) => of_enum(input, data),
        Data::Union(_) => Err(Error::new(input.ident.span(), "use a struct or an enum")),
    }
}

fn implement(input: &DeriveInput, generics: &Generics, bodies: Bodies) -> TokenStream {
    let (ident, Bodies { constants, fields, write, read }) = (&input.ident, bodies);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #parameters ::syncgrove::SyncData for #ident #arguments #bounds {
            #constants

            fn fields(
                __hints: ::syncgrove::__private::Hints,
            ) -> ::core::result::Result<::std::vec::Vec<::syncgrove::FieldDef>, ::std::string::String> {
                #fields
            }

            #[inline(always)]
            fn write(&self, __out: &mut ::syncgrove::__private::FieldWriter<'_>) {
                #write
            }

            #[inline]
            fn read(
                __input: &mut ::syncgrove::__private::FieldReader<'_>,
            ) -> ::core::option::Option<Self> {
                #read
            }
        }
    }
}

fn of_struct(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let members = Members::new(fields)?;
    let (constants, defs) = match members.only() {
        Some(only) => {
            // Its user may give the hints that are missing here, so only the builder can check them.
            let (hints, inner) = (only.hints(quote!(__hints))?, only.data());
            let constants = quote! {
                const IS_STRUCT: bool = #inner::IS_STRUCT;
                const __SYNC_IS_OBJECT_ID: bool = #inner::__SYNC_IS_OBJECT_ID;
            };
            (constants, quote!(#inner::fields(#hints)))
        }
        None => {
            let defs = members.fields("")?;
            let constants = quote! { const IS_STRUCT: bool = true; };
            (constants, quote!(__hints.none_left()?; ::core::result::Result::Ok(#defs)))
        }
    };
    let writes = members.sent().iter().map(|member| {
        let place = member.place();
        member.write(quote!(&self.#place))
    });
    let reads = members.reads();
    let (write, read) =
        (quote!(#(#writes)*), quote!(::core::option::Option::Some(Self { #reads })));
    let bodies = Bodies { constants, fields: defs, write, read };
    Ok(implement(input, &bounded(&input.generics, members.bounds()), bodies))
}

struct Variant<'a> {
    ident: &'a Ident,
    name: String,
    index: Literal,
    members: Members<'a>,
}

impl Variant<'_> {
    fn fields(&self) -> Result<TokenStream> {
        let name = &self.name;
        let defs = match self.members.only() {
            Some(only) => only.fields(name).map(|defs| quote!(#defs?))?,
            None => self.members.fields(&format!("{name}."))?,
        };
        Ok(quote!((#name, #defs)))
    }

    /// An arm of a `match self`.
    fn write(&self) -> TokenStream {
        let (Self { ident, index, .. }, members) = (self, self.members.sent());
        let bound: Vec<_> = (0..members.len()).map(|at| format_ident!("__member{at}")).collect();
        let places = members.iter().map(|member| member.place());
        let writes = members.iter().zip(&bound).map(|(member, bound)| member.write(quote!(#bound)));
        quote! {
            Self::#ident { #(#places: #bound,)* .. } => __out.variant(#index, |__out| { #(#writes)* }),
        }
    }

    fn read(&self) -> TokenStream {
        let (ident, reads) = (self.ident, self.members.reads());
        quote!(Self::#ident { #reads })
    }
}

fn of_enum(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let mut names = Vec::new();
    let variants = all_of(data.variants.iter().enumerate().map(|(index, variant)| {
        let attributes = Attributes::parse(&variant.attrs, "a variant", &[NAME])?;
        let name = attributes.name_or(variant.ident.unraw().to_string())?;
        Ok(Variant {
            ident: &variant.ident,
            name: claim(name, variant, &mut names)?,
            index: Literal::usize_unsuffixed(index),
            members: Members::new(&variant.fields)?,
        })
    }))?;
    let ident = &input.ident;
    let first = variants.first().ok_or_else(|| Error::new(ident.span(), "add a variant"))?.read();
    let (indices, idents): (Vec<_>, Vec<_>) =
        variants.iter().map(|it| (&it.index, it.ident)).unzip();
    let index_of = |value| quote!(match #value { #(#ident::#idents { .. } => #indices),* });
    let (own_index, value_index) = (index_of(quote!(self)), index_of(quote!(value)));
    let (defs, reads) =
        (all_of(variants.iter().map(Variant::fields))?, variants.iter().map(Variant::read));
    let arms = quote!(#(#indices => #reads,)* _ => #first);
    let (write, read) = if data.variants.iter().all(|variant| variant.fields.is_empty()) {
        (
            quote!(__out.int(#own_index)),
            quote!(::core::option::Option::Some(match __input.int()? { #arms })),
        )
    } else {
        let (count, writes) = (variants.len() as u32, variants.iter().map(Variant::write));
        let read = quote!(::core::option::Option::Some(match __index { #arms }));
        (
            quote!(match self { #(#writes)* }),
            quote!(__input.variant(#count, |__index, __input| #read)),
        )
    };
    let fields = quote! {
        let __variants = ::std::vec![#(#defs),*];
        ::syncgrove::__private::enum_fields(__hints, __variants)
    };
    let generics = bounded(&input.generics, variants.iter().flat_map(|it| it.members.bounds()));
    let data =
        implement(input, &generics, Bodies { constants: TokenStream::new(), fields, write, read });
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #data

        // This lets a variant be a field's default.
        #[automatically_derived]
        impl #parameters ::core::convert::From<#ident #arguments> for ::syncgrove::Value #bounds {
            fn from(value: #ident #arguments) -> Self {
                Self::Int(#value_index)
            }
        }
    })
}
