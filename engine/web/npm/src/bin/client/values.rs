//! Converts between the engine's flat values and JavaScript's nested ones.

use std::cell::RefCell;
use std::num::NonZeroU64;

use js_sys::{Array, Object, Reflect, Uint8Array};
use rustc_hash::FxHashMap;
use syncgrove::{FieldDef, FieldKind, ObjectId, Value};
use syncgrove_npm::catalog::Fields;
use syncgrove_npm::shape::{Shape, is_big};
use syncgrove_npm::typescript::variants;
use wasm_bindgen::prelude::*;

/// A string that comes again and again, which is not worth decoding each time. The schema bounds them.
pub fn name(text: &str) -> JsValue {
    thread_local!(static NAMES: RefCell<FxHashMap<Box<str>, JsValue>> = RefCell::default());
    NAMES.with_borrow_mut(|names| match names.get(text) {
        Some(known) => known.clone(),
        None => names.entry(text.into()).or_insert(text.into()).clone(),
    })
}

#[inline(never)]
pub fn set(record: &JsValue, key: &str, value: &JsValue) {
    _ = Reflect::set(record, &name(key), value);
}

#[inline(never)]
pub fn record(members: &[(&str, JsValue)]) -> JsValue {
    let record = Object::new().into();
    members.iter().for_each(|(key, value)| set(&record, key, value));
    record
}

pub fn array(items: impl IntoIterator<Item = JsValue>) -> JsValue {
    Array::from_iter(items).into()
}

pub fn bits(object: ObjectId) -> u64 {
    object.to_bits().get()
}

/// No object has the id 0, and none is the placeholder.
pub fn object(bits: u64) -> ObjectId {
    NonZeroU64::new(bits).map_or(ObjectId::PLACEHOLDER, ObjectId::from_bits)
}

pub fn field_to_js(def: &FieldDef, value: &Value) -> JsValue {
    match value {
        &Value::Bool(value) => value.into(),
        &Value::Int(value) if is_big(&def.kind) => value.into(),
        &Value::Int(value) => match variants(def).get(value as usize) {
            Some(variant) => name(variant),
            None => (value as i64 as f64).into(),
        },
        &Value::Float(value) => value.into(),
        Value::Vector(values) => array(values.iter().map(|&value| value.into())),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => Uint8Array::from(&bytes[..]).into(),
        &Value::Reference(target) => bits(target).into(),
        _ => JsValue::NULL,
    }
}

/// `undefined` if there is no value.
pub fn to_js(fields: &Fields, values: Option<Vec<Value>>) -> JsValue {
    values.map_or(JsValue::UNDEFINED, |values| nest(&fields.shape, &fields.defs, &values))
}

fn nest(shape: &Shape, defs: &[FieldDef], values: &[Value]) -> JsValue {
    let inner = |shape| nest(shape, defs, values);
    let selected = |at: usize| match values[at] {
        Value::Int(value) => Some(value as usize),
        _ => None,
    };
    match shape {
        &Shape::Field(at) => field_to_js(&defs[at], &values[at]),
        Shape::Record(members) => {
            let out = record(&[]);
            members.iter().for_each(|(key, own)| set(&out, key, &inner(own)));
            out
        }
        Shape::Tuple(members) => array(members.iter().map(inner)),
        Shape::Choice(at, shapes) => match selected(*at).and_then(|index| shapes.get(index)) {
            Some(shape) => {
                let kind = ("kind", field_to_js(&defs[*at], &values[*at]));
                match shape {
                    Shape::Empty => record(&[kind]),
                    _ => record(&[kind, ("value", inner(shape))]),
                }
            }
            None => JsValue::NULL,
        },
        Shape::Maybe(at, shape) if values[*at] == Value::Bool(true) => inner(shape),
        Shape::List(at, shapes) => {
            let element = |index| shapes.get(index).map_or(JsValue::NULL, inner);
            array((0..selected(*at).unwrap_or(0)).map(element))
        }
        Shape::Empty | Shape::Maybe(..) => JsValue::NULL,
    }
}

/// An error says where in the value the mistake is, and what belongs there.
pub fn from_js(fields: &Fields, value: &JsValue) -> Result<Vec<Value>, String> {
    let mut values = vec![Value::None; fields.defs.len()];
    flatten(&fields.shape, &fields.defs, value, &mut values).map(|()| values)
}

fn flatten(
    shape: &Shape,
    defs: &[FieldDef],
    value: &JsValue,
    out: &mut [Value],
) -> Result<(), String> {
    let member = |key: &str| Reflect::get(value, &name(key)).or(Err(" must be an object"));
    let elements = |shapes: &[Shape], least: usize, out: &mut [Value]| {
        let (most, fits) = (shapes.len(), least..=shapes.len());
        let given = value.dyn_ref::<Array>().filter(|own| fits.contains(&(own.length() as usize)));
        let bound = if least < most { "at most " } else { "" };
        let given = given.ok_or_else(|| format!(" must be an array of {bound}{most}"))?;
        for (index, (shape, element)) in shapes.iter().zip(given.iter()).enumerate() {
            flatten(shape, defs, &element, out).map_err(|cause| format!("[{index}]{cause}"))?;
        }
        Ok::<_, String>(given.length())
    };
    match shape {
        Shape::Empty => {}
        &Shape::Field(at) => out[at] = field_from_js(&defs[at], value)?,
        Shape::Record(members) => {
            for (name, shape) in members {
                flatten(shape, defs, &member(name)?, out).map_err(|own| format!(".{name}{own}"))?;
            }
        }
        Shape::Tuple(shapes) => _ = elements(shapes, shapes.len(), out)?,
        Shape::Choice(at, _) if defs[*at].optional && value.is_null() => {}
        Shape::Choice(at, shapes) => {
            let kind = field_from_js(&defs[*at], &member("kind")?);
            out[*at] = kind.map_err(|cause| format!(".kind{cause}"))?;
            if let Value::Int(index) = out[*at] {
                flatten(&shapes[index as usize], defs, &member("value")?, out)
                    .map_err(|cause| format!(".value{cause}"))?;
            }
        }
        Shape::Maybe(at, shape) => {
            out[*at] = Value::Bool(!value.is_null());
            if !value.is_null() {
                flatten(shape, defs, value, out)?;
            }
        }
        Shape::List(at, shapes) => out[*at] = elements(shapes, 0, out)?.into(),
    }
    Ok(())
}

fn field_from_js(def: &FieldDef, value: &JsValue) -> Result<Value, String> {
    if value.is_null() && (def.optional || def.kind == FieldKind::Reference) {
        return Ok(Value::None);
    }
    // A typed array will do too.
    let numbers = |count: usize| {
        let number = |at| Reflect::get_u32(value, at).ok()?.as_f64();
        let all = (0..count as u32).map(number).collect::<Option<_>>();
        let exact = all.filter(|_| number(count as u32).is_none());
        exact.map(Value::Vector).ok_or_else(|| format!(" must be an array of {count} numbers"))
    };
    let (converted, wanted) = match &def.kind {
        FieldKind::Bool => (value.as_bool().map(Value::Bool), "a boolean"),
        FieldKind::Int { .. } => {
            let whole = value.as_f64().filter(|own| own.fract() == 0.0).map(|own| own as i128);
            (whole.or_else(|| i128::try_from(value.clone()).ok()).map(Value::Int), "an integer")
        }
        FieldKind::Enum(variants) => {
            let name = value.as_string();
            let index = variants.iter().position(|own| Some(own) == name.as_ref());
            let wanted = || format!(" must be one of {}", variants.join(", "));
            return index.map(Value::from).ok_or_else(wanted);
        }
        FieldKind::Vector(axes) => return numbers(axes.len()),
        FieldKind::Direction { .. } => return numbers(3),
        FieldKind::Rotation { .. } => return numbers(4),
        &FieldKind::Text { max_len }
            if value.as_string().is_some_and(|own| own.len() > max_len as usize) =>
        {
            return Err(format!(" must have at most {max_len} bytes"));
        }
        FieldKind::Text { .. } => (value.as_string().map(Value::Text), "a string"),
        FieldKind::Bytes { .. } => {
            (value.dyn_ref().map(Uint8Array::to_vec).map(Value::Bytes), "a Uint8Array")
        }
        FieldKind::Reference => {
            (u64::try_from(value.clone()).ok().map(object).map(Value::Reference), "an object's id")
        }
        _ => (value.as_f64().map(Value::Float), "a number"),
    };
    converted.ok_or_else(|| format!(" must be {wanted}"))
}
