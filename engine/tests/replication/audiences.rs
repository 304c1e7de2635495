//! Which nodes of an object a player gets.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{GroupKind, ObjectId, Schema, SyncTree};

use crate::support::*;

#[derive(SyncTree, Default)]
struct Spy {
    #[sync(id = 1)]
    public: u32,
    #[sync(id = 2, owner_only)]
    ammo: u32,
    #[sync(id = 3, except_owner)]
    disguise: u32,
    #[sync(id = 4, group_only)]
    orders: u32,
    #[sync(id = 5, owner_only, list, max_len = 4)]
    pockets: Vec<u32>,
}

fn spies(players: usize, seed: u64) -> (Rig, ObjectId) {
    let schema = Schema::builder().register::<Spy>(1).build().unwrap();
    let mut rig = connected(schema, config(|_| {}), bad_link(), players, seed);
    let spy = rig.server.spawn(Spy { pockets: vec![7], ..Spy::default() }).unwrap();
    (rig, spy)
}

fn write_all(rig: &mut Rig, spy: ObjectId, value: u32) {
    for node in [Spy::PUBLIC, Spy::AMMO, Spy::DISGUISE, Spy::ORDERS] {
        rig.server.set(spy, node, value).unwrap();
    }
    rig.server.insert(spy, Spy::POCKETS, 0, value).unwrap();
}

fn private_nodes(rig: &Rig, seat: usize, spy: ObjectId) -> [Option<u32>; 4] {
    let client = &rig.seats[seat].client;
    let [ammo, disguise, orders] =
        [Spy::AMMO, Spy::DISGUISE, Spy::ORDERS].map(|node| client.get(spy, node));
    [ammo, client.element(spy, Spy::POCKETS, 0), disguise, orders]
}

#[test]
fn each_player_ends_with_the_nodes_of_its_audiences_and_no_respawn() {
    for seed in 0..10 {
        let ((mut rig, spy), mut rng) = (spies(3, seed), Rng::new(seed));
        let group = rig.server.create_group(GroupKind::Anywhere).unwrap();
        rig.server.set_audience(spy, Some(group)).unwrap();
        let (mut owner, mut member) = (0, 0);
        for value in 1..=60 {
            if value % 7 == 1 {
                rig.server.leave_group(group, rig.player(member)).unwrap();
                (owner, member) = (rng.below(3) as usize, rng.below(3) as usize);
                rig.server.set_owner(spy, Some(rig.player(owner))).unwrap();
                rig.server.join_group(group, rig.player(member)).unwrap();
            }
            write_all(&mut rig, spy, value);
            rig.step();
            for client in rig.seats.iter().map(|seat| &seat.client) {
                let public = client.get(spy, Spy::PUBLIC);
                let own = client.get(spy, Spy::AMMO).xor(client.get(spy, Spy::DISGUISE));
                assert_eq!(own, public, "private nodes share the tick of their unit");
            }
        }
        rig.settle();
        for seat in 0..3 {
            let gets = [seat == owner, seat == owner, seat != owner, seat == member];
            let expected = gets.map(|gets| gets.then_some(60));
            assert_eq!(private_nodes(&rig, seat, spy), expected, "seed {seed}");
            assert_eq!(stays(&rig.seats[seat], spy), "+");
        }
    }
}

#[test]
fn a_private_write_costs_the_other_players_nothing() {
    let (mut rig, spy) = spies(2, 1);
    rig.server.set_owner(spy, Some(rig.player(0))).unwrap();
    rig.settle();
    let tick = rig.client(1).confirmed_tick(spy, Spy::PUBLIC.id());
    rig.server.set(spy, Spy::AMMO, 5).unwrap();
    rig.settle();
    assert_eq!(rig.client(0).get(spy, Spy::AMMO), Some(5));
    assert_eq!(rig.client(1).confirmed_tick(spy, Spy::PUBLIC.id()), tick);
}

#[test]
fn checksums_go_on_after_a_write_that_the_player_does_not_get() {
    let schema = Schema::builder().register::<Spy>(1).build().unwrap();
    let mut rig = connected(schema, config(|own| own.checksums_per_tick = 1), good_link(), 1, 1);
    let spy = rig.server.spawn(Spy::default()).unwrap();
    rig.run(30);
    rig.server.set(spy, Spy::AMMO, 1).unwrap();
    rig.run(60);
    assert!(rig.seats[0].corrupt(spy, Spy::PUBLIC.id()));
    rig.run(30);
    assert_eq!(rig.seats[0].client.get(spy, Spy::PUBLIC), Some(0));
}
