//! The origin's players on a mirror. One who has a session there is **seated**, under an id of the
//! mirror's own.

use super::Mirroring;
use crate::ids::{PlayerId, Slot};
use crate::server::Server;
use crate::server::feed::format::{Claims, Fault, PlayerState, Reader};
use crate::server::world::World;

impl Mirroring {
    pub(super) fn read_players(
        &mut self,
        input: &mut Reader,
        edge: u16,
        changed: &mut Vec<PlayerId>,
    ) -> Result<(), Fault> {
        let players = self.players.entry(edge).or_default();
        for player in input.take::<Vec<PlayerId>>()? {
            self.bytes -= players.remove(&player).map_or(0, |state| state.memory());
            changed.push(player);
        }
        while let Some(player) = input.take()? {
            let mut state = players
                .remove(&player)
                .inspect(|own| self.bytes -= own.memory())
                .unwrap_or_default();
            state.take_step(input)?;
            self.bytes += state.memory();
            players.insert(player, state);
            changed.push(player);
        }
        Ok(())
    }

    /// The origin's players, as far as it knows them.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.players.values().flat_map(|own| own.keys().copied())
    }

    pub(super) fn state_of(&self, player: PlayerId) -> Option<&PlayerState> {
        self.players.values().find_map(|own| own.get(&player))
    }

    /// The object's owner on the origin.
    pub fn owner(&self, slot: Slot) -> Option<PlayerId> {
        self.claims.get(&slot)?.owner
    }

    /// The player's session, while that lasts.
    pub fn seat_of(&self, world: &World, player: PlayerId) -> Option<PlayerId> {
        self.seats
            .get(&player)
            .copied()
            .filter(|&seat| world.viewers[seat.slot()].player == Some(seat))
    }

    /// Gives a new session all that the origin's `player` has, from now on.
    pub fn seat(
        &mut self,
        server: &mut Server,
        player: PlayerId,
        seat: PlayerId,
    ) -> Result<(), Fault> {
        if let Some(earlier) = self.seats.insert(player, seat) {
            _ = server.disconnect(earlier, "another session has taken its place");
        }
        for &(_, slot) in self.claimed.range((player, Slot(0))..=(player, Slot(u32::MAX))) {
            self.apply_claims(&mut server.world, slot, player);
        }
        self.update_seat(server, player)
    }

    pub fn unseat(&mut self, player: PlayerId) {
        self.seats.remove(&player);
    }

    pub(super) fn update_seat(&self, server: &mut Server, player: PlayerId) -> Result<(), Fault> {
        let Some(seat) = self.seat_of(&server.world, player) else { return Ok(()) };
        let gone =
            PlayerState { world: server.world.viewers[seat.slot()].world(), ..Default::default() };
        let state = self.state_of(player).unwrap_or(&gone);
        if state.world != gone.world {
            server.set_player_world(seat, state.world)?;
        }
        server.set_viewpoints(seat, &state.viewpoints)?;
        let before = server.world.viewers[seat.slot()].groups.iter().copied();
        for group in Vec::from_iter(before.filter(|id| state.groups.binary_search(id).is_err())) {
            server.leave_group(group, seat)?;
        }
        Ok(state.groups.iter().try_for_each(|&group| server.join_group(group, seat))?)
    }

    pub(super) fn drop_claims(&mut self, slot: Slot) -> Claims {
        let claims = self.claims.remove(&slot).unwrap_or_default();
        claims.players().for_each(|player| _ = self.claimed.remove(&(player, slot)));
        claims
    }

    pub(super) fn claim(&mut self, world: &mut World, slot: Slot, claims: Claims) {
        if self.claims.get(&slot).unwrap_or(&Claims::default()) == &claims {
            return;
        }
        let players = Vec::from_iter(self.drop_claims(slot).players().chain(claims.players()));
        self.claimed.extend(claims.players().map(|player| (player, slot)));
        self.claims.extend((claims != Claims::default()).then_some((slot, claims)));
        players.into_iter().for_each(|player| self.apply_claims(world, slot, player));
    }

    fn apply_claims(&self, world: &mut World, slot: Slot, player: PlayerId) {
        let Some(seat) = self.seat_of(world, player) else { return };
        let none = Claims::default();
        let Claims { owner, predicted, overrides } = self.claims.get(&slot).unwrap_or(&none);
        let owner = owner.and_then(|owner| self.seat_of(world, owner));
        world.mirror_owner(slot, owner, *predicted);
        let found = overrides.binary_search_by_key(&player, |own| own.0);
        let own = found.map_or(Default::default(), |at| overrides[at].1);
        world.edit_overrides(seat, slot, |overrides| {
            (overrides.visibility, overrides.importance) = own
        });
    }
}
