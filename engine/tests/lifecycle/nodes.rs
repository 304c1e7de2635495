//! Nodes that an object gains and loses, that are hidden, and that a tree has twice.

use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Debug, PartialEq)]
struct Shield {
    strength: u16,
    #[sync(default = 3)]
    layers: u8,
    maker: Option<ObjectId>,
}

#[derive(SyncData, Clone, Debug, PartialEq)]
struct Stunned;

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(call(id = 1, name = WAVE))]
struct Hand {
    #[sync(id = 1)]
    grip: u8,
    #[sync(id = 2, list, max_len = 2, same_unit)]
    rings: Vec<u8>,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
struct Hero {
    #[sync(id = 1)]
    steps: u32,
    #[sync(id = 2, removable)]
    shield: Option<Shield>,
    #[sync(id = 3, removable, client_writable)]
    stunned: Option<Stunned>,
    #[sync(id = 4, group_only)]
    health: u8,
    #[sync(id = 5, removable, unit, owner_only, max_len = 2000)]
    letter: Option<String>,
    #[sync(id = 6, parent, id_offset = 100)]
    left: Hand,
    #[sync(id = 7, parent, id_offset = 200)]
    right: Hand,
}

fn rig(link: LinkConfig, players: usize, seed: u64) -> Rig {
    let schema = Schema::builder().register::<Hero>(1).build().unwrap();
    connected(schema, config(|_| {}), link, players, seed)
}

fn shield(strength: u16) -> Shield {
    Shield { strength, layers: 1, maker: None }
}

#[test]
fn the_events_of_a_removable_node_alternate_and_carry_what_it_was() {
    for seed in 0..10 {
        let (mut rig, mut rng) = (rig(bad_link(), 1, seed), Rng::new(seed));
        let hero = rig.server.spawn(Hero::default()).unwrap();
        rig.until(|rig| rig.has(0, hero));
        let (mut has_shield, mut counts) = (false, [0; 3]);
        for tick in 0..10 * SECOND {
            match rng.below(if tick < 5 * SECOND { 6 } else { 1 }) {
                1 => rig.server.remove_node(hero, Hero::SHIELD).unwrap(),
                2 | 3 => rig.server.set(hero, Hero::SHIELD, shield(tick as u16)).unwrap(),
                _ => rig.server.set(hero, Hero::STEPS, tick as u32).unwrap(),
            }
            rig.step_with(|_, client, event| {
                let (sort, change) = match event {
                    ClientEvent::NodeAdded(change) => (0, change),
                    ClientEvent::Changed(change) if change.node == Hero::SHIELD.id() => (1, change),
                    ClientEvent::NodeRemoved(change) => (2, change),
                    _ => return,
                };
                assert_eq!(std::mem::replace(&mut has_shield, sort < 2), sort > 0, "seed {seed}");
                assert_eq!(client.old_value(change, Hero::SHIELD).is_some(), sort > 0);
                counts[sort] += 1;
            });
        }
        let truth = rig.server.get(hero, Hero::SHIELD);
        assert_eq!((has_shield, rig.client(0).get(hero, Hero::SHIELD)), (truth.is_some(), truth));
        assert!(counts.iter().all(|&count| count > 0), "{counts:?}");
    }
}

#[test]
fn an_absent_node_costs_no_bytes_in_an_update() {
    #[derive(SyncTree, Default)]
    struct Bare {
        #[sync(id = 1)]
        steps: u32,
        #[sync(id = 2)]
        flag: bool,
    }
    #[derive(SyncTree, Default)]
    struct Shielded {
        #[sync(id = 1)]
        steps: u32,
        #[sync(id = 2, removable)]
        shield: Option<[u64; 8]>,
    }
    fn bytes<T: SyncTree + Default>() -> usize {
        let schema = Schema::builder().register::<T>(1).build().unwrap();
        let mut rig = connected(schema, config(|_| {}), LinkConfig::default(), 1, 1);
        rig.settle();
        let all = Vec::from_iter((0..50).map(|_| rig.server.spawn(T::default()).unwrap()));
        let ticks = (0..3 * SECOND as u32).map(|steps| {
            all.iter().for_each(|&id| rig.server.set(id, Node::new(1), steps * steps).unwrap());
            rig.step();
            rig.sent_bytes(0)
        });
        ticks.sum()
    }
    let (bare, shielded) = (bytes::<Bare>(), bytes::<Shielded>());
    assert!(shielded <= bare + bare / 100, "{shielded} against {bare}");
}

#[test]
fn a_private_node_comes_and_goes_with_the_audience_and_an_archetype_does_not_bring_one_back() {
    let mut rig = rig(bad_link(), 1, 1);
    let full =
        Hero { shield: Some(shield(5)), letter: Some("dear".repeat(400)), ..Hero::default() };
    rig.server.define_archetype("knight", full.clone()).unwrap();
    rig.client(0).resource_ready("knight");
    let value = Hero { shield: None, ..full };
    let hero =
        rig.server.spawn_with(value.clone(), SpawnOptions::default().archetype("knight")).unwrap();
    for owner in [None, Some(rig.player(0)), None] {
        rig.server.set_owner(hero, owner).unwrap();
        rig.settle();
        let expected = Hero { letter: owner.and(value.letter.clone()), ..value.clone() };
        assert_eq!(rig.client(0).read(hero), Some(expected));
    }
    use ClientEvent::{NodeAdded, NodeRemoved};
    rig.seats[0].events.retain(|event| matches!(event, NodeAdded(_) | NodeRemoved(_)));
    assert!(matches!(rig.seats[0].events[..], [NodeAdded(_), NodeRemoved(_)]));
}

#[test]
fn an_authority_adds_and_removes_a_node_without_fields() {
    let mut rig = rig(bad_link(), 2, 1);
    let hero = rig.server.spawn(Hero::default()).unwrap();
    rig.server.grant_authority(hero, rig.player(0)).unwrap();
    rig.until(|rig| rig.client(0).has_authority(hero));
    rig.client(0).set(hero, Hero::STUNNED, Stunned).unwrap();
    rig.until(|rig| rig.client(1).get(hero, Hero::STUNNED).is_some());
    assert_eq!(rig.server.remove_node(hero, Hero::STUNNED), Err(Error::NotAuthority(hero)));
    rig.client(0).remove_node(hero, Hero::STUNNED).unwrap();
    rig.until(|rig| rig.client(1).get(hero, Hero::STUNNED).is_none());
    let error = rig.server.remove_node(hero, Hero::STEPS).unwrap_err();
    assert!(error.to_string().contains("mark it `removable`"), "{error}");
}

#[test]
fn a_watched_node_is_read_in_bulk_only_while_it_is_there() {
    let (mut rig, mut changes) = (rig(good_link(), 1, 1), Vec::new());
    rig.client(0).watch(ObjectType(1), Hero::SHIELD).unwrap();
    let value = Hero { shield: Some(shield(1)), ..Hero::default() };
    let [kept, lost] = [(); 2].map(|()| rig.server.spawn(value.clone()).unwrap());
    rig.settle();
    [kept, lost].into_iter().for_each(|id| rig.server.set(id, Hero::SHIELD, shield(2)).unwrap());
    rig.settle();
    rig.forget_events();
    rig.server.remove_node(lost, Hero::SHIELD).unwrap();
    rig.settle();
    rig.client(0).take_changes(ObjectType(1), Hero::SHIELD, &mut changes).unwrap();
    assert_eq!(changes, [(kept, shield(2))]);
    assert!(matches!(rig.seats[0].events[..], [ClientEvent::NodeRemoved(_)]));
}

#[test]
fn a_hidden_node_is_told_from_a_zero_and_a_sub_object_follows_its_parents_audience() {
    let mut rig = rig(bad_link(), 2, 1);
    let teams = [0, 1].map(|seat| {
        let team = rig.server.create_group(GroupKind::Anywhere).unwrap();
        rig.server.join_group(team, rig.player(seat)).unwrap();
        team
    });
    let [red, blue, pet] = [(); 3].map(|()| rig.server.spawn(Hero::default()).unwrap());
    rig.server.set_audience(red, Some(teams[0])).unwrap();
    rig.server.set_audience(blue, Some(teams[1])).unwrap();
    rig.server.inherit_audience(pet).unwrap();
    let knowers = |rig: &mut Rig| {
        rig.settle();
        [0, 1].map(|seat| {
            let seen = rig.client(seat).read_partial::<Hero>(pet).unwrap();
            assert!(seen.value().health == 0 && !seen.is_hidden(Hero::SHIELD.id()));
            !seen.is_hidden(Hero::HEALTH.id())
        })
    };
    for (parent, expected) in
        [(Some(red), [true, false]), (None, [false; 2]), (Some(blue), [false, true])]
    {
        rig.server.set_parent(pet, parent).unwrap();
        assert_eq!(knowers(&mut rig), expected);
    }
    rig.server.set_audience(blue, Some(teams[0])).unwrap();
    assert_eq!(knowers(&mut rig), [true, false]);
    rig.server.set_audience(pet, Some(teams[1])).unwrap();
    rig.server.set_parent(pet, Some(red)).unwrap();
    assert_eq!(knowers(&mut rig), [false, true]);
}

#[test]
fn two_subtrees_of_one_type_have_nodes_and_calls_of_their_own() {
    let mut rig = rig(bad_link(), 1, 1);
    let (left, right) = (Hand { grip: 1, rings: vec![7] }, Hand { grip: 2, rings: vec![] });
    let hero = rig.server.spawn(Hero { left: left.clone(), right, ..Hero::default() }).unwrap();
    rig.server.set(hero, Hand::GRIP.within(Hero::RIGHT), 9).unwrap();
    rig.server.push(hero, Hand::RINGS.within(Hero::RIGHT), 8).unwrap();
    rig.server.call(hero, Hand::WAVE.within(Hero::LEFT), (), Recipients::All).unwrap();
    assert_eq!(rig.server.set(hero, Hand::GRIP, 0), Err(Error::NoSuchNode(NodeId(1))));
    rig.settle();
    let seen = rig.client(0).read::<Hero>(hero).unwrap();
    assert_eq!((seen.left, seen.right), (left, Hand { grip: 9, rings: vec![8] }));
    assert!(matches!(rig.seats[0].events.last(), Some(ClientEvent::Call(call)) if call.id == 101));
}

#[test]
fn removing_what_is_absent_sends_nothing_and_a_parent_of_hidden_nodes_is_hidden() {
    #[derive(SyncTree, Default)]
    struct Bot {
        #[sync(id = 10, removable, every_write)]
        horn: Option<u8>,
        #[sync(id = 11, parent, owner_only)]
        hand: Hand,
        #[sync(id = 12, map, max_len = 4)]
        floors: std::collections::BTreeMap<i32, u8>,
    }
    let schema = Schema::builder().register::<Bot>(1).build().unwrap();
    let mut rig = connected(schema, config(|_| {}), good_link(), 1, 1);
    let bot = rig.server.spawn(Bot { floors: [(-1, 0), (3, 0)].into(), ..Bot::default() }).unwrap();
    rig.settle();
    let before = rig.client(0).confirmed_tick(bot, Bot::HORN.id());
    rig.server.remove_node(bot, Bot::HORN).unwrap();
    rig.settle();
    let client = &rig.seats[0].client;
    assert_eq!(client.confirmed_tick(bot, Bot::HORN.id()), before);

    let partial = client.read_partial::<Bot>(bot).unwrap();
    for (node, is_hidden) in [(11, true), (1, true), (10, false), (99, false)] {
        let node = NodeId(node);
        assert_eq!([client.is_hidden(bot, node), partial.is_hidden(node)], [is_hidden; 2]);
    }
    let unsigned = rig.server.elements(bot, Collection::<u8>::new(12)).unwrap();
    assert_eq!(Vec::from_iter(unsigned), [(3, 0)], "a key is never clamped");
}
