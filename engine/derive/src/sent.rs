//! `as` and `skip`: what is sent in a member's place, if anything.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Result, Type, WherePredicate, parse_quote};

use crate::attributes::{Attributes, Form, Table};

pub const SENT: Table = &[("skip", Form::Flag), ("as", Form::Type("[f32; 3]"))];

/// A value of a member, and the type in which it travels.
pub struct Sent {
    own: Type,
    wire: Option<Type>,
}

impl Sent {
    pub fn new(attributes: &Attributes, own: &Type) -> Result<Self> {
        let wire = attributes.value("as").map(|wire| syn::parse2(wire.to_token_stream()));
        Ok(Self { own: own.clone(), wire: wire.transpose()? })
    }

    pub fn ty(&self) -> &Type {
        self.wire.as_ref().unwrap_or(&self.own)
    }

    /// A reference to what is sent, from a reference to the value.
    pub fn lend(&self, value: TokenStream) -> TokenStream {
        let Self { own, wire: Some(wire) } = self else { return value };
        let (clone, into) = (quote!(::core::clone::Clone), quote!(::core::convert::Into));
        quote_spanned!(wire.span()=> &<#own as #into<#wire>>::into(<#own as #clone>::clone(#value)))
    }

    /// The value, from what was received.
    pub fn restore(&self, received: TokenStream) -> TokenStream {
        let Self { own, wire: Some(wire) } = self else { return received };
        quote_spanned!(wire.span()=> <#wire as ::core::convert::Into<#own>>::into(#received))
    }

    /// What a generic type needs, given the trait of what is sent.
    pub fn bounds(&self, sent_trait: TokenStream) -> Vec<WherePredicate> {
        let Self { own, wire: Some(wire) } = self else {
            let own = &self.own;
            return vec![parse_quote!(#own: #sent_trait)];
        };
        vec![
            parse_quote!(#own: ::core::clone::Clone + ::core::convert::Into<#wire>),
            parse_quote!(#wire: #sent_trait + ::core::convert::Into<#own>),
        ]
    }
}

/// A member that is not sent.
pub struct Skipped {
    /// Its value on the end that reads.
    pub value: TokenStream,
    pub bound: WherePredicate,
}

impl Skipped {
    pub fn new(attributes: &Attributes, ty: &Type) -> Result<Option<Self>> {
        attributes.alone("skip", "the member is not sent")?;
        Ok(attributes.has("skip").then(|| Self {
            value: quote_spanned!(ty.span()=> <#ty as ::core::default::Default>::default()),
            bound: parse_quote!(#ty: ::core::default::Default),
        }))
    }
}
