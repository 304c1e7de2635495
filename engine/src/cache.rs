//! A tick is bound by cache misses, so its loops ask for memory before they need it.

use prefetch_index::prefetch_index;

const LINE_BYTES: usize = 64;
/// Past this many lines, the processor follows on by itself.
const MAX_LINES: usize = 16;

/// Asks for the cache line in which `value` starts.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}

/// Asks for both ends of a short slice.
#[inline(always)]
pub(crate) fn prefetch_ends<T>(items: &[T]) {
    prefetch_index(items, 0);
    prefetch_index(items, items.len().wrapping_sub(1));
}

/// Asks for the first lines of a slice of small items.
#[inline]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    let step = (LINE_BYTES / size_of::<T>().max(1)).max(1);
    (0..items.len()).step_by(step).take(MAX_LINES).for_each(|index| prefetch_index(items, index));
}

/// `copy_from_slice` without the call, for the few words of a node.
#[inline(always)]
pub(crate) fn copy_words(to: &mut [u32], from: &[u32]) {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u32], from: &[u32]) {
        let rest = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[rest..][..N].copy_from_slice(&from[rest..][..N]);
    }
    assert_eq!(to.len(), from.len());
    match from.len() {
        8..=16 => both_ends::<8>(to, from),
        4..8 => both_ends::<4>(to, from),
        2..4 => both_ends::<2>(to, from),
        _ => to.copy_from_slice(from),
    }
}
