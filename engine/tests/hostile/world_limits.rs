//! Each limit on the world admits what reaches it, and refuses the next.

use std::fmt::Debug;

use syncgrove::limits::*;
use syncgrove::{
    Config, Error, GroupKind, PlayerOptions, Recipients, Server, SpawnOptions, Time, Viewpoint,
};

use crate::game::*;

fn server(edit: impl FnOnce(&mut Config)) -> Server {
    let mut config = config();
    edit(&mut config);
    Server::new(schema(), config).unwrap()
}

/// `attempt` gets the limit, and then one more.
#[track_caller]
pub fn assert_size<T: Debug>(most: usize, mut attempt: impl FnMut(usize) -> Result<T, Error>) {
    attempt(most).unwrap();
    let error = attempt(most + 1).unwrap_err();
    assert!(matches!(error, Error::Limit { limit, .. } if limit == most), "{error}");
}

#[track_caller]
fn assert_count<T: Debug>(most: usize, mut add: impl FnMut() -> Result<T, Error>) {
    (1..most).for_each(|_| _ = add().unwrap());
    assert_size(most, |_| add());
}

#[test]
fn objects_are_limited_until_one_is_despawned() {
    let mut server = server(|config| config.max_objects = 5);
    assert_count(5, || server.spawn(Kite::default()));
    let kite = server.objects().next().unwrap();
    server.despawn(kite).unwrap();
    server.tick(Time::ZERO, &mut Default::default());
    server.spawn(Kite::default()).unwrap();
}

#[test]
fn players_and_closing_sessions_are_limited() {
    let mut full = server(|config| config.max_players = 3);
    assert_count(3, || full.connect(PlayerOptions::default()));

    let mut server = server(|config| config.max_players = 3);
    assert_count(2 * 3 + 64, || {
        server
            .connect(PlayerOptions::default())
            .and_then(|(player, _)| server.disconnect(player, ""))
    });
    server.tick(Time::from_millis(1000), &mut Default::default());
    server.connect(PlayerOptions::default()).unwrap();
}

#[test]
fn sub_objects_are_limited_in_number_and_depth() {
    let mut server = server(|_| {});
    let below = |parent| SpawnOptions::default().parent(parent);
    let [wide, mut deep] = [(); 2].map(|()| server.spawn(Kite::default()).unwrap());
    assert_count(MAX_SUB_OBJECTS, || server.spawn_with(Kite::default(), below(wide)));
    assert_count(MAX_SUB_OBJECT_DEPTH, || {
        server.spawn_with(Kite::default(), below(deep)).map(|child| deep = child)
    });
}

#[test]
fn resources_and_their_paths_are_limited() {
    let mut server = server(|_| {});
    let mut spawn = |paths: &[&str]| {
        server.spawn_with(Kite::default(), SpawnOptions::default().resources(paths))
    };
    assert_size(MAX_RESOURCES, |count| spawn(&["a", "b", "c", "d", "e"][..count]));
    assert_size(MAX_PATH_BYTES, |bytes| spawn(&[&"x".repeat(bytes)]));
}

#[test]
fn paths_are_limited_with_those_that_they_are_nested_in() {
    let (mut server, mut names) = (server(|_| {}), 0..);
    let mut add = || server.destroy_placed(&names.next().unwrap().to_string(), "x");
    (1..MAX_PATHS / 2).for_each(|_| add().unwrap());
    assert_size(MAX_PATHS, |_| add());
}

#[test]
fn groups_viewpoints_levels_writers_and_elements_are_limited() {
    let mut server = server(|_| {});
    let (player, _) = server.connect(PlayerOptions::default()).unwrap();
    let (cart, viewpoint) = (server.spawn(Cart::default()).unwrap(), Viewpoint::new([0.0; 3], 1.0));
    assert_count(MAX_GROUPS, || server.create_group(GroupKind::Anywhere));
    assert_size(MAX_VIEWPOINTS, |count| server.set_viewpoints(player, &vec![viewpoint; count]));
    assert_size(MAX_UPDATE_LEVEL.into(), |level| server.set_update_level(cart, level as u8));
    assert_size(1024, |count| server.with_writers(count, |_| ()));
    assert_count(8, || server.push(cart, Cart::CARGO, 1));
}

#[test]
fn the_objects_with_calls_for_one_player_are_limited() {
    let mut server = server(|config| config.queue_bytes = 64 << 20);
    let (player, _) = server.connect(PlayerOptions::default()).unwrap();
    let kites: Vec<_> =
        (0..=MAX_CALLED_OBJECTS).map(|_| server.spawn(Kite::default()).unwrap()).collect();
    let mut call = |kite| server.call(kite, Kite::FLAP, (), Recipients::Player(player));
    kites[1..].iter().for_each(|&kite| call(kite).unwrap());
    assert_eq!((call(kites[0]), call(kites[1])), (Err(Error::QueueFull), Ok(())));
}

#[test]
fn history_is_limited() {
    let accepts = |ticks| {
        let mut config = config();
        config.history_ticks = ticks;
        Server::new(schema(), config).is_ok()
    };
    assert!(accepts(MAX_HISTORY_TICKS) && !accepts(2 * MAX_HISTORY_TICKS));
}

#[cfg(feature = "schema-file")]
#[test]
fn a_schema_file_is_limited() {
    let text = schema().to_toml() + "#";
    let read = |bytes: usize| {
        syncgrove::Schema::from_toml(&(text.clone() + &" ".repeat(bytes - text.len())))
    };
    read(MAX_SCHEMA_FILE_BYTES).unwrap();
    assert!(read(MAX_SCHEMA_FILE_BYTES + 1).unwrap_err().to_string().contains("the limit is"));
}
