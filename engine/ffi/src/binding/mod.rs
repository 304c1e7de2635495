//! Bindings: the user's own structs as the values of nodes, elements and calls.

pub(crate) mod batch;
pub mod key;
pub mod members;
mod plain;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use members::SgMember;
pub(crate) use plain::Plain;
use plain::{Form, Numbers, Step};
use syncgrove::{
    Call, Caller, Collection, Content, Error, FieldDef, FieldKind, Input, Node, NodeDef, NodeId,
    ObjectId, ObjectType, TypeDef,
};

use crate::memory::{check_array, give, null, required, settings_array};
use crate::schema::SgSchema;
use crate::status::SgStatus::{self, SG_INVALID, SG_NO_SUCH_CALL, SG_NO_SUCH_NODE, SG_NO_VALUE};
use crate::status::{Outcome, free, guard};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    Node,
    Collection,
    Call,
    Input,
}

/// Ties a struct of yours to one node, collection, call or input of one type. It never changes.
pub struct SgBinding {
    pub(crate) object_type: ObjectType,
    pub(crate) sort: Sort,
    pub(crate) id: u16,
    /// Of a map whose keys are no `u64`.
    key: Option<FieldKind>,
    /// One for each field, in the schema's order.
    steps: Vec<Step>,
    /// Where the last member ends.
    extent: usize,
    has_strings: bool,
    /// Whether its struct can be written as `Numbers`.
    is_numbers: bool,
}

impl SgBinding {
    fn new(
        (object_type, sort, id): (ObjectType, Sort, u16),
        (name, key, fields): (&str, Option<FieldKind>, &[FieldDef]),
        members: &[SgMember],
    ) -> Outcome<Box<Self>> {
        let mut by_field = vec![Vec::new(); fields.len()];
        for member in members {
            let field = member.field.get("field")?;
            let index = fields.iter().position(|def| def.name == field).ok_or_else(|| {
                let names: Vec<_> = fields.iter().map(|def| &def.name).collect();
                SG_INVALID.because(format!("`{name}` has no field `{field}`: it has {names:?}"))
            })?;
            let fits = member.offset.saturating_add(member.bytes) <= isize::MAX as usize;
            if !fits || member.bytes == 0 || member.reserved != 0 {
                return Err(SG_INVALID.because(format!("the SgMember of `{field}` is malformed")));
            }
            by_field[index].push(member);
        }
        let steps = fields.iter().zip(by_field).map(|(field, members)| {
            members::step(fields, field, members)
                .map_err(|cause| SG_INVALID.because(format!("`{name}.{}` {cause}", field.name)))
        });
        let steps = steps.collect::<Outcome<Vec<_>>>()?;
        let is_string = |step: &Step| matches!(step.form, Form::Text { .. } | Form::Bytes { .. });
        let extent = members.iter().map(|member| member.offset + member.bytes).max().unwrap_or(0);
        let has_strings = steps.iter().any(is_string);
        let is_numbers = steps
            .iter()
            .all(|step| step.form.is_number() && step.present.is_none() && step.selector.is_none());
        Ok(Box::new(Self { object_type, sort, id, key, steps, extent, has_strings, is_numbers }))
    }

    /// The binding, if it is of this sort.
    pub(crate) fn of(binding: Option<&Self>, sort: Sort) -> Outcome<&Self> {
        match (required(binding, "binding")?, sort) {
            (binding, _) if binding.sort == sort => Ok(binding),
            (_, Sort::Node) => Err(SG_NO_SUCH_NODE.because("the binding is not of a data node")),
            (_, Sort::Collection) => {
                Err(SG_NO_SUCH_NODE.because("the binding is not of a list or a map"))
            }
            (_, Sort::Call) => Err(SG_NO_SUCH_CALL.because("the binding is not of a call")),
            (_, Sort::Input) => Err(SG_NO_SUCH_CALL.because("the binding is not of an input")),
        }
    }

    /// Fails unless the object exists with the binding's type. Ids are unique only within a type.
    #[inline]
    pub(crate) fn check(&self, object: ObjectId, found: Option<ObjectType>) -> Result<(), Error> {
        match found {
            Some(found) if found == self.object_type => Ok(()),
            Some(_) if matches!(self.sort, Sort::Call | Sort::Input) => {
                Err(Error::NoSuchCall(self.id))
            }
            Some(_) => Err(Error::NoSuchNode(NodeId(self.id))),
            None => Err(Error::NoSuchObject(object)),
        }
    }

    #[inline]
    pub(crate) fn node(&self) -> Node<Plain> {
        Node::new(self.id)
    }

    pub(crate) fn collection(&self) -> Collection<Plain> {
        Collection::new(self.id)
    }

    pub(crate) fn call(&self) -> Call<Plain> {
        Call::new(self.id)
    }

    pub(crate) fn input(&self) -> Input<Plain> {
        Input::new(self.id)
    }

    /// A struct to write from.
    ///
    /// # Safety
    /// `value` is null or the bound struct. It and the binding last while the result is used.
    pub(crate) unsafe fn source(&self, value: *const c_void) -> Outcome<Plain> {
        // SAFETY: the caller vouches for the struct, which is never filled.
        let plain = unsafe { self.plain(value.cast_mut()) }?;
        Ok(self.checked(plain)?)
    }

    /// An array of structs to write from.
    ///
    /// # Safety
    /// As for [`Self::source`], with `count` structs that are `stride` bytes apart.
    pub(crate) unsafe fn sources(
        &self,
        first: *const c_void,
        stride: usize,
        count: usize,
    ) -> Outcome<Vec<Plain>> {
        if self.extent > 0 {
            check_array(first, stride, count, "values")?;
        }
        if stride < self.extent {
            return Err(SG_INVALID.because("a stride is less than the size of its items"));
        }
        // SAFETY: the caller vouches for each struct.
        (0..count)
            .map(|index| unsafe {
                self.source(first.wrapping_byte_add(index.wrapping_mul(stride)))
            })
            .collect()
    }

    /// Runs one of the engine's reads so that it fills a struct.
    ///
    /// # Safety
    /// `value` is null or the bound struct, and is writable.
    pub(crate) unsafe fn read_into(
        &self,
        value: *mut c_void,
        read: impl FnOnce() -> Option<Plain>,
    ) -> Outcome {
        // SAFETY: the caller vouches for the struct.
        unsafe { self.plain(value) }?.fill(read)
    }

    /// # Safety
    /// As for [`Self::source`].
    unsafe fn plain(&self, value: *mut c_void) -> Outcome<Plain> {
        if value.is_null() && self.extent > 0 {
            return Err(null("value"));
        }
        // SAFETY: the caller vouches for the struct.
        Ok(unsafe { Plain::new(&self.steps, value.cast()) })
    }

    #[inline]
    fn checked(&self, plain: Plain) -> Result<Plain, Error> {
        if self.has_strings { plain.check_strings().map(|()| plain) } else { Ok(plain) }
    }
}

/// Fails if a read found nothing.
#[inline]
pub(crate) fn some_value<T>(read: Option<T>) -> Outcome<T> {
    read.ok_or_else(|| SG_NO_VALUE.because("there is no such value to read"))
}

fn find_node(nodes: &[NodeDef], id: NodeId) -> Option<(Sort, &NodeDef, &[FieldDef])> {
    nodes.iter().find_map(|node| match &node.content {
        Content::Parent(children) => find_node(children, id),
        _ if node.id != id => None,
        Content::Data(fields) => Some((Sort::Node, node, &**fields)),
        Content::List { element, .. } | Content::Map { element, .. } => {
            Some((Sort::Collection, node, &**element))
        }
        _ => None,
    })
}

fn find_type(schema: Option<&SgSchema>, id: u16) -> Outcome<&TypeDef> {
    let found = required(schema, "schema")?.0.types().iter().find(|def| def.id.0 == id);
    Ok(found.ok_or(Error::NoSuchType(ObjectType(id)))?)
}

/// Binds your struct to a data node, or to the elements of a list or a map. Every field needs a
/// member, in any order; the struct's other members are never touched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_bind_node(
    schema: Option<&SgSchema>,
    object_type: u16,
    node: u16,
    members: *const SgMember,
    count: usize,
    out: Option<&mut MaybeUninit<Box<SgBinding>>>,
) -> SgStatus {
    guard(|| {
        let (def, id) = (find_type(schema, object_type)?, NodeId(node));
        let (sort, own, fields) = find_node(&def.nodes, id).ok_or(Error::NoSuchNode(id))?;
        // SAFETY: the contract covers the array.
        let members = unsafe { settings_array(members, count, "members") }?;
        give(out, || {
            SgBinding::new((def.id, sort, node), (&own.name, own.key.clone(), fields), &members)
        })
    })
}

/// Binds your struct to the arguments of a call, or to an input. With no fields, the struct may be
/// a null pointer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_bind_call(
    schema: Option<&SgSchema>,
    object_type: u16,
    call: u16,
    members: *const SgMember,
    count: usize,
    out: Option<&mut MaybeUninit<Box<SgBinding>>>,
) -> SgStatus {
    guard(|| {
        let def = find_type(schema, object_type)?;
        let own = def.calls.iter().find(|own| own.id == call).ok_or(Error::NoSuchCall(call))?;
        // SAFETY: the contract covers the array.
        let members = unsafe { settings_array(members, count, "members") }?;
        let sort = if own.caller == Caller::Input { Sort::Input } else { Sort::Call };
        give(out, || SgBinding::new((def.id, sort, call), (&own.name, None, &own.args), &members))
    })
}

/// Frees a binding.
#[unsafe(no_mangle)]
pub extern "C" fn sg_binding_free(binding: Option<Box<SgBinding>>) {
    free(binding);
}
