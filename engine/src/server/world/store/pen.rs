//! Writes one node of a page's rows: compares, stamps, saves history and notes the change.

use super::cell::Cell;
use super::page::{ADDRESS, CHANGES, LAST_CHANGE, NO_RECORD, Page, RECORD, STAMPS};
use crate::cache::{copy_words, prefetch_span, words_differ};
use crate::ids::{Address, Tick};
use crate::schema::{Audience, Modes, NodeLayout, Smoothing};

/// Which writes of a position the interest grid hears of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracking {
    Off,
    Every,
    /// Those that change one of these two words of the node above its shift.
    Coarse {
        words: [u16; 2],
        shifts: [u8; 2],
    },
}

/// How a write differs from a plain one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Change {
    /// It counts as a change even if the words are equal.
    pub is_forced: bool,
    /// Nothing is blended across it.
    pub is_cut: bool,
    /// The words include the hidden ones, as a player set them or as they were before.
    pub is_verbatim: bool,
}

/// A write that changed a node which updates carry, and calls for more than a dirty bit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub address: Address,
    /// For the unit's first change after a rest: the stamp of the change before it.
    pub rested_since: Option<u32>,
    pub audience: Audience,
    pub is_critical: bool,
    pub has_moved: bool,
    /// The node's bit, if it waits for the time of the tick.
    pub clock: Option<u8>,
}

/// Has worked out what all writes of one node in one tick have in common.
pub(super) struct Pen<'a> {
    page: &'a mut Page,
    node: &'a NodeLayout,
    tick: Tick,
    /// The node's first word in a row.
    offset: usize,
    is_updated: bool,
    has_hidden_words: bool,
    /// A change that is no move and follows no rest needs no [`Touch`].
    is_plain: bool,
    tracking: Tracking,
}

impl<'a> Pen<'a> {
    #[inline(always)]
    pub fn new(page: &'a mut Page, node: &'a NodeLayout, tick: Tick, tracking: Tracking) -> Self {
        Self {
            offset: page.values_at + node.start,
            is_updated: node.modes.contains(Modes::UPDATE),
            has_hidden_words: node.counter.is_some() | node.smoothing.is_some(),
            is_plain: (node.audience == Audience::Everyone)
                & !node.modes.contains(Modes::CRITICAL)
                & node.smoothing.is_none(),
            tracking: if node.locates { tracking } else { Tracking::Off },
            page,
            node,
            tick,
        }
    }

    #[inline(always)]
    pub fn prefetch_row(&self, row: u32) {
        self.page.prefetch_row(row);
    }

    /// Asks for where a change of the row will save its values. It reads the row.
    #[inline(always)]
    pub fn prefetch_history(&self, row: u32) {
        let page = &*self.page;
        let record = page.words[page.start(row) + RECORD];
        if record != NO_RECORD {
            prefetch_span(
                &page.history,
                page.history_at(record, self.tick.stamp()),
                page.updated_words,
            );
        }
    }

    /// Like [`Self::write`], and takes `long` if the node has a long field.
    #[inline(always)]
    pub fn write_with_long(
        &mut self,
        row: u32,
        (fields, long): (&[u32], &mut Vec<u8>),
        mut change: Change,
    ) {
        if let Some(Cell::Bytes(bytes)) = self.node.cell.map(|cell| self.page.cell_mut(row, cell)) {
            change.is_forced |= bytes != long;
            *bytes = std::mem::take(long);
        }
        self.write(row, fields, change);
    }

    /// Stores the words of the node's fields, and records the change if it is one.
    #[inline(always)]
    pub fn write(&mut self, row: u32, fields: &[u32], change: Change) {
        let (start, node) = (self.page.start(row), self.node);
        let address = Address(self.page.words[start + ADDRESS]);
        if address != Address::NOWHERE && self.is_updated {
            let old = &self.page.words[start + self.offset..][..fields.len()];
            let counts = || self.has_hidden_words && node.counter.is_some() && !change.is_verbatim;
            if !(words_differ(old, fields) || change.is_forced || change.is_cut || counts()) {
                return;
            }
            let has_moved = match self.tracking {
                Tracking::Off => false,
                Tracking::Every => true,
                Tracking::Coarse { words: [x, y], shifts } => {
                    let flipped = |word: u16| old[usize::from(word)] ^ fields[usize::from(word)];
                    flipped(x) >> shifts[0] | flipped(y) >> shifts[1] != 0
                }
            };
            let rested_since = self.begin_change(row);
            self.page.words[start + STAMPS + usize::from(node.bit)] = self.tick.stamp();
            if self.is_plain && !has_moved && rested_since.is_none() {
                self.page.dirtied.push(address);
            } else {
                self.page.touches.push(Touch {
                    address,
                    rested_since,
                    audience: node.audience,
                    is_critical: node.modes.contains(Modes::CRITICAL),
                    has_moved,
                    clock: (node.smoothing.is_some() && !change.is_verbatim).then_some(node.bit),
                });
            }
        }
        let words = &mut self.page.words[start + self.offset..];
        copy_words(&mut words[..fields.len()], fields);
        if self.has_hidden_words {
            if let Some(counter) = node.counter.filter(|_| !change.is_verbatim) {
                words[counter] = (words[counter] as u16).wrapping_add(1).into();
            }
            if let Some(Smoothing { cut, .. }) = node.smoothing {
                words[cut] = (words[cut] + u32::from(change.is_cut)) & Smoothing::MAX_CUT;
            }
        }
    }

    /// Saves the values before the unit's first change in this tick. Returns the stamp of its last
    /// change if it has rested since.
    #[inline(always)]
    fn begin_change(&mut self, row: u32) -> Option<u32> {
        let (page, stamp) = (&mut *self.page, self.tick.stamp());
        let start = page.start(row);
        let head = page.words[start..].first_chunk_mut::<STAMPS>().expect("a row has a head");
        let last = std::mem::replace(&mut head[LAST_CHANGE], stamp);
        let (mut record, rest) = (head[RECORD], stamp.wrapping_sub(last));
        if record != NO_RECORD {
            if rest == 0 {
                return None;
            }
            head[CHANGES] = head[CHANGES].unbounded_shl(rest) | 1;
        } else if page.history_ticks == 0 {
            return None;
        } else {
            head[CHANGES] = 1;
            record = page.claim_record(row, self.tick);
            page.words[start + RECORD] = record;
        }
        let saved = page.history_at(record, stamp);
        copy_words(
            &mut page.history[saved..][..page.updated_words],
            &page.words[start + page.values_at..][..page.updated_words],
        );
        (rest > 1).then_some(last)
    }
}
