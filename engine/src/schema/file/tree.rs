//! Reads types, nodes and calls. The TOML parser bounds the depth.

use std::ops::BitOr;

use super::field::{FIELD_KEYS, KIND_KEYS, read_field, read_fields, read_key};
use super::table::{Item, Read, Table};
use super::{AUDIENCES, CALLERS, IMPORTANCES, MODE_SWITCHES, MODES, POLICIES};
use crate::schema::data::PLAIN_FIELD;
use crate::schema::def::{CallDef, Caller, Content, Modes, NodeDef, TypeDef, UnitDef};
use crate::schema::field::FieldDef;

const UNIT_KEYS: &[&str] = &["level", "client_writable"];
const MODE_FLAGS: &[&str] = &["init_only", "critical", "no_checksum", "migrate_only"];
const SETTING_KEYS: &[&str] =
    &["modes", "owner_only", "except_owner", "group_only", "every_write", "smooth", "unit"];
/// What a parent cannot have, besides the keys of a field.
const LEAF_KEYS: &[&str] = &[
    "fields",
    "list",
    "map",
    "set",
    "key",
    "max_len",
    "element_max_len",
    "removable",
    "same_unit",
    "rewind",
];

pub(super) fn read_type(table: Table) -> Read<TypeDef> {
    table
        .allow(&[&["id", "name", "node", "call", "input", "importance", "resources"], UNIT_KEYS])?;
    let empty = TypeDef::new(table.id()?, table.name()?, []);
    Ok(TypeDef {
        unit: read_unit(table)?,
        importance: table.choice("importance", IMPORTANCES)?.unwrap_or_default(),
        resources: table.choice("resources", POLICIES)?.unwrap_or_default(),
        nodes: table.tables("node", "a node", read_node)?,
        calls: [
            table.tables("call", "a call", read_call)?,
            table.tables("input", "an input", read_input)?,
        ]
        .concat(),
        ..empty
    })
}

fn read_unit(table: Table) -> Read<UnitDef> {
    let level = table.get("level").map_or(Ok(0), Item::unsigned)?;
    Ok(UnitDef { level, client_writable: table.flag("client_writable")? })
}

fn read_node(table: Table) -> Read<NodeDef> {
    let own = &["id", "name", "node"];
    table.allow(&[own, LEAF_KEYS, FIELD_KEYS, KIND_KEYS, MODE_FLAGS, SETTING_KEYS, UNIT_KEYS])?;
    let node = NodeDef::new(table.id()?, table.name()?, read_content(table)?);
    let unit = read_unit(table)?;
    let is_unit = table.flag("unit")? || unit.client_writable || table.get("level").is_some();
    Ok(NodeDef {
        modes: read_modes(table)?,
        audience: table.one_flag(AUDIENCES)?.unwrap_or_default(),
        unit: is_unit.then_some(unit),
        every_write: table.flag("every_write")?,
        smooth: table.flag("smooth")?,
        removable: table.flag("removable")?,
        same_unit: table.flag("same_unit")?,
        rewind: table.flag("rewind")?,
        key: table.get("key").map(read_key).transpose()?,
        ..node
    })
}

fn read_content(table: Table) -> Read<Content> {
    if table.get("node").is_some() {
        table.conflict("node", &[LEAF_KEYS, FIELD_KEYS, KIND_KEYS].concat())?;
        return table.tables("node", "a node", read_node).map(Content::Parent);
    }
    let Some(is_list) = table.one_flag(&[("list", true), ("map", false), ("set", false)])? else {
        let why = |key: &str| format!("`{key}` is for a `list` or a `map`: use `max_len`");
        table.refuse(|key| key == "element_max_len", why)?;
        return read_leaf(table, "max_len").map(Content::Data);
    };
    let max_len = table.need("max_len", "16")?.unsigned()?;
    if table.flag("set")? {
        let is_of_element = |key: &str| {
            [FIELD_KEYS, KIND_KEYS, &["fields", "element_max_len"]].concat().contains(&key)
        };
        table.refuse(is_of_element, |key| {
            format!("a set has only keys, so no `{key}`: write `key = {{ kind = \"u16\" }}`")
        })?;
        return Ok(Content::Map { max_len, element: Vec::new() });
    }
    let element = read_leaf(table, "element_max_len")?;
    Ok(if is_list { Content::List { max_len, element } } else { Content::Map { max_len, element } })
}

/// A list of fields, or a single one whose keys stand in the node itself.
fn read_leaf(table: Table, length: &str) -> Read<Vec<FieldDef>> {
    if table.get("fields").is_some() {
        let is_of_field = |key: &str| [FIELD_KEYS, KIND_KEYS, &[length]].concat().contains(&key);
        table.refuse(is_of_field, |key| {
            format!("`{key}` belongs to a field: move it into `fields`")
        })?;
        read_fields(table, "fields")
    } else if table.get("kind").is_some() {
        Ok(vec![read_field(table, PLAIN_FIELD.into(), length)?])
    } else {
        table.fail("a node needs content: add a `kind`, `fields = [...]`, or nodes below it")
    }
}

fn read_modes(table: Table) -> Read<Modes> {
    if let Some(modes) = table.get("modes") {
        table.conflict("modes", MODE_FLAGS)?;
        return Ok(modes.list(|mode| mode.choice(MODES))?.into_iter().fold(Modes(0), Modes::bitor));
    }
    if table.flag("migrate_only")? {
        table.conflict("migrate_only", &["init_only", "critical", "no_checksum"])?;
        return Ok(Modes::MIGRATE);
    }
    MODE_SWITCHES.iter().try_fold(Modes::DEFAULT, |modes, &(flag, mode)| {
        Ok(if table.flag(flag)? { Modes(modes.0 ^ mode.0) } else { modes })
    })
}

fn read_call(table: Table) -> Read<CallDef> {
    table.allow(&[&["id", "name", "from", "unreliable", "args"]])?;
    let (id, name) = (table.id()?, table.name()?);
    let caller = table.choice("from", CALLERS)?.unwrap_or(Caller::Server);
    let call = CallDef::new(id, name, caller, read_fields(table, "args")?);
    Ok(CallDef { reliable: !table.flag("unreliable")?, ..call })
}

fn read_input(table: Table) -> Read<CallDef> {
    table.allow(&[&["id", "name", "args"]])?;
    Ok(CallDef::input(table.id()?, table.name()?, read_fields(table, "args")?))
}
