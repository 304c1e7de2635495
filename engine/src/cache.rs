//! A tick is bound by cache misses, so its loops prefetch memory before they need it.
//!
//! A core can wait for about 64 lines at once, and drops the prefetches beyond. So no loop asks for
//! all its memory at its start: it keeps a fixed lead.

use arrayvec::ArrayVec;
use prefetch_index::prefetch_index;

const LINE_BYTES: usize = 64;
/// Past this many lines, the processor follows on by itself.
const MAX_LINES: usize = 28;
const SPAN_BYTES: usize = 4 * LINE_BYTES;
const MAX_SPANS: usize = 512;

/// Prefetches the cache line in which `value` starts.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_index(std::slice::from_ref(value), 0);
}

/// Prefetches both ends of a few items, which may be out of bounds.
#[inline(always)]
pub(crate) fn prefetch_span<T>(items: &[T], start: usize, count: usize) {
    prefetch_index(items, start);
    prefetch_index(items, start.wrapping_add(count).wrapping_sub(1));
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

/// Prefetches every line of a value.
#[inline(always)]
pub(crate) fn prefetch_lines_of<T>(value: &T) {
    let first = std::ptr::from_ref(value).addr();
    (0..size_of::<T>()).step_by(LINE_BYTES).for_each(|offset| prefetch_address(first + offset));
}

/// Prefetches the two lines that are `offset` bytes from `value`.
#[inline(always)]
pub(crate) fn prefetch_beside<T: ?Sized>(value: &T, offset: isize) {
    let address = std::ptr::from_ref(value).addr().wrapping_add_signed(offset);
    prefetch_address(address);
    prefetch_address(address.wrapping_add(LINE_BYTES));
}

#[inline(always)]
fn prefetch_address(address: usize) {
    // A prefetch reads nothing, so its index may be out of bounds.
    let nothing: &[u8] = &[];
    prefetch_index(nothing, address.wrapping_sub(nothing.as_ptr().addr()));
}

/// Memory to prefetch a little at a time, in the order in which it will be used.
#[derive(Default)]
pub(crate) struct Lookahead {
    /// The addresses of the first and the last byte of each.
    spans: ArrayVec<[usize; 2], MAX_SPANS>,
    issued: usize,
    /// Below zero, the lines that were prefetched beyond what was asked.
    credit: isize,
}

impl Lookahead {
    /// The lines that can be on their way at once.
    pub const DEPTH: usize = 36;

    /// The lines that `value` counts for.
    #[inline(always)]
    pub fn lines_of<T: ?Sized>(value: &T) -> usize {
        size_of_val(value).div_ceil(LINE_BYTES)
    }

    #[inline(always)]
    pub fn add<T: ?Sized>(&mut self, value: &T) {
        self.add_bytes(std::ptr::from_ref(value).addr(), size_of_val(value));
    }

    /// Adds the places of the `count` items that will follow `last` in its queue.
    #[inline(always)]
    pub fn add_after<T>(&mut self, last: &T, count: usize) {
        self.add_bytes(std::ptr::from_ref(last).addr() + size_of::<T>(), count * size_of::<T>());
    }

    /// What has no room is left out.
    #[inline(always)]
    fn add_bytes(&mut self, mut first: usize, length: usize) {
        let end = first + length;
        while first < end {
            _ = self.spans.try_push([first, end.min(first + SPAN_BYTES) - 1]);
            first += SPAN_BYTES;
        }
    }

    /// Prefetches about this many of the next lines.
    #[inline(always)]
    pub fn issue(&mut self, lines: usize) {
        self.credit += lines as isize;
        while self.credit > 0
            && let Some(&[first, last]) = self.spans.get(self.issued)
        {
            for line in 0..=SPAN_BYTES / LINE_BYTES {
                prefetch_address(last.min(first + line * LINE_BYTES));
            }
            self.credit -= ((last - first) / LINE_BYTES + 1) as isize;
            self.issued += 1;
        }
        self.credit = self.credit.min(0);
    }

    /// Makes room for more.
    #[inline]
    pub fn forget_issued(&mut self) {
        self.spans.drain(..std::mem::take(&mut self.issued));
    }

    /// Prefetches what is left, as far as that is of use.
    #[inline]
    pub fn finish(&mut self) {
        self.issue(Self::DEPTH);
        self.spans.clear();
        self.issued = 0;
    }
}

/// Visits the items in order, and each `lead` items earlier lets `prefetch` see it.
#[inline(always)]
pub(crate) fn with_lead<C, T: Copy>(
    (context, lead): (&mut C, usize),
    items: &[T],
    prefetch: impl Fn(&C, T),
    mut visit: impl FnMut(&mut C, T),
) {
    items.iter().take(lead).for_each(|&item| prefetch(context, item));
    for (index, &item) in items.iter().enumerate() {
        if let Some(&ahead) = items.get(index + lead) {
            prefetch(context, ahead);
        }
        visit(context, item);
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
