//! Puts a node's flat fields back into the structs, arrays and enums that they came from.

use syncgrove::{FieldDef, FieldKind, When};

/// The name of the one field of a plain value.
const PLAIN: &str = "value";

/// A value as JavaScript has it. Each number is the place of a field.
#[derive(Debug)]
pub enum Shape {
    /// It has no field, and is `null`.
    Empty,
    /// One field as it is.
    Field(usize),
    /// An object.
    Record(Vec<(String, Shape)>),
    /// An array of a fixed length.
    Tuple(Vec<Shape>),
    /// An enum with data, which is `{ kind, value }`: its selector, and each variant's value.
    Choice(usize, Vec<Shape>),
    /// A value or `null`, by a bool.
    Maybe(usize, Box<Shape>),
    /// An array: its length, and each element that it can have.
    List(usize, Vec<Shape>),
}

/// A field, and what is left of its name inside the value around it.
type Member<'a> = (usize, &'a str);

impl Shape {
    /// That of a node, an element or a call's arguments.
    pub fn of(fields: &[FieldDef]) -> Self {
        match &members(fields, |when| when.is_none())[..] {
            &[(at, PLAIN)] => Self::member(fields, at),
            all => Self::group(fields, all),
        }
    }

    fn group(fields: &[FieldDef], members: &[Member]) -> Self {
        match *members {
            [] => return Self::Empty,
            [(at, "")] => return Self::member(fields, at),
            _ => {}
        }
        let mut parts: Vec<(&str, Vec<Member>)> = Vec::new();
        for &(at, name) in members {
            // Beside a field `a`, one that is named `a.b` keeps its whole name.
            let is_nested = |&(first, _): &(&str, &str)| members.iter().all(|own| own.1 != first);
            let (key, rest) = name.split_once('.').filter(is_nested).unwrap_or((name, ""));
            match parts.iter_mut().find(|part| part.0 == key) {
                Some(part) => part.1.push((at, rest)),
                None => parts.push((key, vec![(at, rest)])),
            }
        }
        let shapes = parts.iter().map(|(key, own)| (key.to_string(), Self::group(fields, own)));
        match parts.iter().enumerate().all(|(index, part)| part.0 == index.to_string()) {
            true => Self::Tuple(shapes.map(|(_, shape)| shape).collect()),
            false => Self::Record(shapes.collect()),
        }
    }

    /// A field, with those that it selects.
    fn member(fields: &[FieldDef], at: usize) -> Self {
        let name = &fields[at].name;
        let conditions = fields.iter().filter_map(|own| own.when.as_ref());
        let mut conditions = conditions.filter(|when| when.field() == name).peekable();
        if conditions.peek().is_none() {
            return Self::Field(at);
        }
        let selected = |label: &str, is_it: &dyn Fn(&When) -> bool| {
            let own =
                members(fields, |when| when.is_some_and(|it| it.field() == name && is_it(it)));
            let labelled = |prefix: &str| -> Option<Vec<Member>> {
                own.iter().map(|&(at, name)| Some((at, below(name, prefix)?))).collect()
            };
            let inner = labelled(&format!("{name}.{label}")).or_else(|| labelled(label));
            Self::group(fields, inner.as_ref().unwrap_or(&own))
        };
        let index = |when: &When| match *when {
            When::Above { count, .. } => count,
            _ => 0,
        };
        match &fields[at].kind {
            FieldKind::Enum(variants) => {
                let value = |own: &String| {
                    selected(
                        own,
                        &|it| matches!(it, When::Variant { variant, .. } if variant == own),
                    )
                };
                Self::Choice(at, variants.iter().map(value).collect())
            }
            FieldKind::Bool => Self::Maybe(at, Box::new(selected("Some", &|_| true))),
            _ => {
                let element = |own: u16| selected(&own.to_string(), &|it| index(it) == own);
                Self::List(
                    at,
                    (0..=conditions.map(index).max().unwrap_or(0)).map(element).collect(),
                )
            }
        }
    }
}

fn members(fields: &[FieldDef], is_wanted: impl Fn(Option<&When>) -> bool) -> Vec<Member<'_>> {
    let wanted = fields.iter().enumerate().filter(|(_, field)| is_wanted(field.when.as_ref()));
    wanted.map(|(at, field)| (at, &field.name[..])).collect()
}

/// What follows whole parts of a name.
fn below<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(prefix)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.').filter(|own| !own.is_empty()) }
}

/// Whether an integer can be more than a JavaScript number holds exactly, and so is a `bigint`.
pub fn is_big(kind: &FieldKind) -> bool {
    matches!(*kind, FieldKind::Int { min, max } if max.max(-min) >= 1 << f64::MANTISSA_DIGITS)
}
