//! A connection's state has left the cache by the time of its next packet, so loops prefetch it.

use prefetch_index::prefetch_index;

const LINE_BYTES: usize = 64;

/// Prefetches every cache line of a value.
#[inline]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    // A prefetch reads nothing, so its index may be out of bounds.
    let nothing: &[u8] = &[];
    let first = std::ptr::from_ref(value).addr().wrapping_sub(nothing.as_ptr().addr());
    for offset in (0..size_of_val(value) + LINE_BYTES - 1).step_by(LINE_BYTES) {
        prefetch_index(nothing, first.wrapping_add(offset));
    }
}
