//! A tick is bound by cache misses, so its loops prefetch memory before they need it.

use prefetch_index::prefetch_index;

const LINE_BYTES: usize = 64;
/// Past this many lines, the processor follows on by itself.
const MAX_LINES: usize = 28;

/// Prefetches the cache line in which `value` starts.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}

/// Prefetches both ends of a few items, which may be out of bounds.
#[inline(always)]
pub(crate) fn prefetch_span<T>(items: &[T], start: usize, count: usize) {
    prefetch_index(items, start);
    prefetch_index(items, (start + count).wrapping_sub(1));
}

/// Prefetches both ends of a short slice.
#[inline(always)]
pub(crate) fn prefetch_ends<T>(items: &[T]) {
    prefetch_span(items, 0, items.len());
}

/// Prefetches the first lines of a slice of small items.
#[inline]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    let step = (LINE_BYTES / size_of::<T>().max(1)).max(1);
    (0..items.len()).step_by(step).take(MAX_LINES).for_each(|index| prefetch_index(items, index));
}

/// Prefetches every line of a slice of small items.
#[inline(always)]
pub(crate) fn prefetch_lines<T>(items: &[T]) {
    let (step, mut index) = ((LINE_BYTES / size_of::<T>()).max(1), 0);
    while index < items.len() {
        prefetch_index(items, index);
        index += step;
    }
    prefetch_index(items, items.len().wrapping_sub(1));
}

/// Prefetches the lines that follow the last item of a queue.
#[inline(always)]
pub(crate) fn prefetch_after<T>(last: &T) {
    let step = (LINE_BYTES / size_of::<T>()).max(1);
    (0..3).for_each(|line| prefetch_index(std::slice::from_ref(last), 1 + line * step));
}

/// Prefetches all of a `T`, one of whose fields is `field`, at `offset` bytes.
#[inline(always)]
pub(crate) fn prefetch_around<T>(field: &u64, offset: usize) {
    for byte in (0..size_of::<T>()).step_by(LINE_BYTES) {
        // A prefetch reads nothing, so its index may be out of bounds.
        prefetch_index(std::slice::from_ref(field), (byte / 8).wrapping_sub(offset / 8));
    }
}

/// Whether two short runs of words, of equal length, differ.
#[inline(always)]
pub(crate) fn words_differ(a: &[u32], b: &[u32]) -> bool {
    #[inline(always)]
    fn both_ends<const N: usize>(a: &[u32], b: &[u32]) -> bool {
        a.first_chunk::<N>() != b.first_chunk() || a.last_chunk::<N>() != b.last_chunk()
    }
    match a.len() {
        8..=16 => both_ends::<8>(a, b),
        4..8 => both_ends::<4>(a, b),
        2..4 => both_ends::<2>(a, b),
        _ => a.iter().zip(b).any(|(a, b)| a != b),
    }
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
