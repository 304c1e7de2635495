//! With checksums on, a replica that is damaged behind the protocol's back is found and repaired.

use syncgrove::{Content, Modes, Node, ServerEvent, Value};

use crate::game::{Game, Outcome};
use crate::schemas::leaves;

/// Several rounds of checksums over the largest world, at one a tick.
const MOST_STEPS: usize = 10_000;

impl Game<'_> {
    /// Call it last, on a world that has settled: the checker would object to the damage.
    pub fn damage_a_replica(&mut self) -> Outcome {
        let seat = self.seat();
        if self.rig.server.config().checksums_per_tick == 0 || !self.is_connected(seat) {
            return Ok(());
        }
        let (player, client) = (self.rig.seats[seat].player, &self.rig.seats[seat].client);
        let (schema, mut objects) = (client.schema().clone(), client.objects().collect::<Vec<_>>());
        objects.retain(|&id| self.rig.server.contains(id) && !client.has_authority(id));
        let Some(object) = self.dice.pick(&objects) else { return Ok(()) };
        let mut nodes = self.type_of(&schema, object).map_or(vec![], |def| leaves(&def.nodes));
        nodes.retain(|def| {
            def.modes.contains(Modes::CHECKSUM) && matches!(def.content, Content::Data(_))
        });
        let Some(node) = self.dice.pick(&nodes).map(|def| def.id) else { return Ok(()) };
        // As text, so that a NaN equals itself.
        let shown = |game: &Self| {
            let client = &game.rig.seats[seat].client;
            format!("{:?}", client.get(object, Node::<Vec<Value>>::new(node.0)))
        };
        let sound = shown(self);
        if !self.rig.seats[seat].corrupt(object, node) || shown(self) == sound {
            return Ok(());
        }
        self.log(format_args!("{node:?} of {object} is damaged at {player}"));
        let is_finding = |event: &ServerEvent| {
            matches!(event, ServerEvent::Mismatch { player: whose, object: what, node: which, .. }
                if (*whose, *what, *which) == (player, object, node))
        };
        let confirmed = |game: &Self| game.rig.seats[seat].client.confirmed_tick(object, node);
        let damaged_state = confirmed(self);
        for _ in 0..MOST_STEPS {
            self.rig.step();
            // A state that was still on its way may replace the damage before a checksum sees it.
            let is_found = self.rig.events.iter().any(is_finding);
            if shown(self) == sound && (is_found || confirmed(self) > damaged_state) {
                self.situations.count("damaged replica repaired", is_found);
                return Ok(());
            }
        }
        Err(format!("{node:?} of {object} at {player} stays {}, not {sound}", shown(self)).into())
    }
}
