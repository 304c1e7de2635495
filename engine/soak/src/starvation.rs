//! On a short budget, with objects that never stop changing, none may wait without bound.

use syncgrove::{Content, Importance, Modes, NodeDef, ObjectId};

use crate::game::{Game, Outcome};

const BYTES_PER_TICK: f64 = 150.0;
/// More than a record of one motion node takes, with its framing and its share of the headers.
const RECORD_BYTES: f64 = 160.0;
/// For the slowest level that a seed uses, the link's delay, and the credit for one datagram.
const SLACK_TICKS: u64 = 60;
const MOST_OBJECTS: usize = 48;

impl Game<'_> {
    /// Call it on a world that has settled.
    pub fn starve(&mut self) -> Outcome {
        let (schema, seat) = (self.schema.clone(), self.seat());
        let (player, config) = (self.rig.seats[seat].player, self.rig.server.config().clone());
        let Some(mut bandwidth) = self.rig.server.bandwidth(player) else { return Ok(()) };
        let client = &self.rig.seats[seat].client;
        let moving = |object: ObjectId| {
            let def = self.type_of(&schema, object)?.nodes.first()?;
            let is_plain = matches!(def.content, Content::Data(_)) && def.name == "motion";
            let is_own = self.rig.server.authority(object).is_none() && def.modes == Modes::DEFAULT;
            (is_plain && is_own && client.confirmed_tick(object, def.id).is_some())
                .then_some((object, def))
        };
        let objects: Vec<(ObjectId, &NodeDef)> =
            client.objects().filter_map(moving).take(MOST_OBJECTS).collect();
        if objects.len() < 3 || config.checksums_per_tick > 0 {
            return Ok(());
        }
        bandwidth.bytes_per_second = Some((BYTES_PER_TICK * f64::from(config.tick_rate)) as u64);
        self.log(format_args!("{player} starves on {bandwidth:?}"));
        self.rig.server.set_bandwidth(player, bandwidth)?;
        for (index, &(object, _)) in objects.iter().enumerate() {
            let importance = if index == 0 { Importance::Lowest } else { Importance::Highest };
            self.rig.server.set_importance_for(player, object, importance)?;
            self.rig.server.wake(object)?;
        }
        let share = BYTES_PER_TICK * config.oldest_share;
        let bound = 20 + SLACK_TICKS + (objects.len() as f64 * RECORD_BYTES / share) as u64;
        let start = self.rig.server.current_tick();
        let mut waiting = objects.clone();
        for _ in 0..bound {
            for &(object, def) in &objects {
                self.begin_operation();
                self.write_node(object, def)?;
            }
            self.step()?;
            let (server, client) = (&self.rig.server, &self.rig.seats[seat].client);
            // The first ticks may still draw on what the old budget left.
            waiting.retain(|&(object, def)| {
                server.authority(object).is_none()
                    && server.is_in_scope(player, object)
                    && client
                        .confirmed_tick(object, def.id)
                        .is_some_and(|tick| tick.since(start) < 20)
            });
            let backlog = server.player_stats(player).map_or(0, |stats| stats.backlog);
            self.situations.count("tick with a backlog on a short budget", backlog > 0);
            if waiting.is_empty() {
                return Ok(());
            }
        }
        let (object, _) = waiting[0];
        Err(format!("{player} waited for more than {bound} ticks for a change of {object}").into())
    }
}
