//! How a message travels.

use std::time::Duration;

use syncgrove::Delivery;

use crate::ids::{SgMicros, given, resolve};
use crate::status::Outcome;

/// How a message travels.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgDelivery(pub u32);

impl SgDelivery {
    /// It arrives once, in order with the other reliable messages.
    pub const RELIABLE: Self = Self(0);
    /// It arrives at most once, in any order.
    pub const UNRELIABLE: Self = Self(1);

    pub(crate) fn lasting(self, life: SgMicros) -> Outcome<Delivery> {
        let (delivery, life) = (self.resolve()?, given(life).map(Duration::from_micros));
        Ok(life.map_or(delivery, |life| delivery.expiring_after(life)))
    }
}

resolve!(SgDelivery -> Delivery {
    RELIABLE => Delivery::RELIABLE,
    UNRELIABLE => Delivery::UNRELIABLE,
});
