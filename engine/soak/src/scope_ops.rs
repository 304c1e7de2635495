//! What the server's game does to scopes and priorities.

use syncgrove::sim::Action;
use syncgrove::{GroupKind, Server, Viewpoint, Visibility, WorldId};

use crate::game::{Game, Outcome, REACH};
use crate::schemas::IMPORTANCES;
use crate::settings::RELEVANCES;

impl Game<'_> {
    pub fn world(&mut self) -> WorldId {
        if self.dice.one_in(6) { self.dice.of(&[WorldId(1), WorldId::ALL]) } else { WorldId(0) }
    }

    pub fn look(&mut self) -> Outcome {
        let seat = self.seat();
        self.look_from(seat)
    }

    pub fn look_from(&mut self, seat: usize) -> Outcome {
        let (player, dice) = (self.player_at(seat), &mut self.dice);
        let (place, stride) = (&mut self.players[seat].viewpoint, dice.of(&[0.3, 3.0, REACH]));
        *place = place.map(|value| (value + dice.around(stride)).clamp(-REACH, REACH));
        let all = [
            Viewpoint::new(*place, dice.of(&[50.0, 50.0, 50.0, 20.0, 1e4])),
            Viewpoint::new([(); 3].map(|()| dice.around(REACH)), 25.0),
        ];
        let viewpoints = &all[..dice.of(&[0, 1, 1, 1, 1, 1, 1, 2])];
        let result = self.rig.server.set_viewpoints(player, viewpoints);
        self.conclude(Action::SetViewpoints(player, viewpoints), result)
    }

    /// The player goes somewhere else, perhaps in another world, and waits for what is there.
    pub fn travel(&mut self) -> Outcome {
        let seat = self.seat();
        self.look_from(seat)?;
        if self.dice.one_in(2) {
            self.change_world(seat)?;
        }
        let player = self.player_at(seat);
        let result = self.rig.server.request_sync(player);
        self.situations.count("sync requested", result.is_ok());
        self.conclude(Action::RequestSync(player), result)
    }

    fn change_world(&mut self, seat: usize) -> Outcome {
        let (player, world) = (self.player_at(seat), WorldId(self.dice.of(&[0, 0, 1])));
        let result = self.rig.server.set_player_world(player, world);
        self.conclude(Action::SetPlayerWorld(player, world), result)
    }

    pub fn rescope(&mut self) -> Outcome {
        if self.dice.one_in(10) {
            let seat = self.seat();
            return self.change_world(seat);
        }
        let Some(object) = self.object() else { return Ok(()) };
        let (action, result) = match self.dice.below(8) {
            0 => {
                let world = self.world();
                (Action::SetWorld(object, world), self.rig.server.set_world(object, world))
            }
            1 | 2 => {
                let relevance = self.dice.of(&RELEVANCES);
                let result = self.rig.server.set_relevance(object, relevance);
                (Action::SetRelevance(object, relevance), result)
            }
            3..6 => {
                use Visibility::*;
                let (player, visibility) = (self.player(), self.dice.of(&[ByRules, Shown, Hidden]));
                let result = self.rig.server.set_visibility(player, object, visibility);
                (Action::SetVisibility(player, object, visibility), result)
            }
            _ => {
                let owner = (!self.dice.one_in(4)).then(|| self.player());
                (Action::SetOwner(object, owner), self.rig.server.set_owner(object, owner))
            }
        };
        self.conclude(action, result)
    }

    pub fn regroup(&mut self) -> Outcome {
        let Some(group) = (!self.dice.one_in(12)).then(|| self.group()).flatten() else {
            let kind = self.dice.of(&[GroupKind::Anywhere, GroupKind::Nearby]);
            let group = self.rig.server.create_group(kind)?;
            self.groups.push((group, false));
            return self.conclude(Action::CreateGroup(group, kind), Ok(()));
        };
        let (sort, is_in) = (self.dice.below(24), !self.dice.one_in(3));
        let (action, result) = if sort == 0 {
            self.groups.iter_mut().for_each(|(id, is_removed)| *is_removed |= *id == group);
            (Action::RemoveGroup(group), self.rig.server.remove_group(group))
        } else if sort < 9 {
            let (player, server) = (self.player(), &mut self.rig.server);
            let change = if is_in { Server::join_group } else { Server::leave_group };
            (Action::SetMember(group, player, is_in), change(server, group, player))
        } else if sort < 17 {
            let Some(object) = self.object() else { return Ok(()) };
            let change = if is_in { Server::add_to_group } else { Server::remove_from_group };
            (Action::SetInGroup(group, object, is_in), change(&mut self.rig.server, group, object))
        } else {
            if !is_in {
                self.begin_operation();
            }
            let Some(object) = self.object() else { return Ok(()) };
            let group = is_in.then_some(group);
            (Action::SetAudience(object, group), self.rig.server.set_audience(object, group))
        };
        self.conclude(action, result)
    }

    pub fn reprioritize(&mut self) -> Outcome {
        let Some(object) = self.object() else { return Ok(()) };
        let (importance, level) = (self.dice.of(&IMPORTANCES), self.dice.of(&[0, 0, 1, 2, 4]));
        let (what, result) = match self.dice.below(6) {
            0 => ("set_importance", self.rig.server.set_importance(object, importance)),
            1 => {
                let player = self.player();
                (
                    "set_importance_for",
                    self.rig.server.set_importance_for(player, object, importance),
                )
            }
            2 => ("set_update_level", self.rig.server.set_update_level(object, level)),
            3 => ("sleep", self.rig.server.sleep(object)),
            _ => ("wake", self.rig.server.wake(object)),
        };
        self.judge(format_args!("{what} {object} ({importance:?}, level {level})"), &result)?;
        Ok(())
    }
}
