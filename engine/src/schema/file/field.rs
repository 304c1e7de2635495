//! Reads the keys that describe a field.

use rustc_hash::FxHashMap;
use toml::de::DeValue;

use super::table::{Item, Read, Table};
use super::{INTEGERS, ROLES};
use crate::schema::When;
use crate::schema::data::DEFAULT_BITS;
use crate::schema::field::{FieldDef, FieldKind, Real, Value};

/// The keys that any field may have.
pub(super) const FIELD_KEYS: &[&str] = &["kind", "optional", "position", "velocity", "default"];
/// The keys that belong to some kinds, besides the one for a length.
pub(super) const KIND_KEYS: &[&str] = &["range", "step", "variants", "bits", "components"];

/// What a `kind` names, before the other keys complete it.
#[derive(Clone, Copy)]
enum Sort {
    Bool,
    /// Without bounds of its own it needs a range.
    Int(Option<(i128, i128)>),
    Enum,
    /// A count of numbers, and how they are kept if they have no range.
    Reals(usize, Real),
    Components,
    /// A kind that has only a number of bits.
    Bits(fn(u8) -> FieldKind),
    Text,
    Bytes,
    Reference,
}

const SORTS: &[(&str, Sort)] = &[
    ("bool", Sort::Bool),
    ("int", Sort::Int(None)),
    ("enum", Sort::Enum),
    ("f32", Sort::Reals(1, Real::F32)),
    ("f64", Sort::Reals(1, Real::F64)),
    ("vec2", Sort::Reals(2, Real::F32)),
    ("vec3", Sort::Reals(3, Real::F32)),
    ("vec4", Sort::Reals(4, Real::F32)),
    ("dvec2", Sort::Reals(2, Real::F64)),
    ("dvec3", Sort::Reals(3, Real::F64)),
    ("dvec4", Sort::Reals(4, Real::F64)),
    ("vector", Sort::Components),
    ("rotation", Sort::Bits(|bits| FieldKind::Rotation { bits })),
    ("angle", Sort::Bits(|bits| FieldKind::Angle { bits })),
    ("direction", Sort::Bits(|bits| FieldKind::Direction { bits })),
    ("text", Sort::Text),
    ("bytes", Sort::Bytes),
    ("reference", Sort::Reference),
];

/// The list of fields under `key`.
pub(super) fn read_fields(owner: Table, key: &str) -> Read<Vec<FieldDef>> {
    let mut names = FxHashMap::default();
    owner.tables(key, "a field", |table| {
        table.allow(&[&["name", "max_len", "when", "one_off"], FIELD_KEYS, KIND_KEYS])?;
        let (name, written) = (table.name()?, table.need("name", "")?);
        if names.insert(written.text()?, name.clone()).is_some() {
            return written.fail("another field has this name: rename one");
        }
        let mut field = read_field(table, name, "max_len")?;
        // While a mistake is being located, fields are named by their places.
        if let Some(selector) = field.when.as_mut().map(When::field_mut)
            && let Some(name) = names.get(selector.as_str())
        {
            selector.clone_from(name);
        }
        Ok(field)
    })
}

/// `length` is the key that bounds text and bytes here.
pub(super) fn read_field(table: Table, name: String, length: &str) -> Read<FieldDef> {
    let kind = read_kind(table, length)?;
    Ok(FieldDef {
        name,
        optional: table.flag("optional")?,
        role: table.one_flag(ROLES)?,
        default: table.get("default").map(|item| read_default(item, &kind)).transpose()?,
        when: table.get("when").map(read_when).transpose()?,
        one_off: table.flag("one_off")?,
        kind,
    })
}

pub(super) fn read_key(item: Item) -> Read<FieldKind> {
    if !item.is_table() {
        return item.expected("a table such as `{ kind = \"text\", max_len = 16 }`");
    }
    let table = item.table("`key`")?;
    table.allow(&[&["kind", "range", "max_len"]])?;
    read_kind(table, "max_len")
}

fn read_when(item: Item) -> Read<When> {
    let table = item.table("`when`")?;
    table.allow(&[&["field", "is", "above"]])?;
    let field = table.need("field", "\"item\"")?.text()?.into();
    if let Some(count) = table.get("above") {
        table.conflict("above", &["is"])?;
        return Ok(When::Above { field, count: count.unsigned()? });
    }
    let is = table.need("is", "\"Weapon\"")?;
    match is.value {
        DeValue::String(_) => Ok(When::Variant { field, variant: is.text()?.into() }),
        DeValue::Boolean(true) => Ok(When::True { field }),
        _ => is.expected("the name of a variant, or `true`"),
    }
}

fn read_kind(table: Table, length: &str) -> Read<FieldKind> {
    let integers = INTEGERS.iter().map(|&(word, bounds)| (word, Sort::Int(Some(bounds))));
    let item = table.need("kind", "\"u8\"")?;
    let sort = item.choice(&integers.chain(SORTS.iter().copied()).collect::<Vec<_>>())?;
    let own_keys: &[&str] = match sort {
        Sort::Bool | Sort::Reference => &[],
        Sort::Int(_) => &["range"],
        Sort::Enum => &["variants"],
        Sort::Reals(..) => &["range", "step"],
        Sort::Components => &["components"],
        Sort::Bits(_) => &["bits"],
        Sort::Text | Sort::Bytes => &[length],
    };
    let word = item.text()?;
    table.refuse(
        |key| (key == length || KIND_KEYS.contains(&key)) && !own_keys.contains(&key),
        |key| format!("`{key}` does not apply to the kind \"{word}\": remove it"),
    )?;
    Ok(match sort {
        Sort::Bool => FieldKind::Bool,
        Sort::Int(bounds) => read_int(table, bounds)?,
        Sort::Enum => {
            let variants = table.need("variants", "[\"idle\", \"walk\"]")?;
            FieldKind::Enum(variants.list(|variant| variant.text().map(String::from))?)
        }
        Sort::Reals(1, raw) => FieldKind::Float(read_reals(table, 1, raw)?[0]),
        Sort::Reals(count, raw) => FieldKind::Vector(read_reals(table, count, raw)?),
        Sort::Components => {
            table.need("components", "[{ kind = \"f32\" }, { kind = \"f64\" }]")?;
            FieldKind::Vector(table.tables("components", "a component", read_component)?)
        }
        Sort::Bits(kind) => kind(table.get("bits").map_or(Ok(DEFAULT_BITS), Item::unsigned)?),
        Sort::Text => FieldKind::Text { max_len: table.need(length, "32")?.unsigned()? },
        Sort::Bytes => FieldKind::Bytes { max_len: table.need(length, "32")?.unsigned()? },
        Sort::Reference => FieldKind::Reference,
    })
}

fn read_int(table: Table, bounds: Option<(i128, i128)>) -> Read<FieldKind> {
    if let (Some((min, max)), None) = (bounds, table.get("range")) {
        return Ok(FieldKind::Int { min, max });
    }
    let range = table.need("range", "[0, 100]")?;
    match (range.pair(Item::int)?, bounds) {
        ((min, max), Some((lowest, highest))) if min < lowest || max > highest => {
            range.fail(format!("this kind goes from {lowest} to {highest}: use the kind \"int\""))
        }
        ((min, max), _) => Ok(FieldKind::Int { min, max }),
    }
}

fn read_component(table: Table) -> Read<Real> {
    table.allow(&[&["kind", "range", "step"]])?;
    let raw = table.need("kind", "\"f32\"")?.choice(&[("f32", Real::F32), ("f64", Real::F64)])?;
    Ok(read_reals(table, 1, raw)?[0])
}

fn read_reals(table: Table, count: usize, raw: Real) -> Read<Vec<Real>> {
    if table.get("range").or(table.get("step")).is_none() {
        return Ok(vec![raw; count]);
    }
    let (range, step) = (table.need("range", "[-100, 100]")?, table.need("step", "0.01")?.float()?);
    let axis =
        |range: Item| range.pair(Item::float).map(|(min, max)| Real::Quantized { min, max, step });
    if !range.value.get(0).is_some_and(|first| first.get_ref().is_array()) {
        return Ok(vec![axis(range)?; count]);
    }
    match range.list(axis)? {
        axes if axes.len() == count => Ok(axes),
        axes => range.fail(format!(
            "{} ranges for {count} components: give one, or one for each",
            axes.len()
        )),
    }
}

fn read_default(item: Item, kind: &FieldKind) -> Read<Value> {
    let is_list = item.value.is_array();
    match (kind, item.value) {
        (_, DeValue::Table(empty)) if empty.is_empty() => Ok(Value::None),
        (FieldKind::Bool, _) => item.bool().map(Value::Bool),
        (FieldKind::Enum(variants), DeValue::String(_)) if !variants.is_empty() => {
            let indices: Vec<_> = variants.iter().map(String::as_str).zip(0..).collect();
            item.choice(&indices).map(Value::Int)
        }
        (FieldKind::Int { .. } | FieldKind::Enum(_), _)
        | (
            FieldKind::Float(_) | FieldKind::Angle { .. },
            DeValue::Integer(_) | DeValue::String(_),
        ) => item.int().map(Value::Int),
        (FieldKind::Float(_) | FieldKind::Angle { .. }, _) if !is_list => {
            item.float().map(Value::Float)
        }
        (
            FieldKind::Float(_)
            | FieldKind::Angle { .. }
            | FieldKind::Vector(_)
            | FieldKind::Rotation { .. }
            | FieldKind::Direction { .. },
            _,
        ) => item.list(Item::float).map(Value::Vector),
        (FieldKind::Text { .. }, _) => item.text().map(Value::from),
        (FieldKind::Bytes { .. }, _) => item.list(Item::unsigned).map(Value::Bytes),
        (FieldKind::Reference, _) => item.fail("a reference starts as none: remove `default`"),
    }
}
