//! Lists and maps, element by element.

use std::collections::BTreeMap;

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Edit, Error, ObjectId, Relevance};

use crate::game::*;

fn chest(rig: &mut Rig, len: u32) -> ObjectId {
    rig.server.spawn(Chest { items: (0..len).collect(), ..Chest::default() }).unwrap()
}

/// The key, the edit and the old item of each event.
fn edits(rig: &Rig) -> Vec<(u64, Edit, Option<u32>)> {
    let seat = &rig.seats[0];
    let edits = seat.events.iter().filter_map(|event| match event {
        ClientEvent::Element(change) => {
            Some((change.key, change.edit, seat.client.old_element(change, Chest::ITEMS)))
        }
        _ => None,
    });
    edits.collect()
}

fn is_in_sync(rig: &Rig, chest: ObjectId) -> bool {
    rig.seats[0].client.read::<Chest>(chest) == rig.server.read(chest)
}

#[test]
fn an_element_appended_in_the_tick_of_the_entry_appears_once() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let chest = chest(&mut rig, 2);
        rig.server.set_relevance(chest, Relevance::Listed).unwrap();
        rig.run(5);
        rig.server.set_relevance(chest, Relevance::Always).unwrap();
        rig.server.push(chest, Chest::ITEMS, 9).unwrap();
        rig.until(|rig| rig.has(0, chest));
        assert_eq!(rig.client(0).read::<Chest>(chest).unwrap().items, [0, 1, 9]);
        rig.settle();
        assert!(is_in_sync(&rig, chest) && edits(&rig).is_empty());
    }
}

#[test]
fn removals_from_the_front_are_each_reported_once_while_updates_are_lost() {
    // The longer run outlasts what the server remembers of removals.
    for (count, per_tick, link) in [(60, 1, bad_link()), (6000, 100, dead_link())] {
        let mut rig = rig(good_link(), 1, 1);
        let chest = chest(&mut rig, count + 5);
        rig.until(|rig| rig.has(0, chest));
        rig.seats[0].set_link(link).unwrap();
        for key in 0..count {
            rig.server.remove(chest, Chest::ITEMS, key.into()).unwrap();
            rig.run(usize::from(key % per_tick == 0));
        }
        rig.seats[0].set_link(bad_link()).unwrap();
        rig.settle();
        assert!(is_in_sync(&rig, chest));
        assert!(edits(&rig).into_iter().eq((0..count).map(|n| (n.into(), Edit::Removed, Some(n)))));
    }
}

#[test]
fn a_copy_that_is_kept_from_the_events_alone_ends_equal() {
    for seed in 0..10 {
        let (mut rig, mut rng) = (rig(bad_link(), 1, seed), Rng::new(seed));
        let chest = chest(&mut rig, 0);
        rig.until(|rig| rig.has(0, chest));
        let mut copy = BTreeMap::new();
        for tick in 0..8 * SECOND {
            for _ in 0..if tick < 3 * SECOND { rng.below(4) } else { 0 } {
                let items: Vec<_> = rig.server.elements(chest, Chest::ITEMS).unwrap().collect();
                let value = rng.below(4) as u32;
                match (rng.below(4), rng.pick(&items)) {
                    (0, Some(&(key, _))) => rig.server.remove(chest, Chest::ITEMS, key),
                    (1, Some(&(key, _))) => rig.server.insert(chest, Chest::ITEMS, key, value),
                    _ => rig.server.push(chest, Chest::ITEMS, value).map(drop),
                }
                .unwrap();
            }
            rig.step_with(|_, client, event| {
                let ClientEvent::Element(change) = event else { return };
                let before = match change.edit {
                    Edit::Removed => copy.remove(&change.key),
                    _ => copy.insert(change.key, client.element(chest, Chest::ITEMS, change.key)),
                };
                assert_eq!(before.is_none(), change.edit == Edit::Added, "seed {seed}");
            });
        }
        let truth = rig.server.elements(chest, Chest::ITEMS).unwrap();
        assert!(truth.map(|(key, value)| (key, Some(value))).eq(copy), "seed {seed}");
    }
}

#[test]
fn changing_one_element_of_10_000_sends_under_40_bytes_beyond_the_header() {
    let mut rig = rig(good_link(), 1, 1);
    let chest = chest(&mut rig, 10_000);
    rig.settle();
    let header = record(&mut rig, SECOND).iter().map(Vec::len).min().unwrap();
    rig.server.insert(chest, Chest::ITEMS, 7777, u32::MAX).unwrap();
    let beyond: usize = record(&mut rig, 5).iter().map(|datagram| datagram.len() - header).sum();
    println!("{beyond} bytes beyond a header of {header}");
    assert!(beyond < 40);
    assert_eq!(edits(&rig), [(7777, Edit::Changed, Some(7777))]);
}

#[test]
fn a_map_takes_any_key_and_a_mistake_changes_nothing() {
    let mut rig = rig(bad_link(), 1, 1);
    let chest = chest(&mut rig, 1);
    rig.until(|rig| rig.has(0, chest));
    let server = &mut rig.server;
    (0..8).for_each(|key| server.insert(chest, Chest::KEEPERS, u64::MAX - key, None).unwrap());
    assert!(matches!(server.insert(chest, Chest::KEEPERS, 1, None), Err(Error::Limit { .. })));
    assert!(matches!(server.push(chest, Chest::KEEPERS, None), Err(Error::Invalid(_))));
    assert_eq!(server.insert(chest, Chest::ITEMS, 5, 0), Err(Error::NoSuchElement(5)));
    assert_eq!(server.remove(chest, Chest::KEEPERS, 1), Err(Error::NoSuchElement(1)));
    rig.settle();
    assert!(is_in_sync(&rig, chest) && edits(&rig).len() == 8);
}
