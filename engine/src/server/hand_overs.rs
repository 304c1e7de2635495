//! Letting players write.

use super::Server;
use crate::error::Error;
use crate::ids::{ObjectId, PlayerId};
use crate::schema::{Key, Node, SyncData};
use crate::server::authority::Succession;
use crate::wire::Verdict;

impl Server {
    fn check_writable(&self, object: ObjectId) -> Result<(), Error> {
        let store = &self.world.store;
        match store.layout().object_type(store.find(object)?.type_index).is_writable {
            true => Ok(()),
            false => {
                Err(Error::invalid(format!("the type of {object} has no client-writable unit")))
            }
        }
    }

    /// Hands the object's client-writable units to a player who has it in scope.
    ///
    /// The present writer goes on until the player has the object ready. It is then frozen, and the
    /// player starts from its last write. `ServerEvent::AuthorityChanged` tells when it is done,
    /// and `ServerEvent::GrantLapsed` if the player leaves or is not ready within the timeout.
    ///
    /// Neither comes if the player is the writer already, or if the game despawns the object or names
    /// another writer first.
    pub fn grant_authority(&mut self, object: ObjectId, player: PlayerId) -> Result<(), Error> {
        self.check_writable(object).and_then(|()| self.session(player))?;
        self.check_served_here(player, "authority")?;
        if !self.is_in_scope(player, object) {
            return Err(Error::NotInScope { player, object });
        }
        self.grants.hand_over(object, Some(player));
        Ok(())
    }

    /// Hands the object back to the server, in the same orderly way, and sets its succession to
    /// `Succession::Server`.
    pub fn reclaim_authority(&mut self, object: ObjectId) -> Result<(), Error> {
        self.set_succession(object, Succession::Server)?;
        self.grants.hand_over(object, None);
        Ok(())
    }

    /// The player who writes the object's client-writable units. `None` is the server.
    pub fn authority(&self, object: ObjectId) -> Option<PlayerId> {
        self.contains(object).then(|| self.grants.holder(object)).flatten()
    }

    /// Says who gets the object when it has no player to write it.
    pub fn set_succession(
        &mut self,
        object: ObjectId,
        succession: Succession,
    ) -> Result<(), Error> {
        self.check_writable(object)?;
        self.grants.set_succession(object, succession);
        Ok(())
    }

    /// A node's value before the player's writes that no tick has sent yet. [`Self::get`] has the
    /// value after them.
    pub fn before_write<T: SyncData>(&self, object: ObjectId, node: Node<T>) -> Option<T> {
        let store = &self.world.store;
        let layout =
            store.layout().node(store.find(object).ok()?.type_index, node.key, false).ok()?;
        match self.grants.before_write(store, object, layout) {
            Some(words) => layout.set.read(&layout.set.fields, words, &[]),
            None => self.get(object, node),
        }
    }

    /// Writes a node that a player has authority over. The player is told, and goes on from the
    /// server's state; what it writes before it knows is dropped.
    pub fn correct<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        match self.world.store.find(object)?.is_granted {
            true => self.overwrite(object, node.key, &value, false),
            false => self.set(object, node, value),
        }
    }

    /// Writes a node of an object that a player has authority over, and has the player told.
    pub(super) fn overwrite<T: SyncData>(
        &mut self,
        object: ObjectId,
        key: Key,
        value: &T,
        is_cut: bool,
    ) -> Result<(), Error> {
        self.world.store.set_granted(object.slot(), false);
        let written = self.write_node(object, key, value, is_cut);
        self.world.store.set_granted(object.slot(), true);
        written.and_then(|()| self.grants.overrule(object, Verdict::Corrected))
    }

    /// Undoes the player's writes that no tick has sent yet. The player is told, as for a correction.
    pub fn reject_write(&mut self, object: ObjectId) -> Result<(), Error> {
        self.grants.reject(&mut self.world.store, object)
    }
}
