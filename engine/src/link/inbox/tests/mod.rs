//! The receive path on one thread. Races are in `loom-tests`.

mod ack_frames;
mod ack_windows;
mod outcomes;
mod receiving;

use super::{AckFrame, PeerMillis, Sequence};

/// Where the low half of a sequence, and of a page's number, starts again at zero.
const WRAPS: [u64; 2] = [1 << 32, 1 << 37];

/// The frame that acknowledges exactly `sequences`.
fn frame(sequences: impl IntoIterator<Item = u64> + Clone) -> AckFrame {
    let newest = Sequence(sequences.clone().into_iter().max().unwrap());
    let mut frame = AckFrame {
        newest,
        arrived: PeerMillis(newest.0 as u16),
        held_micros: 0,
        pages: [0; _],
        page_count: 1,
    };
    for sequence in sequences.into_iter().map(Sequence) {
        let index = (newest.page() - sequence.page()) as usize;
        frame.pages[index] |= sequence.bit();
        frame.page_count = frame.page_count.max(index + 1);
    }
    frame
}
