use super::ACK_PAGES;
use crate::ids::Time;
use crate::link::inbox::{AckFrame, MAX_ACK_PAGES, PeerMillis, Sequence};

/// Each packet is named in this many ACK frames, so that losing a few loses nothing.
const REPEATS: usize = 4;

/// The peer's packets that this end has kept.
pub(crate) struct Received {
    pages: [u32; ACK_PAGES],
    newest: Option<(Sequence, Time)>,
    /// The oldest page that got a new bit, for the next frame and for those before it.
    fresh_from: [u64; REPEATS],
    is_unanswered: bool,
}

impl Default for Received {
    fn default() -> Self {
        Self {
            pages: [0; ACK_PAGES],
            newest: None,
            fresh_from: [u64::MAX; REPEATS],
            is_unanswered: false,
        }
    }
}

impl Received {
    fn newest_page(&self) -> Option<u64> {
        self.newest.map(|(sequence, _)| sequence.page())
    }

    /// Whether the packet is too old to tell if it is a duplicate.
    pub fn has_forgotten(&self, sequence: Sequence) -> bool {
        self.newest_page()
            .is_some_and(|newest| newest.saturating_sub(sequence.page()) >= ACK_PAGES as u64)
    }

    pub fn contains(&self, sequence: Sequence) -> bool {
        self.newest_page() >= Some(sequence.page())
            && self.pages[sequence.page() as usize % ACK_PAGES] & sequence.bit() != 0
    }

    /// The sequence must not be forgotten.
    pub fn insert(&mut self, sequence: Sequence, now: Time) {
        if let Some(newest) = self.newest_page() {
            (newest + 1..=sequence.page())
                .take(ACK_PAGES)
                .for_each(|page| self.pages[page as usize % ACK_PAGES] = 0);
        }
        self.pages[sequence.page() as usize % ACK_PAGES] |= sequence.bit();
        self.newest = self.newest.max(Some((sequence, now)));
        self.fresh_from[0] = self.fresh_from[0].min(sequence.page());
        self.is_unanswered = true;
    }

    pub fn is_unanswered(&self) -> bool {
        self.is_unanswered
    }

    pub fn answer(&mut self, now: Time) -> Option<AckFrame> {
        let (newest, arrived) = self.newest?;
        let oldest = self.fresh_from.into_iter().fold(newest.page(), u64::min);
        let page_count = (newest.page() - oldest + 1).min(MAX_ACK_PAGES as u64) as usize;
        let mut pages = [0; MAX_ACK_PAGES];
        for (back, page) in (0..).zip(&mut pages[..page_count]) {
            *page = self.pages[(newest.page() - back) as usize % ACK_PAGES];
        }
        self.fresh_from.rotate_right(1);
        (self.fresh_from[0], self.is_unanswered) = (u64::MAX, false);
        let held_micros = u32::try_from(now.since(arrived).as_micros()).unwrap_or(u32::MAX);
        Some(AckFrame { newest, arrived: PeerMillis::of(arrived), held_micros, pages, page_count })
    }
}
