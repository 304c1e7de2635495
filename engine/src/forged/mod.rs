//! Tests that write or read packets themselves, with the private wire code.

#[path = "../../tests/hostile/game.rs"]
mod game;
mod golden;
mod hoarding;
mod players;
mod servers;

use crate::bits::BitWriter;
use crate::link::Channel;
use crate::wire::Note;

/// The first bytes of a message that claims to have `total`.
struct Piece {
    channel: Channel,
    id: u64,
    total: usize,
    bytes: Vec<u8>,
}

impl Piece {
    fn whole(channel: Channel, id: u64, note: Note, body: &[u8]) -> Self {
        let bytes = [&note.head(), body].concat();
        Self { channel, id, total: bytes.len(), bytes }
    }

    fn claim(channel: Channel, id: u64, total: usize) -> Self {
        Self { channel, id, total, bytes: vec![0] }
    }
}

/// Writes a packet's section of fragments.
fn put_pieces(out: &mut BitWriter, pieces: &[Piece]) {
    for piece in pieces {
        out.put(1 | (piece.channel as u64) << 1, 4);
        [piece.id, piece.total as u64].into_iter().for_each(|number| out.put_var(number));
        out.put_bit(false);
        out.put_var(0);
        out.put_blob(&piece.bytes);
    }
    out.put_bit(false);
}
