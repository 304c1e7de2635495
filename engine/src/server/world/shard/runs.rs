//! Runs: the encoded records of some lanes of one block, which many players can copy.

use fearless_simd::{Simd, u32x8, u32x16};

use super::block::Block;
use super::chunk::Ring;
use crate::bits::{BitWriter, MAX_STEP_BITS};
use crate::cache::{Lookahead, prefetch, prefetch_all, prefetch_lines};
use crate::headroom::{Headroom, fit};
use crate::ids::{CHUNK_LANES, LaneMask, Tick};
use crate::schema::{AudienceBits, Layout, NodeLayout};
use crate::wire::{Base, Codebook, Deltas, MAX_STREAMS, Piece};

/// Node statistics count bits in parts this small, as a pick can have a part of a run.
pub(crate) const BIT_PARTS: u32 = 256;

/// Deltas without a trend are encoded ahead up to this age, and those with one up to the rest of 64.
const PLAIN_KINDS: u16 = 16;

/// Numbers the bases whose deltas a shard can encode ahead.
#[inline]
pub(super) fn kind_of(Base { age, has_trend }: Base) -> Option<usize> {
    let (first, end) = if has_trend { (PLAIN_KINDS, u64::BITS as u16) } else { (0, PLAIN_KINDS) };
    Some(first + age - 1).filter(|&kind| kind < end).map(usize::from)
}

#[inline]
pub(super) fn base_of(kind: usize) -> Base {
    let age = kind as u16 + 1;
    let has_trend = age > PLAIN_KINDS;
    Base { age: if has_trend { age - PLAIN_KINDS } else { age }, has_trend }
}

/// What one node takes in some lanes of a run, for the statistics.
#[derive(Clone, Copy)]
pub(crate) struct NodeShare {
    pub lanes: LaneMask,
    pub ordinal: u32,
    /// While the run is written, of all those lanes. Then the mean of one, in [`BIT_PARTS`].
    pub bits: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Run<'a> {
    pub lanes: LaneMask,
    /// With the slack that copying needs.
    pub bytes: &'a [u8],
    /// The bit at which each record starts, and that at which the last one ends.
    pub bounds: &'a [u32],
    pub shares: &'a [NodeShare],
}

impl Run<'_> {
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_lines(self.bounds);
        prefetch_all(self.bytes);
        prefetch_lines(self.shares);
    }
}

#[derive(Clone, Copy)]
struct RunHead {
    lanes: LaneMask,
    first_bound: u32,
    shares: [u32; 2],
    first_byte: u32,
    end_byte: u32,
}

/// What encoding a delta reads besides its block.
#[derive(Clone, Copy)]
pub(crate) struct DeltaSource<'a> {
    pub layout: &'a Layout,
    pub codebook: &'a Codebook,
    pub ring: Ring,
    pub now: Tick,
    pub millis: u64,
}

/// Some runs, and the one that is being written after them.
#[derive(Default)]
pub(crate) struct Runs {
    heads: Vec<RunHead>,
    out: BitWriter,
    bounds: Vec<u32>,
    shares: Vec<NodeShare>,
    /// Where the shares of the open run start.
    first_share: usize,
    pieces: Vec<Piece>,
    headroom: [Headroom; 4],
}

impl Runs {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn byte_len(&self) -> usize {
        self.out.byte_len()
    }

    pub fn record_count(&self) -> usize {
        self.bounds.len() - self.heads.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        let used = [self.heads.len(), self.out.byte_len(), self.bounds.len(), self.shares.len()];
        self.headroom.iter_mut().zip(used).for_each(|(headroom, used)| headroom.note(used));
        self.heads.clear();
        self.out.rewind(0);
        self.bounds.clear();
        self.shares.clear();
        self.first_share = 0;
    }

    /// Fits the memory to the recent ticks. It must be empty.
    pub fn fit(&mut self) {
        let [heads, bytes, bounds, shares] = &mut self.headroom;
        fit!(self.heads, heads, 8);
        fit!(self.bounds, bounds, 128);
        fit!(self.shares, shares, 32);
        if let Some(capacity) = bytes.review(self.out.capacity(), 1024) {
            self.out.set_capacity(capacity);
        }
    }

    #[inline]
    pub fn prefetch_head(&self, index: usize) {
        self.heads.get(index).into_iter().for_each(prefetch);
    }

    #[inline]
    pub fn get(&self, index: usize) -> Run<'_> {
        let RunHead { lanes, first_bound, shares, first_byte, end_byte } = self.heads[index];
        Run {
            lanes,
            bytes: self.out.padded(first_byte as usize..end_byte as usize),
            bounds: &self.bounds[first_bound as usize..][..=lanes.count() as usize],
            shares: &self.shares[shares[0] as usize..shares[1] as usize],
        }
    }

    /// Adds a run. `write` must add a record for each of `lanes`, in order.
    #[inline(always)]
    pub fn push(&mut self, lanes: LaneMask, write: impl FnOnce(&mut RunWriter)) {
        let (first_bound, start) = (self.bounds.len() as u32, self.out.bit_len());
        self.bounds.push(0);
        write(&mut RunWriter { runs: self, start });
        self.out.align();
        self.out.pad();
        let first_share = std::mem::replace(&mut self.first_share, self.shares.len());
        for share in &mut self.shares[first_share..] {
            share.bits = share.bits * BIT_PARTS / share.lanes.count();
        }
        self.heads.push(RunHead {
            lanes,
            first_bound,
            shares: [first_share as u32, self.shares.len() as u32],
            first_byte: (start / 8) as u32,
            end_byte: self.out.byte_len() as u32,
        });
    }
}

/// Adds the records of one run.
pub(crate) struct RunWriter<'a> {
    runs: &'a mut Runs,
    /// The run's first bit.
    start: usize,
}

/// Counts a node's bits in `lanes` among the shares from `first` on.
#[inline(always)]
fn share(shares: &mut Vec<NodeShare>, first: usize, new: NodeShare) {
    // Records of one table come together, so a node's share is among the last few if anywhere.
    match shares[first..].iter_mut().rev().take(4).find(|own| own.ordinal == new.ordinal) {
        Some(own) => (own.lanes, own.bits) = (own.lanes | new.lanes, own.bits + new.bits),
        None => shares.push(new),
    }
}

impl RunWriter<'_> {
    /// Adds the record that `write` writes. It also tells the bits of each node.
    #[inline(always)]
    pub fn put_record(
        &mut self,
        lane: usize,
        write: impl FnOnce(&mut BitWriter, &mut dyn FnMut(&NodeLayout, usize)),
    ) {
        let Runs { out, bounds, shares, first_share, .. } = self.runs;
        let lanes = LaneMask::only(lane);
        write(out, &mut |node, bits| {
            share(
                shares,
                *first_share,
                NodeShare { lanes, ordinal: node.ordinal, bits: bits as u32 },
            )
        });
        bounds.push((out.bit_len() - self.start) as u32);
    }

    /// Adds the deltas of some lanes of an active block. `head` can write what precedes each.
    #[inline(always)]
    pub fn put_deltas<S: Simd>(
        &mut self,
        (simd, source): (S, DeltaSource),
        (block, lanes): (&Block, LaneMask),
        (base, audience_bits): (Base, AudienceBits),
        ahead: &mut Lookahead,
        mut head: Option<impl FnMut(&mut BitWriter, usize)>,
    ) {
        let Runs { out, bounds, shares, first_share, pieces, .. } = self.runs;
        let (codes, start) = (source.codebook.codes(base, source.millis), self.start);
        let mut rest = lanes;
        while let Some(first) = rest.first().map(|lane| lane / CHUNK_LANES) {
            let table = block.chunks[first].table();
            // Two chunks of one table cost little more than one.
            let next = (rest & !LaneMask::of_chunk(first)).first().map(|lane| lane / CHUNK_LANES);
            let second = next.filter(|&next| block.chunks[next].table() == table).unwrap_or(first);
            let lanes = rest & (LaneMask::of_chunk(first) | LaneMask::of_chunk(second));
            rest &= !lanes;
            let unit = source.layout.table(table);
            let states = |chunk: usize| block.chunks[chunk].states(unit, source.ring, base);
            let chunks = [states(first), states(second)];
            ahead.issue(
                Lookahead::lines_of(chunks[0].old.0)
                    << (u8::from(second != first) + u8::from(base.has_trend)),
            );
            let deltas = Deltas { unit, codes: &codes, chunks, now: source.now.stamp() };
            let mut count = |node: &NodeLayout, bits| {
                share(shares, *first_share, NodeShare { lanes, ordinal: node.ordinal, bits })
            };
            let bits_of = |chunk: usize| u16::from((lanes.0 >> (chunk * CHUNK_LANES)) as u8);
            let mut streams = bits_of(first);
            if second == first {
                deltas.write::<S, u32x8<S>>(simd, (streams, audience_bits), pieces, &mut count);
            } else {
                streams |= bits_of(second) << CHUNK_LANES;
                deltas.write::<S, u32x16<S>>(simd, (streams, audience_bits), pieces, &mut count);
            }
            let streams = LaneMask(streams.into());
            match &mut head {
                None => put_pieces(out, (bounds, start), pieces, streams),
                Some(head) => {
                    for (lane, stream) in lanes.into_iter().zip(streams) {
                        head(out, lane);
                        put_pieces(out, (bounds, start), pieces, LaneMask::only(stream));
                    }
                }
            }
        }
    }
}

/// Writes some streams of the pieces as records, and notes where each ends, from bit `start`.
#[inline(always)]
fn put_pieces(
    out: &mut BitWriter,
    (bounds, start): (&mut Vec<u32>, usize),
    pieces: &[Piece],
    streams: LaneMask,
) {
    // Adding the most and cutting some off again needs no loop.
    let (first, mut count) = (bounds.len(), 0);
    bounds.extend_from_slice(&[0; MAX_STREAMS]);
    let ends = &mut bounds[first..][..MAX_STREAMS];
    out.append(
        pieces.len() * MAX_STREAMS * MAX_STEP_BITS as usize,
        #[inline(always)]
        |out| {
            let Some((last, earlier)) = pieces.split_first() else { return };
            for stream in streams.into_iter().map(|stream| stream % MAX_STREAMS) {
                for piece in earlier.iter().rev() {
                    let (bits, length) = piece.of(stream);
                    out.put(bits, length);
                }
                let (bits, length) = last.of(stream);
                out.put(bits, length);
                ends[count % MAX_STREAMS] = (out.bit_len() - start) as u32;
                count += 1;
            }
        },
    );
    bounds.truncate(first + count);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_the_64_kinds_is_one_base_and_older_bases_have_none() {
        assert!((0..64).all(|kind| kind_of(base_of(kind)) == Some(kind)));
        let kinds = |age| [false, true].map(|has_trend| kind_of(Base { age, has_trend }));
        assert_eq!(kinds(16), [Some(15), Some(31)]);
        assert_eq!([kinds(17), kinds(48)], [[None, Some(32)], [None, Some(63)]]);
        assert_eq!([kinds(49), kinds(65), kinds(512)], [[None; 2]; 3]);
    }
}
