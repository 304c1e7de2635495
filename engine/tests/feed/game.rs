//! A world that never rests, with some of everything that a feed carries.

use std::collections::BTreeMap;

use syncgrove::sim::Rng;
use syncgrove::*;

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    #[sync(position, range = -4096.0..=4096.0, step = 1.0 / 64.0)]
    pub position: [f32; 3],
    #[sync(velocity, range = -64.0..=64.0, step = 1.0 / 64.0)]
    pub velocity: [f32; 3],
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
#[sync(call(id = 1, name = RING, args = u32))]
#[sync(call(id = 2, name = PUFF, args = u32, unreliable))]
#[sync(call(id = 3, name = HONK, args = u32, from = owner))]
#[sync(input(id = 4, name = STEER, args = u32))]
pub struct Cart {
    #[sync(id = 1, smooth)]
    pub motion: Motion,
    #[sync(id = 2, owner_only)]
    pub fuel: u16,
    #[sync(id = 3, group_only)]
    pub plan: u8,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
pub struct Chest {
    #[sync(id = 1, list, max_len = 64)]
    pub items: Vec<u16>,
    #[sync(id = 2, map, max_len = 8)]
    pub marks: BTreeMap<u8, u8>,
    #[sync(id = 3, max_len = 2000)]
    pub story: String,
}

pub fn schema() -> Schema {
    Schema::builder().register::<Cart>(1).register::<Chest>(2).build().unwrap()
}

/// Its areas are 64 m wide.
pub fn config() -> Config {
    let mut config = Config::default().threads(Threads::Inline).relevance(Relevance::Near);
    config.grid.cell_size = 16.0;
    config
}

pub fn cart(x: f32, y: f32) -> Cart {
    Cart { motion: Motion { position: [x, y, 0.0], velocity: [0.0; 3] }, fuel: 100, plan: 7 }
}

pub struct Game {
    pub carts: Vec<ObjectId>,
    chests: Vec<ObjectId>,
    pub team: GroupId,
    /// Whether a cart makes a reliable call as it is despawned.
    pub rings: bool,
    rng: Rng,
    side: f32,
}

impl Game {
    pub fn new(server: &mut Server, carts: usize, seed: u64) -> Self {
        let (team, side) =
            (server.create_group(GroupKind::Anywhere).unwrap(), 30.0 * (carts as f32).sqrt());
        server
            .define_archetype("chests/oak", Chest { items: vec![1], ..Chest::default() })
            .unwrap();
        let mut game = Self {
            carts: Vec::new(),
            chests: Vec::new(),
            team,
            rings: true,
            rng: Rng::new(seed),
            side,
        };
        game.carts = (0..carts).map(|_| game.new_cart(server)).collect();
        game
    }

    fn below(&mut self, count: usize) -> usize {
        (self.rng.next_u64() % count as u64) as usize
    }

    pub fn place(&mut self) -> [f32; 3] {
        [self.below(self.side as usize) as f32, self.below(self.side as usize) as f32, 0.0]
    }

    fn new_cart(&mut self, server: &mut Server) -> ObjectId {
        let [x, y, _] = self.place();
        server.spawn(cart(x, y)).unwrap()
    }

    pub fn step(&mut self, server: &mut Server) {
        let tick = server.current_tick().0;
        for (index, &id) in
            (0..).zip(&self.carts).filter(|(index, _)| (index + tick / 40).is_multiple_of(3))
        {
            let velocity = [[30.0, 0.0, 0.0], [0.0, 15.0, 0.0]][index as usize % 2];
            let from = server.get(id, Cart::MOTION).unwrap().position;
            let position = [0, 1, 2].map(|axis| (from[axis] + velocity[axis] / 30.0) % self.side);
            server.set(id, Cart::MOTION, Motion { position, velocity }).unwrap();
        }
        let players = Vec::from_iter(server.players());
        for _ in 0..3 {
            let (at, number) = (self.below(self.carts.len()), self.below(200));
            let (id, player) =
                (self.carts[at], players.get(number % players.len().max(1)).copied());
            self.chests.retain(|&chest| server.contains(chest));
            let chest = self.chests.get(number % self.chests.len().max(1)).copied();
            match (self.below(14), chest, player) {
                (0, ..) => {
                    if self.rings {
                        server.call(id, Cart::RING, number as u32, Recipients::All).unwrap();
                    }
                    server.despawn(id).unwrap();
                    self.carts[at] = self.new_cart(server);
                }
                (1, ..) => server
                    .teleport(
                        id,
                        Cart::MOTION,
                        Motion { position: self.place(), velocity: [0.0; 3] },
                    )
                    .unwrap(),
                (2, ..) => server.set(id, Cart::FUEL, number as u16).unwrap(),
                (3, ..) => server.set_owner(id, player.filter(|_| number < 100)).unwrap(),
                (4, ..) => server.set_audience(id, Some(self.team)).unwrap(),
                (5, ..) if number < 50 => server.add_to_group(self.team, id).unwrap(),
                (5, ..) => server.remove_from_group(self.team, id).unwrap(),
                (6, _, Some(player)) => {
                    let visibility =
                        [Visibility::Shown, Visibility::Hidden, Visibility::ByRules][number % 3];
                    server.set_visibility(player, id, visibility).unwrap();
                }
                (7, ..) => {
                    let name = format!("chest {number}");
                    let options = SpawnOptions::default()
                        .parent(id)
                        .archetype("chests/oak")
                        .placed("yard", &name);
                    self.chests.extend(server.spawn_with(Chest::default(), options));
                }
                (8, Some(chest), _) => server.set_parent(chest, Some(id)).unwrap(),
                (9, Some(chest), _) => {
                    let items = (0..number % 9).map(|at| (at * number % 7) as u16);
                    server.set_list(chest, Chest::ITEMS, items).unwrap();
                }
                (10, Some(chest), _) => {
                    server.insert_entry(chest, Chest::MARKS, number as u8 % 8, tick as u8).unwrap()
                }
                (11, Some(chest), _) => {
                    server.set(chest, Chest::STORY, "é".repeat(number)).unwrap()
                }
                (12, ..) => server.call(id, Cart::PUFF, number as u32, Recipients::All).unwrap(),
                _ => {}
            }
        }
    }
}

pub fn load(client: &mut Client, event: &ClientEvent) {
    if let ClientEvent::ResourceNeeded { path } = event {
        client.resource_ready(path);
    }
}

/// Fails unless the client has just what the server's rules and values say for its player.
pub fn assert_right(server: &Server, client: &Client, team: &[PlayerId]) {
    let player = client.player().unwrap();
    for id in server.objects().chain(client.objects()) {
        let is_in_band = matches!(server.explain(player, id),
            Ok(Explanation::Excluded(Exclusion::OutOfRange { distance })) if distance <= 1.1 * RADIUS);
        assert!(
            client.contains(id) == server.is_in_scope(player, id) || is_in_band,
            "{player} and {id}"
        );
        if client.contains(id) {
            let is_owner = server.owner(id) == Some(player);
            assert_eq!(client.get(id, Cart::MOTION), server.get(id, Cart::MOTION));
            assert_eq!(client.get(id, Cart::FUEL), server.get(id, Cart::FUEL).filter(|_| is_owner));
            assert!(client.get(id, Cart::PLAN).is_none() || team.contains(&player));
            assert_eq!(
                (client.read::<Chest>(id), client.parent(id)),
                (server.read(id), server.parent(id))
            );
        }
    }
}

pub const RADIUS: f64 = 40.0;
