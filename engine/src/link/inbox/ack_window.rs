use super::ack_frame::{AckFrame, PAGE_PACKETS, PeerMillis, Sequence};
use crate::bits::Malformed;
use crate::ids::Time;
use crate::sync::{AtomicU64, Ordering};

/// Sequences this close together can be ordered by their low halves.
const COMPARABLE_PACKETS: u64 = 1 << 30;

/// The ACK bits of the packets in flight: set by any thread, read by the sender alone.
///
/// A word holds the low half of a page's number above that page's 32 bits, and has two states:
/// - *open for page p*: receivers may only add bits, and only those of p;
/// - *reopened*: the sender has stored a later page's number with no bits. An ACK for p that is
///   still on its way fails its exchange, reads the new number and gives up.
pub(crate) struct AckWindow {
    words: Box<[AtomicU64]>,
    first: Sequence,
    /// The first sequence that is not sent yet. Its release publishes the opening of a page.
    unsent: AtomicU64,
    /// The low halves of the newest acknowledged sequence and of the time when it was answered.
    newest: AtomicU64,
    /// The low half of the newest acknowledged sequence, and when the peer got that packet. It is
    /// whole in one word, so it needs no order against the others.
    arrival: AtomicU64,
}

/// When a packet reached the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arrival {
    pub packet: Sequence,
    pub at: PeerMillis,
}

/// How many packets `sequence` is after the one in the high half of `word`.
fn lead(sequence: Sequence, word: u64) -> i32 {
    (sequence.0 as u32).wrapping_sub((word >> 32) as u32) as i32
}

fn halves(high: u64, low: u32) -> u64 {
    high << 32 | u64::from(low)
}

impl AckWindow {
    pub fn new(pages: usize, first: Sequence) -> Self {
        debug_assert!(pages.is_power_of_two());
        Self {
            words: (0..pages).map(|_| AtomicU64::new(halves(first.page(), 0))).collect(),
            first,
            unsent: AtomicU64::new(first.0),
            newest: AtomicU64::new(halves(first.0.wrapping_sub(1), 0)),
            arrival: AtomicU64::new(halves(first.0.wrapping_sub(1), 0)),
        }
    }

    pub fn first(&self) -> Sequence {
        self.first
    }

    /// Whether sending `next` would leave the word of `oldest` alone.
    pub fn spans(&self, oldest: Sequence, next: Sequence) -> bool {
        next.page() - oldest.page() < self.words.len() as u64
    }

    fn word(&self, page: u64) -> &AtomicU64 {
        &self.words[page as usize & (self.words.len() - 1)]
    }

    /// Where the packet's bit is, for prefetching.
    #[inline]
    pub fn word_of(&self, sequence: Sequence) -> &AtomicU64 {
        self.word(sequence.page())
    }

    /// The sender calls this for each sequence in order, before the packet leaves.
    pub fn open(&self, sequence: Sequence) {
        if sequence.0.is_multiple_of(PAGE_PACKETS) {
            // A store would do, but loom does not order one after a receiver's earlier exchange.
            self.word(sequence.page()).swap(halves(sequence.page(), 0), Ordering::Relaxed);
        }
        self.unsent.store(sequence.0 + 1, Ordering::Release);
    }

    /// Records a frame that arrived at `now`. It fails if the frame covers an unsent packet.
    pub fn publish(&self, frame: &AckFrame, now: Time) -> Result<(), Malformed> {
        let unsent = Sequence(self.unsent.load(Ordering::Acquire));
        if frame.newest >= unsent || frame.newest < self.first {
            return Err(Malformed);
        }
        if unsent.0 - frame.newest.0 > COMPARABLE_PACKETS {
            return Ok(());
        }
        // Half a page number is enough only among the pages that the words can still hold. A frame
        // from before them still moves `newest`, which tells the sender that it gave up too soon.
        let oldest = Sequence(unsent.0 - 1).page().saturating_sub(self.words.len() as u64 - 1);
        for (page, bits) in frame.pages().take_while(|&(page, _)| page >= oldest) {
            let _ = self.word(page).fetch_update(Ordering::Relaxed, Ordering::Relaxed, |word| {
                let is_open = (word >> 32) as u32 == page as u32;
                (is_open && bits & !(word as u32) != 0).then_some(word | u64::from(bits))
            });
        }
        let _ = self.arrival.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |arrival| {
            (lead(frame.newest, arrival) > 0)
                .then(|| halves(frame.newest.0, frame.arrived.0.into()))
        });
        let answered = (now.as_micros() as u32).wrapping_sub(frame.held_micros);
        // The release lets ingest see the bits of every frame whose `newest` it sees. Without it,
        // ingest could take the packets of this very frame for lost.
        let _ = self.newest.fetch_update(Ordering::Release, Ordering::Relaxed, |newest| {
            let ahead = lead(frame.newest, newest);
            let is_sooner = (answered.wrapping_sub(newest as u32) as i32) < 0;
            (ahead > 0 || ahead == 0 && is_sooner).then_some(halves(frame.newest.0, answered))
        });
        Ok(())
    }

    /// The newest acknowledged packet before `unsent`, and the low half of the microsecond at which
    /// its ACK would have arrived had the peer not held it.
    pub fn newest(&self, unsent: Sequence) -> Option<(Sequence, u32)> {
        self.split(self.newest.load(Ordering::Acquire), unsent)
    }

    /// That of the newest acknowledged packet before `unsent`.
    #[inline]
    pub fn arrival(&self, unsent: Sequence) -> Option<Arrival> {
        let (packet, at) = self.split(self.arrival.load(Ordering::Relaxed), unsent)?;
        Some(Arrival { packet, at: PeerMillis(at as u16) })
    }

    #[inline]
    fn split(&self, word: u64, unsent: Sequence) -> Option<(Sequence, u32)> {
        let behind = (unsent.0 as u32).wrapping_sub((word >> 32) as u32);
        let sequence = Sequence(unsent.0.checked_sub(behind.into())?);
        (sequence >= self.first).then_some((sequence, word as u32))
    }

    pub fn is_acknowledged(&self, sequence: Sequence) -> bool {
        let word = self.word(sequence.page()).load(Ordering::Relaxed);
        (word >> 32) as u32 == sequence.page() as u32 && word as u32 & sequence.bit() != 0
    }
}
