//! Messages to one player.

use super::Server;
use super::feed::edges::weight;
use crate::error::Error;
use crate::ids::PlayerId;
use crate::limits::MAX_MESSAGE_BYTES;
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
        if let Some(remote) = self.remote(player) {
            return self.send_remotely((remote.edge, player), bytes, delivery);
        }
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
        self.session(player).is_ok_and(|session| match session.remote() {
            Some(own) => bytes <= MAX_MESSAGE_BYTES && self.can_send_remotely(own, weight(bytes)),
            None => session.link.channels.can_send(bytes),
        })
    }
}
