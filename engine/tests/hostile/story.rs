//! A live session that uses every feature, while the first player's datagrams are tampered with.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{
    Client, ClientEvent, Delivery, ObjectId, ObjectType, Recipients, Relevance, SpawnOptions, Time,
    Viewpoint,
};

use crate::game::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    ToClient,
    ToServer,
}

pub struct Story {
    pub rig: Rig,
    rng: Rng,
    /// The first lasts, and the others are replaced.
    carts: Vec<ObjectId>,
    kite: ObjectId,
}

impl Story {
    pub fn new(seed: u64) -> Self {
        let mut config = config();
        (config.checksums_per_tick, config.inbox_bytes) = (1, 8 << 10);
        let (mut rig, cart) = scene(config);
        rig.server.define_archetype("carts/hay", Cart { model: 3, ..Cart::default() }).unwrap();
        let (writer, near) =
            (rig.seats[0].player, SpawnOptions::default().relevance(Relevance::Near));
        let kite = rig.server.spawn_with(Kite::default(), near.owner(writer)).unwrap();
        for seat in &rig.seats {
            rig.server.set_viewpoints(seat.player, &[Viewpoint::new([0.0; 3], 100.0)]).unwrap();
        }
        let mut story = Self { rig, rng: Rng::new(seed), carts: vec![cart], kite };
        for _ in 0..4 {
            let cart = story.spawn();
            story.carts.push(cart);
        }
        story
    }

    fn spawn(&mut self) -> ObjectId {
        let (server, name) = (&mut self.rig.server, format!("cart{}", self.rng.next_u64()));
        let options = match self.rng.below(4) {
            0 => SpawnOptions::default().archetype("carts/hay"),
            1 => SpawnOptions::default().placed("farm", &name).resources(&["wheel"]),
            2 => SpawnOptions::default().parent(self.carts[0]),
            _ => SpawnOptions::default().relevance(Relevance::Near),
        };
        let key = self.rng.below(8);
        let is_predicted = key < 2 && server.bandwidth(self.rig.seats[0].player).is_some();
        let options =
            if is_predicted { options.predicted(self.rig.seats[0].player, key) } else { options };
        server.spawn_with(Cart::default(), options).unwrap()
    }

    fn motion(&mut self) -> Motion {
        let mut number = |most: f64| (self.rng.fraction() * most) as f32;
        Motion {
            position: [number(20.0), number(2.0), 0.0],
            rotation: [number(1.0), 0.0, 0.0, 1.0],
            velocity: [number(3.0), 0.0, 0.0],
        }
    }

    /// The game may refuse an action, as the first player can be gone or can hold the authority.
    pub fn act(&mut self) {
        let (place, number) = (self.rng.below(5) as usize, self.rng.below(1000) as u32);
        let (cart, motion) = (self.carts[place], self.motion());
        let Rig { server, seats, .. } = &mut self.rig;
        let (player, client) = (seats[0].player, &mut seats[0].client);
        let delivery = [Delivery::RELIABLE, Delivery::UNRELIABLE][place % 2];
        let wild = [f32::NAN, f32::INFINITY, f32::MIN, 1e20, 5.0][place];
        let _ = match self.rng.below(30) {
            0..=2 => server.set(cart, Body::MOTION, motion),
            3 => server.set(cart, Body::LABEL, "é".repeat(place)),
            4 => server.set(cart, Cart::TOWS, self.rng.pick(&self.carts).copied()),
            5 => server.push(cart, Cart::CARGO, number as u16).map(drop),
            6 => server.insert(cart, Cart::RIDERS, (number % 4).into(), number as u8),
            7 => server.remove(cart, Cart::RIDERS, (number % 4).into()),
            8 => server.set(cart, Cart::PAINT, vec![7; 2 * number as usize]),
            9 => server.call(cart, Cart::CREAK, number, Recipients::Player(player)),
            10 => server.call(cart, Cart::SPARK, (), Recipients::All),
            11 => server.send(player, &vec![1; place * place * 90], delivery),
            12 => server.set_owner(cart, number.is_multiple_of(2).then_some(player)),
            13 => {
                server.grant_authority(cart, player).and(server.grant_authority(self.kite, player))
            }
            14 => server
                .correct(cart, Body::MARK, number)
                .and(server.reclaim_authority(self.carts[1])),
            15 | 16 => {
                let writes = self.carts.iter().map(|&cart| client.set(cart, Body::MOTION, motion));
                writes.for_each(drop);
                Ok(())
            }
            17 => client.set(cart, Body::LABEL, "ab".repeat(place)).and(client.set(
                cart,
                Body::PLAN,
                number,
            )),
            18 => client.set(self.kite, Kite::SPOT, Spot { position: [wild, -wild, 0.0] }),
            19 => {
                client.call(cart, [Cart::PUSH, Cart::STEER, Cart::NUDGE][number as usize % 3], ())
            }
            20 => client.send(&vec![2; place * place * 90], delivery),
            21 => client.request_authority(cart).and(client.release_authority(self.carts[2])),
            22 => server.set_list(cart, Cart::LAMPS, &number.to_le_bytes()[place % 3..3]),
            23 => server.sort_by(cart, Cart::CARGO, u16::cmp),
            24 => {
                server.set_keys(cart, Cart::TAGS, (0..place).map(|tag| (number >> tag).to_string()))
            }
            25 => server.set(cart, Cart::BRAKE, number as u16),
            26 => server.remove_node(cart, Cart::BRAKE),
            27 => server.set_parent(cart, number.is_multiple_of(2).then_some(self.carts[0])),
            _ if place == 0 => server.set(cart, Cart::HEALTH, number as u8),
            _ => server.despawn(cart).map(|()| self.carts[place] = self.spawn()),
        };
    }

    /// Plays one frame. `tamper` sees each datagram of the first player.
    pub fn step(&mut self, mut tamper: impl FnMut(Way, &mut Vec<u8>)) {
        (0..4).for_each(|_| self.act());
        let (now, rig) = (self.rig.now, &mut self.rig);
        rig.tick();
        let seat = &mut rig.seats[0];
        while let Some(mut datagram) = seat.down.receive(now).map(|(_, bytes)| bytes.to_vec()) {
            tamper(Way::ToClient, &mut datagram);
            let _ = seat.client.receive(now, &datagram);
        }
        rig.deliver();
        rig.seats.iter_mut().for_each(|seat| take_events(&mut seat.client));
        read_all(&mut rig.seats[0].client, now);
        predict(&mut rig.seats[0].client, (self.kite, self.carts[0]), now);
        rig.transmit();
        let seat = &mut rig.seats[0];
        while let Some(mut datagram) = seat.up.receive(now).map(|(_, bytes)| bytes.to_vec()) {
            tamper(Way::ToServer, &mut datagram);
            let _ = seat.inbox.receive(now, &datagram);
        }
        rig.ingest();
        rig.events.extend(std::iter::from_fn(|| rig.server.poll_event()));
        let seen = rig.server.input(self.kite, Kite::REINS).expect("the kite lasts").seen;
        let near = &mut Vec::new();
        rig.server.rewound_near(Kite::SPOT, seen, <_>::default(), [0.0; 3], 50.0, near).unwrap();
    }

    /// Silences the first player, and requires the second to hold just what the server has.
    pub fn assert_bystander_converges(&mut self) {
        let rig = &mut self.rig;
        rig.seats[0].is_stalled = true;
        ["carts/hay", "farm", "wheel"]
            .into_iter()
            .for_each(|path| rig.seats[1].client.resource_ready(path));
        let public = |cart: Cart| Cart { body: Body { plan: 0, secret: 0, ..cart.body }, ..cart };
        rig.run(2);
        read_all(&mut rig.seats[1].client, rig.now);
        wait(rig, |rig| {
            let (server, seat) = (&rig.server, &rig.seats[1]);
            let scope =
                || server.objects().filter(|&object| server.is_in_scope(seat.player, object));
            scope().count() == seat.client.objects().count()
                && scope().all(|object| {
                    seat.client.read(object).map(public) == server.read(object).map(public)
                })
        });
        assert_bystander_is_served(rig, self.carts[0]);
    }
}

fn take_events(client: &mut Client) {
    while let Some(event) = client.poll_event() {
        match event {
            ClientEvent::ResourceNeeded { path } => client.resource_ready(&path),
            ClientEvent::Changed(change) => _ = client.old_value(&change, Body::LABEL),
            ClientEvent::Element(change) => _ = client.old_element(&change, Cart::CARGO),
            ClientEvent::Call(call) => _ = client.args(&call, Cart::CREAK),
            _ => {}
        }
    }
}

/// Any of it may be refused, as damage can take an object away.
fn predict(client: &mut Client, (kite, cart): (ObjectId, ObjectId), now: Time) {
    let reins = Reins { pull: now.as_millis() as u8, jerk: now.as_millis().is_multiple_of(3) };
    let _ = (client.set_input(kite, Kite::REINS, reins), client.rollback());
    while let Some(step) = client.next_tick(now) {
        let _ = (client.input(kite, Kite::REINS), client.predict(cart, Body::MARK, 5));
        let _ = client.predict_spawn(step.tick.0 % 4, Cart::default());
    }
    client.blend_all(ObjectType(1), Body::MOTION, now, &mut Vec::new());
}

/// Reads as a game would, since a bad value may only do harm when it is used.
fn read_all(client: &mut Client, now: Time) {
    for object in client.objects().collect::<Vec<_>>() {
        let _ = (client.read::<Cart>(object), client.read::<Kite>(object), client.name(object));
        let _ =
            (client.blended(object, Body::MOTION, now), client.blended(object, Kite::SPOT, now));
        let _ = client.blended_value(object, Body::MOTION, now);
    }
}
