//! One order of events, for every way in which an object can come to a player.

use std::collections::HashSet;

use syncgrove::sim::{Rig, Rng};
use syncgrove::{
    Client, ClientEvent, ObjectId, Recipients, Relevance, ServerEvent, SpawnOptions, Visibility,
};

use crate::game::*;

/// When a resource is ready, a sub-object is added or a reference's target enters the scope.
#[derive(Clone, Copy, Debug, PartialEq)]
enum When {
    Early,
    Late,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum CallKind {
    ToOwner,
    ToPlayer,
    Multicast,
    Unreliable,
    FromPlayer,
    FromPlayerUnreliable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    First,
    Again,
    Wake,
    LateJoin,
}

/// The server writes each of these as the health and then calls with it. The last goes with the
/// despawn.
const CALLS: [u32; 4] = [1, 2, 3, 4];
const LEVEL: &str = "levels/field";

/// One tank, and what the player's game has seen of it.
#[derive(Debug)]
struct Case {
    key: u64,
    is_placed: bool,
    resource: When,
    sub_object: When,
    reference: When,
    tank: ObjectId,
    target: ObjectId,
    turret: Option<ObjectId>,
    is_loaded: bool,
    is_resolved: bool,
    has_called: bool,
    spawns: usize,
    calls: Vec<u32>,
}

impl Case {
    fn spawn(rig: &mut Rig, key: u64) -> Self {
        let when = |digit: u64| [When::Early, When::Late, When::Never][digit as usize % 3];
        let [resource, sub_object, reference] = [key, key / 3, key / 9].map(when);
        let (is_placed, name) = (key >= 27, key.to_string());
        let relevance = [Relevance::Listed, Relevance::Always][(reference == When::Early) as usize];
        let target = tank(rig, options().relevance(relevance));
        let resources = [&*format!("models/{key}")];
        let options = SpawnOptions::default().resources(&resources);
        let options = if is_placed { options.placed(LEVEL, &name) } else { options };
        let state = Tank { serial: key as u32, target: Some(target), ..Tank::default() };
        let tank = rig.server.spawn_with(state, options).unwrap();
        Self {
            key,
            is_placed,
            resource,
            sub_object,
            reference,
            tank,
            target,
            turret: (sub_object == When::Early).then(|| turret(rig, tank)),
            is_loaded: false,
            is_resolved: false,
            has_called: false,
            spawns: 0,
            calls: Vec::new(),
        }
    }

    fn load(&mut self, client: &mut Client) {
        client.resource_ready(&format!("models/{}", self.key));
        self.is_loaded = true;
    }

    /// `live` has the objects that were spawned and not despawned before this event.
    fn check(&mut self, client: &Client, live: &HashSet<ObjectId>, event: &ClientEvent) {
        let has_turret = self.turret.is_some_and(|turret| live.contains(&turret));
        match *event {
            ClientEvent::Spawned { object, placed, .. } if object == self.tank => {
                assert!(self.is_loaded, "spawned before its resource: {self:?}");
                assert!(has_turret || self.sub_object != When::Early, "no turret: {self:?}");
                assert_eq!(client.get(object, Tank::SERIAL), Some(self.key as u32));
                assert!(client.get(object, Tank::SCORE).is_some(), "a unit is missing: {self:?}");
                assert_eq!(placed, self.is_placed.then_some(self.key));
                (self.is_resolved, self.spawns) = (live.contains(&self.target), self.spawns + 1);
            }
            ClientEvent::Spawned { object, .. } if Some(object) == self.turret => {
                assert!(client.contains(self.tank), "a turret without its tank: {self:?}");
                assert_eq!(client.get(object, Turret::CALIBER), Some(88));
            }
            ClientEvent::Despawned { object, .. } if object == self.tank => {
                assert!(!has_turret, "the turret outlives its tank: {self:?}")
            }
            ClientEvent::ReferenceResolved { holder, target, .. } if holder == self.tank => {
                assert!(target == self.target && live.contains(&target) && !self.is_resolved);
                self.is_resolved = true;
            }
            ClientEvent::Call(ref call) if call.object == self.tank => {
                let number = client.args(call, Tank::EXPLODE).or(client.args(call, Tank::SPARK));
                for node in [Tank::HEALTH, Tank::SCORE] {
                    assert!(client.get(self.tank, node) >= number, "ahead of its state: {self:?}");
                }
                self.calls.push(number.unwrap());
            }
            _ => {}
        }
    }
}

struct Play {
    rig: Rig,
    kind: CallKind,
    cases: Vec<Case>,
    live: HashSet<ObjectId>,
}

impl Play {
    fn run(&mut self, steps: usize) {
        let Self { rig, kind, cases, live } = self;
        for _ in 0..steps {
            rig.step_with(|_, client, event| {
                cases.iter_mut().for_each(|case| case.check(client, live, event));
                let is_in_order = match event {
                    ClientEvent::Spawned { object, .. } => live.insert(*object),
                    ClientEvent::Despawned { object, .. } => live.remove(object),
                    ClientEvent::Changed(change) => live.contains(&change.object),
                    ClientEvent::Call(call) => live.contains(&call.object),
                    ClientEvent::ReferenceResolved { holder, .. } => live.contains(holder),
                    _ => true,
                };
                assert!(is_in_order, "{event:?}");
            });
            let call = match kind {
                CallKind::FromPlayer => Tank::FIRE,
                CallKind::FromPlayerUnreliable => Tank::STEER,
                _ => continue,
            };
            for case in cases.iter_mut().filter(|case| !case.has_called) {
                let client = &mut rig.seats[0].client;
                case.has_called = client.get(case.tank, Tank::HEALTH) > Some(0);
                for number in CALLS.into_iter().filter(|_| case.has_called) {
                    client.call(case.tank, call, number).unwrap();
                }
            }
        }
    }

    fn each(&mut self, mut act: impl FnMut(&mut Rig, &mut Case)) {
        self.cases.iter_mut().for_each(|case| act(&mut self.rig, case));
    }

    fn write_and_call(&mut self, number: u32) {
        let (player, kind) = (self.rig.player(0), self.kind);
        self.each(|rig, case| {
            rig.server.set(case.tank, Tank::HEALTH, number).unwrap();
            rig.server.set(case.tank, Tank::SCORE, number).unwrap();
            let (call, recipients) = match kind {
                CallKind::ToOwner => (Tank::EXPLODE, Recipients::Owner),
                CallKind::ToPlayer => (Tank::EXPLODE, Recipients::Player(player)),
                CallKind::Multicast => (Tank::EXPLODE, Recipients::All),
                CallKind::Unreliable => (Tank::SPARK, Recipients::All),
                CallKind::FromPlayer | CallKind::FromPlayerUnreliable => return,
            };
            rig.server.call(case.tank, call, number, recipients).unwrap();
        });
    }

    fn set_visibility(&mut self, visibility: Visibility) {
        self.each(|rig, case| {
            rig.server.set_visibility(rig.player(0), case.tank, visibility).unwrap()
        });
    }

    /// Spawns every case, and brings the player to the moment of its entry.
    fn begin(entry: Entry, kind: CallKind, seed: u64) -> Self {
        let mut rig = rig(bad_link(), usize::from(entry != Entry::LateJoin), seed);
        let cases = (0..2 * 27).map(|key| Case::spawn(&mut rig, key)).collect();
        if entry == Entry::LateJoin {
            rig.run(SECOND);
            rig.join(bad_link()).unwrap();
        }
        let mut play = Self { rig, kind, cases, live: HashSet::new() };
        play.each(|rig, case| {
            let is_owned = !matches!(kind, CallKind::ToPlayer | CallKind::Multicast);
            rig.server.set_owner(case.tank, is_owned.then(|| rig.player(0))).unwrap();
            rig.client(0).place(LEVEL, &case.key.to_string(), case.key);
            if case.resource == When::Early {
                case.load(rig.client(0));
            }
        });
        play.rig.client(0).resource_ready(LEVEL);
        let mut rng = Rng::new(seed);
        if matches!(entry, Entry::Again | Entry::Wake) {
            play.run(10 + rng.below(40) as usize);
            match entry {
                Entry::Again => play.set_visibility(Visibility::Hidden),
                _ => play.each(|rig, case| rig.server.sleep(case.tank).unwrap()),
            }
            play.each(|rig, case| rig.server.set(case.tank, Tank::MOTTO, "zzz".into()).unwrap());
            play.run(1 + rng.below(8) as usize);
            play.set_visibility(Visibility::ByRules);
            play.each(|rig, case| rig.server.wake(case.tank).unwrap());
        }
        play
    }

    fn play(&mut self) {
        for number in &CALLS[..3] {
            self.write_and_call(*number);
            self.run(3);
        }
        self.each(|rig, case| {
            case.turret = case
                .turret
                .or_else(|| (case.sub_object == When::Late).then(|| turret(rig, case.tank)));
        });
        self.run(SECOND);
        self.each(|rig, case| {
            if case.resource == When::Late {
                case.load(rig.client(0));
            }
            if case.reference == When::Late {
                rig.server.set_relevance(case.target, Relevance::Always).unwrap();
            }
        });
        self.run(6 * SECOND);
        for case in &self.cases {
            let (is_shown, client) = (case.resource != When::Never, &self.rig.seats[0].client);
            let truth = self.rig.server.read::<Tank>(case.tank);
            assert_eq!(client.read(case.tank), truth.filter(|_| is_shown), "{case:?}");
            assert!(case.turret.is_none_or(|id| self.live.contains(&id) == is_shown), "{case:?}");
            assert_eq!(case.is_resolved, is_shown && case.reference != When::Never, "{case:?}");
            assert_eq!(self.rig.server.is_ready(self.rig.player(0), case.tank), is_shown);
        }
        self.write_and_call(CALLS[3]);
        self.each(|rig, case| rig.server.despawn(case.tank).unwrap());
        self.run(5 * SECOND);
    }

    /// The calls that ran on either end for this case.
    fn calls(&self, case: &Case) -> Vec<u32> {
        let server = &self.rig.server;
        let from_player = self.rig.events.iter().filter_map(|event| match event {
            ServerEvent::Call { call, .. } if call.object == case.tank => {
                server.args(call, Tank::FIRE).or(server.args(call, Tank::STEER))
            }
            _ => None,
        });
        case.calls.iter().copied().chain(from_player).collect()
    }
}

/// Plays {spawned, placed} × resources × sub-object × reference, with each kind of call.
fn cross(entry: Entry) {
    use CallKind::*;
    let kinds = [ToOwner, ToPlayer, Multicast, Unreliable, FromPlayer, FromPlayerUnreliable];
    for (seed, kind) in (entry as u64 * 100..).zip(kinds.repeat(2)) {
        println!("{entry:?}, {kind:?}, seed {seed}");
        let mut play = Play::begin(entry, kind, seed);
        play.play();
        for case in &play.cases {
            let (is_shown, calls) = (case.resource != When::Never, play.calls(case));
            let most_spawns = if entry == Entry::Again { 2 } else { 1 };
            let spawns = if is_shown { 1..=most_spawns } else { 0..=0 };
            assert!(spawns.contains(&case.spawns) && !play.live.contains(&case.tank), "{case:?}");
            match kind {
                _ if !is_shown => assert_eq!(calls, [], "{case:?}"),
                Unreliable | FromPlayerUnreliable => {
                    assert_eq!(calls.iter().collect::<HashSet<_>>().len(), calls.len(), "{case:?}")
                }
                _ => assert_eq!(calls, CALLS, "{case:?}"),
            }
        }
    }
}

#[test]
fn the_order_holds_on_a_first_entry() {
    cross(Entry::First);
}

#[test]
fn the_order_holds_on_a_second_entry() {
    cross(Entry::Again);
}

#[test]
fn the_order_holds_on_waking() {
    cross(Entry::Wake);
}

#[test]
fn the_order_holds_on_a_late_join() {
    cross(Entry::LateJoin);
}
