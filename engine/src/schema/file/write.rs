//! Writes a schema as a person would: whatever is at its default is left out.

use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::*;
use crate::schema::When;
use crate::schema::data::PLAIN_FIELD;
use crate::schema::def::{CallDef, Content, NodeDef, UnitDef};
use crate::schema::field::{FieldDef, FieldKind, Real, Value};

/// The `key = value` entries of one table.
#[derive(Default)]
struct Entries(Vec<String>);

impl Entries {
    fn named(id: u16, name: &str) -> Self {
        Self(vec![format!("id = {id}"), format!("name = {}", text(name))])
    }

    fn set(&mut self, key: &str, value: impl std::fmt::Display) {
        self.0.push(format!("{key} = {value}"));
    }

    fn flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.set(key, true);
        }
    }

    fn choice<T: PartialEq>(&mut self, key: &str, words: Words<T>, chosen: T, default: T) {
        if let Some(word) = word_for(words, &chosen).filter(|_| chosen != default) {
            self.set(key, text(word));
        }
    }

    fn inline(self) -> String {
        format!("{{ {} }}", self.0.join(", "))
    }

    fn put_under(self, heading: &str, out: &mut String) {
        out.push_str(&format!("\n[[{heading}]]\n{}\n", self.0.join("\n")));
    }
}

fn word_for<T: PartialEq>(words: Words<T>, chosen: &T) -> Option<&'static str> {
    words.iter().find(|(_, choice)| choice == chosen).map(|&(word, _)| word)
}

fn text(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

/// In quotes if it is beyond what every TOML tool reads.
fn int(value: i128) -> String {
    if i64::try_from(value).is_ok() { value.to_string() } else { format!("\"{value}\"") }
}

fn float(value: f64) -> String {
    format!("{value:?}").to_lowercase()
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

pub(super) fn file(types: &[TypeDef]) -> String {
    let mut out = format!("version = {VERSION}\n");
    for def in types {
        let mut entries = Entries::named(def.id.0, &def.name);
        put_unit(&mut entries, def.unit);
        entries.choice("importance", IMPORTANCES, def.importance, Importance::default());
        entries.choice("resources", POLICIES, def.resources, ResourcePolicy::default());
        entries.put_under("type", &mut out);
        def.nodes.iter().for_each(|node| put_node(node, "type.node", &mut out));
        def.calls.iter().for_each(|call| put_call(call, &mut out));
    }
    out
}

fn put_unit(entries: &mut Entries, unit: UnitDef) {
    if unit.level != 0 {
        entries.set("level", unit.level);
    }
    entries.flag("client_writable", unit.client_writable);
}

fn put_node(def: &NodeDef, heading: &str, out: &mut String) {
    let mut entries = Entries::named(def.id.0, &def.name);
    put_modes(&mut entries, def.modes);
    AUDIENCES.iter().for_each(|&(flag, audience)| entries.flag(flag, def.audience == audience));
    entries.flag("every_write", def.every_write);
    entries.flag("smooth", def.smooth);
    entries.flag("removable", def.removable);
    entries.flag("same_unit", def.same_unit);
    entries.flag("rewind", def.rewind);
    entries.flag("unit", def.unit == Some(UnitDef::default()));
    put_unit(&mut entries, def.unit.unwrap_or_default());
    match &def.content {
        Content::Parent(children) if children.is_empty() => entries.set("node", "[]"),
        Content::Parent(children) => {
            entries.put_under(heading, out);
            let heading = format!("{heading}.node");
            return children.iter().for_each(|child| put_node(child, &heading, out));
        }
        Content::Data(fields) => put_leaf(&mut entries, fields, "max_len"),
        Content::List { max_len, element } | Content::Map { max_len, element } => {
            let is_list = matches!(def.content, Content::List { .. });
            let is_set = !is_list && element.is_empty();
            entries.set(
                if is_list {
                    "list"
                } else if is_set {
                    "set"
                } else {
                    "map"
                },
                true,
            );
            entries.set("max_len", max_len);
            if let Some(kind) = def.key.clone() {
                let mut key = Entries::default();
                put_field(&mut key, &FieldDef::new("key", kind), "max_len");
                entries.set("key", key.inline());
            }
            if !is_set {
                put_leaf(&mut entries, element, "element_max_len");
            }
        }
    }
    entries.put_under(heading, out);
}

fn put_modes(entries: &mut Entries, modes: Modes) {
    if modes == Modes::MIGRATE {
        entries.set("migrate_only", true);
    } else if modes.contains(Modes::CREATE) && !modes.contains(Modes::MIGRATE) {
        for &(flag, mode) in MODE_SWITCHES {
            entries.flag(flag, modes.contains(mode) != Modes::DEFAULT.contains(mode));
        }
    } else {
        let set = MODES.iter().filter(|&&(_, mode)| modes.contains(mode));
        entries.set("modes", list(set.map(|(word, _)| text(word))));
    }
}

fn put_call(def: &CallDef, out: &mut String) {
    let mut entries = Entries::named(def.id, &def.name);
    let is_input = def.caller == Caller::Input;
    entries.choice("from", CALLERS, def.caller, Caller::Server);
    entries.flag("unreliable", !def.reliable && !is_input);
    if !def.args.is_empty() {
        entries.set("args", field_list(&def.args));
    }
    entries.put_under(if is_input { "type.input" } else { "type.call" }, out);
}

fn put_leaf(entries: &mut Entries, fields: &[FieldDef], length: &str) {
    match fields {
        [field] if field.name == PLAIN_FIELD => put_field(entries, field, length),
        [] => entries.set("fields", "[]"),
        _ => entries.set("fields", field_list(fields)),
    }
}

fn field_list(fields: &[FieldDef]) -> String {
    let line = |field: &FieldDef| {
        let mut entries = Entries::default();
        entries.set("name", text(&field.name));
        put_field(&mut entries, field, "max_len");
        format!("  {},\n", entries.inline())
    };
    format!("[\n{}]", fields.iter().map(line).collect::<String>())
}

fn put_field(entries: &mut Entries, def: &FieldDef, length: &str) {
    let mut kind = |word, detail: Option<(&str, String)>| {
        entries.set("kind", text(word));
        detail.into_iter().for_each(|(key, value)| entries.set(key, value));
    };
    match def.kind {
        FieldKind::Bool => kind("bool", None),
        FieldKind::Int { min, max } => match word_for(INTEGERS, &(min, max)) {
            Some(word) => kind(word, None),
            None => kind("int", Some(("range", list([min, max].map(int))))),
        },
        FieldKind::Enum(ref names) => {
            kind("enum", Some(("variants", list(names.iter().map(|name| text(name))))));
        }
        FieldKind::Rotation { bits } => kind("rotation", Some(("bits", bits.to_string()))),
        FieldKind::Angle { bits } => kind("angle", Some(("bits", bits.to_string()))),
        FieldKind::Direction { bits } => kind("direction", Some(("bits", bits.to_string()))),
        FieldKind::Text { max_len } => kind("text", Some((length, max_len.to_string()))),
        FieldKind::Bytes { max_len } => kind("bytes", Some((length, max_len.to_string()))),
        FieldKind::Reference => kind("reference", None),
        FieldKind::Float(real) => put_reals(entries, &[real]),
        FieldKind::Vector(ref axes) => put_reals(entries, axes),
    }
    entries.flag("optional", def.optional);
    entries.flag("one_off", def.one_off);
    ROLES.iter().for_each(|&(flag, role)| entries.flag(flag, def.role == Some(role)));
    if let Some(default) = &def.default {
        entries.set("default", value(default, &def.kind));
    }
    if let Some(when) = &def.when {
        entries.set("when", condition(when));
    }
}

fn condition(when: &When) -> String {
    let mut entries = Entries::default();
    entries.set("field", text(when.field()));
    match when {
        When::Variant { variant, .. } => entries.set("is", text(variant)),
        When::True { .. } => entries.set("is", true),
        When::Above { count, .. } => entries.set("above", count),
    }
    entries.inline()
}

fn put_reals(entries: &mut Entries, axes: &[Real]) {
    let is_uniform = axes.iter().all(|axis| *axis == axes[0]);
    let kind = match (axes.len(), axes[0]) {
        (1, Real::F64) => text("f64"),
        (1, _) => text("f32"),
        (count, Real::F64) => format!("\"dvec{count}\""),
        (count, _) => format!("\"vec{count}\""),
    };
    match shared_step(axes) {
        Some((mut ranges, step)) => {
            entries.set("kind", kind);
            entries.set("range", if is_uniform { ranges.swap_remove(0) } else { list(ranges) });
            entries.set("step", float(step));
        }
        None if is_uniform => entries.set("kind", kind),
        None => {
            let component = |&axis| {
                let mut entries = Entries::default();
                put_reals(&mut entries, &[axis]);
                entries.inline()
            };
            entries.set("kind", text("vector"));
            entries.set("components", list(axes.iter().map(component)));
        }
    }
}

/// The range of each axis, if all are quantized with one step.
fn shared_step(axes: &[Real]) -> Option<(Vec<String>, f64)> {
    let Real::Quantized { step: shared, .. } = axes[0] else { return None };
    let range = |axis: &Real| match *axis {
        Real::Quantized { min, max, step } if step == shared => Some(list([min, max].map(float))),
        _ => None,
    };
    Some((axes.iter().map(range).collect::<Option<_>>()?, shared))
}

fn value(value: &Value, kind: &FieldKind) -> String {
    match (value, kind) {
        // The builder accepts no reference as a default.
        (Value::None | Value::Reference(_), _) => "{}".into(),
        (Value::Bool(value), _) => value.to_string(),
        (&Value::Int(index), FieldKind::Enum(names)) => {
            // Quotes mean a variant's name here, so an index that is out of range stays bare.
            let name = usize::try_from(index).ok().and_then(|index| names.get(index));
            name.map_or_else(|| index.to_string(), |name| text(name))
        }
        (&Value::Int(value), _) => int(value),
        (&Value::Float(value), _) => float(value),
        (Value::Vector(values), _) => list(values.iter().copied().map(float)),
        (Value::Text(value), _) => text(value),
        (Value::Bytes(bytes), _) => list(bytes.iter().map(u8::to_string)),
    }
}
