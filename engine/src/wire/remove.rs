//! The record that takes an object away from a replica.

use super::message::Wire;
use crate::bits::{BitReader, BitWriter, Malformed, var_bits};
use crate::ids::Slot;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Remove {
    pub slot: Slot,
    /// The generation of an object that has entered the scope in this slot. Only older ones are
    /// removed. Without it, the slot is empty as of the packet's tick.
    pub spared: Option<u32>,
}

impl Remove {
    /// What [`Self::write`] writes.
    pub fn bits(self) -> usize {
        2 + var_bits(self.slot.0.into()) + self.spared.map_or(0, |spared| var_bits(spared.into()))
    }

    pub fn write(self, out: &mut BitWriter) {
        out.put_bit(true);
        self.slot.0.put(out);
        self.spared.put(out);
    }

    /// `None` at the clear bit that ends a packet's removes.
    #[inline]
    pub fn read(input: &mut BitReader) -> Result<Option<Self>, Malformed> {
        let remove = match input.take_bit() {
            true => Some(Self { slot: Slot(Wire::take(input)?), spared: Wire::take(input)? }),
            false => None,
        };
        input.check().map(|()| remove)
    }
}
