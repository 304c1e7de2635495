//! The schema as the server sends it at join. Each part's writer stands beside its reader.
//!
//! The reader bounds depth and counts, and leaves every other check to the builder.

#[cfg(test)]
mod tests;

use super::def::{
    Audience, CallDef, Caller, Content, Importance, Modes, NodeDef, ResourcePolicy, TypeDef,
    UnitDef,
};
use super::field::{FieldDef, FieldKind, Real, Role, Value};
use super::{SchemaError, When};
use crate::bits::{BitReader, BitWriter, Malformed, bits_for};
use crate::limits::*;

// A choice travels as its place in one of these, so their order is part of the wire format.
const IMPORTANCES: [Importance; 5] = [
    Importance::Lowest,
    Importance::Low,
    Importance::Normal,
    Importance::High,
    Importance::Highest,
];
const POLICIES: [ResourcePolicy; 3] =
    [ResourcePolicy::Wait, ResourcePolicy::Degrade, ResourcePolicy::Cancel];
const AUDIENCES: [Audience; 4] =
    [Audience::Everyone, Audience::Owner, Audience::Others, Audience::Group];
const CALLERS: [Caller; 4] = [Caller::Server, Caller::Owner, Caller::AnyPlayer, Caller::Input];
const ROLES: [Option<Role>; 3] = [None, Some(Role::Position), Some(Role::Velocity)];

const MODE_BITS: u32 = 5;
const CONTENT_BITS: u32 = 2;
const KIND_BITS: u32 = 4;
/// The first of the three codes that stand before the kind of a field that can be absent.
const WHEN: u64 = 13;
const REAL_BITS: u32 = 2;
const VALUE_BITS: u32 = 3;
const MAX_COMPONENTS: usize = 4;

/// Describes types that the builder has accepted.
pub(super) fn write(types: &[TypeDef]) -> Vec<u8> {
    BitWriter::build(|out| put_list(out, types, put_type))
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<TypeDef>, SchemaError> {
    let mut input = Input { bits: BitReader::new(bytes), parts_left: MAX_SCHEMA_PARTS };
    if bytes.len() <= MAX_SCHEMA_BYTES
        && let Ok(types) = input.list(MAX_TYPES, take_type)
        && input.bits.take_rest() == Ok(&[])
    {
        return Ok(types);
    }
    Err(SchemaError::new("the description of the schema is malformed"))
}

type Taken<T> = Result<T, Malformed>;

struct Input<'a> {
    bits: BitReader<'a>,
    parts_left: usize,
}

impl Input<'_> {
    /// Grows with the items that are really there, whatever the count claims.
    fn list<T>(&mut self, max: usize, take: impl Fn(&mut Self) -> Taken<T>) -> Taken<Vec<T>> {
        let count = self.bits.take_at_most(max)?;
        let mut items = (0..count).map(|_| take(self)).collect::<Taken<Vec<T>>>()?;
        items.shrink_to_fit();
        Ok(items)
    }

    /// The name of a node, a field or a call, each of which counts as a part.
    fn part(&mut self) -> Taken<String> {
        self.parts_left = self.parts_left.checked_sub(1).ok_or(Malformed)?;
        self.name()
    }

    fn name(&mut self) -> Taken<String> {
        let name = self.bits.take_text(MAX_NAME_BYTES)?;
        if name.is_empty() { Err(Malformed) } else { Ok(name.into()) }
    }

    fn choice<T: Copy>(&mut self, choices: &[T]) -> Taken<T> {
        let place = self.bits.take(bits_for(choices.len() as u64 - 1));
        choices.get(place as usize).copied().ok_or(Malformed)
    }
}

fn put_list<T>(out: &mut BitWriter, items: &[T], put: impl Fn(&mut BitWriter, &T)) {
    out.put_var(items.len() as u64);
    items.iter().for_each(|item| put(out, item));
}

fn put_choice<T: PartialEq>(out: &mut BitWriter, choices: &[T], chosen: T) {
    let place = choices.iter().position(|choice| *choice == chosen);
    out.put(place.expect("every variant is listed") as u64, bits_for(choices.len() as u64 - 1));
}

fn put_type(out: &mut BitWriter, def: &TypeDef) {
    out.put_var(def.id.0.into());
    out.put_blob(def.name.as_bytes());
    put_unit(out, def.unit);
    put_choice(out, &IMPORTANCES, def.importance);
    put_choice(out, &POLICIES, def.resources);
    put_list(out, &def.nodes, put_node);
    put_list(out, &def.calls, put_call);
}

fn take_type(input: &mut Input) -> Taken<TypeDef> {
    let empty = TypeDef::new(input.bits.take_as()?, input.name()?, []);
    Ok(TypeDef {
        unit: take_unit(input)?,
        importance: input.choice(&IMPORTANCES)?,
        resources: input.choice(&POLICIES)?,
        nodes: take_nodes(input, 0)?,
        calls: input.list(MAX_CALLS_PER_TYPE, take_call)?,
        ..empty
    })
}

fn put_unit(out: &mut BitWriter, unit: UnitDef) {
    out.put_var(unit.level.into());
    out.put_bit(unit.client_writable);
}

fn take_unit(input: &mut Input) -> Taken<UnitDef> {
    Ok(UnitDef { level: input.bits.take_as()?, client_writable: input.bits.take_bit() })
}

fn put_node(out: &mut BitWriter, def: &NodeDef) {
    out.put_var(def.id.0.into());
    out.put_blob(def.name.as_bytes());
    match def.content {
        Content::Parent(ref children) => {
            out.put(0, CONTENT_BITS);
            put_list(out, children, put_node);
        }
        Content::Data(ref fields) => {
            out.put(1, CONTENT_BITS);
            put_list(out, fields, put_field);
        }
        Content::List { max_len, ref element } | Content::Map { max_len, ref element } => {
            out.put(if matches!(def.content, Content::List { .. }) { 2 } else { 3 }, CONTENT_BITS);
            out.put_var(max_len.into());
            put_list(out, element, put_field);
        }
    }
    out.put(def.modes.0.into(), MODE_BITS);
    put_choice(out, &AUDIENCES, def.audience);
    out.put_bit(def.every_write);
    out.put_bit(def.smooth);
    out.put_bit(def.removable);
    out.put_bit(def.same_unit);
    out.put_bit(def.rewind);
    out.put_bit(def.key.is_some());
    def.key.iter().for_each(|kind| put_kind(out, kind));
    out.put_bit(def.unit.is_some());
    if let Some(unit) = def.unit {
        put_unit(out, unit);
    }
}

fn take_nodes(input: &mut Input, parents: usize) -> Taken<Vec<NodeDef>> {
    if parents > MAX_TREE_DEPTH {
        return Err(Malformed);
    }
    input.list(MAX_SCHEMA_PARTS, |input| {
        let (id, name) = (input.bits.take_as()?, input.part()?);
        let content = match input.bits.take(CONTENT_BITS) {
            0 => Content::Parent(take_nodes(input, parents + 1)?),
            1 => Content::Data(take_fields(input)?),
            2 => Content::List { max_len: input.bits.take_as()?, element: take_fields(input)? },
            _ => Content::Map { max_len: input.bits.take_as()?, element: take_fields(input)? },
        };
        Ok(NodeDef {
            modes: Modes(input.bits.take(MODE_BITS) as u8),
            audience: input.choice(&AUDIENCES)?,
            every_write: input.bits.take_bit(),
            smooth: input.bits.take_bit(),
            removable: input.bits.take_bit(),
            same_unit: input.bits.take_bit(),
            rewind: input.bits.take_bit(),
            key: input.bits.take_bit().then(|| take_key(input)).transpose()?,
            unit: input.bits.take_bit().then(|| take_unit(input)).transpose()?,
            ..NodeDef::new(id, name, content)
        })
    })
}

fn take_key(input: &mut Input) -> Taken<FieldKind> {
    let code = input.bits.take(KIND_BITS);
    take_kind(input, code)
}

fn put_call(out: &mut BitWriter, def: &CallDef) {
    out.put_var(def.id.into());
    out.put_blob(def.name.as_bytes());
    put_choice(out, &CALLERS, def.caller);
    put_list(out, &def.args, put_field);
    out.put_bit(def.reliable);
    if def.caller == Caller::Input {
        def.args.iter().for_each(|field| out.put_bit(field.one_off));
    }
}

fn take_call(input: &mut Input) -> Taken<CallDef> {
    let (id, name) = (input.bits.take_as()?, input.part()?);
    let mut def = CallDef::new(id, name, input.choice(&CALLERS)?, take_fields(input)?);
    def.reliable = input.bits.take_bit();
    if def.caller == Caller::Input {
        def.args.iter_mut().for_each(|field| field.one_off = input.bits.take_bit());
    }
    Ok(def)
}

fn put_field(out: &mut BitWriter, def: &FieldDef) {
    out.put_blob(def.name.as_bytes());
    def.when.iter().for_each(|when| put_when(out, when));
    put_kind(out, &def.kind);
    out.put_bit(def.optional);
    put_choice(out, &ROLES, def.role);
    put_default(out, def.default.as_ref());
}

fn take_fields(input: &mut Input) -> Taken<Vec<FieldDef>> {
    input.list(MAX_FIELDS, |input| {
        let (name, code) = (input.part()?, input.bits.take(KIND_BITS));
        let when = (code >= WHEN).then(|| take_when(input, code)).transpose()?;
        let code = if when.is_some() { input.bits.take(KIND_BITS) } else { code };
        Ok(FieldDef {
            name,
            when,
            kind: take_kind(input, code)?,
            optional: input.bits.take_bit(),
            role: input.choice(&ROLES)?,
            default: take_default(input)?,
            one_off: false,
        })
    })
}

fn put_when(out: &mut BitWriter, when: &When) {
    let mut head = |place| {
        out.put(WHEN + place, KIND_BITS);
        out.put_blob(when.field().as_bytes());
    };
    match when {
        When::Variant { variant, .. } => {
            head(0);
            out.put_blob(variant.as_bytes());
        }
        When::True { .. } => head(1),
        &When::Above { count, .. } => {
            head(2);
            out.put_var(count.into());
        }
    }
}

fn take_when(input: &mut Input, code: u64) -> Taken<When> {
    let field = input.name()?;
    Ok(match code - WHEN {
        0 => When::Variant { field, variant: input.name()? },
        1 => When::True { field },
        _ => When::Above { field, count: input.bits.take_as()? },
    })
}

fn put_kind(out: &mut BitWriter, kind: &FieldKind) {
    match *kind {
        FieldKind::Bool => out.put(0, KIND_BITS),
        FieldKind::Int { min, max } => {
            out.put(1, KIND_BITS);
            put_int(out, min);
            put_int(out, max);
        }
        FieldKind::Enum(ref variants) => {
            out.put(2, KIND_BITS);
            put_list(out, variants, |out, name| out.put_blob(name.as_bytes()));
        }
        FieldKind::Float(ref real) => {
            out.put(3, KIND_BITS);
            put_real(out, real);
        }
        FieldKind::Vector(ref axes) => {
            out.put(4, KIND_BITS);
            put_list(out, axes, put_real);
        }
        FieldKind::Rotation { bits } => {
            out.put(5, KIND_BITS);
            out.put_var(bits.into());
        }
        FieldKind::Text { max_len } | FieldKind::Bytes { max_len } => {
            out.put(if matches!(kind, FieldKind::Text { .. }) { 6 } else { 7 }, KIND_BITS);
            out.put_var(max_len.into());
        }
        FieldKind::Reference => out.put(8, KIND_BITS),
        FieldKind::Angle { bits } | FieldKind::Direction { bits } => {
            out.put(if matches!(kind, FieldKind::Angle { .. }) { 9 } else { 10 }, KIND_BITS);
            out.put_var(bits.into());
        }
    }
}

fn take_kind(input: &mut Input, code: u64) -> Taken<FieldKind> {
    Ok(match code {
        0 => FieldKind::Bool,
        1 => FieldKind::Int { min: take_int(input), max: take_int(input) },
        2 => FieldKind::Enum(input.list(MAX_VARIANTS, Input::name)?),
        3 => FieldKind::Float(take_real(input)?),
        4 => FieldKind::Vector(input.list(MAX_COMPONENTS, take_real)?),
        5 => FieldKind::Rotation { bits: input.bits.take_as()? },
        6 => FieldKind::Text { max_len: input.bits.take_as()? },
        7 => FieldKind::Bytes { max_len: input.bits.take_as()? },
        8 => FieldKind::Reference,
        9 => FieldKind::Angle { bits: input.bits.take_as()? },
        10 => FieldKind::Direction { bits: input.bits.take_as()? },
        _ => return Err(Malformed),
    })
}

fn put_real(out: &mut BitWriter, real: &Real) {
    match *real {
        Real::Quantized { min, max, step } => {
            out.put(0, REAL_BITS);
            [min, max, step].iter().for_each(|number| put_float(out, number));
        }
        Real::F32 => out.put(1, REAL_BITS),
        Real::F64 => out.put(2, REAL_BITS),
    }
}

fn take_real(input: &mut Input) -> Taken<Real> {
    match input.bits.take(REAL_BITS) {
        0 => {
            let [min, max, step] = std::array::from_fn(|_| take_float(input));
            Ok(Real::Quantized { min, max, step })
        }
        1 => Ok(Real::F32),
        2 => Ok(Real::F64),
        _ => Err(Malformed),
    }
}

fn put_default(out: &mut BitWriter, default: Option<&Value>) {
    match default {
        // The builder accepts no reference as a default.
        None | Some(Value::Reference(_)) => out.put(0, VALUE_BITS),
        Some(Value::None) => out.put(1, VALUE_BITS),
        Some(&Value::Bool(value)) => {
            out.put(2, VALUE_BITS);
            out.put_bit(value);
        }
        Some(&Value::Int(value)) => {
            out.put(3, VALUE_BITS);
            put_int(out, value);
        }
        Some(Value::Float(value)) => {
            out.put(4, VALUE_BITS);
            put_float(out, value);
        }
        Some(Value::Vector(values)) => {
            out.put(5, VALUE_BITS);
            put_list(out, values, put_float);
        }
        Some(Value::Text(text)) => {
            out.put(6, VALUE_BITS);
            out.put_blob(text.as_bytes());
        }
        Some(Value::Bytes(bytes)) => {
            out.put(7, VALUE_BITS);
            out.put_blob(bytes);
        }
    }
}

fn take_default(input: &mut Input) -> Taken<Option<Value>> {
    Ok(Some(match input.bits.take(VALUE_BITS) {
        0 => return Ok(None),
        1 => Value::None,
        2 => Value::Bool(input.bits.take_bit()),
        3 => Value::Int(take_int(input)),
        4 => Value::Float(take_float(input)),
        5 => Value::Vector(input.list(MAX_COMPONENTS, |input| Ok(take_float(input)))?),
        6 => Value::Text(input.bits.take_text(MAX_SHORT_BYTES as usize)?.into()),
        _ => Value::Bytes(input.bits.take_blob(MAX_SHORT_BYTES as usize)?.into()),
    }))
}

fn put_int(out: &mut BitWriter, value: i128) {
    let zigzag = (value << 1 ^ value >> 127) as u128;
    out.put_var(zigzag as u64);
    out.put_var((zigzag >> 64) as u64);
}

fn take_int(input: &mut Input) -> i128 {
    let zigzag = u128::from(input.bits.take_var()) | u128::from(input.bits.take_var()) << 64;
    (zigzag >> 1 ^ (zigzag & 1).wrapping_neg()) as i128
}

/// A round number's mantissa ends in zeros, so reversed it is small.
fn put_float(out: &mut BitWriter, value: &f64) {
    out.put_var(value.to_bits().reverse_bits());
}

fn take_float(input: &mut Input) -> f64 {
    f64::from_bits(input.bits.take_var().reverse_bits())
}
