//! The members of a `SyncData` struct, or of one variant.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Field, Fields, Result, WherePredicate};

use crate::attributes::Attributes;
use crate::hints::{self, HINTS, NAME};
use crate::member::{all_of, member_of};
use crate::sent::{SENT, Sent, Skipped};

/// A member that is sent.
pub struct Member<'a> {
    field: &'a Field,
    place: syn::Member,
    attributes: Attributes,
    sent: Sent,
}

impl Member<'_> {
    pub fn place(&self) -> &syn::Member {
        &self.place
    }

    /// The trait as the sent type has it, with errors shown at that type.
    pub fn data(&self) -> TokenStream {
        let ty = self.sent.ty();
        quote_spanned!(ty.span()=> <#ty as ::syncgrove::SyncData>)
    }

    /// The hints that its attributes give, and the others from the expression `rest`.
    pub fn hints(&self, rest: TokenStream) -> Result<TokenStream> {
        hints::expand(&self.attributes, "max_len", rest)
    }

    fn name(&self) -> Result<String> {
        self.attributes.name_or(match &self.place {
            syn::Member::Named(name) => name.unraw().to_string(),
            syn::Member::Unnamed(place) => place.index.to_string(),
        })
    }

    /// An expression for the `Result` of its fields.
    pub fn fields(&self, name: &str) -> Result<TokenStream> {
        let ty = self.sent.ty();
        hints::check(&self.attributes, ty, "max_len")?;
        let hints = self.hints(quote!(__hints.for_member()))?;
        Ok(quote!(::syncgrove::__private::member_fields::<#ty>(#name, #hints)))
    }

    /// A statement that gives it to `__out`, from a reference to it.
    pub fn write(&self, value: TokenStream) -> TokenStream {
        let (data, value) = (self.data(), self.sent.lend(value));
        quote!(#data::write(#value, __out);)
    }
}

#[derive(Default)]
pub struct Members<'a> {
    sent: Vec<Member<'a>>,
    /// An initializer for each member, skipped ones too.
    reads: Vec<TokenStream>,
    bounds: Vec<WherePredicate>,
    is_newtype: bool,
}

impl<'a> Members<'a> {
    pub fn new(fields: &'a Fields) -> Result<Self> {
        let is_newtype = matches!(fields, Fields::Unnamed(_)) && fields.len() == 1;
        let mut members = Self { is_newtype, ..Self::default() };
        all_of(fields.iter().enumerate().map(|(index, field)| members.add(index, field)))?;
        if let Some(only) = members.only() {
            only.attributes.forbid("name", "a lone member has its owner's name: remove `name`")?;
        }
        Ok(members)
    }

    fn add(&mut self, index: usize, field: &'a Field) -> Result<()> {
        let attributes =
            Attributes::parse(&field.attrs, "a `SyncData` member", &[HINTS, NAME, SENT])?;
        let place = member_of(index, field);
        if let Some(Skipped { value, bound }) = Skipped::new(&attributes, &field.ty)? {
            self.reads.push(quote!(#place: #value));
            self.bounds.push(bound);
            return Ok(());
        }
        let member = Member { field, place, sent: Sent::new(&attributes, &field.ty)?, attributes };
        let (place, data) = (&member.place, member.data());
        let value = member.sent.restore(quote!(#data::read(__input)?));
        self.reads.push(quote!(#place: #value));
        self.bounds.extend(member.sent.bounds(quote!(::syncgrove::SyncData)));
        self.sent.push(member);
        Ok(())
    }

    pub fn sent(&self) -> &[Member<'a>] {
        &self.sent
    }

    /// The member of a tuple of one, which stands for the whole.
    pub fn only(&self) -> Option<&Member<'a>> {
        self.sent.first().filter(|_| self.is_newtype)
    }

    /// An expression for all their fields, with `prefix` before each name.
    pub fn fields(&self, prefix: &str) -> Result<TokenStream> {
        let mut names = Vec::new();
        let members = all_of(self.sent.iter().map(|member| {
            let name = claim(member.name()?, member.field, &mut names)?;
            member.fields(&format!("{prefix}{name}"))
        }))?;
        Ok(quote!(<[::std::vec::Vec<::syncgrove::FieldDef>]>::concat(&[#(#members?),*])))
    }

    /// What goes between the braces of a value that is read from `__input`.
    pub fn reads(&self) -> TokenStream {
        let reads = &self.reads;
        quote!(#(#reads),*)
    }

    /// What a generic type needs.
    pub fn bounds(&self) -> Vec<WherePredicate> {
        self.bounds.clone()
    }
}

pub fn claim(name: String, owner: &impl Spanned, names: &mut Vec<String>) -> Result<String> {
    if names.contains(&name) {
        return Err(Error::new(owner.span(), format!("the name `{name}` is taken: use another")));
    }
    names.push(name.clone());
    Ok(name)
}
