//! Objects with their structs, one or many.

use std::ffi::c_void;

use syncgrove::{Client, Error, Node, ObjectId, ObjectType, Server, Writer};

use super::{Numbers, Plain, SgBinding, Sort};
use crate::ids::{SgObject, to_object};
use crate::memory::check_array;
use crate::status::SgStatus::{SG_INVALID, SG_SHORT_BUFFER};
use crate::status::{Failure, Outcome};

/// A server, a client or a writer.
pub(crate) trait End {
    fn type_of(&self, object: ObjectId) -> Option<ObjectType>;

    fn find(&self, object: SgObject) -> Outcome<(ObjectId, ObjectType)> {
        let object = to_object(object);
        Ok((object, self.type_of(object).ok_or(Error::NoSuchObject(object))?))
    }

    /// The binding and the object, if the one is of this sort and applies to the other.
    fn target<'a>(
        &self,
        binding: Option<&'a SgBinding>,
        sort: Sort,
        object: SgObject,
    ) -> Outcome<(&'a SgBinding, ObjectId)> {
        let (binding, object) = (SgBinding::of(binding, sort)?, to_object(object));
        binding.check(object, self.type_of(object))?;
        Ok((binding, object))
    }

    fn node_or_collection<'a>(
        &self,
        binding: Option<&'a SgBinding>,
        object: SgObject,
    ) -> Outcome<(&'a SgBinding, ObjectId)> {
        let is_collection = binding.is_some_and(|own| own.sort == Sort::Collection);
        self.target(binding, if is_collection { Sort::Collection } else { Sort::Node }, object)
    }
}

impl End for Server {
    #[inline]
    fn type_of(&self, object: ObjectId) -> Option<ObjectType> {
        self.object_type(object)
    }
}

impl End for Client {
    #[inline]
    fn type_of(&self, object: ObjectId) -> Option<ObjectType> {
        self.object_type(object)
    }
}

impl End for Writer<'_> {
    #[inline]
    fn type_of(&self, object: ObjectId) -> Option<ObjectType> {
        self.object_type(object)
    }
}

#[cold]
#[inline(never)]
fn refuse(binding: &SgBinding, object: ObjectId, found: Option<ObjectType>) -> Result<(), Error> {
    binding.check(object, found)
}

/// Two arrays in C's memory, each as its first item and its stride in bytes.
pub(crate) struct Batch<'a> {
    pub binding: &'a SgBinding,
    objects: (*const SgObject, usize),
    values: (*const c_void, usize),
    count: usize,
}

// SAFETY: threads share a batch only to write from it, which reads C's memory and never changes it.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// # Safety
    /// Each array is null, or has `count` items that last for `'a`. The values are the bound
    /// struct, and are writable if they are to be filled.
    pub unsafe fn new(
        binding: Option<&'a SgBinding>,
        objects: (*const SgObject, usize),
        values: (*const c_void, usize),
        count: usize,
    ) -> Outcome<Self> {
        let binding = SgBinding::of(binding, Sort::Node)?;
        check_array(objects.0, objects.1, count, "objects")?;
        check_array(values.0, values.1, count, "values")?;
        if objects.1 < size_of::<SgObject>() || values.1 < binding.extent {
            return Err(SG_INVALID.because("a stride is less than the size of its items"));
        }
        Ok(Self { binding, objects, values, count })
    }

    #[inline(always)]
    fn item(&self, index: usize) -> (ObjectId, Plain) {
        assert!(index < self.count);
        // SAFETY: the item is within both arrays, by the promise made to `new`.
        unsafe {
            let object = self.objects.0.byte_add(index * self.objects.1).read_unaligned();
            let value = self.values.0.byte_add(index * self.values.1);
            (to_object(object), Plain::new(&self.binding.steps, value.cast_mut().cast()))
        }
    }

    /// An item to write, if its object has the binding's type.
    #[inline(always)]
    pub fn source(
        &self,
        index: usize,
        type_of: impl FnOnce(ObjectId) -> Option<ObjectType>,
    ) -> Result<(ObjectId, Plain), Error> {
        let (object, value) = self.item(index);
        self.binding.check(object, type_of(object))?;
        Ok((object, self.binding.checked(value)?))
    }

    /// Writes every item on the server's threads. `indices` counts from 0, for each item.
    pub fn write(&self, server: &mut Server, indices: &[usize]) -> Result<(), Error> {
        let binding = self.binding;
        if !binding.is_numbers {
            return server.write_each(indices, |writer, &index| self.write_item(writer, index));
        }
        let (node, object_type) = (Node::new(binding.id), Some(binding.object_type));
        server.write_each(indices, move |writer, &index| {
            let (object, value) = self.item(index);
            match writer.object_type(object) {
                found if found == object_type => writer.set(object, node, Numbers(value)),
                found => refuse(binding, object, found),
            }
        })
    }

    #[inline(always)]
    pub fn write_item(&self, writer: &mut Writer, index: usize) -> Result<(), Error> {
        let (object, value) = self.source(index, |object| writer.object_type(object))?;
        writer.set(object, self.binding.node(), value)
    }

    /// Fills every item that `read` finds, and returns the first failure that `found` cannot tell.
    ///
    /// # Safety
    /// `found` is null, or has room for a flag for each item.
    #[inline]
    pub unsafe fn fill(
        &self,
        end: &impl End,
        found: *mut bool,
        read: impl Fn(ObjectId) -> Option<Plain>,
    ) -> Outcome {
        let mut first = Ok(());
        for index in 0..self.count {
            let (object, value) = self.item(index);
            let checked = self.binding.check(object, end.type_of(object)).map_err(Failure::from);
            let filled = checked.and_then(|()| value.fill(|| read(object)));
            if !found.is_null() {
                // SAFETY: the caller vouches for the room.
                unsafe { found.add(index).write(filled.is_ok()) };
            }
            if found.is_null() || matches!(filled, Err(Failure::Own(SG_SHORT_BUFFER, _))) {
                first = first.and(filled);
            }
        }
        first
    }
}
