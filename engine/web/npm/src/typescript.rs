//! Writes a schema as a TypeScript type.

use std::fmt::Write;

use syncgrove::{Caller, FieldDef, FieldKind, Schema};

use crate::catalog::{self, Form, Part};
use crate::shape::{Shape, is_big};

const HEAD: &str = "// Written by `syncgrove types`. Change the schema file, and run that again.\n\
    import type * as syncgrove from \"syncgrove\";\n\n\
    export type Schema = {\n";

/// A module that exports the type `Schema`, for `connect`.
pub fn write(schema: &Schema) -> String {
    let mut out = HEAD.to_owned();
    for own in catalog::types(schema) {
        _ = writeln!(out, "  {}: {{", quoted(&own.name));
        for section in ["nodes", "collections", "serverCalls", "playerCalls", "inputs"] {
            let parts = own.nodes.iter().chain(&own.calls).filter(|it| section_of(it) == section);
            let lines = parts.map(|it| format!("\n      {}: {};", quoted(&it.name), part(it)));
            _ = match lines.collect::<String>() {
                lines if lines.is_empty() => writeln!(out, "    {section}: Record<never, never>;"),
                lines => writeln!(out, "    {section}: {{{lines}\n    }};"),
            };
        }
        out.push_str("  };\n");
    }
    out + "};\n"
}

fn section_of(part: &Part) -> &'static str {
    match part.form {
        Form::Data => "nodes",
        Form::List | Form::Map(_) => "collections",
        Form::Call(Caller::Server) => "serverCalls",
        Form::Call(Caller::Input) => "inputs",
        Form::Call(_) => "playerCalls",
    }
}

/// A name stays text, whatever it holds.
fn quoted(name: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.into(),
        _ => letter.escape_unicode().to_string(),
    };
    format!("\"{}\"", name.chars().map(escaped).collect::<String>())
}

fn part(part: &Part) -> String {
    let value = shape(&part.fields.shape, &part.fields.defs);
    match &part.form {
        Form::Data | Form::Call(_) => value,
        Form::List => format!("Array<{value}>"),
        Form::Map(key) if part.fields.defs.is_empty() => format!("Set<{}>", field(key)),
        Form::Map(key) => format!("Map<{}, {value}>", field(key)),
    }
}

fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts).join(separator)
}

fn shape(own: &Shape, fields: &[FieldDef]) -> String {
    let inner = |own| shape(own, fields);
    match own {
        Shape::Empty => "null".into(),
        &Shape::Field(at) => field(&fields[at]),
        Shape::Record(members) => {
            let members =
                members.iter().map(|(name, own)| format!("{}: {}", quoted(name), inner(own)));
            format!("{{ {} }}", joined(members, "; "))
        }
        Shape::Tuple(members) => format!("[{}]", joined(members.iter().map(inner), ", ")),
        Shape::Choice(at, values) => {
            let variants = variants(&fields[*at]).iter().zip(values).map(|own| match own {
                (name, Shape::Empty) => format!("{{ kind: {} }}", quoted(name)),
                (name, value) => format!("{{ kind: {}; value: {} }}", quoted(name), inner(value)),
            });
            joined(variants.chain(fields[*at].optional.then(|| "null".into())), " | ")
        }
        Shape::Maybe(_, value) => format!("{} | null", inner(value)),
        Shape::List(_, elements) => {
            let mut kinds = Vec::from_iter(elements.iter().map(inner));
            kinds.dedup();
            format!("Array<{}>", joined(kinds, " | "))
        }
    }
}

/// None unless it is an enum.
pub fn variants(field: &FieldDef) -> &[String] {
    if let FieldKind::Enum(variants) = &field.kind { variants } else { &[] }
}

fn field(def: &FieldDef) -> String {
    let numbers = |count| format!("[{}]", vec!["number"; count].join(", "));
    let plain = match &def.kind {
        FieldKind::Bool => "boolean".into(),
        kind if is_big(kind) => "bigint".into(),
        FieldKind::Enum(variants) => joined(variants.iter().map(|name| quoted(name)), " | "),
        FieldKind::Vector(axes) => numbers(axes.len()),
        FieldKind::Direction { .. } => numbers(3),
        FieldKind::Rotation { .. } => numbers(4),
        FieldKind::Text { .. } => "string".into(),
        FieldKind::Bytes { .. } => "Uint8Array".into(),
        FieldKind::Reference => return "syncgrove.ObjectId | null".into(),
        _ => "number".into(),
    };
    if def.optional { plain + " | null" } else { plain }
}

#[cfg(test)]
mod tests {
    use syncgrove::{NodeDef, SyncData, SyncTree, TypeDef, When};

    use super::*;

    #[derive(SyncData)]
    enum Item {
        Nothing,
        Weapon { ammo: u16, serial: u64 },
        Potion(Option<(u8, bool)>),
    }

    #[derive(SyncData)]
    struct Bag {
        #[sync(max_len = 2)]
        value: Vec<Item>,
        pairs: [(u8, bool); 2],
    }

    #[derive(SyncTree)]
    struct Hero {
        #[sync(id = 1)]
        bag: Bag,
        #[sync(id = 2)]
        hand: Option<Item>,
    }

    #[test]
    fn derived_values_get_their_nesting_back() {
        let item = r#"{ kind: "Nothing" } | { kind: "Weapon"; value: { "ammo": number; "serial": bigint } } | { kind: "Potion"; value: [number, boolean] | null }"#;
        let types = catalog::types(&Schema::builder().register::<Hero>(1).build().unwrap());
        let pairs = "[[number, boolean], [number, boolean]]";
        assert_eq!(
            part(&types[0].nodes[0]),
            format!(r#"{{ "value": Array<{item}>; "pairs": {pairs} }}"#)
        );
        assert_eq!(part(&types[0].nodes[1]), format!("{item} | null"));
    }

    #[test]
    fn names_that_follow_no_convention_lose_no_field_and_stay_text() {
        let flag = |name: &str| FieldDef::new(name, FieldKind::Bool);
        let fields = [
            flag("a"),
            flag("a.b"),
            flag("c."),
            flag("c.d"),
            flag("\"; evil()\n"),
            flag("ammo").when(When::True { field: "a".into() }),
        ];
        let nodes = [NodeDef::data(1, "n", fields), NodeDef::data(2, "n", [flag("value")])];
        let schema = Schema::builder().define(TypeDef::new(1, "T", nodes)).build().unwrap();
        let written = write(&schema);
        let first = r#""n": { "a": { "ammo": boolean } | null; "a.b": boolean; "c": { "": boolean; "d": boolean }; "\"; evil()\u{a}": boolean };"#;
        assert!(written.contains(first) && written.contains(r#""n#2": boolean;"#), "{written}");
    }
}
