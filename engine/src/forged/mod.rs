//! Tests that write or read packets themselves, with the private wire code.

mod cheats;
mod costs;
#[path = "../../tests/hostile/game.rs"]
mod game;
mod hoarding;
mod holding;
mod players;
mod servers;

use crate::bits::BitWriter;
use crate::link::Channel;
use crate::wire::ControlMessage;

/// Some bytes of a message that claims to have `total`.
struct Piece {
    channel: Channel,
    id: u64,
    total: usize,
    offset: usize,
    bytes: Vec<u8>,
}

impl Piece {
    fn whole(channel: Channel, id: u64, control: ControlMessage, body: &[u8]) -> Self {
        let bytes = [&control.head(), body].concat();
        Self { channel, id, total: bytes.len(), offset: 0, bytes }
    }

    fn claim(channel: Channel, id: u64, total: usize) -> Self {
        Self { channel, id, total, offset: 0, bytes: vec![0] }
    }
}

/// Writes a packet's section of fragments.
fn put_pieces(out: &mut BitWriter, pieces: &[Piece]) {
    for piece in pieces {
        out.put(1 | (piece.channel as u64) << 1, 4);
        [piece.id, piece.total as u64].into_iter().for_each(|number| out.put_var(number));
        out.put_bit(false);
        out.put_var(piece.offset as u64);
        out.put_blob(&piece.bytes);
    }
    out.put_bit(false);
}
