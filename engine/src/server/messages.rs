//! Messages to one player.

use super::Server;
use crate::error::Error;
use crate::ids::PlayerId;
use crate::link::Delivery;
use crate::wire::ControlMessage;

impl Server {
    /// Queues a message. A reliable one fails if the player's queue is full even without its
    /// unreliable messages.
    pub fn send(
        &mut self,
        player: PlayerId,
        bytes: &[u8],
        delivery: Delivery,
    ) -> Result<(), Error> {
        let now = self.now;
        self.session_mut(player)?.link.channels.send_message(
            now,
            ControlMessage::Message {}.head(),
            bytes,
            delivery,
        )
    }

    /// Whether the player's queue has room for a reliable message of this length.
    pub fn can_send(&self, player: PlayerId, bytes: usize) -> bool {
        self.session(player).is_ok_and(|session| session.link.channels.can_send(bytes))
    }
}
