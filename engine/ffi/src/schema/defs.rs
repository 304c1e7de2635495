//! A schema as C describes it. Only C can make these, so the contract covers their pointers.

use std::ffi::c_void;

use syncgrove::limits::MAX_TREE_DEPTH;
use syncgrove::{
    CallDef, Content, FieldDef, FieldKind, NodeDef, Real, TypeDef, UnitDef, Value, When,
};

use super::choices::*;
use super::mistake;
use crate::ids::{given, unknown_choice};
use crate::memory::{SgText, array, settings_array};
use crate::status::Outcome;

const DEFAULT_BITS: u8 = 10;

/// How a real number is quantized. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SgRange {
    min: f64,
    max: f64,
    step: f64,
}

/// One field of a data node, an element or a call.
#[repr(C)]
pub struct SgFieldDef {
    size: usize,
    /// Identifies it across versions of a schema. The default is "value".
    name: SgText,
    kind: SgField,
    role: SgRole,
    /// Of floats or doubles: 1 (the default) to 4.
    components: u8,
    /// Of each stored number of a rotation (4 to 22), an angle (2 to 22) or a direction (4 to 20).
    /// The default is 10.
    bits: u8,
    /// Whether it can also hold nothing.
    optional: bool,
    /// The most bytes of text or bytes.
    max_len: u32,
    /// An integer's range, as `uint64_t` if it is unsigned. With both 0, it has all 64 bits.
    min: i64,
    max: i64,
    /// For each component. One that is all 0 is like the first; with none, every bit is kept.
    range: [SgRange; 4],
    /// The names of an enum's variants.
    variants: *const SgText,
    variant_count: usize,
    /// Optional: a `bool`, an `int64_t` for an integer or an enum, a `double` for each component,
    /// or `default_len` bytes.
    default_value: *const c_void,
    default_len: usize,
    /// When it is present, by the value of an earlier field.
    when: SgWhen,
    when_above: u16,
    /// In an input: it is an action, which one tick takes and no guess repeats.
    one_off: bool,
    when_field: SgText,
    when_variant: SgText,
}

/// One node of a type. A parent's modes and audience pass to the children that set none.
#[repr(C)]
pub struct SgNodeDef {
    size: usize,
    name: SgText,
    /// Identifies it across versions of a schema. Unique in its type.
    id: u16,
    /// Makes it, with the nodes below it, a unit of its own. So do the next two.
    unit: bool,
    /// The unit's changes go out on every 2^`level`-th tick.
    level: u8,
    /// A player with authority over the object writes the unit.
    client_writable: bool,
    /// A write of an equal value is sent too.
    every_write: bool,
    /// Carries the time of its sample and its teleports, for exact blending.
    smooth: bool,
    content: SgContent,
    modes: SgMode,
    audience: SgAudience,
    /// The most elements of a list or a map.
    max_len: u32,
    /// Of a data node, or of an element.
    fields: *const SgFieldDef,
    field_count: usize,
    /// Of a parent.
    nodes: *const SgNodeDef,
    node_count: usize,
    /// An object lacks this data node until it is written, and can lose it again.
    removable: bool,
    /// Keeps a collection in the unit of the nodes around it, so that they change together.
    same_unit: bool,
    /// The server keeps the recent past of this data node, for `sg_server_rewound`.
    rewind: bool,
    /// Optional: the kind of a map's keys, which is an integer, text or a reference.
    key: *const SgFieldDef,
}

/// A remote procedure call on the objects of a type, or an input.
#[repr(C)]
pub struct SgCallDef {
    size: usize,
    name: SgText,
    /// Identifies it across versions of a schema. Unique in its type.
    id: u16,
    /// It is sent once and may be lost.
    unreliable: bool,
    from: SgCaller,
    args: *const SgFieldDef,
    arg_count: usize,
}

/// An object type.
#[repr(C)]
pub struct SgTypeDef {
    size: usize,
    name: SgText,
    /// Identifies it across versions of a schema.
    id: u16,
    /// The settings of the root unit, as in `SgNodeDef`.
    level: u8,
    client_writable: bool,
    importance: SgImportance,
    resources: SgResources,
    nodes: *const SgNodeDef,
    node_count: usize,
    calls: *const SgCallDef,
    call_count: usize,
}

fn unit(level: u8, client_writable: bool) -> UnitDef {
    let mut unit = UnitDef::default().level(level);
    unit.client_writable = client_writable;
    unit
}

/// Resolves each of the descriptions that another one points to.
fn resolve_all<C, R>(
    (first, count): (*const C, usize),
    name: &str,
    resolve: impl Fn(&C) -> Outcome<R>,
) -> Outcome<Vec<R>> {
    // SAFETY: the array comes from a description, and all of those are settings structs.
    unsafe { settings_array(first, count, name) }?.iter().map(resolve).collect()
}

impl SgFieldDef {
    fn resolve(&self) -> Outcome<FieldDef> {
        let mut def = FieldDef::new(self.name.optional("name")?.unwrap_or("value"), self.kind()?);
        (def.optional, def.role) = (self.optional, self.role.resolve()?);
        def.default =
            (!self.default_value.is_null()).then(|| self.default(&def.kind)).transpose()?;
        (def.when, def.one_off) = (self.condition()?, self.one_off);
        Ok(def)
    }

    fn condition(&self) -> Outcome<Option<When>> {
        let field = || self.when_field.get("when_field").map(String::from);
        Ok(Some(match self.when {
            SgWhen::ALWAYS if self.when_field.optional("when_field")?.is_none() => return Ok(None),
            SgWhen::ALWAYS => {
                return Err(mistake("a field with a `when_field` needs a `when` too"));
            }
            SgWhen::VARIANT => {
                let variant = self.when_variant.get("when_variant")?.into();
                When::Variant { field: field()?, variant }
            }
            SgWhen::TRUE => When::True { field: field()? },
            SgWhen::ABOVE => When::Above { field: field()?, count: self.when_above },
            SgWhen(other) => return Err(unknown_choice("SgWhen", other)),
        }))
    }

    fn kind(&self) -> Outcome<FieldKind> {
        let int = |lowest: i128, highest: i128| match given((self.min, self.max)) {
            Some((min, max)) => FieldKind::Int { min: self.widen(min), max: self.widen(max) },
            None => FieldKind::Int { min: lowest, max: highest },
        };
        let bits = given(self.bits).unwrap_or(DEFAULT_BITS);
        Ok(match self.kind {
            SgField::BOOL => FieldKind::Bool,
            SgField::INT => int(i64::MIN.into(), i64::MAX.into()),
            SgField::UINT => int(0, u64::MAX.into()),
            SgField::ENUM => {
                // SAFETY: the array comes from a description.
                let names = unsafe { array(self.variants, self.variant_count, "variants") }?;
                let names = names.iter().map(|name| name.get("variants").map(String::from));
                FieldKind::Enum(names.collect::<Outcome<_>>()?)
            }
            SgField::FLOAT => self.reals(Real::F32),
            SgField::DOUBLE => self.reals(Real::F64),
            SgField::ROTATION => FieldKind::Rotation { bits },
            SgField::ANGLE => FieldKind::Angle { bits },
            SgField::DIRECTION => FieldKind::Direction { bits },
            SgField::TEXT => FieldKind::Text { max_len: self.max_len },
            SgField::BYTES => FieldKind::Bytes { max_len: self.max_len },
            SgField::REFERENCE => FieldKind::Reference,
            SgField(other) => return Err(unknown_choice("SgField", other)),
        })
    }

    fn widen(&self, number: i64) -> i128 {
        if self.kind == SgField::UINT { number.cast_unsigned().into() } else { number.into() }
    }

    fn reals(&self, raw: Real) -> FieldKind {
        let axis = |index: u8| {
            let own = self.range.get(usize::from(index)).copied().and_then(given);
            let range = own.or(given(self.range[0]));
            range.map_or(raw, |SgRange { min, max, step }| Real::Quantized { min, max, step })
        };
        match self.components {
            0 | 1 => FieldKind::Float(axis(0)),
            count => FieldKind::Vector((0..count).map(axis).collect()),
        }
    }

    fn default(&self, kind: &FieldKind) -> Outcome<Value> {
        let (at, name) = (self.default_value, "default_value");
        // SAFETY: the pointer comes from a description, whose doc gives its type for each kind.
        Ok(unsafe {
            match kind {
                FieldKind::Bool => Value::Bool(at.cast::<u8>().read() != 0),
                FieldKind::Int { .. } | FieldKind::Enum(_) => {
                    Value::Int(self.widen(at.cast::<i64>().read()))
                }
                FieldKind::Direction { .. } => Value::Vector(array(at.cast(), 3, name)?.into()),
                FieldKind::Float(_) | FieldKind::Angle { .. } => {
                    Value::Float(at.cast::<f64>().read())
                }
                FieldKind::Vector(axes) => {
                    Value::Vector(array(at.cast(), axes.len().min(4), name)?.into())
                }
                FieldKind::Rotation { .. } => Value::Vector(array(at.cast(), 4, name)?.into()),
                FieldKind::Text { .. } => {
                    let text = str::from_utf8(array(at.cast(), self.default_len, name)?);
                    text.map_err(|_| mistake("a default text is not UTF-8"))?.into()
                }
                _ => Value::Bytes(array(at.cast(), self.default_len, name)?.into()),
            }
        })
    }
}

impl SgNodeDef {
    fn resolve(&self, depth: usize) -> Outcome<NodeDef> {
        let (name, max_len) = (self.name.get("a node's name")?, self.max_len);
        if depth > MAX_TREE_DEPTH {
            return Err(mistake(format!("{name}: more than {MAX_TREE_DEPTH} levels of parents")));
        }
        let fields = resolve_all((self.fields, self.field_count), "fields", SgFieldDef::resolve)?;
        let nodes =
            resolve_all((self.nodes, self.node_count), "nodes", |node| node.resolve(depth + 1))?;
        let content = match (self.content, fields.is_empty(), nodes.is_empty()) {
            (SgContent::PARENT, true, _) => Content::Parent(nodes),
            (SgContent::DATA, _, true) => Content::Data(fields),
            (SgContent::LIST, _, true) => Content::List { max_len, element: fields },
            (SgContent::MAP, _, true) => Content::Map { max_len, element: fields },
            (SgContent::PARENT | SgContent::DATA | SgContent::LIST | SgContent::MAP, ..) => {
                return Err(mistake(format!(
                    "{name}: only a parent has nodes, and it has no fields"
                )));
            }
            (SgContent(other), ..) => return Err(unknown_choice("SgContent", other)),
        };
        let mut def = NodeDef::new(self.id, name, content);
        let unit = unit(self.level, self.client_writable);
        def.unit = if self.unit { Some(unit) } else { given(unit) };
        (def.every_write, def.smooth) = (self.every_write, self.smooth);
        (def.removable, def.same_unit, def.rewind) = (self.removable, self.same_unit, self.rewind);
        def.key =
            resolve_all((self.key, (!self.key.is_null()).into()), "key", SgFieldDef::kind)?.pop();
        Ok(def.modes(self.modes.resolve()?).audience(self.audience.resolve()?))
    }
}

impl SgCallDef {
    fn resolve(&self) -> Outcome<CallDef> {
        let args = resolve_all((self.args, self.arg_count), "args", SgFieldDef::resolve)?;
        let def =
            CallDef::new(self.id, self.name.get("a call's name")?, self.from.resolve()?, args);
        Ok(if self.unreliable { def.unreliable() } else { def })
    }
}

impl SgTypeDef {
    pub(super) fn resolve(&self) -> Outcome<TypeDef> {
        let nodes = resolve_all((self.nodes, self.node_count), "nodes", |node| node.resolve(0))?;
        let mut def = TypeDef::new(self.id, self.name.get("a type's name")?, nodes);
        def.calls = resolve_all((self.calls, self.call_count), "calls", SgCallDef::resolve)?;
        Ok(def
            .unit(unit(self.level, self.client_writable))
            .importance(self.importance.resolve()?)
            .resources(self.resources.resolve()?))
    }
}
