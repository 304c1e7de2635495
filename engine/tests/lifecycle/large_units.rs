//! Units that take many datagrams.

use syncgrove::{ClientEvent, Error};

use crate::game::*;

#[test]
fn a_73_kb_unit_that_keeps_changing_arrives_in_whole_versions() {
    let mut rig = rig(good_link().delay(ms(40)).jitter(ms(30)).loss(0.05), 1, 1);
    let mural = rig.server.spawn(Mural { version: 0, pixels: vec![0; 73_000] }).unwrap();
    let mut versions = Vec::new();
    for version in 1..=120 {
        rig.server.set(mural, Mural::VERSION, version).unwrap();
        rig.server.set(mural, Mural::PIXELS, vec![version; 73_000]).unwrap();
        rig.step();
        if let Some(copy) = rig.client(0).read::<Mural>(mural) {
            assert!(copy.pixels == vec![copy.version; 73_000]);
            versions.push(copy.version);
        }
    }
    versions.dedup();
    assert!(versions.is_sorted() && versions.len() >= 5, "{versions:?}");
    rig.until(|rig| rig.client(0).get(mural, Mural::VERSION) == Some(120));
}

#[test]
fn a_mebibyte_arrives_without_holding_others_up_and_one_more_byte_is_an_error() {
    let mut rig = rig(good_link().delay(ms(40)).loss(0.05), 1, 1);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(300_000));
    let pixels: Vec<u8> = (0..1 << 20).map(|index: u32| (index % 251) as u8).collect();
    let mural = rig.server.spawn(Mural { version: 1, pixels: pixels.clone() }).unwrap();
    let refused = rig.server.set(mural, Mural::PIXELS, vec![0; (1 << 20) + 1]);
    assert!(matches!(refused, Err(Error::Limit { limit: 0x10_0000, .. })), "{refused:?}");
    rig.run(SECOND);
    let (small, chest) = (tank(&mut rig, options()), rig.server.spawn(Chest::default()).unwrap());
    rig.until(|rig| rig.has(0, small) && rig.has(0, chest));
    assert!(!rig.has(0, mural));
    rig.until(|rig| rig.has(0, mural));
    assert!(rig.client(0).get(mural, Mural::PIXELS) == Some(pixels));

    // The pixels stay behind when only their neighbour changes.
    rig.settle();
    rig.forget_events();
    rig.server.set(mural, Mural::VERSION, 2).unwrap();
    assert!(record(&mut rig, SECOND).concat().len() < 300);
    assert!(matches!(rig.seats[0].events[..], [ClientEvent::Changed(_)]));
}

#[test]
fn a_unit_that_leaves_and_returns_during_its_transfer_ends_whole() {
    use syncgrove::Relevance::{Always, Listed};
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let mural = rig.server.spawn(Mural::default()).unwrap();
        for (version, relevance) in (1..).zip([Always, Listed, Always, Listed, Always]) {
            rig.server.set(mural, Mural::PIXELS, vec![version; 9000]).unwrap();
            rig.server.set_relevance(mural, relevance).unwrap();
            rig.run(if relevance == Listed { 1 } else { 5 + seed as usize });
        }
        rig.until(|rig| rig.client(0).get(mural, Mural::PIXELS) == Some(vec![5; 9000]));
    }
}
