//! Who owns an object, who is on its team, and so who gets which of its nodes.

use syncgrove::{Audience, Error, GroupId, GroupKind, Modes, PlayerId, Server};

use super::shape::Leaf;

pub(super) struct Roster {
    /// Sorted, which is the order in which they connected.
    players: Vec<PlayerId>,
    /// Players and slots are both dealt to the teams in turn.
    teams: Vec<GroupId>,
}

impl Roster {
    pub fn new(server: &mut Server, teams: u32) -> Result<Self, Error> {
        let mut players: Vec<_> = server.players().collect();
        players.sort_unstable();
        let teams = (0..teams).map(|_| server.create_group(GroupKind::Anywhere));
        let teams = teams.collect::<Result<Vec<_>, _>>()?;
        for (&player, &team) in players.iter().zip(teams.iter().cycle()) {
            server.join_group(team, player)?;
        }
        Ok(Self { players, teams })
    }

    pub fn team(&self, place: usize) -> GroupId {
        self.teams[place % self.teams.len()]
    }

    /// The player whose avatar is in this slot, if avatars are there.
    pub fn owner(&self, slot: u32) -> Option<PlayerId> {
        self.players.get(slot as usize).copied()
    }

    /// Whether the player is in the audience of a leaf of the slot's object.
    pub fn gets(&self, player: PlayerId, leaf: &Leaf, slot: u32, is_avatar: bool) -> bool {
        let is_owner = is_avatar && self.owner(slot) == Some(player);
        let is_mate = |place| self.team(place) == self.team(slot as usize);
        match leaf.def.audience {
            _ if leaf.def.modes == Modes::MIGRATE => false,
            Audience::Owner => is_owner,
            Audience::Others => !is_owner,
            Audience::Group => self.players.binary_search(&player).is_ok_and(is_mate),
            _ => true,
        }
    }
}
