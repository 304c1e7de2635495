//! Reads `#[sync(...)]` against a table of what may stand there.

use proc_macro2::Span;
use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Result, Token, Type, token};

/// What follows an attribute's name. The text is an example, for messages.
#[derive(Clone, Copy)]
pub enum Form {
    Flag,
    Value(&'static str),
    Type(&'static str),
    /// Attributes of its own in parentheses. It may be repeated.
    Group(Table, &'static str),
}

pub type Table = &'static [(&'static str, Form)];

struct Entry {
    name: Ident,
    value: Option<Expr>,
    group: Attributes,
}

/// The attributes of one struct, member, variant or call.
#[derive(Default)]
pub struct Attributes(Vec<Entry>);

impl Attributes {
    /// `place` completes "is not an attribute of".
    pub fn parse(attributes: &[Attribute], place: &str, tables: &[Table]) -> Result<Self> {
        let mut parsed = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("sync")) {
            attribute.parse_nested_meta(|meta| parsed.push(&meta, place, tables))?;
        }
        Ok(parsed)
    }

    fn push(&mut self, meta: &ParseNestedMeta, place: &str, tables: &[Table]) -> Result<()> {
        let name = meta.path.require_ident()?.clone();
        let known = || tables.iter().copied().flatten();
        let Some(&(_, form)) = known().find(|(known, _)| name == known) else {
            let names: Vec<_> = known().map(|&(name, _)| name).collect();
            let advice = advise(&name.to_string(), &names);
            return Err(meta.error(format!("`{name}` is not an attribute of {place}: {advice}")));
        };
        if self.has(&name.to_string()) && !matches!(form, Form::Group(..)) {
            return Err(meta.error(format!("`{name}` is given twice: remove one")));
        }
        let (has_value, has_group) = (meta.input.peek(Token![=]), meta.input.peek(token::Paren));
        let mut group = Self::default();
        let value = match form {
            Form::Flag if has_value || has_group => {
                return Err(meta.error(format!("`{name}` takes no value: write it alone")));
            }
            Form::Flag => None,
            Form::Value(_) if has_value => Some(meta.value()?.parse()?),
            Form::Type(_) if has_value => {
                let value = meta.value()?;
                if value.peek(LitStr) {
                    return Err(value.error("write the type without quotes"));
                }
                Some(Expr::Verbatim(value.parse::<Type>()?.into_token_stream()))
            }
            Form::Value(example) | Form::Type(example) => {
                return Err(meta.error(format!("`{name}` needs a value: `{name} = {example}`")));
            }
            Form::Group(table, _) if has_group => {
                meta.parse_nested_meta(|meta| group.push(&meta, &format!("`{name}`"), &[table]))?;
                None
            }
            Form::Group(_, example) => {
                return Err(meta.error(format!("`{name}` needs parentheses: `{name}({example})`")));
            }
        };
        self.0.push(Entry { name, value, group });
        Ok(())
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.entry(name)?.value.as_ref().map(ungrouped)
    }

    pub fn groups(&self, name: &str) -> impl Iterator<Item = (Span, &Self)> {
        let entries = self.0.iter().filter(move |entry| entry.name == name);
        entries.map(|entry| (entry.name.span(), &entry.group))
    }

    /// Fails with `message` if `name` is given.
    pub fn forbid(&self, name: &str, message: &str) -> Result<()> {
        self.entry(name).map_or(Ok(()), |entry| Err(Error::new(entry.name.span(), message)))
    }

    /// Fails if `name` is given together with one of `others`.
    pub fn exclude(&self, name: &str, others: &[&str], reason: &str) -> Result<()> {
        others.iter().filter(|_| self.has(name)).try_for_each(|other| {
            self.forbid(
                other,
                &format!("`{name}` conflicts with `{other}`, as {reason}: remove one"),
            )
        })
    }

    /// Fails if `name` is given together with any other.
    pub fn alone(&self, name: &str, reason: &str) -> Result<()> {
        let mut others = self.0.iter().filter(|entry| entry.name != name);
        others.try_for_each(|other| self.exclude(name, &[&other.name.to_string()], reason))
    }

    /// The stable id, which must differ from those `taken` by named others, and joins them.
    pub fn id(&self, owner: &Ident, taken: &mut Vec<(u16, Ident)>) -> Result<u16> {
        let Some(value) = self.value("id") else {
            let message = format!("`{owner}` needs a stable id: add `id = {}`", next_id(taken));
            return Err(Error::new(owner.span(), message + " inside `#[sync(...)]`"));
        };
        let id = match value {
            Expr::Lit(ExprLit { lit: Lit::Int(id), .. }) => id.base10_parse().ok(),
            _ => None,
        };
        let id = id.ok_or_else(|| Error::new_spanned(value, "write a number from 0 to 65535"))?;
        if let Some((_, other)) = taken.iter().find(|(taken, _)| *taken == id) {
            let message = format!("`{other}` already has id {id}: give `{owner}` another");
            return Err(Error::new_spanned(value, message));
        }
        taken.push((id, owner.clone()));
        Ok(id)
    }

    /// The text of `name = "..."`, or else `fallback`.
    pub fn name_or(&self, fallback: String) -> Result<String> {
        match self.value("name") {
            None => Ok(fallback),
            Some(Expr::Lit(ExprLit { lit: Lit::Str(name), .. })) => Ok(name.value()),
            Some(other) => Err(Error::new_spanned(other, "put the name in double quotes")),
        }
    }

    /// The value as a bare word.
    pub fn word(&self, name: &str) -> Result<Option<&Ident>> {
        let word = self.value(name).map(|value| {
            let word = if let Expr::Path(path) = value { path.path.get_ident() } else { None };
            word.ok_or_else(|| Error::new_spanned(value, "write one word, without quotes"))
        });
        word.transpose()
    }

    /// The variant that `choices` pairs with the given word.
    pub fn choice(&self, name: &str, choices: &[(&str, &str)]) -> Result<Option<Ident>> {
        let Some(word) = self.word(name)? else { return Ok(None) };
        match choices.iter().find(|(choice, _)| word == choice) {
            Some((_, variant)) => Ok(Some(Ident::new(variant, word.span()))),
            None => {
                let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
                let advice = advise(&word.to_string(), &words);
                Err(Error::new(word.span(), format!("`{name}` cannot be `{word}`: {advice}")))
            }
        }
    }
}

fn next_id(taken: &[(u16, Ident)]) -> u16 {
    taken.iter().map(|&(id, _)| id).max().unwrap_or(0).saturating_add(1)
}

/// Looks through the invisible brackets around an argument of a `macro_rules!` macro.
pub fn ungrouped(expr: &Expr) -> &Expr {
    if let Expr::Group(group) = expr { ungrouped(&group.expr) } else { expr }
}

/// The nearest of `valid` if one is near, or else all of them.
fn advise(given: &str, valid: &[&str]) -> String {
    const NEAR: f64 = 0.85;
    let given = given.to_lowercase();
    let scored = valid.iter().map(|name| (strsim::jaro_winkler(&given, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score >= NEAR => format!("did you mean `{name}`?"),
        Some(_) => format!("use one of `{}`", valid.join("`, `")),
        None => "remove it, and put attributes on the members or variants".into(),
    }
}
