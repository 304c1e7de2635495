//! A small game with every sort of node and call. The fuzz targets and the tests that forge packets
//! play it too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{ClientEvent, Config, ObjectId, Schema, SyncData, SyncTree, Threads};

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    #[sync(position, range = -2048.0..=2048.0, step = 0.01)]
    pub position: [f32; 3],
    #[sync(rotation)]
    pub rotation: [f32; 4],
    #[sync(velocity, range = -64.0..=64.0, step = 0.02)]
    pub velocity: [f32; 3],
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(client_writable)]
pub struct Body {
    #[sync(id = 1, smooth)]
    pub motion: Motion,
    #[sync(id = 2, range = 0..=1000)]
    pub mark: u32,
    #[sync(id = 3, migrate_only)]
    pub plan: u32,
    #[sync(id = 4, owner_only)]
    pub secret: u32,
    #[sync(id = 5, max_len = 20)]
    pub label: String,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(call(id = 1, name = PUSH, from = any_player), call(id = 2, name = STEER, from = owner))]
#[sync(call(id = 3, name = CREAK, args = u32), call(id = 4, name = SPARK, unreliable))]
#[sync(call(id = 5, name = NUDGE, from = any_player, unreliable))]
pub struct Cart {
    #[sync(id = 10, parent)]
    pub body: Body,
    #[sync(id = 11, critical)]
    pub health: u8,
    #[sync(id = 12, init_only)]
    pub model: u16,
    #[sync(id = 13)]
    pub tows: Option<ObjectId>,
    #[sync(id = 14, list, max_len = 8)]
    pub cargo: Vec<u16>,
    #[sync(id = 15, map, max_len = 4)]
    pub riders: BTreeMap<u64, u8>,
    #[sync(id = 16, unit, max_len = 3000)]
    pub paint: Vec<u8>,
    #[sync(id = 17, list, max_len = 3, same_unit)]
    pub lamps: Vec<u8>,
    #[sync(id = 18, set, max_len = 4, key_max_len = 6)]
    pub tags: BTreeSet<String>,
    #[sync(id = 19, removable)]
    pub brake: Option<u16>,
}

/// Not quantized, so that a writer can send any bits.
#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Spot {
    #[sync(position)]
    pub position: [f32; 3],
}

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Reins {
    pub pull: u8,
    #[sync(one_off)]
    pub jerk: bool,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(client_writable, call(id = 1, name = FLAP), input(id = 2, name = REINS, args = Reins))]
pub struct Kite {
    #[sync(id = 1, rewind)]
    pub spot: Spot,
    #[sync(id = 2)]
    pub height: Option<u32>,
}

pub fn schema() -> Schema {
    static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
        Schema::builder().register::<Cart>(1).register::<Kite>(2).build().unwrap()
    });
    SCHEMA.clone()
}

#[allow(clippy::field_reassign_with_default, reason = "outside the crate there is no other way")]
pub fn config() -> Config {
    let mut config = Config::default();
    config.threads = Threads::Inline;
    config
}

/// Steps until `is_done` holds.
#[track_caller]
pub fn wait(rig: &mut Rig, mut is_done: impl FnMut(&Rig) -> bool) {
    assert!(rig.run_until(250, |rig| is_done(rig)), "it did not happen");
}

/// Two players on perfect links, who have one cart.
pub fn scene(config: Config) -> (Rig, ObjectId) {
    let mut rig = Rig::new(schema(), config, 0).unwrap();
    let cart = rig.server.spawn(Cart::default()).unwrap();
    (0..2).for_each(|_| _ = rig.join(LinkConfig::default()).unwrap());
    wait(&mut rig, |rig| rig.seats.iter().all(|seat| seat.events.contains(&ClientEvent::Synced)));
    rig.events.clear();
    (rig, cart)
}

/// The datagrams and notes of a seat that the server has refused.
pub fn refused(rig: &Rig, seat: usize) -> u64 {
    rig.server.player_stats(rig.seats[seat].player).unwrap().refused
}

/// The second player gets a write in the very next tick, and nothing of its own was refused.
#[track_caller]
pub fn assert_bystander_is_served(rig: &mut Rig, cart: ObjectId) {
    let health = rig.server.get(cart, Cart::HEALTH).unwrap().wrapping_add(1);
    rig.server.set(cart, Cart::HEALTH, health).unwrap();
    rig.step();
    let client = &rig.seats[1].client;
    assert_eq!(client.get(cart, Cart::HEALTH), Some(health));
    assert_eq!((client.stats().refused, refused(rig, 1)), (0, 0));
}
