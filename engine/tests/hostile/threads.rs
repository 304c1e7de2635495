//! Inboxes take datagrams on other threads while the server ingests and ticks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use syncgrove::{
    Client, ClientConfig, Datagrams, Delivery, Inbox, Outbox, PlayerOptions, Server, ServerEvent,
    Threads, Time,
};

use crate::game::*;

const PLAYERS: usize = 4;
const MESSAGES: u32 = 300;

#[test]
fn messages_arrive_once_and_in_order_while_threads_race_with_the_tick() {
    let mut config = config();
    config.threads = Threads::Count(2);
    let mut server = Server::new(schema(), config).unwrap();
    let kites: Vec<_> = (0..300).map(|_| server.spawn(Kite::default()).unwrap()).collect();
    let (mut outbox, mut upstream) = (Outbox::default(), Datagrams::default());
    thread::scope(|scope| {
        let mut seats = Vec::new();
        for _ in 0..PLAYERS {
            let (player, inbox) = server.connect(PlayerOptions::default()).unwrap();
            // Two threads deliver every datagram. The bound keeps them within the simulated timeout.
            let carriers = [inbox.clone(), inbox].map(|inbox| {
                let (sender, datagrams) = mpsc::sync_channel::<(Time, Vec<u8>)>(2);
                scope.spawn(move || {
                    datagrams
                        .iter()
                        .for_each(|(now, datagram)| inbox.receive(now, &datagram).unwrap())
                });
                sender
            });
            seats.push((
                player,
                Client::new(schema(), ClientConfig::default()).unwrap(),
                carriers,
                Vec::new(),
            ));
        }
        for frame in 0..MESSAGES + 200 {
            let now = Time::from_millis(33 * u64::from(frame));
            server.ingest(now);
            while let Some(event) = server.poll_event() {
                if let ServerEvent::Message { player, bytes, .. } = event {
                    seats.iter_mut().find(|seat| seat.0 == player).unwrap().3.push(bytes);
                }
            }
            let height = Some(frame.min(MESSAGES));
            server
                .write_each(&kites, |writer, &kite| writer.set(kite, Kite::HEIGHT, height))
                .unwrap();
            server.tick(now, &mut outbox);
            for (player, client, ..) in &mut seats {
                outbox
                    .datagrams(*player)
                    .for_each(|datagram| client.receive(now, datagram).unwrap());
                while client.poll_event().is_some() {}
                if frame < MESSAGES {
                    client.send(&frame.to_le_bytes(), Delivery::RELIABLE).unwrap();
                }
            }
            for (_, client, carriers, _) in &mut seats {
                client.transmit(now, &mut upstream);
                for datagram in upstream.iter() {
                    carriers
                        .iter()
                        .for_each(|carrier| carrier.send((now, datagram.to_vec())).unwrap());
                }
            }
        }
        let sent: Vec<_> = (0..MESSAGES).map(|frame| frame.to_le_bytes().to_vec()).collect();
        for (player, client, _, received) in seats {
            assert_eq!(received, sent);
            assert!(
                kites.iter().all(|&kite| client.get(kite, Kite::HEIGHT) == Some(Some(MESSAGES)))
            );
            assert_eq!(server.player_stats(player).unwrap().refused, 0);
        }
    });
}

/// The server reads its stopwatch around each phase, which lets the test halt it there.
#[test]
fn receiving_ends_while_the_server_is_halted_in_a_frame() {
    static DELIVERY: OnceLock<(Inbox, Vec<u8>)> = OnceLock::new();
    static HALTS: AtomicUsize = AtomicUsize::new(0);
    fn halt() -> Duration {
        if let Some((inbox, datagram)) = DELIVERY.get() {
            let (sender, result) = mpsc::channel();
            thread::spawn(move || sender.send(inbox.receive(Time::ZERO, datagram)));
            // Only a receive that waits for the server takes this long.
            assert_eq!(result.recv_timeout(Duration::from_secs(30)), Ok(Ok(())));
            HALTS.fetch_add(1, Ordering::Relaxed);
        }
        Duration::ZERO
    }
    let mut config = config();
    config.stopwatch = Some(halt);
    let ((mut rig, _), mut upstream) = (scene(config), Datagrams::default());
    let seat = &mut rig.seats[0];
    seat.client.send(b"hello", Delivery::RELIABLE).unwrap();
    seat.client.transmit(rig.now, &mut upstream);
    DELIVERY.set((seat.inbox.clone(), upstream.iter().next().unwrap().to_vec())).unwrap();
    rig.step();
    assert!(HALTS.load(Ordering::Relaxed) >= 6);
    assert!(matches!(rig.events[..], [ServerEvent::Message { .. }]));
}
