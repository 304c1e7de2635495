//! Players fight over carts while they leave, fall silent and lose them, and carts are despawned.
//!
//! Every write has a number of its own. A ledger of who made each, in which tenure, is kept from
//! events alone, and checked against what the server holds. `SYNCGROVE_SEEDS` sets the seed count.

use std::collections::BTreeMap;

use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::{
    ClientEvent, HandOverCause, ObjectId, PlayerId, Schema, ServerEvent, Succession, Viewpoint,
    Visibility,
};

use crate::game::*;

const PLAYERS: usize = 3;
const CARTS: usize = 3;
const STORM_STEPS: usize = 120;

/// A write's author, and which of that author's `AuthorityGained` events it followed.
#[derive(Clone, Copy)]
struct Authorship {
    object: ObjectId,
    player: Option<PlayerId>,
    spell: usize,
}

#[derive(Default)]
struct Record {
    holder: Option<PlayerId>,
    /// The server's mark when it was last looked at.
    mark: u32,
    /// The holder's spell in which this tenure's accepted writes were made.
    spell: Option<usize>,
    /// The marks with which each player's tenures began.
    starts: Vec<(PlayerId, u32)>,
    /// Each player's spells so far, and its newest write that no ended tenure accounts for.
    spells: BTreeMap<PlayerId, usize>,
    last_write: Option<u32>,
    /// The spells whose tenures are over.
    closed: BTreeMap<PlayerId, usize>,
}

struct Run<'a> {
    rig: Rig,
    rng: Rng,
    link: LinkConfig,
    records: BTreeMap<ObjectId, Record>,
    /// By mark. Mark 0 is every cart's first.
    writes: Vec<Option<Authorship>>,
    /// What the runs have come across, so that none of the checks is idle.
    seen: &'a mut BTreeMap<String, usize>,
}

impl Run<'_> {
    fn note(&mut self, what: impl Into<String>) {
        *self.seen.entry(what.into()).or_default() += 1;
    }

    fn spawn(&mut self) {
        let cart = self.rig.server.spawn(Cart::default()).unwrap();
        if self.rng.chance(0.5) {
            self.rig.server.set_succession(cart, Succession::Nearest).unwrap();
        }
        self.records.insert(cart, Record::default());
    }

    fn disturb(&mut self) {
        let (rig, rng) = (&mut self.rig, &mut self.rng);
        let cart = *self.records.keys().nth(rng.below(CARTS as u64) as usize).unwrap();
        let at = rng.below(rig.seats.len() as u64) as usize;
        let (seat, server) = (&mut rig.seats[at], &mut rig.server);
        let is_frozen =
            server.authority(cart) == Some(seat.player) && !seat.client.has_authority(cart);
        // Any of these may be refused, as the player may lack the cart or be gone.
        match rng.below(100) {
            0..35 => _ = seat.client.request_authority(cart),
            35..39 => _ = seat.client.release_authority(cart),
            39..41 => _ = server.reclaim_authority(cart),
            41..45 => _ = server.set_owner(cart, rng.chance(0.7).then_some(seat.player)),
            45..47 => _ = server.set_visibility(seat.player, cart, Visibility::Hidden),
            47..60 => _ = server.set_visibility(seat.player, cart, Visibility::ByRules),
            60..65 => {
                let viewpoint = Viewpoint::new([rng.fraction() * 50.0, 0.0, 0.0], 100.0);
                _ = server.set_viewpoints(seat.player, &[viewpoint]);
            }
            65 => seat.set_link(blackout()).unwrap(),
            66..72 => seat.set_link(self.link.clone()).unwrap(),
            roll @ 72..82 if roll == 72 || is_frozen => {
                server.disconnect(rig.seats.remove(at).player, "").unwrap();
                rig.join(self.link.clone()).unwrap();
                self.note(if is_frozen { "left in mid hand-over" } else { "left" });
            }
            roll @ 82..92 if roll == 82 || is_frozen => {
                server.despawn(cart).unwrap();
                self.records.remove(&cart);
                self.spawn();
                self.note(if is_frozen { "despawned in mid hand-over" } else { "despawned" });
            }
            _ => {}
        }
    }

    /// Everyone tries to write every cart.
    fn write(&mut self) {
        for (&object, record) in &mut self.records {
            let mark = self.writes.len() as u32;
            let is_allowed = self.rig.server.set(object, Body::MARK, mark).is_ok();
            assert_eq!(is_allowed, record.holder.is_none(), "the server wrote beside a player");
            if is_allowed {
                self.rig.server.set(object, Body::PLAN, mark).unwrap();
                self.writes.push(Some(Authorship { object, player: None, spell: 0 }));
                record.mark = mark;
            }
            for seat in &mut self.rig.seats {
                let mark = self.writes.len() as u32;
                if self.rng.chance(0.7) && seat.client.set(object, Body::MARK, mark).is_ok() {
                    seat.client.set(object, Body::PLAN, mark).unwrap();
                    let (player, spell) = (Some(seat.player), record.spells[&seat.player]);
                    self.writes.push(Some(Authorship { object, player, spell }));
                    if record.holder == player && Some(&spell) > record.closed.get(&seat.player) {
                        record.last_write = Some(mark);
                    }
                }
            }
        }
    }

    fn check_hand_overs(&mut self) {
        while let Some(event) = self.rig.server.poll_event() {
            let ServerEvent::AuthorityChanged { object, from, to, cause, .. } = event else {
                continue;
            };
            let (record, server) = (self.records.get_mut(&object).unwrap(), &self.rig.server);
            assert_eq!(from, record.holder, "a tenure began before the last had ended");
            let is_orderly = matches!(cause, HandOverCause::Orderly | HandOverCause::Released);
            if let Some(last) = record.last_write.take().filter(|_| is_orderly) {
                let state = (server.get(object, Body::MARK), server.get(object, Body::PLAN));
                assert_eq!(state, (Some(last), Some(last)), "a write was lost");
            }
            if let Some(from) = from {
                record.closed.insert(from, record.spells.get(&from).copied().unwrap_or(0));
            }
            record.starts.extend(to.map(|to| (to, record.mark)));
            (record.holder, record.spell) = (to, None);
            self.note(format!("{cause:?}"));
        }
    }

    fn check_clients(&mut self) {
        for seat in &mut self.rig.seats {
            while let Some(event) = seat.client.poll_event() {
                let ClientEvent::AuthorityGained { object } = event else { continue };
                let Some(record) = self.records.get_mut(&object) else { continue };
                *record.spells.entry(seat.player).or_default() += 1;
                if seat.client.has_authority(object) {
                    let start = (seat.player, seat.client.get(object, Body::MARK).unwrap());
                    assert!(record.starts.contains(&start), "an heir began from another state");
                    // A grant that took so long that its tenure is over entitles to nothing.
                    if record.starts.last() != Some(&start) || record.holder != Some(seat.player) {
                        record.closed.insert(seat.player, record.spells[&seat.player]);
                    }
                }
            }
        }
    }

    fn check_accepted_writes(&mut self) {
        for (&object, record) in &mut self.records {
            let mark = self.rig.server.get(object, Body::MARK).unwrap();
            assert!(mark >= record.mark, "an older write replaced a newer one");
            if std::mem::replace(&mut record.mark, mark) != mark {
                let write = self.writes[mark as usize].unwrap();
                assert_eq!((write.object, write.player), (object, record.holder), "two writers");
                let closed = record.closed.get(&write.player.unwrap());
                assert!(Some(&write.spell) > closed, "a write from an earlier tenure");
                assert_eq!(*record.spell.get_or_insert(write.spell), write.spell);
            }
        }
    }

    fn step(&mut self, writes: bool) {
        self.rig.tick();
        self.check_hand_overs();
        self.rig.deliver();
        self.check_clients();
        if writes {
            self.write();
        }
        self.rig.transmit();
        self.rig.ingest();
        self.check_accepted_writes();
        self.answer_requests();
    }

    fn answer_requests(&mut self) {
        while let Some(event) = self.rig.server.poll_event() {
            if let ServerEvent::AuthorityRequested { player, object } = event {
                _ = self.rig.server.grant_authority(object, player);
            }
        }
    }

    /// Whether each cart is written by exactly the party that the ledger names, and all agree on it.
    fn is_at_peace(&self) -> bool {
        let (server, seats) = (&self.rig.server, &self.rig.seats);
        self.records.iter().all(|(&cart, record)| {
            let writers = seats.iter().filter(|seat| seat.client.has_authority(cart));
            writers.map(|seat| seat.player).eq(record.holder)
                && server.authority(cart) == record.holder
                && seats.iter().all(|seat| {
                    let mark = server.is_in_scope(seat.player, cart).then_some(record.mark);
                    seat.client.is_connected() && seat.client.get(cart, Body::MARK) == mark
                })
        })
    }
}

fn play(seed: u64, schema: &Schema, seen: &mut BTreeMap<String, usize>) {
    let (mut rng, mut config) = (Rng::new(seed), config());
    config.authority.timeout = ms(500 + rng.below(1000));
    let link = bad_link().delay(ms(rng.below(80))).loss(rng.fraction() * 0.3);
    let mut rig = Rig::new(schema.clone(), config, seed).unwrap();
    (0..PLAYERS).for_each(|_| _ = rig.join(link.clone()).unwrap());
    let mut run = Run { rig, rng, link, records: BTreeMap::new(), writes: vec![None], seen };
    (0..CARTS).for_each(|_| run.spawn());
    for _ in 0..STORM_STEPS {
        (0..2).for_each(|_| run.disturb());
        run.answer_requests();
        run.step(true);
    }
    let calm = LinkConfig::default().delay(ms(20));
    run.rig.seats.iter_mut().for_each(|seat| seat.set_link(calm.clone()).unwrap());
    let mut peaceful_steps = 0;
    for _ in 0..PATIENCE {
        run.step(false);
        peaceful_steps = if run.is_at_peace() { peaceful_steps + 1 } else { 0 };
        if peaceful_steps == 10 {
            return;
        }
    }
    panic!("an orphan, or a replica that differs");
}

#[test]
fn competing_players_never_write_at_once_lose_a_write_or_leave_an_orphan() {
    let seeds = std::env::var("SYNCGROVE_SEEDS").map_or(300, |count| count.parse().unwrap());
    let schema = Schema::builder().register::<Cart>(1).build().unwrap();
    let mut seen = BTreeMap::new();
    for seed in 0..seeds {
        let play = std::panic::AssertUnwindSafe(|| play(seed, &schema, &mut seen));
        assert!(std::panic::catch_unwind(play).is_ok(), "seed {seed}");
    }
    println!("{seen:#?}");
    let causes = ["Orderly", "Released", "TimedOut", "Disconnected", "OutOfScope"];
    for what in causes.into_iter().chain(["left in mid hand-over", "despawned in mid hand-over"]) {
        assert!(seen.contains_key(what), "no run had: {what}");
    }
}
