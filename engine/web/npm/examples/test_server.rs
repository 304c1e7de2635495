//! The server of `tests/package.js`: a moving world with every kind of value, which echoes what it gets.
//!
//! `test_server schema` prints its schema file. Otherwise it takes the page's origin, prints a line
//! with its address and fingerprint, and then one for each session that ends.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::time::Duration;

use syncgrove::*;
use syncgrove_net::{Identity, NetConfig, NetServer};

#[derive(SyncData, Clone, Default)]
enum Item {
    #[default]
    Nothing,
    Weapon {
        ammo: u16,
        serial: u64,
    },
    Key(#[sync(max_len = 12)] String),
}

#[derive(SyncData, Clone, Copy, Default)]
enum Mood {
    #[default]
    Calm,
    Angry,
}

#[derive(SyncData, Clone, Default)]
struct Kit {
    #[sync(max_len = 2)]
    belt: Vec<Item>,
    hand: Option<Item>,
    pair: Option<(i8, bool)>,
    mood: Mood,
    #[sync(max_len = 4)]
    code: Vec<u8>,
    friend: Option<ObjectId>,
    turn: [f32; 2],
}

#[derive(SyncData, Clone, Copy, Default)]
struct Place {
    #[sync(position, range = -4096..=4096, step = 0.25)]
    position: [f32; 2],
}

#[derive(SyncData, Clone, Copy, Default)]
struct Keys {
    stride: i8,
    #[sync(one_off)]
    fire: bool,
}

#[derive(SyncTree, Default)]
struct Hand {
    #[sync(id = 1)]
    grip: u8,
}

#[derive(SyncTree, Default)]
#[sync(input(id = 1, name = KEYS, args = Keys))]
#[sync(call(id = 2, name = PACK, args = Kit, from = owner))]
#[sync(call(id = 3, name = PACKED, args = Kit))]
struct Hero {
    #[sync(id = 1, smooth)]
    place: Place,
    #[sync(id = 2)]
    kit: Kit,
    #[sync(id = 3, removable)]
    shield: Option<u16>,
    #[sync(id = 4, owner_only)]
    secret: u8,
    #[sync(id = 5, list, max_len = 8)]
    moods: Vec<Mood>,
    #[sync(id = 6, map, max_len = 8, key_max_len = 8)]
    scores: BTreeMap<String, i32>,
    #[sync(id = 7, set, max_len = 8)]
    badges: BTreeSet<u8>,
    #[sync(id = 8, parent, id_offset = 100)]
    left: Hand,
    #[sync(id = 9, client_writable)]
    gesture: u8,
}

#[derive(SyncTree)]
struct Moth {
    #[sync(id = 1, smooth)]
    place: Place,
}

#[derive(SyncTree, Default)]
struct Dart {
    #[sync(id = 1)]
    place: Place,
}

/// No hero gets past this, and no client knows.
const WALL: f32 = 40.0;

fn step_hero(server: &mut Server, player: PlayerId, hero: ObjectId) -> Option<()> {
    let keys = server.input(hero, Hero::KEYS)?.value;
    let [x, y] = server.get(hero, Hero::PLACE)?.position;
    let place = Place { position: [WALL.min(x + f32::from(keys.stride)), y] };
    if keys.fire {
        let options = SpawnOptions::default().predicted(player, server.current_tick().0);
        server.spawn_with(Dart { place }, options).ok()?;
    }
    server.set(hero, Hero::PLACE, place).ok()
}

fn main() -> Result<(), Box<dyn Error>> {
    let schema =
        Schema::builder().register::<Hero>(1).register::<Moth>(2).register::<Dart>(3).build()?;
    let origin = std::env::args().nth(1).ok_or("it takes an origin")?;
    if origin == "schema" {
        print!("{}", schema.to_toml());
        return Ok(());
    }
    let (identity, next) = (Identity::short_lived()?, Identity::short_lived()?);
    let config = Config::default().threads(Threads::Inline).relevance(Relevance::Always);
    let (config, net) = (config.max_players(2), NetConfig::default().web_origins([origin]));
    let mut server = NetServer::bind("127.0.0.1:0".parse()?, &identity, schema, config, net)?;
    let moths = (0..300).map(|_| server.spawn(Moth { place: Place::default() }));
    let (moths, mut heroes) = (moths.collect::<Result<Vec<_>, _>>()?, BTreeMap::new());
    println!("https://{} {} {}", server.address(), identity.fingerprint(), next.fingerprint());
    loop {
        while let Some(request) = server.poll_join() {
            if !request.token().starts_with(b"ticket") {
                request.refuse("unknown ticket");
            } else if let Ok(player) = server.accept(request, PlayerOptions::default()) {
                let hero = Hero { shield: Some(50), secret: 7, ..Hero::default() };
                heroes.insert(
                    player,
                    server.spawn_with(hero, SpawnOptions::default().owner(player))?,
                );
            }
        }
        server.ingest();
        while let Some(event) = server.poll_event() {
            match event {
                ServerEvent::Call { call, .. } => {
                    let (hero, kit) =
                        (call.object, server.args(&call, Hero::PACK).ok_or("a call")?);
                    server.set(hero, Hero::KIT, kit.clone())?;
                    server.remove_node(hero, Hero::SHIELD)?;
                    server.push(hero, Hero::MOODS, kit.mood)?;
                    server.insert_entry(hero, Hero::SCORES, "packed".into(), -3)?;
                    server.insert_entry(hero, Hero::BADGES, 9, ())?;
                    server.call(hero, Hero::PACKED, kit, Recipients::All)?;
                }
                ServerEvent::Message { player, bytes, .. } => match &bytes[..] {
                    b"stop" => {
                        server.shutdown("closing time");
                        return Ok(());
                    }
                    b"kick" => server.disconnect(player, "kicked")?,
                    b"rotate" => {
                        server.set_identity(&next);
                        server.send(player, &bytes, Delivery::RELIABLE)?;
                    }
                    _ => server.send(player, &bytes, Delivery::RELIABLE)?,
                },
                ServerEvent::AuthorityRequested { player, object } => {
                    server.grant_authority(object, player)?;
                }
                ServerEvent::Disconnected { player, reason } => {
                    server.despawn(heroes.remove(&player).ok_or("a player")?)?;
                    println!("{reason}");
                }
                _ => {}
            }
        }
        heroes.iter().for_each(|(&player, &hero)| _ = step_hero(&mut server, player, hero));
        let x = server.current_tick().0 as f32 / 4.0;
        for (y, &moth) in moths.iter().enumerate() {
            server.set(moth, Moth::PLACE, Place { position: [x, y as f32] })?;
        }
        server.tick();
        std::thread::sleep(Duration::from_secs(1) / 30);
    }
}
