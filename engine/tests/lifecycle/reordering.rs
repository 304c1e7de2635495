//! Lists that are reordered or set whole, in a unit of their own and in a shared one.

use syncgrove::sim::{LinkConfig, Rig, Rng};
use syncgrove::*;

use crate::game::record;
use crate::support::*;

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
struct Shelf {
    #[sync(id = 1, list, max_len = 10_000)]
    books: Vec<u32>,
    #[sync(id = 2, list, max_len = 12, same_unit)]
    pinned: Vec<u32>,
    #[sync(id = 3)]
    pinned_count: u8,
    #[sync(id = 4, list, max_len = 1000, element_max_len = 60)]
    titles: Vec<String>,
}

fn shelf(link: LinkConfig, seed: u64, shelf: Shelf) -> (Rig, ObjectId) {
    let schema = Schema::builder().register::<Shelf>(1).build().unwrap();
    let mut rig = connected(schema, config(|_| {}), link, 1, seed);
    let id = rig.server.spawn(shelf).unwrap();
    rig.settle();
    rig.forget_events();
    (rig, id)
}

fn edits(rig: &mut Rig) -> Vec<(Edit, u64)> {
    rig.settle();
    let edits = rig.seats[0].events.drain(..).filter_map(|event| match event {
        ClientEvent::Element(change) => Some((change.edit, change.key)),
        _ => None,
    });
    edits.collect()
}

/// Makes one edit of any sort, to the list and to `truth`.
fn edit(
    server: &mut Server,
    (id, list): (ObjectId, Collection<u32>),
    truth: &mut Vec<u32>,
    rng: &mut Rng,
) {
    let keys = Vec::from_iter(server.elements(id, list).unwrap().map(|(key, _)| key));
    let [at, other] = [0, 1].map(|extra| rng.below((keys.len() + extra).max(1) as u64) as usize);
    let value = rng.below(6) as u32;
    match rng.below(40) {
        _ if keys.is_empty() => server.push(id, list, value).map(|_| truth.push(value)),
        0 => server.clear(id, list).map(|()| truth.clear()),
        1..3 => server.sort_by(id, list, u32::cmp).map(|()| truth.sort()),
        3..8 => {
            truth.rotate_left(at);
            truth[at] = value;
            server.set_list(id, list, &*truth)
        }
        8..20 if keys.len() < 12 => {
            server.insert_before(id, list, keys[at], value).map(|_| truth.insert(at, value))
        }
        8..24 => server.remove(id, list, keys[at]).map(|()| _ = truth.remove(at)),
        24..28 => server.insert(id, list, keys[at], value).map(|()| truth[at] = value),
        _ => {
            let moved = truth.remove(at);
            truth.insert(other - usize::from(other > at), moved);
            server.move_before(id, list, keys[at], keys.get(other).copied())
        }
    }
    .unwrap();
    assert!(server.elements(id, list).unwrap().map(|(_, value)| value).eq(truth.iter().copied()));
}

#[test]
fn the_order_that_the_events_give_is_the_replicas_and_ends_as_the_servers() {
    for (seed, list) in (0..20).zip([Shelf::BOOKS, Shelf::PINNED].into_iter().cycle()) {
        let ((mut rig, id), mut rng) = (shelf(bad_link(), seed, Shelf::default()), Rng::new(seed));
        let (mut truth, mut order) = (Vec::new(), Vec::new());
        for tick in 0..10 * SECOND {
            for _ in 0..if tick < 6 * SECOND { rng.below(3) } else { 0 } {
                edit(&mut rig.server, (id, list), &mut truth, &mut rng);
            }
            rig.step_with(|_, _, event| {
                let ClientEvent::Element(change) = event else { return };
                if change.edit != Edit::Changed {
                    order.retain(|&key| key != change.key);
                }
                if matches!(change.edit, Edit::Added | Edit::Moved) {
                    let after =
                        change.after.map(|key| order.iter().position(|&own| own == key).unwrap());
                    order.insert(after.map_or(0, |index| index + 1), change.key);
                }
            });
            let keys = rig.client(0).elements(id, list).unwrap().map(|(key, _)| key);
            assert!(keys.eq(order.iter().copied()), "seed {seed}");
        }
        assert!(
            rig.seats[0]
                .client
                .elements(id, list)
                .unwrap()
                .eq(rig.server.elements(id, list).unwrap())
        );
    }
}

#[test]
fn moving_one_element_of_1000_sends_under_40_bytes_however_often_and_however_long_it_is() {
    let titles = Vec::from_iter((0..1000).map(|index| format!("{index:060}")));
    let (mut rig, id) = shelf(good_link(), 1, Shelf { titles, ..Shelf::default() });
    let mut most = 0;
    for key in (700..1000).rev() {
        rig.server.move_before(id, Shelf::TITLES, key, Some(1)).unwrap();
        most = most.max(record(&mut rig, 5).iter().map(Vec::len).max().unwrap());
    }
    println!("at most {most} bytes, with the header");
    assert!(most < 40);
    assert_eq!(edits(&mut rig), Vec::from_iter((700..1000).rev().map(|key| (Edit::Moved, key))));
    assert_eq!(rig.seats[0].client.read::<Shelf>(id), rig.server.read(id));
}

#[test]
fn setting_or_sorting_a_whole_list_touches_only_what_differs() {
    use Edit::*;
    for (list, len) in [(Shelf::BOOKS, 10_000 - 1), (Shelf::PINNED, 11)] {
        let (mut rig, id) = shelf(good_link(), 1, Shelf::default());
        let mut values = Vec::from_iter(0..len);
        rig.server.set_list(id, list, &values).unwrap();
        assert_eq!(edits(&mut rig).len(), values.len());
        let mut set = |change: fn(&mut Vec<u32>)| {
            change(&mut values);
            rig.server.set_list(id, list, &values).unwrap();
            let edits = edits(&mut rig);
            assert!(
                rig.client(0)
                    .elements(id, list)
                    .unwrap()
                    .map(|own| own.1)
                    .eq(values.iter().copied())
            );
            edits
        };
        assert_eq!(set(|_| ()), []);
        assert_eq!(set(|values| values[3] = 20_000), [(Changed, 3)]);
        assert_eq!(set(|values| values.insert(5, 30_000)), [(Added, len.into())]);
        assert_eq!(set(|values| values.rotate_left(1)), [(Moved, 0)]);
        assert_eq!(set(|values| values.retain(|&value| value < 20_000)).len(), 2);
        rig.server.sort_by(id, list, u32::cmp).unwrap();
        assert_eq!(edits(&mut rig), [(Moved, 0)]);
    }
}

#[test]
fn a_few_changes_among_many_equal_elements_stay_a_few() {
    let mut books = Vec::from_iter((0..10_000).map(|index| index % 2));
    let (mut rig, id) = shelf(good_link(), 1, Shelf { books: books.clone(), ..Shelf::default() });
    [10, 5001, 9990].into_iter().for_each(|index| books[index] ^= 1);
    rig.server.set_list(id, Shelf::BOOKS, &books).unwrap();
    assert!((1..=6).contains(&edits(&mut rig).len()));
    assert_eq!(rig.client(0).read::<Shelf>(id).unwrap().books, books);
}

#[test]
fn a_list_and_a_count_in_one_unit_always_agree() {
    let (mut rig, id) = shelf(bad_link(), 1, Shelf::default());
    let mut lengths = std::collections::BTreeSet::new();
    for tick in 0..150u8 {
        match tick % 13 {
            12 => rig.server.clear(id, Shelf::PINNED),
            _ => rig.server.push(id, Shelf::PINNED, tick.into()).map(drop),
        }
        .unwrap();
        rig.server.set(id, Shelf::PINNED_COUNT, (tick + 1) % 13).unwrap();
        rig.step();
        let seen = rig.client(0).read::<Shelf>(id).unwrap();
        assert_eq!(seen.pinned.len(), seen.pinned_count.into());
        lengths.insert(seen.pinned_count);
    }
    assert_eq!(lengths.len(), 13);
}

#[test]
fn a_wrong_edit_changes_nothing() {
    let value = Shelf { pinned: vec![1, 2], titles: vec!["a".into()], ..Shelf::default() };
    let (mut rig, id) = shelf(good_link(), 1, value.clone());
    let server = &mut rig.server;
    assert_eq!(server.insert_before(id, Shelf::PINNED, 9, 0), Err(Error::NoSuchElement(9)));
    assert_eq!(server.move_before(id, Shelf::PINNED, 0, Some(9)), Err(Error::NoSuchElement(9)));
    assert!(matches!(server.set_list(id, Shelf::PINNED, 0..13), Err(Error::Limit { .. })));
    let titles = [String::new(), "x".repeat(61)];
    assert!(matches!(server.set_list(id, Shelf::TITLES, titles), Err(Error::Limit { .. })));
    assert!(
        server
            .set_entries(id, Shelf::PINNED, [(0, 0)])
            .unwrap_err()
            .to_string()
            .contains("set_list")
    );
    assert_eq!((server.read(id), edits(&mut rig)), (Some(value), vec![]));
}

#[test]
fn the_events_past_the_tick_that_was_read_at_the_spawn_complete_the_list() {
    let mut skipped = 0;
    for (seed, list) in (0..20).zip([Shelf::BOOKS, Shelf::PINNED].into_iter().cycle()) {
        let (mut rig, _) = shelf(bad_link(), seed, Shelf::default());
        let id = rig.server.spawn(Shelf::default()).unwrap();
        let (mut len, mut read_at) = (0, None);
        for tick in 0..6 * SECOND {
            if tick < 24 && tick % 2 == 0 {
                rig.server.push(id, list, 1).unwrap();
            }
            rig.seats[0].is_stalled = tick % 9 > 0;
            rig.step_with(|_, client, event| match event {
                ClientEvent::Spawned { .. } => {
                    len = client.elements(id, list).unwrap().count();
                    read_at = client.confirmed_tick(id, list.id());
                }
                ClientEvent::Element(change) if Some(change.tick) > read_at => len += 1,
                ClientEvent::Element(_) => skipped += 1,
                _ => {}
            });
        }
        assert_eq!(len, 12, "seed {seed}");
    }
    assert!(skipped > 0);
}
