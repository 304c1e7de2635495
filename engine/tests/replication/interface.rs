//! What callers may rely on in every release.

use std::fmt::Debug;
use std::hash::Hash;
use std::num::NonZeroU64;
use std::time::Duration;

use syncgrove::*;

#[test]
fn the_ends_and_what_they_give_cross_threads_and_borrow_nothing() {
    fn shared<T: Send + Sync + Debug + 'static>() {}
    shared::<(Server, Client, Inbox, Outbox, Datagrams, Schema, Node<u8>, Call<u8>)>();
    shared::<(ServerEvent, ClientEvent, TickStats, PlayerStats, NodeStats, ClientStats)>();
    shared::<(Config, ClientConfig, PlayerOptions, Explanation, Pose, sim::Rig)>();

    fn boxed<T: std::error::Error + Send + Sync + 'static>() {}
    boxed::<Error>();
    boxed::<ReceiveError>();
    boxed::<DisconnectReason>();
    boxed::<SchemaError>();
}

#[test]
fn any_number_makes_an_id_that_gives_it_back_and_is_stale() {
    fn is_key<T: Copy + Ord + Hash>() -> bool {
        size_of::<Option<T>>() == size_of::<u64>()
    }
    assert!(is_key::<ObjectId>() && is_key::<PlayerId>() && is_key::<GroupId>());

    let mut server = Server::new(Schema::builder().build().unwrap(), Config::default()).unwrap();
    for bits in [1, u32::MAX.into(), 1 << 32, u64::MAX].map(|bits| NonZeroU64::new(bits).unwrap()) {
        let (object, player, group) =
            (ObjectId::from_bits(bits), PlayerId::from_bits(bits), GroupId::from_bits(bits));
        assert_eq!([object.to_bits(), player.to_bits(), group.to_bits()], [bits; 3]);
        assert_eq!(server.despawn(object), Err(Error::NoSuchObject(object)));
        assert_eq!(server.disconnect(player, ""), Err(Error::NoSuchPlayer(player)));
        assert_eq!(server.remove_group(group), Err(Error::NoSuchGroup(group)));
    }
}

#[test]
fn chained_settings_reach_the_server() {
    let age = Duration::from_secs(2);
    let config = Config::default().grid(Grid::default().plane(Plane::Xz)).max_state_age(age);
    let mut server = Server::new(Schema::builder().build().unwrap(), config).unwrap();
    assert_eq!((server.config().grid.plane, server.config().max_state_age), (Plane::Xz, Some(age)));

    let bandwidth = Bandwidth::default().bytes_per_second(9000).datagram_bytes(700);
    let (player, _) = server.connect(PlayerOptions::default().bandwidth(bandwidth)).unwrap();
    let given = server.bandwidth(player).unwrap();
    assert_eq!((given.bytes_per_second, given.datagram_bytes), (Some(9000), 700));
}
