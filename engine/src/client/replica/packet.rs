//! Reads a packet's removes and groups.

use super::Replica;
use super::deltas::Batch;
use super::history::StateStamp;
use crate::bits::BitReader;
use crate::cache::prefetch_span;
use crate::error::ReceiveError;
use crate::ids::{Tick, ViewId};
use crate::schema::AudienceBits;
use crate::wire::{self, Address, Basis, Decoder, GroupCoder, Heading, Rebind, Remove, Scratch};

/// The views that a server may use beyond one for every few objects.
const SPARE_VIEWS: usize = 1 << 16;

/// What a packet's header says about its records.
#[derive(Clone, Copy)]
pub(crate) struct PacketHead<'a> {
    pub tick: Tick,
    pub millis: u64,
    pub decoder: Option<&'a Decoder>,
}

impl PacketHead<'_> {
    pub(super) fn stamp(self, audience_bits: AudienceBits, age: u16) -> StateStamp {
        StateStamp { tick: self.tick, millis: self.millis, audience_bits, age }
    }
}

impl Replica {
    /// Applies the rest of a packet. If that fails it must not be acknowledged; what it has applied
    /// by then are whole states, which do no harm.
    pub fn apply(&mut self, input: &mut BitReader, packet: PacketHead) -> Result<(), ReceiveError> {
        let schema = self.remote.clone();
        let (layout, scratch): (_, &mut Scratch) = (schema.layout(), &mut [0; _]);
        while let Some(remove) = Remove::read(input)? {
            self.remove(remove, packet.tick)?;
        }
        let batch = &mut Batch::new();
        let mut coder = GroupCoder::new(0);
        while let Some((view, Heading { basis, address })) = coder.take(input)? {
            let mask = wire::take_lanes(input)?;
            let index = match (basis, address) {
                (Basis::Absolute | Basis::Delta(_), Address::Bound) => {
                    self.bindings.find(view).ok_or(ReceiveError::Malformed)?
                }
                _ => self.open_view(view)?,
            };
            self.bindings.visit(index, mask);

            let Basis::Delta(base) = basis else {
                // A create often discards the unit that its lane had.
                for lane in mask {
                    prefetch_span(
                        self.units.places(),
                        self.bindings.get(index, lane).unit as usize,
                        1,
                    );
                }
                for lane in mask.into_iter().map(|lane| (index, view.lane(lane))) {
                    let target = match address {
                        _ if basis == Basis::Create => {
                            self.take_create((input, layout), lane, packet, scratch)?;
                            continue;
                        }
                        Address::Bound => self.target_of(lane, packet.tick)?,
                        _ => self.rebind(lane, Rebind::read(input, layout)?, packet.tick),
                    };
                    self.take_absolute((input, layout), target, packet, scratch)?;
                }
                continue;
            };
            let (group, heading) = ((index, view, mask), (base, address));
            self.take_deltas((input, layout), packet, group, heading, batch)?;
        }
        self.apply_deltas(layout, packet, batch)
    }

    /// The place of the view's bindings.
    fn open_view(&mut self, view: ViewId) -> Result<usize, ReceiveError> {
        match self.bindings.find(view) {
            Some(index) => Ok(index),
            None if self.bindings.len() >= SPARE_VIEWS + self.max_objects / 16 => {
                Err(ReceiveError::Full)
            }
            None => Ok(self.bindings.add(view)),
        }
    }
}
