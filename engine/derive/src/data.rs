//! `#[derive(SyncData)]`.

use proc_macro2::{Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Field, Fields, Generics, Result};

use crate::attributes::Attributes;
use crate::hints::{self, HINTS, NAME};
use crate::member::{all_of, bounded, member_of};
use crate::sent::{SENT, Sent, Skipped};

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
                ::core::option::Option::Some(#read)
            }
        }
    }
}

/// A member of a struct that is sent.
struct Member<'a> {
    field: &'a Field,
    place: syn::Member,
    attributes: Attributes,
    sent: Sent,
}

impl Member<'_> {
    /// The trait as the sent type has it, with errors shown at that type.
    fn data(&self) -> TokenStream {
        let ty = self.sent.ty();
        quote_spanned!(ty.span()=> <#ty as ::syncgrove::SyncData>)
    }

    fn fields(&self, names: &mut Vec<String>) -> Result<TokenStream> {
        let Self { field, place, attributes, sent } = self;
        let own_name = match place {
            syn::Member::Named(name) => name.unraw().to_string(),
            syn::Member::Unnamed(place) => place.index.to_string(),
        };
        let (name, ty) = (claim(attributes.name_or(own_name)?, field, names)?, sent.ty());
        hints::check(attributes, ty, "max_len")?;
        let hints = hints::expand(attributes, "max_len", hints::none())?;
        Ok(quote!(::syncgrove::__private::member_fields::<#ty>(#name, #hints)))
    }
}

fn of_struct(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (mut members, mut reads, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
    all_of(fields.iter().enumerate().map(|(index, field)| {
        let attributes =
            Attributes::parse(&field.attrs, "a `SyncData` member", &[HINTS, NAME, SENT])?;
        let place = member_of(index, field);
        if let Some(Skipped { value, bound }) = Skipped::new(&attributes, &field.ty)? {
            reads.push(quote!(#place: #value));
            bounds.push(bound);
            return Ok(());
        }
        let member = Member { field, place, sent: Sent::new(&attributes, &field.ty)?, attributes };
        let (place, data) = (&member.place, member.data());
        let value = member.sent.restore(quote!(#data::read(__input)?));
        reads.push(quote!(#place: #value));
        bounds.extend(member.sent.bounds(quote!(::syncgrove::SyncData)));
        members.push(member);
        Ok(())
    }))?;
    let (constants, fields) = match (fields, &members[..]) {
        (Fields::Unnamed(_), [only]) if fields.len() == 1 => {
            only.attributes.forbid("name", "a newtype has the name of its user: remove `name`")?;
            // Its user may give the hints that are missing here, so only the builder can check them.
            let (hints, inner) =
                (hints::expand(&only.attributes, "max_len", quote!(__hints))?, only.data());
            let constants = quote! {
                const IS_STRUCT: bool = #inner::IS_STRUCT;
                const __SYNC_IS_OBJECT_ID: bool = #inner::__SYNC_IS_OBJECT_ID;
            };
            (constants, quote!(#inner::fields(#hints)))
        }
        _ => {
            let mut names = Vec::new();
            let members = all_of(members.iter().map(|member| member.fields(&mut names)))?;
            let fields = quote! {
                __hints.none_left()?;
                let mut __fields = ::std::vec::Vec::new();
                #(__fields.extend(#members?);)*
                ::core::result::Result::Ok(__fields)
            };
            (
                quote!(
                    const IS_STRUCT: bool = true;
                ),
                fields,
            )
        }
    };
    let writes = members.iter().map(|member @ Member { place, sent, .. }| {
        let (data, value) = (member.data(), sent.lend(quote!(&self.#place)));
        quote!(#data::write(#value, __out);)
    });
    let (write, read) = (quote!(#(#writes)*), quote!(Self { #(#reads),* }));
    let bodies = Bodies { constants, fields, write, read };
    Ok(implement(input, &bounded(&input.generics, bounds), bodies))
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
        constants: TokenStream::new(),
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
