//! The start of each of the server's data packets.

use std::time::Duration;

use crate::bits::{BitReader, BitWriter, low_bits};
use crate::error::ReceiveError;
use crate::ids::{Tick, fingerprint, ticks_in};
use crate::link::inbox::{DatagramKind, Sequence};

/// The widths of sequence, tick and milliseconds in a short header, and in a tiny one.
const SHORT_BITS: [u32; 3] = [11, 9, 14];
const TINY_BITS: [u32; 3] = [7, 7, 11];
/// A tiny header can be overtaken by this many packets, so it is for a player who gets no more
/// within the reorder window.
const TINY_WINDOW_PACKETS: u64 = 1 << (TINY_BITS[0] - 1);
const CHECK_BITS: u32 = 32;
const CODEBOOK_BITS: u32 = super::VERSIONS.ilog2();
/// How long a packet can be overtaken for, and still be taken.
const REORDER_WINDOW: Duration = Duration::from_millis(500);
const MIN_REORDER_TICKS: u64 = 16;

/// A packet that is more ticks than this older than the newest is refused. It is never more than a
/// short header can tell apart.
pub(crate) fn reorder_ticks(tick_rate: f32) -> u64 {
    ticks_in(REORDER_WINDOW, tick_rate).clamp(MIN_REORDER_TICKS, 1 << (SHORT_BITS[1] - 1))
}

/// The counters with these low bits. The sequence is the one nearest to that of the `newest` packet,
/// and says on which side of the newest the other two are.
fn widen(low: [u64; 3], widths: [u32; 3], newest: [u64; 3]) -> [u64; 3] {
    let ahead = |at: usize| low_bits(low[at].wrapping_sub(newest[at]), widths[at]);
    let behind = |at: usize| low_bits(newest[at].wrapping_sub(low[at]), widths[at]);
    match ahead(0) < 1 << (widths[0] - 1) {
        true => [0, 1, 2].map(|at| newest[at].wrapping_add(ahead(at))),
        false => [0, 1, 2].map(|at| newest[at].wrapping_sub(behind(at))),
    }
}

/// Ties the server's packets to one client of one session.
pub(crate) fn session_key(nonce: u64, session: u64) -> u64 {
    fingerprint([nonce, session])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counters {
    pub sequence: Sequence,
    pub tick: Tick,
    /// The server's clock.
    pub millis: u64,
}

impl Counters {
    fn values(self) -> [u64; 3] {
        [self.sequence.0, self.tick.0, self.millis]
    }

    /// Covers the counters in full, so a packet so old that its short ones alias fails it too.
    fn check(self, key: u64) -> u64 {
        low_bits(fingerprint([key].into_iter().chain(self.values())), CHECK_BITS)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    pub counters: Counters,
    pub codebook: u8,
    /// The session id, until the client has echoed it.
    pub opening: Option<u64>,
}

impl Header {
    /// `acknowledged` are the counters of the newest packet that the client is known to have.
    /// `window` is [`reorder_ticks`].
    #[inline]
    pub fn write(
        &self,
        out: &mut BitWriter,
        key: u64,
        acknowledged: Option<Counters>,
        window: u64,
    ) {
        let values = self.counters.values();
        let known = acknowledged.filter(|_| self.opening.is_none()).map(Counters::values);
        let leads = known.map(|known| [0, 1, 2].map(|at| values[at].wrapping_sub(known[at])));
        let fits = |widths: [u32; 3]| {
            leads.is_some_and(|leads| (0..3).all(|at| leads[at] < 1 << (widths[at] - 1)))
        };
        let put_low = |out: &mut BitWriter, widths: [u32; 3]| {
            (0..3).for_each(|at| out.put(low_bits(values[at], widths[at]), widths[at]))
        };
        // A quiet player may get a packet in every tick from now on.
        let is_sparse = |[packets, ticks, _]: [u64; 3]| {
            window < TINY_WINDOW_PACKETS && packets * window <= TINY_WINDOW_PACKETS * ticks
        };
        if fits(TINY_BITS) && leads.is_some_and(is_sparse) {
            DatagramKind::Data.write(out);
            put_low(out, TINY_BITS);
        } else {
            DatagramKind::LongData.write(out);
            out.put_bit(fits(SHORT_BITS));
            if fits(SHORT_BITS) {
                put_low(out, SHORT_BITS);
            } else {
                out.put_bit(self.opening.is_some());
                self.opening.into_iter().for_each(|session| out.put_u64(session));
                values.into_iter().for_each(|value| out.put_var(value));
            }
        }
        out.put(self.counters.check(key), CHECK_BITS);
        out.put(self.codebook.into(), CODEBOOK_BITS);
    }

    /// Reads what follows the kind. `known` is the session, with the newest counters seen in it.
    pub fn read(
        input: &mut BitReader,
        kind: DatagramKind,
        nonce: u64,
        known: Option<(u64, Counters)>,
    ) -> Result<Self, ReceiveError> {
        let mut opening = None;
        let [sequence, tick, millis] = if kind == DatagramKind::LongData && !input.take_bit() {
            opening = input.take_bit().then(|| input.take_u64());
            [(); 3].map(|()| input.take_var())
        } else {
            let newest = known.ok_or(ReceiveError::WrongSession)?.1.values();
            let widths = if kind == DatagramKind::Data { TINY_BITS } else { SHORT_BITS };
            widen(widths.map(|bits| input.take(bits)), widths, newest)
        };
        let counters = Counters { sequence: Sequence(sequence), tick: Tick(tick), millis };
        let (check, codebook) = (input.take(CHECK_BITS), input.take(CODEBOOK_BITS) as u8);
        input.check()?;
        let session =
            known.map(|(session, _)| session).or(opening).ok_or(ReceiveError::WrongSession)?;
        if check != counters.check(session_key(nonce, session)) {
            return Err(ReceiveError::WrongSession);
        }
        // No real counter gets this far, and all later arithmetic relies on it.
        if (sequence | tick | millis) >> 62 != 0 {
            return Err(ReceiveError::Malformed);
        }
        Ok(Self { counters, codebook, opening })
    }
}
