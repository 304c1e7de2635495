//! `#[derive(SyncData)]`.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Fields, Generics, Result, parse_quote};

use crate::attributes::Attributes;
use crate::hints::{self, HINTS, NAME};
use crate::member::{all_of, bounded, member_of};

/// The bodies of the trait's items.
struct Bodies {
    is_struct: TokenStream,
    fields: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    Attributes::parse(&input.attrs, "a `SyncData` type", &[])?;
    match &input.data {
        Data::Struct(data) => {
            let types = data.fields.iter().map(|field| &field.ty);
            let bounds = types.map(|ty| parse_quote!(#ty: ::syncgrove::SyncData));
            Ok(implement(input, &bounded(&input.generics, bounds), of_struct(&data.fields)?))
        }
        Data::Enum(data) => of_enum(input, data),
        Data::Union(_) => Err(Error::new(input.ident.span(), "use a struct or an enum")),
    }
}

fn implement(input: &DeriveInput, generics: &Generics, bodies: Bodies) -> TokenStream {
    let (ident, Bodies { is_struct, fields, write, read }) = (&input.ident, bodies);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        impl #parameters ::syncgrove::SyncData for #ident #arguments #bounds {
            const IS_STRUCT: bool = #is_struct;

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
                ::core::option::Option::Some(#read)
            }
        }
    }
}

/// The trait as the member's type has it, with errors shown at that type.
fn data_of(field: &Field) -> TokenStream {
    let ty = &field.ty;
    quote_spanned!(ty.span()=> <#ty as ::syncgrove::SyncData>)
}

fn of_struct(fields: &Fields) -> Result<Bodies> {
    let members: Vec<_> =
        fields.iter().enumerate().map(|(at, field)| member_of(at, field)).collect();
    let traits: Vec<_> = fields.iter().map(data_of).collect();
    let (is_struct, fields) = match fields {
        Fields::Unnamed(tuple) if tuple.unnamed.len() == 1 => {
            let attributes = Attributes::parse(&tuple.unnamed[0].attrs, "a newtype", &[HINTS])?;
            // Its user may give the hints that are missing here, so only the builder can check them.
            let (hints, inner) =
                (hints::expand(&attributes, "max_len", quote!(__hints))?, &traits[0]);
            (quote!(#inner::IS_STRUCT), quote!(#inner::fields(#hints)))
        }
        _ => {
            let mut names = Vec::new();
            let members = fields.iter().enumerate();
            let members = all_of(members.map(|(at, field)| member_fields(at, field, &mut names)))?;
            let fields = quote! {
                __hints.none_left()?;
                let mut __fields = ::std::vec::Vec::new();
                #(__fields.extend(#members?);)*
                ::core::result::Result::Ok(__fields)
            };
            (quote!(true), fields)
        }
    };
    Ok(Bodies {
        is_struct,
        fields,
        write: quote!(#(#traits::write(&self.#members, __out);)*),
        read: quote!(Self { #(#members: #traits::read(__input)?),* }),
    })
}

fn member_fields(index: usize, field: &Field, names: &mut Vec<String>) -> Result<TokenStream> {
    let attributes = Attributes::parse(&field.attrs, "a `SyncData` member", &[HINTS, NAME])?;
    let own_name = field.ident.as_ref().map_or(index.to_string(), |name| name.unraw().to_string());
    let name = claim(attributes.name_or(own_name)?, field, names)?;
    hints::check(&attributes, &field.ty, "max_len")?;
    let (ty, hints) = (&field.ty, hints::expand(&attributes, "max_len", hints::none())?);
    Ok(quote!(::syncgrove::__private::member_fields::<#ty>(#name, #hints)))
}

fn claim(name: String, owner: &impl Spanned, names: &mut Vec<String>) -> Result<String> {
    if names.contains(&name) {
        return Err(Error::new(owner.span(), format!("the name `{name}` is taken: use another")));
    }
    names.push(name.clone());
    Ok(name)
}

fn of_enum(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let mut names = Vec::new();
    let variants = all_of(data.variants.iter().map(|variant| {
        if !variant.fields.is_empty() {
            let message = "a variant cannot have fields: move them to a struct, beside the enum";
            return Err(Error::new_spanned(&variant.fields, message));
        }
        let attributes = Attributes::parse(&variant.attrs, "a variant", &[NAME])?;
        claim(attributes.name_or(variant.ident.unraw().to_string())?, variant, &mut names)?;
        Ok(&variant.ident)
    }))?;
    let ident = &input.ident;
    let first = variants.first().ok_or_else(|| Error::new(ident.span(), "add a variant"))?;
    let indices: Vec<_> = (0..variants.len()).map(Literal::usize_unsuffixed).collect();
    let index_of = |value| quote!(match #value { #(#ident::#variants {} => #indices),* });
    let (own_index, value_index) = (index_of(quote!(self)), index_of(quote!(value)));
    let bodies = Bodies {
        is_struct: quote!(false),
        fields: quote! {
            __hints.into_field(::syncgrove::FieldKind::Enum(
                ::std::vec![#(::std::string::String::from(#names)),*],
            ))
        },
        write: quote!(__out.int(#own_index)),
        read: quote!(match __input.int()? { #(#indices => Self::#variants {},)* _ => Self::#first {} }),
    };
    let data = implement(input, &input.generics, bodies);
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
