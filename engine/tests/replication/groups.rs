//! Interest by relevance, groups, ownership and overrides, and how they combine.

use syncgrove::sim::Rng;
use syncgrove::{GroupKind, Relevance, SpawnOptions, Visibility, WorldId};

use crate::game::*;

#[test]
fn a_player_has_teammates_and_enemies_who_are_near_and_spotted() {
    let mut rig = rig(config(|config| config.relevance = Relevance::Listed), bad_link(), 1, 1);
    look_from(&mut rig, 0, [0.0, 0.0], 100.0);
    let [team, spotted] = [GroupKind::Anywhere, GroupKind::Nearby].map(|kind| {
        let group = rig.server.create_group(kind).unwrap();
        rig.server.join_group(group, rig.player(0)).unwrap();
        group
    });
    let cars = [1500.0, 50.0, 50.0, 1500.0].map(|x| park(&mut rig, x, 0.0));
    let [mate, seen, unseen, distant] = cars;
    for (group, object) in [(team, mate), (spotted, seen), (spotted, distant)] {
        rig.server.add_to_group(group, object).unwrap();
    }
    rig.settle();
    assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+", "+", "", ""]);

    // One changes sides and drives off, one is spotted, and one comes near.
    rig.server.remove_from_group(spotted, seen).unwrap();
    rig.server.add_to_group(team, seen).unwrap();
    rig.server.set(seen, Car::MOTION, at(-900.0, 0.0)).unwrap();
    rig.server.add_to_group(spotted, unseen).unwrap();
    rig.server.set(distant, Car::MOTION, at(0.0, 60.0)).unwrap();
    rig.settle();
    assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+"; 4]);
    rig.server.remove_group(spotted).unwrap();
    rig.settle();
    assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+", "+", "+-", "+-"]);
}

#[test]
fn a_member_who_comes_near_finds_what_was_spotted_in_a_block_that_it_had_from_afar() {
    let mut rig = rig(config(|config| config.relevance = Relevance::Listed), good_link(), 3, 1);
    let spotted = rig.server.create_group(GroupKind::Nearby).unwrap();
    for seat in 0..3 {
        look_from(&mut rig, seat, [-1500.0, 0.0], 100.0);
        rig.server.join_group(spotted, rig.player(seat)).unwrap();
    }
    let [own, enemy] = [1500.0, 500.0].map(|x| park(&mut rig, x, 0.0));
    rig.server.set_owner(own, Some(rig.player(0))).unwrap();
    rig.server.add_to_group(spotted, enemy).unwrap();
    rig.settle();
    // Both come to rest in one block.
    rig.server.set(enemy, Car::MOTION, at(1501.0, 0.0)).unwrap();
    rig.run(2 * SECOND);
    assert!(!rig.has(0, enemy));
    look_from(&mut rig, 0, [1500.0, 0.0], 100.0);
    rig.settle();
    assert_eq!([0, 1].map(|seat| rig.has(seat, enemy)), [true, false]);
}

#[test]
fn an_owner_only_object_follows_its_owner() {
    let mut rig = rig(by_distance(), bad_link(), 2, 1);
    let options = SpawnOptions::default().relevance(Relevance::Owner).owner(rig.player(0));
    let object = rig.server.spawn_with(car(0), options).unwrap();
    rig.server.set_visibility(rig.player(1), object, Visibility::Shown).unwrap();
    rig.settle();
    assert_eq!([0, 1].map(|seat| rig.has(seat, object)), [true, false]);
    rig.server.set_owner(object, Some(rig.player(1))).unwrap();
    rig.settle();
    assert_eq!([0, 1].map(|seat| rig.has(seat, object)), [false, true]);
}

#[test]
fn an_override_and_a_group_count_only_while_an_object_is_not_for_its_owner_alone() {
    let mut rig = rig(config(|config| config.relevance = Relevance::Listed), good_link(), 2, 1);
    let (object, team) = (park(&mut rig, 0.0, 0.0), rig.server.create_group(GroupKind::Anywhere));
    rig.server.set_visibility(rig.player(0), object, Visibility::Shown).unwrap();
    rig.server.join_group(team.clone().unwrap(), rig.player(1)).unwrap();
    rig.server.add_to_group(team.unwrap(), object).unwrap();
    for relevance in [Relevance::Listed, Relevance::Owner, Relevance::Listed] {
        rig.server.set_relevance(object, relevance).unwrap();
        rig.run(30);
        assert_eq!([0, 1].map(|seat| rig.has(seat, object)), [relevance == Relevance::Listed; 2]);
    }
}

/// What decides whether the one player has one car.
#[derive(Clone, Copy, Debug, Default)]
struct Facts {
    relevance: Relevance,
    visibility: Visibility,
    is_far: bool,
    is_elsewhere: bool,
    is_owned: bool,
    in_group: [bool; 2],
}

impl Facts {
    /// The rules as the manual states them. The groups are an `Anywhere` and a `Nearby` one.
    fn is_in_scope(self, is_member: [bool; 2]) -> bool {
        let [is_teammate, is_spotted] = [0, 1].map(|at| self.in_group[at] && is_member[at]);
        let is_near = !self.is_far && !self.is_elsewhere;
        match self.relevance {
            _ if self.visibility == Visibility::Hidden => false,
            _ if self.is_owned => true,
            Relevance::Owner => false,
            _ if self.visibility == Visibility::Shown || is_teammate => true,
            Relevance::Always => !self.is_elsewhere,
            Relevance::Near => is_near,
            _ => is_near && is_spotted,
        }
    }
}

#[test]
fn any_mix_of_rules_gives_the_stated_scope_with_no_needless_respawn() {
    use {Relevance::*, Visibility::*};
    for seed in 0..10 {
        let (mut rig, mut rng) = (rig(config(|_| {}), good_link(), 1, seed), Rng::new(seed));
        look_from(&mut rig, 0, [0.0, 0.0], 100.0);
        let kinds = [GroupKind::Anywhere, GroupKind::Nearby];
        let groups = kinds.map(|kind| rig.server.create_group(kind).unwrap());
        let mut cars = [(); 6].map(|()| (park(&mut rig, 0.0, 0.0), Facts::default()));
        let (player, mut is_member) = (rig.player(0), [false; 2]);
        for _ in 0..300 {
            let server = &mut rig.server;
            for _ in 0..rng.below(6) {
                let (object, facts) = &mut cars[rng.below(6) as usize];
                let (object, flag, at) = (*object, rng.chance(0.4), rng.below(2) as usize);
                match rng.below(8) {
                    0 => {
                        facts.relevance = *rng.pick(&[Always, Near, Listed, Owner]).unwrap();
                        server.set_relevance(object, facts.relevance)
                    }
                    1 => {
                        facts.visibility = *rng.pick(&[ByRules, ByRules, Shown, Hidden]).unwrap();
                        server.set_visibility(player, object, facts.visibility)
                    }
                    2 => {
                        facts.is_far = flag;
                        let x = [[-50.0, 50.0], [120.0, 900.0]][usize::from(flag)][at];
                        server.set(object, Car::MOTION, crate::game::at(x, 0.0))
                    }
                    3 => {
                        facts.is_elsewhere = flag;
                        server.set_world(object, WorldId(flag.into()))
                    }
                    4 => {
                        facts.is_owned = flag;
                        server.set_owner(object, flag.then_some(player))
                    }
                    5 => {
                        is_member[at] = !flag;
                        match flag {
                            true => server.leave_group(groups[at], player),
                            false => server.join_group(groups[at], player),
                        }
                    }
                    _ => {
                        facts.in_group[at] = flag;
                        match flag {
                            true => server.add_to_group(groups[at], object),
                            false => server.remove_from_group(groups[at], object),
                        }
                    }
                }
                .unwrap();
            }
            rig.forget_events();
            rig.step();
            for (object, facts) in cars {
                let copy = rig.client(0).read::<Car>(object);
                let expected = rig.server.read(object).filter(|_| facts.is_in_scope(is_member));
                assert_eq!(copy, expected, "seed {seed}: {facts:?} {is_member:?}");
                assert_eq!(rig.client(0).is_owner(object), facts.is_owned && copy.is_some());
                assert!(stays(&rig.seats[0], object).len() <= 1);
            }
        }
    }
}
