//! The end of a run: convergence, and then silence.

use super::replica::{Watch, knows};
use super::scope::Scope;
use super::state::State;
use super::{Checker, Promise, Violation, require};
use crate::link::KEEP_ALIVE;
use crate::sim::{Rig, Seat};
use crate::{Audience, ObjectId};

/// A header with an ACK frame is no longer than this.
const KEEP_ALIVE_BYTES: usize = 64;
/// A world is still when it has sent nothing else for this many keep-alive intervals.
const QUIET_INTERVALS: u32 = 4;

impl Checker {
    /// Steps until every connected replica equals the record for its scope, every reliable call has
    /// run, and a second has passed with nothing but keep-alives. Fails if that takes more than
    /// `most` steps. Heal the links, and load the resources, first.
    pub fn settle(&mut self, rig: &mut Rig, most: usize) -> Result<(), Violation> {
        let mut verdict = Err(Violation { promise: Promise::Silence, detail: "no step".into() });
        let mut steps = 0;
        while verdict.is_err() && steps < most {
            let (start, mut noise) = (rig.now, Ok(()));
            let mut counts = vec![0; rig.seats.len()];
            while rig.now.since(start) < KEEP_ALIVE * QUIET_INTERVALS && noise.is_ok() {
                self.step(rig)?;
                noise = check_quiet(rig, &mut counts);
                steps += 1;
            }
            verdict = match noise {
                Err(noise) if steps < most => Err(noise),
                noise => self.check_converged(rig).and(noise),
            };
        }
        verdict
    }

    fn check_converged(&self, rig: &Rig) -> Result<(), Violation> {
        let record = &self.record;
        for &id in record.objects.keys() {
            let exists = record.living(id).is_some();
            require!(
                rig.server.contains(id) == exists,
                NoResurrection,
                "the server and the record differ on whether {id} exists"
            );
            let holder = self.writers.holder(id);
            require!(
                holder.is_none_or(|player| rig.server.is_in_scope(player, id)),
                OneWriter,
                "{id} is left with {holder:?}, who does not have it"
            );
            self.writers.check_taken(record, id, false)?;
        }
        for seat in rig.seats.iter().filter(|seat| rig.server.bandwidth(seat.player).is_some()) {
            let watch = self.watches.get(&seat.player).filter(|_| seat.client.is_connected());
            let Some(watch) = watch else {
                let detail = format!("{} has a session on the server only", seat.player);
                return Err(Violation { promise: Promise::Convergence, detail });
            };
            record.objects.keys().try_for_each(|&id| self.check_copy(rig, seat, watch, id))?;
            self.calls.check_done(record, watch, &seat.client)?;
            watch.syncs.check_done(seat.player)?;
        }
        Ok(())
    }

    fn check_copy(
        &self,
        rig: &Rig,
        seat: &Seat,
        watch: &Watch,
        id: ObjectId,
    ) -> Result<(), Violation> {
        let (record, player, client) = (&self.record, seat.player, &seat.client);
        let scope = record.scope(player, id, record.tick);
        let explanation = || rig.server.explain(player, id);
        if !watch.shown.contains(&id) {
            require!(
                scope != Scope::In || !watch.can_spawn(record, client, id),
                Convergence,
                "{player} lacks {id}; the server says {:?}",
                explanation()
            );
            require!(
                !rig.server.is_ready(player, id),
                Convergence,
                "{player} lacks {id}, but the server says that it is ready"
            );
            require!(
                self.writers.holder(id) != Some(player),
                OneWriter,
                "{player} lacks {id}, but has authority over it"
            );
            return Ok(());
        }
        let is_called = self.calls.has_held(record, player, id);
        if !watch.has_resources(record, id) && is_called && scope == Scope::Out {
            return Ok(());
        }
        require!(
            scope != Scope::Out,
            Convergence,
            "{player} keeps {id}; the server says {:?}",
            explanation()
        );
        require!(
            rig.server.is_ready(player, id) || !watch.has_resources(record, id),
            Convergence,
            "{player} has {id}, but the server says {:?}",
            explanation()
        );
        let gets = |audience| record.is_in_audience(player, id, audience, record.tick);
        require!(
            client.is_owner(id) == gets(Audience::Owner),
            Convergence,
            "{player} is wrong on whether it owns {id}"
        );
        let parent = record.objects[&id].rules.newest().parent;
        require!(
            client.parent(id) == parent || !watch.has_resources(record, id),
            Convergence,
            "{player} has {id} below {:?}, and not {parent:?}",
            client.parent(id)
        );
        let holder = self.writers.holder(id);
        require!(
            client.has_authority(id) == (holder == Some(player)),
            OneWriter,
            "{player} is wrong on whether it writes {id}, which {holder:?} does"
        );
        for (node, values) in record.sent_nodes(id).filter(|(node, _)| knows(record, client, node))
        {
            let state = State::shown(client, id, node);
            let expected = gets(node.audience).then(|| values.newest());
            require!(
                state.as_ref() == expected,
                Convergence,
                "`{}` of {id} at {player} is {state:?} from {:?}, and not {expected:?} from {}",
                node.name,
                client.confirmed_tick(id, node.id),
                values.last_change()
            );
        }
        Ok(())
    }
}

/// `counts` has each seat's datagrams so far.
fn check_quiet(rig: &Rig, counts: &mut [u32]) -> Result<(), Violation> {
    let stats = rig.server.tick_stats();
    require!(
        stats.creates + stats.deltas + stats.absolutes == 0,
        Silence,
        "records are still sent: {stats:?}"
    );
    // Checksums never stop.
    if rig.server.config().checksums_per_tick > 0 {
        return Ok(());
    }
    for (Seat { player, .. }, count) in rig.seats.iter().zip(counts) {
        for datagram in rig.outbox.datagrams(*player) {
            *count += 1;
            // Each end sends keep-alives, and answers the other's.
            require!(
                datagram.len() <= KEEP_ALIVE_BYTES && *count <= 2 * (QUIET_INTERVALS + 1),
                Silence,
                "{player} is sent {} bytes, in its datagram number {count} of this second",
                datagram.len()
            );
        }
    }
    Ok(())
}
