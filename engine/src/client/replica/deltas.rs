//! Applies a packet's deltas in batches: first all their bits are read, and then their states made.
//!
//! The records of one packet do not depend on each other, so any other kind may overtake a delta.

use arrayvec::ArrayVec;

use super::history::{History, State};
use super::rings::Stride;
use super::updates::{Storage, Target};
use super::{PacketHead, Replica};
use crate::bits::BitReader;
use crate::cache::prefetch_span;
use crate::error::ReceiveError;
use crate::ids::{LaneMask, Tick, ViewId};
use crate::schema::{AudienceBits, Layout, NodeMask, Quad};
use crate::wire::{self, Address, Base, Bases, DeltaReader, Rebind, SCRATCH_QUADS};

/// What a batch touches stays in the cache.
const MAX_DELTAS: usize = 128;
const MAX_QUADS: usize = 384;
/// How many deltas ahead their states are prefetched.
const LEAD: usize = 8;

/// What neighbouring deltas often have in common, so that it is looked up once for them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    table: u16,
    base: Base,
    audience_bits: AudienceBits,
    nodes: NodeMask,
}

/// Deltas whose bits have been read.
pub(super) struct Batch {
    targets: ArrayVec<Target, MAX_DELTAS>,
    /// Each with the first of the targets in a row that have it.
    shapes: ArrayVec<(Shape, usize), MAX_DELTAS>,
    /// Of one delta after the other, and zero past `quads`.
    residuals: [Quad; MAX_QUADS + SCRATCH_QUADS],
    quads: usize,
}

impl Batch {
    #[inline(always)]
    pub fn new() -> Self {
        Self { targets: ArrayVec::new(), shapes: ArrayVec::new(), residuals: [[0; 4]; _], quads: 0 }
    }
}

#[inline(never)]
fn find_bases(history: History, tick: Tick, base: Base) -> Result<Bases, ReceiveError> {
    let quads =
        |age: u16| history.as_of(tick.back(age.into())).map(State::quads).ok_or(ReceiveError::Late);
    let first = quads(base.age)?;
    Ok(Bases { base: first, older: if base.has_trend { quads(base.reach())? } else { first } })
}

impl Replica {
    /// Reads a group's deltas into the batch.
    #[inline(never)]
    pub(super) fn take_deltas(
        &mut self,
        (input, layout): (&mut BitReader, &Layout),
        packet: PacketHead,
        (index, view, lanes): (usize, ViewId, LaneMask),
        (base, address): (Base, Address),
        batch: &mut Batch,
    ) -> Result<(), ReceiveError> {
        let decoder = packet.decoder.ok_or(ReceiveError::Malformed)?;
        let mut reader = None::<DeltaReader>;
        for lane in lanes {
            let lane = (index, view.lane(lane));
            let target = match address {
                Address::Bound => self.target_of(lane, packet.tick)?,
                Address::Rebinds => self.rebind(lane, Rebind::read(input, layout)?, packet.tick),
                Address::Provisional => {
                    let first = packet.tick.back(base.age.into());
                    self.presumed(lane, wire::take_table(input, layout)?, first)
                }
            };
            prefetch_span(self.units.places(), target.unit as usize, 1);
            let reader = match &reader {
                Some(reader) if reader.unit().table == target.table => reader,
                _ if layout.table(target.table).is_large => return Err(ReceiveError::Malformed),
                _ => reader.insert(decoder.reader(layout.table(target.table), base, packet.millis)),
            };
            if batch.targets.is_full() || batch.quads > MAX_QUADS {
                self.apply_deltas(layout, packet, batch)?;
            }
            let residuals = batch.residuals[batch.quads..].as_flattened_mut();
            let residuals = residuals.first_chunk_mut().expect("there is room for any unit");
            let (audience_bits, nodes) = if reader.unit().is_gated {
                // Which words such a delta has depends on its base.
                let own = target.unit_in(&self.units).ok_or(ReceiveError::Late)?;
                let bases = find_bases(self.rings.history(own.ring), packet.tick, base)?;
                reader.take(input, Some(bases), residuals)?
            } else {
                reader.take(input, None, residuals)?
            };
            let shape = Shape { table: target.table, base, audience_bits, nodes };
            if batch.shapes.last().is_none_or(|last| last.0 != shape) {
                batch.shapes.push((shape, batch.targets.len()));
            }
            batch.targets.push(target);
            batch.quads += reader.unit().maxima.len();
        }
        Ok(())
    }

    /// Empties the batch.
    #[inline(never)]
    pub(super) fn apply_deltas(
        &mut self,
        layout: &Layout,
        packet: PacketHead,
        batch: &mut Batch,
    ) -> Result<(), ReceiveError> {
        let Some((decoder, &(first, _))) = packet.decoder.zip(batch.shapes.first()) else {
            return Ok(());
        };
        for own in batch.targets.iter().take(LEAD).filter_map(|target| self.units.get(target.unit))
        {
            self.rings.prefetch_by_age(own.ring, first.base);
        }
        let (mut residuals, out) = (&batch.residuals[..], &mut [[0; 4]; _]);
        for (at, &(shape, start)) in batch.shapes.iter().enumerate() {
            let end = batch.shapes.get(at + 1).map_or(batch.targets.len(), |next| next.1);
            let reader = decoder.reader(layout.table(shape.table), shape.base, packet.millis);
            let ahead = batch.targets.get(start + LEAD..).unwrap_or_default();
            let (common, deltas) =
                ((shape, &reader, packet), (&batch.targets[start..end], ahead, residuals));
            // The usual sizes get loops of their own, in which those over quads are unrolled. A
            // browser's download is not worth that.
            match reader.unit().maxima.len() {
                quads if cfg!(target_family = "wasm") => {
                    self.apply_alike(common, deltas, quads, out)
                }
                2 => self.apply_alike(common, deltas, 2, out),
                3 => self.apply_alike(common, deltas, 3, out),
                4 => self.apply_alike(common, deltas, 4, out),
                quads => self.apply_alike(common, deltas, quads, out),
            }?;
            residuals = &residuals[(end - start) * reader.unit().maxima.len()..];
        }
        batch.shapes.clear();
        batch.targets.clear();
        batch.residuals[..std::mem::take(&mut batch.quads)].fill([0; 4]);
        Ok(())
    }

    /// Applies deltas of one shape, each with so many `quads`.
    #[inline(always)]
    fn apply_alike(
        &mut self,
        (Shape { base, audience_bits, nodes, .. }, reader, packet): (
            Shape,
            &DeltaReader,
            PacketHead,
        ),
        (targets, ahead, residuals): (&[Target], &[Target], &[Quad]),
        quads: usize,
        out: &mut [Quad; SCRATCH_QUADS],
    ) -> Result<(), ReceiveError> {
        let (Storage { units, rings, retention }, mut listeners) = self.split();
        let (unit, predictor) = (reader.unit(), reader.predictor(nodes));
        let stamp = packet.stamp(audience_bits, base.age);
        let horizon = retention.horizon(Some(packet.tick.back(base.age.into())));
        let mut stride = Stride::NONE;
        for (at, target) in targets.iter().enumerate() {
            let Some(own) = target.unit_in(units) else { continue };
            if !stride.is_for(own.ring) {
                stride = rings.stride(own.ring, (packet.tick, base), horizon).unwrap_or(stride);
            }
            if let Some(ahead) = ahead.get(at).and_then(|target| units.get(target.unit)) {
                rings.prefetch(ahead.ring, (&stride, quads), base);
            }
            let residuals = &residuals[at * quads..][..quads];
            if let Some([old, base, older]) = rings.steady(own.ring, (&stride, quads)) {
                predictor.apply(
                    residuals,
                    Bases { base: base.quads(), older: older.quads() },
                    out,
                )?;
                listeners.compare((target.unit, own, unit), old, stamp, (&out[..quads], nodes));
                rings.advance(&mut units[target.unit].ring, &stride, (stamp, &out[..quads]));
                continue;
            }
            let history = rings.history(own.ring);
            predictor.apply(residuals, find_bases(history, packet.tick, base)?, out)?;
            if let Some(old) = history.newest().filter(|old| old.tick() < packet.tick) {
                listeners.compare((target.unit, own, unit), old, stamp, (&out[..quads], nodes));
            }
            rings.file(
                (&mut units[target.unit].ring, target.unit),
                (stamp, &out[..quads]),
                horizon,
            );
        }
        Ok(())
    }
}
