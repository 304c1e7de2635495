use std::time::Duration;

use super::{Channel, Channels, OutgoingMessage};
use crate::error::Error;
use crate::ids::Time;
use crate::limits::{MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES};

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    is_reliable: bool,
    life: Option<Duration>,
}

impl Delivery {
    /// It arrives once, in order with the other reliable messages.
    pub const RELIABLE: Self = Self { is_reliable: true, life: None };
    /// It arrives at most once, in any order. It is dropped if it has not been sent within a second.
    pub const UNRELIABLE: Self = Self { is_reliable: false, life: None };

    /// Gives up on the message if it is still undelivered after this long. Later ones still arrive.
    pub const fn expiring_after(self, life: Duration) -> Self {
        Self { life: Some(life), ..self }
    }

    /// Whether it is reliable, and its life. Fails if a message of this length is too long for it.
    pub(crate) fn check(self, bytes: usize) -> Result<(bool, Option<Duration>), Error> {
        let (what, limit) = match self.is_reliable {
            true => ("bytes in a reliable message", MAX_MESSAGE_BYTES),
            false => ("bytes in an unreliable message", MAX_UNRELIABLE_BYTES),
        };
        Error::check_limit(what, bytes, limit).map(|()| (self.is_reliable, self.life))
    }
}

impl Channels {
    /// Queues one of the game's messages behind the head that marks it as one.
    pub fn send_message(
        &mut self,
        now: Time,
        head: Vec<u8>,
        bytes: &[u8],
        delivery: Delivery,
    ) -> Result<(), Error> {
        let (is_reliable, life) = delivery.check(bytes.len())?;
        let channel = if is_reliable { Channel::Messages } else { Channel::Unreliable };
        let outgoing = OutgoingMessage {
            expires: life.map(|life| now + life),
            ..OutgoingMessage::new(head).with_body(bytes)
        };
        self.send(channel, now, outgoing).map(drop)
    }

    pub fn can_send(&self, bytes: usize) -> bool {
        bytes <= MAX_MESSAGE_BYTES && self.has_room(bytes + OutgoingMessage::new(vec![0]).weight())
    }
}
