//! Who gets which objects, and how soon.

use super::Server;
use super::feed::edges::Order;
use crate::error::Error;
use crate::ids::{GroupId, ObjectId, PlayerId, Slot, WorldId};
use crate::limits::{MAX_UPDATE_LEVEL, MAX_VIEWPOINTS};
use crate::schema::Importance;
use crate::server::world::{GroupKind, Relevance, Settings, Viewpoint, Visibility};

impl Server {
    /// Sets the places from which the player sees. With none, it has no object for being near.
    #[inline]
    pub fn set_viewpoints(
        &mut self,
        player: PlayerId,
        viewpoints: &[Viewpoint],
    ) -> Result<(), Error> {
        self.session(player)?;
        Error::check_limit("viewpoints of one player", viewpoints.len(), MAX_VIEWPOINTS)?;
        if !viewpoints.iter().all(|viewpoint| {
            viewpoint.position.iter().all(|value| value.is_finite())
                && (0.0..1e18).contains(&viewpoint.radius)
        }) {
            return Err(Error::invalid(
                "a viewpoint needs a finite position, and a radius from zero to 1e18",
            ));
        }
        self.world.viewers.set_viewpoints(player, viewpoints, &self.config.grid);
        Ok(())
    }

    /// Moves the player to another world.
    pub fn set_player_world(&mut self, player: PlayerId, world: WorldId) -> Result<(), Error> {
        self.session(player)?;
        self.world.viewers.set_world(player, world);
        Ok(())
    }

    /// Asks for a `Synced` event on both ends, as after a move to another world or a teleport. It
    /// comes once the player has what the next tick puts in its scope, and has dropped what left it.
    ///
    /// It takes the place of a `Synced` that is still awaited, also that of the join.
    pub fn request_sync(&mut self, player: PlayerId) -> Result<(), Error> {
        self.session_mut(player)?.presence.request_sync();
        self.order_for(player, Order::Sync { player });
        Ok(())
    }

    /// The slot of an object that has a scope of its own.
    fn top_level(&self, object: ObjectId) -> Result<Slot, Error> {
        self.world.store.find(object)?;
        match self.world.parent(object.slot()) {
            Some(parent) => Err(Error::invalid(format!(
                "{object} is a sub-object, and has the scope of {parent}"
            ))),
            None => Ok(object.slot()),
        }
    }

    fn edit_settings(
        &mut self,
        object: ObjectId,
        edit: impl FnOnce(&mut Settings),
    ) -> Result<(), Error> {
        self.world.store.find(object)?;
        self.world.edit_settings(object.slot(), edit);
        Ok(())
    }

    /// Moves the object to another world.
    pub fn set_world(&mut self, object: ObjectId, world: WorldId) -> Result<(), Error> {
        self.top_level(object)
            .and_then(|_| self.edit_settings(object, |settings| settings.world = world))
    }

    /// Changes who has the object. Players who have it both before and after notice nothing.
    pub fn set_relevance(&mut self, object: ObjectId, relevance: Relevance) -> Result<(), Error> {
        self.top_level(object)
            .and_then(|_| self.edit_settings(object, |settings| settings.relevance = relevance))
    }

    /// Overrides the rules for one player and one object.
    pub fn set_visibility(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        visibility: Visibility,
    ) -> Result<(), Error> {
        let slot = self.session(player).and_then(|_| self.top_level(object))?;
        self.world.edit_overrides(player, slot, |overrides| overrides.visibility = visibility);
        Ok(())
    }

    /// Gives the object and its sub-objects an owner, who always has them in scope, gets their
    /// owner-only nodes and may make their calls.
    pub fn set_owner(&mut self, object: ObjectId, owner: Option<PlayerId>) -> Result<(), Error> {
        self.world.store.find(object)?;
        owner.map(|owner| self.session(owner)).transpose()?;
        self.world.set_owner(object.slot(), owner);
        Ok(())
    }

    /// The object's owner.
    pub fn owner(&self, object: ObjectId) -> Option<PlayerId> {
        self.contains(object).then(|| self.world.owner(object.slot())).flatten()
    }

    /// Makes a group. Its members have its objects in scope, where `kind` says.
    pub fn create_group(&mut self, kind: GroupKind) -> Result<GroupId, Error> {
        self.world.groups.create(kind).inspect(|&id| self.world.note(|log| log.groups.push(id)))
    }

    /// Dissolves a group.
    pub fn remove_group(&mut self, group: GroupId) -> Result<(), Error> {
        self.world.remove_group(group).map(|()| self.world.note(|log| log.groups.push(group)))
    }

    /// Makes the player a member of the group.
    pub fn join_group(&mut self, group: GroupId, player: PlayerId) -> Result<(), Error> {
        self.session(player)?;
        self.world.set_member(group, player.slot(), true)
    }

    /// Ends the player's membership, if it has one.
    pub fn leave_group(&mut self, group: GroupId, player: PlayerId) -> Result<(), Error> {
        self.session(player)?;
        self.world.set_member(group, player.slot(), false)
    }

    /// Reveals the object to the group's members.
    pub fn add_to_group(&mut self, group: GroupId, object: ObjectId) -> Result<(), Error> {
        self.top_level(object).and_then(|slot| self.world.set_in_group(group, slot, true))
    }

    /// Takes the object out of the group, if it is in it.
    pub fn remove_from_group(&mut self, group: GroupId, object: ObjectId) -> Result<(), Error> {
        self.top_level(object).and_then(|slot| self.world.set_in_group(group, slot, false))
    }

    /// Names the group whose members get the object's group-only nodes. It does not change scope.
    /// Sub-objects get it only by [`Self::inherit_audience`].
    pub fn set_audience(&mut self, object: ObjectId, group: Option<GroupId>) -> Result<(), Error> {
        self.world.store.find(object).and_then(|_| self.world.set_audience(object.slot(), group))
    }

    /// Gives the object the audience of whichever parent it has, from now until its own is set. Without
    /// a parent it has none.
    pub fn inherit_audience(&mut self, object: ObjectId) -> Result<(), Error> {
        self.world.store.find(object).map(|_| self.world.inherit_audience(object.slot()))
    }

    /// Raises or lowers the object's priority for every player.
    pub fn set_importance(
        &mut self,
        object: ObjectId,
        importance: Importance,
    ) -> Result<(), Error> {
        self.edit_settings(object, |settings| settings.importance = importance as i8)
    }

    /// Raises or lowers the object's priority for one player.
    pub fn set_importance_for(
        &mut self,
        player: PlayerId,
        object: ObjectId,
        importance: Importance,
    ) -> Result<(), Error> {
        self.session(player).and_then(|_| self.world.store.find(object))?;
        self.world.edit_overrides(player, object.slot(), |overrides| {
            overrides.importance = importance as i8
        });
        Ok(())
    }

    /// Sends the object's changes at most on every 2^`level`-th tick. Its units' own levels hold too.
    pub fn set_update_level(&mut self, object: ObjectId, level: u8) -> Result<(), Error> {
        Error::check_limit("the update level", level.into(), MAX_UPDATE_LEVEL.into())?;
        self.edit_settings(object, |settings| settings.level = level)
    }

    /// Holds back the object's changes, for up to 256 ticks. Critical changes and calls still go at
    /// once. An object that is not written costs nothing whether or not it sleeps.
    pub fn sleep(&mut self, object: ObjectId) -> Result<(), Error> {
        self.edit_settings(object, |settings| settings.is_asleep = true)
    }

    /// Sends what was held back, and goes on at the object's own level.
    pub fn wake(&mut self, object: ObjectId) -> Result<(), Error> {
        self.edit_settings(object, |settings| settings.is_asleep = false)
    }
}
