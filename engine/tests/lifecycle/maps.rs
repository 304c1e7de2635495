//! Maps and sets whose keys are signed, text or ids.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use syncgrove::sim::Rig;
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PerkId(u16);

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
struct Guild {
    #[sync(id = 1, map, max_len = 1000)]
    depths: BTreeMap<i32, u8>,
    #[sync(id = 2, map, max_len = 8, key_max_len = 12, element_max_len = 20)]
    mottos: HashMap<String, String>,
    #[sync(id = 3, set, max_len = 4, same_unit)]
    foes: BTreeSet<ObjectId>,
    #[sync(id = 4, set, max_len = 8)]
    perks: HashSet<PerkId>,
}

fn guild(value: Guild) -> (Rig, ObjectId) {
    let schema = Schema::builder().register::<Guild>(1).build().unwrap();
    let mut rig = connected(schema, config(|own| own.checksums_per_tick = 1), bad_link(), 1, 1);
    let id = rig.server.spawn(value).unwrap();
    rig.settle();
    rig.forget_events();
    (rig, id)
}

/// The edit, the key and the old element of each event of the map.
fn edits<K: SyncData, T: SyncData>(rig: &mut Rig, map: Map<K, T>) -> Vec<(Edit, K, Option<T>)> {
    rig.settle();
    let sim::Seat { client, events, .. } = &rig.seats[0];
    let edits = events.iter().filter_map(|event| match event {
        ClientEvent::Element(change) => {
            Some((change.edit, client.changed_key(change, map)?, client.old_entry(change, map)))
        }
        _ => None,
    });
    edits.collect()
}

#[test]
fn keys_of_every_kind_arrive_and_read_in_their_order() {
    let depths = [(i32::MIN, 1), (-1, 2), (0, 3), (i32::MAX, 4)];
    let mottos = [("", "none"), ("b", "two"), ("ab", "one"), ("żółw", "slow")];
    let value = Guild {
        depths: depths.into(),
        mottos: mottos.map(|(key, motto)| (key.into(), motto.into())).into(),
        perks: [PerkId(9), PerkId(2)].into(),
        ..Guild::default()
    };
    let (mut rig, id) = guild(value.clone());
    assert!(!rig.events.iter().any(|event| matches!(event, ServerEvent::Mismatch { .. })));
    let client = rig.client(0);
    assert_eq!(client.read(id), Some(value));
    assert!(client.entries(id, Guild::DEPTHS).unwrap().eq(depths));
    assert!(
        client.entries(id, Guild::MOTTOS).unwrap().map(|own| own.0).eq(["", "ab", "b", "żółw"])
    );
    assert_eq!(client.entry(id, Guild::MOTTOS, "żółw".into()), Some("slow".into()));
    assert_eq!([2, 3].map(|perk| client.entry(id, Guild::PERKS, PerkId(perk))), [Some(()), None]);
}

#[test]
fn setting_a_whole_map_or_set_sends_the_difference() {
    use Edit::*;
    let mut depths = BTreeMap::from_iter((-500..500).map(|key| (key, 0)));
    let (mut rig, id) =
        guild(Guild { depths: depths.clone(), perks: [PerkId(1)].into(), ..Guild::default() });
    depths.remove(&7);
    depths.extend([(-3, 1), (900, 2)]);
    rig.server.set_entries(id, Guild::DEPTHS, &depths).unwrap();
    rig.server.set_keys(id, Guild::PERKS, [PerkId(2), PerkId(1), PerkId(2)]).unwrap();
    let expected = [(Removed, 7, Some(0)), (Changed, -3, Some(0)), (Added, 900, None)];
    assert_eq!(edits(&mut rig, Guild::DEPTHS), expected);
    assert_eq!(edits(&mut rig, Guild::PERKS), [(Added, PerkId(2), None)]);
}

#[test]
fn an_id_in_a_key_is_a_reference() {
    let (mut rig, id) = guild(Guild::default());
    let hidden = SpawnOptions::default().relevance(Relevance::Listed);
    let foe = rig.server.spawn_with(Guild::default(), hidden).unwrap();
    rig.server.insert_entry(id, Guild::FOES, foe, ()).unwrap();
    assert_eq!(edits(&mut rig, Guild::FOES), [(Edit::Added, foe, None)]);
    rig.server.set_relevance(foe, Relevance::Always).unwrap();
    rig.settle();
    let resolved =
        ClientEvent::ReferenceResolved { holder: id, node: Guild::FOES.id(), target: foe };
    assert_eq!(rig.seats[0].events.last(), Some(&resolved));
    assert_eq!(
        [0, 1].map(|_| rig.server.remove_entry(id, Guild::FOES, foe)),
        [Ok(true), Ok(false)]
    );
}

#[test]
fn a_key_that_does_not_fit_is_an_error_and_never_another_key() {
    let (mut rig, id) = guild(Guild { perks: [PerkId(u16::MAX)].into(), ..Guild::default() });
    let (server, wide) = (&mut rig.server, Set::<u32>::new(4));
    let error = server.remove_entry(id, wide, 70_000).unwrap_err();
    assert!(error.to_string().contains("from 0 to 65535"), "{error}");
    assert_eq!((server.entry(id, wide, 70_000), server.entry(id, wide, 65_535)), (None, Some(())));
    let long = server.insert_entry(id, Guild::MOTTOS, "x".repeat(13), String::new());
    assert_eq!(long, Err(Error::Limit { what: "bytes in a key", limit: 12 }));
    assert!(matches!(server.set_keys(id, wide, 0..9), Err(Error::Limit { .. })));
    assert_eq!(server.entries(id, wide).unwrap().count(), 1);
}
