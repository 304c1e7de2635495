//! Enums with data, optional structs and `Vec`s on bad links, and between versions of a schema.

use std::collections::BTreeMap;

use syncgrove::sim::{Rig, Rng};
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Debug, PartialEq)]
enum Item {
    Weapon {
        kind: u8,
        #[sync(range = -1..=500, default = 30)]
        ammo: i16,
        #[sync(range = -9..=9, default = 2)]
        bonus: i8,
    },
    Potion(u8),
    Key(#[sync(max_len = 12)] String),
}

#[derive(SyncData, Clone, Debug, PartialEq)]
struct Shield {
    strength: u16,
    charm: Item,
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
#[sync(call(id = 1, name = OFFER, args = Offer, from = any_player))]
struct Hero {
    #[sync(id = 1, max_len = 4)]
    belt: Vec<Item>,
    #[sync(id = 2)]
    shield: Option<Shield>,
    #[sync(id = 3, map, max_len = 4)]
    chest: BTreeMap<u64, Item>,
    #[sync(id = 4, client_writable)]
    hand: Item,
}

#[derive(SyncData, Debug, PartialEq)]
struct Offer(#[sync(max_len = 4)] Vec<Item>);

/// It lacks a variant and a field, and has its fields in another order.
#[derive(SyncData, Clone, Debug, PartialEq)]
enum OlderItem {
    Weapon { ammo: i16, kind: u8 },
    Potion(u8),
}

#[derive(SyncTree, Debug, PartialEq)]
#[sync(call(id = 1, name = OFFER, args = OlderOffer, from = any_player))]
struct OlderHero {
    #[sync(id = 1, max_len = 2)]
    belt: Vec<OlderItem>,
    #[sync(id = 3, map, max_len = 4)]
    chest: BTreeMap<u64, OlderItem>,
    #[sync(id = 4, client_writable)]
    hand: OlderItem,
}

#[derive(SyncData)]
struct OlderOffer(#[sync(max_len = 2)] Vec<OlderItem>);

fn older(item: &Item) -> OlderItem {
    match *item {
        Item::Weapon { kind, ammo, .. } => OlderItem::Weapon { ammo, kind },
        Item::Potion(sips) => OlderItem::Potion(sips),
        Item::Key(_) => OlderItem::Weapon { ammo: 30, kind: 0 },
    }
}

fn item(rng: &mut Rng) -> Item {
    let number = rng.below(256) as u8;
    match rng.below(3) {
        0 => Item::Weapon { kind: number, ammo: i16::from(number) - 1, bonus: -9 },
        1 => Item::Potion(number),
        _ => Item::Key("k".repeat(usize::from(number % 13))),
    }
}

fn hero(rng: &mut Rng) -> Hero {
    Hero {
        belt: (0..rng.below(5)).map(|_| item(rng)).collect(),
        shield: rng
            .chance(0.5)
            .then(|| Shield { strength: rng.below(999) as u16, charm: item(rng) }),
        chest: [(0, item(rng))].into(),
        hand: item(rng),
    }
}

fn schema_of<T: SyncTree + 'static>() -> Schema {
    Schema::builder().register::<T>(1).build().unwrap()
}

/// The first seat has the server's schema, and the second the `other`.
fn rig_with(schema: Schema, other: Schema, link: &sim::LinkConfig) -> Rig {
    let mut rig = Rig::new(schema, config(|_| ()), 1).unwrap();
    rig.join(link.clone()).unwrap();
    rig.join_with(other, PlayerOptions::default(), ClientConfig::default(), link.clone()).unwrap();
    assert!(rig.run_until(PATIENCE, |rig| rig.seats.iter().all(|seat| seat.client.is_connected())));
    rig
}

#[test]
fn they_converge_through_whole_states_also_for_a_late_joiner_and_an_older_client() {
    let (link, rng) = (bad_link().loss(0.3), &mut Rng::new(1));
    let mut rig = rig_with(schema_of::<Hero>(), schema_of::<OlderHero>(), &link);
    let spawn = |first: Hero| (rig.server.spawn(first.clone()).unwrap(), vec![first]);
    let mut heroes: Vec<_> = (0..70).map(|_| hero(rng)).map(spawn).collect();
    let mut states_seen = 0;
    for frame in 0..100 {
        for (object, past) in &mut heroes {
            let next = hero(rng);
            rig.server.set(*object, Hero::BELT, next.belt.clone()).unwrap();
            rig.server.set(*object, Hero::SHIELD, next.shield.clone()).unwrap();
            rig.server.insert(*object, Hero::CHEST, 0, next.chest[&0].clone()).unwrap();
            rig.server.set(*object, Hero::HAND, next.hand.clone()).unwrap();
            past.push(next);
            if let Some(Hero { belt, shield, .. }) = rig.seats[0].client.read(*object) {
                assert!(past.iter().any(|was| was.belt == belt && was.shield == shield));
                states_seen += 1;
            }
        }
        if frame == 50 {
            rig.join(link.clone()).unwrap();
        }
        rig.step();
    }
    rig.run(PATIENCE);

    assert!(states_seen > 70 * 50);
    for (object, past) in heroes {
        let last = past.last().unwrap();
        for seat in [0, 2] {
            assert_eq!(rig.seats[seat].client.read(object).as_ref(), Some(last));
        }
        let belt = last.belt.iter().take(2).map(older).collect();
        let (chest, hand) = ([(0, older(&last.chest[&0]))].into(), older(&last.hand));
        assert_eq!(rig.seats[1].client.read(object), Some(OlderHero { belt, chest, hand }));
        let values: Vec<Value> = rig.seats[1].client.get(object, Node::new(1)).unwrap();
        assert_eq!(values[0], last.belt.len().min(2).into());
    }
}

#[test]
fn a_field_that_the_writing_client_lacks_gets_its_default() {
    let mut rig = rig_with(schema_of::<Hero>(), schema_of::<OlderHero>(), &good_link());
    let object =
        rig.server.spawn(Hero { hand: Item::Potion(1), ..hero(&mut Rng::new(1)) }).unwrap();
    rig.server.grant_authority(object, rig.seats[1].player).unwrap();
    assert!(rig.run_until(PATIENCE, |rig| rig.seats[1].client.has_authority(object)));

    let (client, weapon) = (&mut rig.seats[1].client, OlderItem::Weapon { ammo: 5, kind: 6 });
    client.set(object, OlderHero::HAND, weapon.clone()).unwrap();
    client.call(object, OlderHero::OFFER, OlderOffer(vec![OlderItem::Potion(3), weapon])).unwrap();
    let three = OlderOffer(vec![OlderItem::Potion(3); 3]);
    assert!(matches!(
        client.call(object, OlderHero::OFFER, three),
        Err(Error::Limit { limit: 2, .. })
    ));
    rig.run(20);

    let weapon = Item::Weapon { kind: 6, ammo: 5, bonus: 2 };
    assert_eq!(rig.seats[0].client.get(object, Hero::HAND).as_ref(), Some(&weapon));
    let offers = rig.events.iter().filter_map(|event| match event {
        ServerEvent::Call { call, .. } => rig.server.args(call, Hero::OFFER),
        _ => None,
    });
    assert_eq!(offers.collect::<Vec<_>>(), [Offer(vec![Item::Potion(3), weapon])]);
}

#[test]
fn a_newer_client_reads_defaults_and_cannot_send_what_the_server_lacks() {
    let mut rig = rig_with(schema_of::<OlderHero>(), schema_of::<Hero>(), &good_link());
    let (belt, hand) = (vec![OlderItem::Weapon { ammo: 5, kind: 6 }], OlderItem::Potion(1));
    let object = rig.server.spawn(OlderHero { belt, chest: BTreeMap::new(), hand }).unwrap();
    rig.run(20);

    let (client, belt) =
        (&mut rig.seats[1].client, vec![Item::Weapon { kind: 6, ammo: 5, bonus: 2 }]);
    let expected = Hero { belt, shield: None, chest: BTreeMap::new(), hand: Item::Potion(1) };
    assert_eq!(client.read(object), Some(expected));
    let error = client.call(object, Hero::OFFER, Offer(vec![Item::Key("k".into())])).unwrap_err();
    assert!(error.to_string().contains("lacks this variant"), "{error}");
    let three = Offer(vec![Item::Potion(3); 3]);
    assert!(matches!(client.call(object, Hero::OFFER, three), Err(Error::Limit { limit: 2, .. })));
}

#[test]
fn an_optional_enum_can_gain_data_and_a_vec_that_the_server_lacks_keeps_its_bound() {
    #[derive(SyncData, Debug, PartialEq)]
    enum Mood {
        Calm,
    }
    #[derive(SyncData, Debug, PartialEq)]
    enum NewerMood {
        Calm,
        Angry(u8),
    }
    #[derive(SyncData, Debug, PartialEq)]
    struct Mind {
        mood: Option<Mood>,
        #[sync(max_len = 2)]
        foes: Vec<u16>,
    }
    #[derive(SyncData, Debug, PartialEq)]
    struct NewerMind {
        mood: Option<NewerMood>,
        #[sync(max_len = 2)]
        friends: Vec<u16>,
        #[sync(max_len = 2)]
        foes: Vec<u16>,
    }
    #[derive(SyncTree)]
    struct Troll<T> {
        #[sync(id = 1)]
        mind: T,
    }
    let mut rig =
        rig_with(schema_of::<Troll<Mind>>(), schema_of::<Troll<NewerMind>>(), &good_link());
    let troll =
        rig.server.spawn(Troll { mind: Mind { mood: Some(Mood::Calm), foes: vec![5] } }).unwrap();
    rig.run(20);

    let client = &rig.seats[1].client;
    let mut mind = NewerMind { mood: Some(NewerMood::Calm), friends: vec![], foes: vec![5] };
    assert_eq!(client.get(troll, Troll::MIND).as_ref(), Some(&mind));
    mind.friends = vec![1, 1, 2];
    assert_eq!(client.quantize(troll, Troll::MIND, &mind), None);
}

#[test]
fn an_absent_variant_costs_no_bytes_in_an_update() {
    #[derive(SyncData)]
    enum Gear<T> {
        Light(u8),
        Heavy(T),
    }
    #[derive(SyncTree)]
    struct Mule<T> {
        #[sync(id = 1)]
        gear: Gear<T>,
    }
    fn update_bytes<T: SyncData + 'static>() -> u64 {
        let mut rig = rig_with(schema_of::<Mule<T>>(), schema_of::<Mule<T>>(), &good_link());
        let mules =
            [(); 100].map(|()| rig.server.spawn(Mule::<T> { gear: Gear::Light(0) }).unwrap());
        let mut play = |frames: std::ops::Range<u8>| {
            let before = rig.server.player_stats(rig.seats[0].player).unwrap().bytes_sent;
            for frame in frames {
                for mule in mules {
                    rig.server.set(mule, Mule::<T>::GEAR, Gear::Light(frame)).unwrap();
                }
                rig.step();
            }
            rig.server.player_stats(rig.seats[0].player).unwrap().bytes_sent - before
        };
        play(0..150);
        play(150..200)
    }
    let small = update_bytes::<bool>();
    assert!(small > 50 * 100 / 8);
    assert_eq!(update_bytes::<[Option<(u32, u32)>; 16]>(), small);
}
