//! An origin's game sees an edge's players as its own.

use std::time::Duration;

use syncgrove::feed::EdgeConfig;
use syncgrove::sim::{EdgeRig, LinkConfig, Rig, Seat};
use syncgrove::*;

use crate::game::*;

pub struct Cluster {
    pub origin: Rig,
    pub edges: Vec<EdgeRig>,
    pub players: Vec<PlayerId>,
    /// What the clients steer with the number of each tick.
    steered: Vec<ObjectId>,
}

pub fn new_edge(id: u64, settings: EdgeConfig) -> EdgeRig {
    EdgeRig::new(schema(), config(), settings, id).unwrap()
}

impl Cluster {
    pub fn new(edges: u64) -> Self {
        Self::with_config(edges, config())
    }

    pub fn with_config(edges: u64, config: Config) -> Self {
        let mut origin = Rig::new(schema(), config, 1).unwrap();
        origin.server.serve_edges(1);
        let edges = (0..edges).map(|id| new_edge(id, EdgeConfig::default())).collect();
        let mut cluster = Self { origin, edges, players: Vec::new(), steered: Vec::new() };
        cluster.run(6);
        cluster
    }

    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps {
            let Self { origin, edges, players, steered } = self;
            origin.tick();
            for edge in edges {
                edge.step(&mut origin.server, origin.now, |_, Seat { client, events, .. }, now| {
                    while let Some(event) = client.poll_event() {
                        load(client, &event);
                        events.push(event);
                    }
                    for &id in steered.iter() {
                        let next = client.input(id, Cart::STEER).map_or(0, |own| own + 1);
                        _ = client.set_input(id, Cart::STEER, next);
                        while client.next_tick(now).is_some() {}
                    }
                });
            }
            origin.ingest();
            origin.events.extend(std::iter::from_fn(|| origin.server.poll_event()));
            while let Some(join) = origin.server.poll_edge_join() {
                match join.token() {
                    b"friend" => players.push(
                        origin.server.accept_edge_join(join, PlayerOptions::default()).unwrap(),
                    ),
                    _ => origin.server.refuse_edge_join(join, "friends only"),
                }
            }
        }
    }

    pub fn join(&mut self, edge: usize, link: LinkConfig) -> PlayerId {
        let count = self.players.len();
        self.edges[edge].knock(b"friend", link);
        self.run(30);
        self.players[count]
    }

    pub fn seat(&mut self, player: PlayerId) -> &mut Seat {
        let seats = self.edges.iter_mut().flat_map(|edge| &mut edge.rig.seats);
        seats.filter(|seat| seat.client.player() == Some(player)).last().unwrap()
    }

    pub fn rings(&mut self, player: PlayerId) -> Vec<u32> {
        let Seat { client, events, .. } = self.seat(player);
        let ring = |event: &_| {
            if let ClientEvent::Call(call) = event { client.args(call, Cart::RING) } else { None }
        };
        events.iter().filter_map(ring).collect()
    }
}

#[test]
fn players_of_two_edges_end_up_right_in_a_world_that_never_rests() {
    for seed in 0..12 {
        let mut cluster = Cluster::new(2);
        cluster.edges[1].delay = Duration::from_millis(seed * 7);
        let mut game = Game::new(&mut cluster.origin.server, 60, seed);
        let link =
            LinkConfig::default().delay(Duration::from_millis(30)).loss(0.1 * (seed % 3) as f64);
        let players = [0, 1, 1].map(|edge| cluster.join(edge, link.clone()));
        cluster.origin.server.join_group(game.team, players[1]).unwrap();
        for tick in 0..200 {
            let server = &mut cluster.origin.server;
            if tick % 25 == 0 {
                server
                    .set_viewpoints(players[tick / 25 % 3], &[Viewpoint::new(game.place(), RADIUS)])
                    .unwrap();
            }
            game.step(server);
            cluster.run(1);
        }
        cluster.run(120);
        for seat in cluster.edges.iter().flat_map(|edge| &edge.rig.seats) {
            assert_right(&cluster.origin.server, &seat.client, &players[1..2]);
        }
        assert!(cluster.edges.iter().all(|edge| edge.edge.stats().gaps == 0));
    }
}

#[test]
fn an_edge_is_sent_only_the_regions_that_it_needs_and_an_object_can_come_back() {
    let mut cluster = Cluster::new(1);
    let player = cluster.join(0, LinkConfig::default());
    let server = &mut cluster.origin.server;
    let carts = Vec::from_iter(
        (0..30).map(|at| server.spawn(cart(32.0 + 128.0 * at as f32, 32.0)).unwrap()),
    );
    server.set_viewpoints(player, &[Viewpoint::new([32.0, 32.0, 0.0], 10.0)]).unwrap();
    for (x, is_near) in [(32.0, true), (2000.0, false), (33.0, true)] {
        cluster.origin.server.teleport(carts[0], Cart::MOTION, cart(x, 32.0).motion).unwrap();
        cluster.run(1);
        assert_eq!(cluster.seat(player).client.contains(carts[0]), is_near, "an edge adds no tick");
        cluster.run(5);
    }
    assert_eq!(cluster.edges[0].rig.server.object_count(), 1);
}

#[test]
fn the_origin_decides_joins_and_gets_messages_calls_and_departures() {
    let mut cluster = Cluster::new(2);
    cluster.edges[0].knock(b"stranger", LinkConfig::default());
    let [first, second] = [0, 1].map(|edge| cluster.join(edge, LinkConfig::default()));
    assert_eq!(cluster.edges[0].refusals, ["friends only"]);
    let own = [first, second]
        .map(|player| [ServerEvent::Connected { player }, ServerEvent::Synced { player }]);
    assert_eq!(std::mem::take(&mut cluster.origin.events), own.concat());

    let server = &mut cluster.origin.server;
    let id = server.spawn_with(cart(0.0, 0.0), SpawnOptions::default().owner(second)).unwrap();
    server.call(id, Cart::RING, 5, Recipients::Owner).unwrap();
    server.send(second, b"hello", Delivery::RELIABLE).unwrap();
    server.disconnect(first, "bye").unwrap();
    cluster.run(5);
    assert_eq!(cluster.rings(second), [5]);
    let reason = DisconnectReason::ClosedByServer("bye".into());
    assert_eq!(cluster.edges[0].rig.seats[0].client.disconnect_reason(), Some(&reason));
    let Seat { client, events, .. } = cluster.seat(second);
    assert!(events.contains(&ClientEvent::Message { bytes: b"hello".into(), reliable: true }));
    client.call(id, Cart::HONK, 9).unwrap();
    client.send(b"hi", Delivery::RELIABLE).unwrap();
    cluster.run(5);
    cluster.seat(second).client.disconnect("done");
    cluster.run(5);
    let [_, ServerEvent::Call { player, call }, message, left] = &cluster.origin.events[..] else {
        panic!("{:?}", cluster.origin.events)
    };
    assert_eq!((*player, cluster.origin.server.args(call, Cart::HONK)), (second, Some(9)));
    assert_eq!(
        *message,
        ServerEvent::Message { player: second, bytes: b"hi".into(), reliable: true }
    );
    assert_eq!(
        *left,
        ServerEvent::Disconnected {
            player: second,
            reason: DisconnectReason::ClosedByClient("done".into())
        }
    );
}

#[test]
fn inputs_are_in_time_however_far_the_edge_is() {
    for delay in [0, 10, 45, 100] {
        let mut cluster = Cluster::new(1);
        cluster.edges[0].delay = Duration::from_millis(delay);
        let player = cluster.join(0, LinkConfig::default().delay(Duration::from_millis(40)));
        let id = cluster
            .origin
            .server
            .spawn_with(cart(0.0, 0.0), SpawnOptions::default().owner(player))
            .unwrap();
        cluster.steered.push(id);
        cluster.run(120);
        for _ in 0..60 {
            assert!(
                !cluster.origin.server.input(id, Cart::STEER).unwrap().is_guess,
                "at {delay} ms"
            );
            cluster.run(1);
        }
        let InputStats { ticks, buffered, clamped_views, .. } =
            cluster.origin.server.player_stats(player).unwrap().inputs;
        assert!(
            buffered < 4 * ticks && clamped_views < 10,
            "{buffered}, {clamped_views} in {ticks} at {delay} ms"
        );
    }
}

#[test]
fn a_full_queue_and_what_an_edge_lacks_are_errors_on_the_origin() {
    let mut cluster = Cluster::new(1);
    let player = cluster.join(0, LinkConfig::default());
    cluster.seat(player).is_stalled = true;
    let server = &mut cluster.origin.server;
    let id = server.spawn_with(cart(0.0, 0.0), SpawnOptions::default().owner(player)).unwrap();
    assert!(server.explain(player, id).unwrap_err().to_string().contains("is served by an edge"));
    let sent = (0..)
        .take_while(|_| server.send(player, &[0; 100_000], Delivery::RELIABLE).is_ok())
        .count();
    cluster.run(20);
    assert!(sent == 20 && !cluster.origin.server.can_send(player, 100_000));
    cluster.seat(player).is_stalled = false;
    cluster.run(250);
    let events = cluster.seat(player).events.iter();
    assert_eq!(events.filter(|event| matches!(event, ClientEvent::Message { .. })).count(), sent);
    assert!(cluster.origin.server.can_send(player, 1 << 20));
}

#[test]
fn spectators_see_it_all_late_and_to_its_end() {
    let mut cluster = Cluster::new(0);
    let mut settings = EdgeConfig::default();
    settings.delay = Some(Duration::from_millis(990));
    cluster.edges.push(new_edge(7, settings));
    let id = cluster.origin.server.spawn(cart(900.0, 0.0)).unwrap();
    cluster.run(40);
    let rig = &mut cluster.edges[0].rig;
    let seat = rig.join(LinkConfig::default()).unwrap();
    rig.server
        .set_viewpoints(rig.seats[seat].player, &[Viewpoint::new([900.0, 0.0, 0.0], 50.0)])
        .unwrap();
    cluster.run(10);
    cluster.origin.server.call(id, Cart::RING, 1, Recipients::All).unwrap();
    cluster.run(3);
    cluster.origin.server.disconnect_edges("the match is over");
    let player = cluster.edges[0].rig.seats[seat].player;
    cluster.run(27);
    assert_eq!((cluster.rings(player), cluster.origin.server.players().count()), (vec![], 0));
    cluster.run(1);
    assert_eq!(cluster.rings(player), [1]);
    cluster.run(5);
    let reason = DisconnectReason::ClosedByServer("the match is over".into());
    assert_eq!(cluster.edges[0].rig.seats[seat].client.disconnect_reason(), Some(&reason));
}
