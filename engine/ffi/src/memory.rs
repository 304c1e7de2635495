//! Reading and filling C's memory.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::{any, ptr, slice};

use crate::status::SgStatus::{SG_INVALID, SG_NULL_POINTER, SG_SHORT_BUFFER};
use crate::status::{Failure, Outcome};

#[cold]
pub(crate) fn null(name: &str) -> Failure {
    SG_NULL_POINTER.because(format!("`{name}` is null"))
}

#[inline]
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Outcome<T> {
    pointer.ok_or_else(|| null(name))
}

/// Makes a result only if there is a place for it, so that a failed call has changed nothing.
pub(crate) fn give<T>(
    out: Option<&mut MaybeUninit<T>>,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    required(out, "out")?.write(make()?);
    Ok(())
}

/// UTF-8 text that ends in NUL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgText(*const c_char);

impl From<&'static CStr> for SgText {
    fn from(text: &'static CStr) -> Self {
        Self(text.as_ptr())
    }
}

impl SgText {
    pub(crate) const NULL: Self = Self(ptr::null());

    pub(crate) fn optional(&self, name: &str) -> Outcome<Option<&str>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the text is static, or C made it under the contract, for the length of this call.
        let text = unsafe { CStr::from_ptr(self.0) }.to_str();
        text.map(Some)
            .map_err(|error| SG_INVALID.because(format!("`{name}` is not UTF-8: {error}")))
    }

    pub(crate) fn get(&self, name: &str) -> Outcome<&str> {
        required(self.optional(name)?, name)
    }
}

/// Fails unless `count` items, `stride` bytes apart, can be at `first`.
pub(crate) fn check_array<T>(first: *const T, stride: usize, count: usize, name: &str) -> Outcome {
    if count > 0 && first.is_null() {
        return Err(null(name));
    }
    match stride.max(1).checked_mul(count) {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(()),
        _ => Err(SG_INVALID.because(format!("`{name}` cannot have {count} items"))),
    }
}

/// # Safety
/// `first` is null, or points to `count` items that last for `'a`.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    check_array(first, size_of::<T>(), count, name)?;
    // SAFETY: it is not null, and the caller vouches for the rest.
    Ok(if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } })
}

/// Reads a settings struct of an older or a newer header. What it lacks is zero.
///
/// # Safety
/// `T` starts with its size as a `usize`, and is valid when all zero. `settings` is null, or points
/// to that many bytes.
pub(crate) unsafe fn settings<T>(settings: *const T) -> Outcome<T> {
    // SAFETY: the caller vouches for the size, and for `T`.
    unsafe {
        match settings.is_null() {
            true => Ok(MaybeUninit::zeroed().assume_init()),
            false => read_sized(settings, settings.cast::<usize>().read()),
        }
    }
}

/// # Safety
/// As for [`settings`], with `count` structs that all have the size of the first, and that last
/// while the iterator is used.
pub(crate) unsafe fn settings_iter<T>(
    first: *const T,
    count: usize,
    name: &str,
) -> Outcome<impl Iterator<Item = Outcome<T>>> {
    check_array(first, size_of::<usize>(), count, name)?;
    // SAFETY: the closure runs only if there is a first struct, and stays within the array.
    let read = move |index: usize| unsafe {
        let size = first.cast::<usize>().read();
        read_sized(first.byte_add(index * size), size)
    };
    Ok((0..count).map(read))
}

/// # Safety
/// As for [`settings_iter`].
pub(crate) unsafe fn settings_array<T>(
    first: *const T,
    count: usize,
    name: &str,
) -> Outcome<Vec<T>> {
    // SAFETY: the caller vouches for the array.
    unsafe { settings_iter(first, count, name) }?.collect()
}

/// # Safety
/// `T` is valid when all zero, and `from` points to `size` bytes.
unsafe fn read_sized<T>(from: *const T, size: usize) -> Outcome<T> {
    check_size::<T>(size)?;
    let (mut own, known) = (MaybeUninit::<T>::zeroed(), size.min(size_of::<T>()));
    // SAFETY: `known` bytes are within both structs, and the rest is within the caller's.
    let (own, unknown) = unsafe {
        ptr::copy_nonoverlapping(from.cast::<u8>(), own.as_mut_ptr().cast(), known);
        (own.assume_init(), slice::from_raw_parts(from.cast::<u8>().add(known), size - known))
    };
    refuse_unknown::<T>(unknown.iter().any(|&byte| byte != 0)).map(|()| own)
}

/// On 32-bit targets a `reserved` member lies where earlier headers may have padding.
pub(crate) fn check_reserved<T>(reserved: usize) -> Outcome {
    refuse_unknown::<T>(reserved != 0 && cfg!(target_pointer_width = "64"))
}

fn refuse_unknown<T>(is_set: bool) -> Outcome {
    match is_set {
        false => Ok(()),
        true => Err(SG_INVALID
            .because(format!("the {} has settings that need a newer library", c_name::<T>()))),
    }
}

/// Far above any struct's size, and low enough to catch most sizes that were never set.
const MAX_STRUCT_BYTES: usize = 4096;

fn check_size<T>(size: usize) -> Outcome {
    // On a 32-bit target, a struct's alignment can rise when it gains its first 64-bit member.
    let alignment = align_of::<T>().min(align_of::<usize>());
    if (1..=MAX_STRUCT_BYTES).contains(&size) && size.is_multiple_of(alignment) {
        return Ok(());
    }
    Err(SG_INVALID.because(format!("the size is {size}: set it to sizeof({})", c_name::<T>())))
}

fn c_name<T>() -> &'static str {
    any::type_name::<T>().rsplit(':').next().unwrap_or_default()
}

/// The caller's array of results, whose struct may be of an older or a newer header.
pub(crate) struct Results<T> {
    first: *mut T,
    size: usize,
    pub capacity: usize,
}

impl<T: Copy> Results<T> {
    /// # Safety
    /// `first` is null, or has room for `capacity` items of `size` bytes while this lasts.
    pub unsafe fn new(first: *mut T, size: usize, capacity: usize) -> Outcome<Self> {
        check_size::<T>(size)?;
        check_array(first, size, capacity, "out")?;
        Ok(Self { first, size, capacity })
    }

    pub fn put(&mut self, index: usize, result: T) {
        assert!(index < self.capacity);
        let known = self.size.min(size_of::<T>());
        // SAFETY: the item is within the array, and `known` bytes are within both structs.
        unsafe {
            let to = self.first.byte_add(index * self.size).cast::<u8>();
            ptr::copy_nonoverlapping(ptr::from_ref(&result).cast(), to, known);
            to.add(known).write_bytes(0, self.size - known);
        }
    }
}

/// Fills one result struct.
///
/// # Safety
/// `out` is null, or has room for `size` bytes.
pub(crate) unsafe fn fill<T: Copy>(out: *mut T, size: usize, result: T) -> Outcome {
    // SAFETY: the caller vouches for the room.
    unsafe { Results::new(out, size, 1) }.map(|mut out| out.put(0, result))
}

/// Fills a list as the header describes it.
///
/// # Safety
/// `out` is null, or has room for `capacity` items of `size` bytes.
pub(crate) unsafe fn list_sized<T: Copy>(
    (out, size, capacity): (*mut T, usize, usize),
    count: Option<&mut MaybeUninit<usize>>,
    mut items: impl Iterator<Item = T>,
) -> Outcome {
    // SAFETY: the caller vouches for the room.
    let mut results = unsafe { Results::new(out, size, capacity) }?;
    let count = required(count, "count")?;
    let fitting = items.by_ref().take(capacity).fold(0, |index, item| {
        results.put(index, item);
        index + 1
    });
    match *count.write(fitting + items.count()) {
        needed if needed > capacity && !out.is_null() => Err(SG_SHORT_BUFFER
            .because(format!("the buffer has room for {capacity}, and {needed} are needed"))),
        _ => Ok(()),
    }
}

/// Fills a list of numbers.
///
/// # Safety
/// `out` is null, or has room for `capacity` items.
pub(crate) unsafe fn list<T: Copy>(
    out: *mut T,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
    items: impl Iterator<Item = T>,
) -> Outcome {
    // SAFETY: the caller vouches for the room.
    unsafe { list_sized((out, size_of::<T>(), capacity), count, items) }
}

/// Fills a list with the characters of a text, with a NUL as the last.
///
/// # Safety
/// As for [`list`].
pub(crate) unsafe fn list_text(
    (out, capacity, count): (*mut c_char, usize, Option<&mut MaybeUninit<usize>>),
    text: &str,
) -> Outcome {
    // SAFETY: the caller vouches for the room.
    unsafe { list(out, capacity, count, characters(text)) }
}

/// Points C to items that a handle keeps. They are made only if there is a place for the result.
pub(crate) fn lend<'a, T: 'a>(
    out: Option<&mut MaybeUninit<*const T>>,
    count: Option<&mut MaybeUninit<usize>>,
    make: impl FnOnce() -> Outcome<&'a [T]>,
) -> Outcome {
    let (out, count) = (required(out, "out")?, required(count, "count")?);
    let items = make()?;
    out.write(items.as_ptr());
    count.write(items.len());
    Ok(())
}

/// The characters of C's text, with its NUL.
pub(crate) fn characters(text: &str) -> impl Iterator<Item = c_char> {
    text.bytes().chain([0]).map(|byte| byte as c_char)
}
