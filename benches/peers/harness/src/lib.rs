//! The measuring method that every peer shares: the link, the clocks and the final check.

mod heap;
mod interest;
mod link;
mod options;
pub mod packed;

use std::time::{Duration, Instant};

use interest::Interest;
pub use interest::ViewChange;
use link::Link;
pub use link::Packet;
pub use options::{Mode, Options};
use packed::Packed;
use workload::{Frame, Motion, Object, Rng, TICK_HZ, World};

/// Simulated time between two ticks.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / TICK_HZ as u64);

/// A header of naia acknowledges only the latest 33 packets. Its clients answer
/// after each batch of this many, or the server would resend the rest of a burst as lost.
pub const ACK_BATCH: usize = 32;

const SEED: u64 = 1;
const WARM_UP_TICKS: u32 = 30;
/// Limit on each of connecting and joining.
const PATIENCE_TICKS: u32 = 3_000;
const SETTLE_TICKS: u32 = 300;

pub trait Server {
    /// Timed. Takes one packet from a player.
    fn receive(&mut self, player: usize, packet: &Packet);
    /// Timed. `views` has one entry for each player, or none if all players see everything.
    /// The initial state comes as a frame that replaces every slot.
    fn apply(&mut self, frame: &Frame, views: &[ViewChange]);
    /// Timed. Advances the simulated clock by [`TICK`] and produces the tick's packets.
    fn update(&mut self);
    /// Hands the produced packets to the link.
    fn drain(&mut self, send: impl FnMut(usize, Packet<&[u8]>));
}

pub trait Client {
    /// Timed. Receives and applies one tick's packets and produces the acknowledgements.
    fn update(&mut self, packets: &[Packet]);
    /// Hands the produced packets to the link.
    fn drain(&mut self, send: impl FnMut(Packet<&[u8]>));
    fn is_connected(&mut self) -> bool;
    /// Every object of which the client holds all three parts, in any order.
    fn objects(&mut self) -> Vec<Object>;

    /// Whether the engine works out the views itself, in its timed part. It may then hold or lack an
    /// object that is between the radius and 1.1 times it.
    const FINDS_VIEWS: bool = false;

    /// What a motion becomes on its way. It must be within a step of the truth.
    fn quantize(&self, motion: Motion) -> Motion {
        Packed::from(motion).into()
    }
}

/// Measures one peer and prints the result as a line of JSON.
pub fn run<S: Server, C: Client>(
    (peer, version): (&str, &str),
    options: &Options,
    new_server: impl FnOnce() -> S,
    new_client: impl FnMut(usize) -> C,
) {
    let Options { scenario, mode, loss, ticks, .. } = *options;
    let mut world = World::new(scenario, SEED);
    let mut interest = Interest::new(scenario);
    let link = |player| Link::new(scenario.delay_ticks(player), loss);
    let server = heap::counted(true, new_server);
    let (clients, client_bytes) =
        heap::apart(|| (0..scenario.players as usize).map(new_client).collect());
    let mut rig = Rig {
        server,
        clients,
        client_bytes,
        down: (0..scenario.players).map(link).collect(),
        up: (0..scenario.players).map(link).collect(),
        rng: Rng(SEED),
        now: 0,
    };

    while !rig.clients.iter_mut().all(C::is_connected) {
        assert!(rig.now < PATIENCE_TICKS, "the clients did not connect");
        rig.rest();
    }
    for _ in 0..WARM_UP_TICKS {
        rig.rest();
    }

    let replaced = (0..).zip(world.objects().iter().copied()).collect();
    let initial = Frame { replaced, ..Frame::default() };
    let mut join = vec![rig.tick(&initial, &interest.update(&world, &initial))];
    let joined = |(player, client): (usize, &mut C)| {
        let (held, due) = (client.objects().len(), interest.seen(player).len());
        held == due || C::FINDS_VIEWS && held > due
    };
    while !rig.clients.iter_mut().enumerate().all(joined) {
        assert!(join.len() < PATIENCE_TICKS as usize, "the clients did not join");
        join.push(rig.rest());
    }

    let (mut samples, mut updates) = (Vec::new(), 0);
    for tick in 0..WARM_UP_TICKS + ticks {
        let frame = world.step();
        let sample = rig.tick(&frame, &interest.update(&world, &frame));
        if tick >= WARM_UP_TICKS {
            samples.push(sample);
            updates += interest.updates(&frame);
        }
    }
    let heap_mb = heap::live_bytes() as f64 / 1e6;
    let client_heap_kb = rig.client_bytes as f64 / 1e3 / f64::from(scenario.players);

    let own_bounds = C::FINDS_VIEWS.then(|| Interest::bounds(scenario, &world));
    let bounds = own_bounds.as_ref().map_or([&interest; 2], |bounds| bounds.each_ref());
    let mut mismatches = 0;
    for _ in 0..SETTLE_TICKS / 10 {
        for _ in 0..10 {
            rig.rest();
        }
        mismatches = 0;
        for (player, client) in rig.clients.iter_mut().enumerate() {
            let held = client.objects();
            let [required, allowed] = bounds.map(|interest| {
                let slots = interest.seen(player).iter();
                slots
                    .map(|&slot| as_sent(world.objects()[slot as usize], mode, client))
                    .collect::<Vec<_>>()
            });
            mismatches += count_mismatches(&required, &allowed, &held);
        }
        if mismatches == 0 {
            break;
        }
    }

    let per_tick = |total: f64| total / f64::from(ticks);
    let bytes = total(&samples, |s| s.bytes as f64);
    let fields = [
        ("peer", format!("{peer:?}")),
        ("version", format!("{version:?}")),
        ("scenario", format!("{:?}", options.label())),
        ("mode", format!("{:?}", mode.name())),
        ("loss", loss.to_string()),
        ("ticks", ticks.to_string()),
        ("tick_ms_p50", format!("{:.3}", percentile(&samples, 50, |s| s.server_ms))),
        ("tick_ms_p99", format!("{:.3}", percentile(&samples, 99, |s| s.server_ms))),
        ("tick_ms_mean", format!("{:.3}", per_tick(total(&samples, |s| s.server_ms)))),
        ("client_us", format!("{:.1}", percentile(&samples, 50, |s| s.client_us))),
        ("bytes_per_tick", format!("{:.0}", per_tick(bytes))),
        ("updates_per_tick", format!("{:.0}", per_tick(updates as f64))),
        ("bytes_per_update", format!("{:.2}", bytes / updates as f64)),
        ("join_ms", format!("{:.1}", total(&join, |s| s.server_ms))),
        ("join_bytes", format!("{:.0}", total(&join, |s| s.bytes as f64))),
        ("server_heap_mb", format!("{heap_mb:.1}")),
        ("client_heap_kb", format!("{client_heap_kb:.0}")),
        ("mismatches", mismatches.to_string()),
    ];
    println!("{{{}}}", fields.map(|(key, value)| format!("{key:?}:{value}")).join(","));
    std::process::exit(i32::from(mismatches > 0));
}

struct Rig<S, C> {
    server: S,
    clients: Vec<C>,
    /// The heap of all of them.
    client_bytes: isize,
    down: Vec<Link>,
    up: Vec<Link>,
    rng: Rng,
    now: u32,
}

struct Sample {
    server_ms: f64,
    /// Time taken by player 0's client.
    client_us: f64,
    /// Sent by the server, lost packets included.
    bytes: usize,
}

impl<S: Server, C: Client> Rig<S, C> {
    fn rest(&mut self) -> Sample {
        self.tick(&Frame::default(), &[])
    }

    fn tick(&mut self, frame: &Frame, views: &[ViewChange]) -> Sample {
        let Self { server, clients, client_bytes, down, up, rng, now } = self;
        *now += 1;
        let arrived: Vec<_> = up.iter_mut().map(|link| link.arrived(*now)).collect();
        let mut bytes = 0;
        let server_ms = heap::counted(true, || {
            let start = Instant::now();
            for (player, packets) in arrived.iter().enumerate() {
                packets.iter().for_each(|packet| server.receive(player, packet));
            }
            server.apply(frame, views);
            server.update();
            let elapsed = start.elapsed();
            server.drain(|player, packet| {
                bytes += packet.payload.len();
                heap::counted(false, || down[player].send(*now, packet, rng));
            });
            elapsed.as_secs_f64() * 1e3
        });

        let mut client_us = 0.0;
        for (player, client) in clients.iter_mut().enumerate() {
            let packets = down[player].arrived(*now);
            let ((), bytes) = heap::apart(|| {
                let start = Instant::now();
                client.update(&packets);
                if player == 0 {
                    client_us = start.elapsed().as_secs_f64() * 1e6;
                }
                client.drain(|packet| heap::counted(false, || up[player].send(*now, packet, rng)));
            });
            *client_bytes += bytes;
        }
        Sample { server_ms, client_us, bytes }
    }
}

/// The value that a client must end up with.
fn as_sent(object: Object, mode: Mode, client: &impl Client) -> Object {
    if mode == Mode::Plain {
        return object;
    }
    let motion = client.quantize(object.motion);
    assert!(packed::within_steps(&object.motion, &motion), "{object:?} became {motion:?}");
    Object { motion, ..object }
}

/// Objects missing, surplus or wrong. The sets are compared by value, so no slot number is sent.
fn count_mismatches(required: &[Object], allowed: &[Object], held: &[Object]) -> usize {
    let key = |Object { kind, motion, status }| {
        let Motion { position, rotation, velocity } = motion;
        let motion =
            (position.map(f32::to_bits), rotation.map(f32::to_bits), velocity.map(f32::to_bits));
        (motion, kind, status.health, status.flags)
    };
    let found = |wanted: &[Object], among: &[Object]| {
        let mut among: Vec<_> = among.iter().copied().map(key).collect();
        among.sort_unstable();
        wanted.iter().filter(|&&object| among.binary_search(&key(object)).is_ok()).count()
    };
    (required.len() - found(required, held)).max(held.len() - found(allowed, held))
}

fn total(samples: &[Sample], value: fn(&Sample) -> f64) -> f64 {
    samples.iter().map(value).sum()
}

/// By nearest rank.
fn percentile(samples: &[Sample], percent: usize, value: fn(&Sample) -> f64) -> f64 {
    let mut values: Vec<_> = samples.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_surplus_and_wrong_objects_are_mismatches() {
        let world = World::new(workload::SCENARIOS[0], SEED);
        let all = world.objects();
        let count =
            |expected: &[Object], held: &[Object]| count_mismatches(expected, expected, held);
        let mut wrong = all.to_vec();
        wrong.reverse();
        assert_eq!(count(all, &wrong), 0);
        wrong[7].status.health -= 1;
        assert_eq!(count(all, &wrong), 1);
        assert_eq!(count(all, &all[2..]), 2);
        assert_eq!(count(&all[3..], all), 3);
        assert_eq!(count_mismatches(&all[5..], &all[2..], &all[3..]), 0);
        assert_eq!(count_mismatches(&all[5..], &all[2..], &all[1..]), 1);
    }
}
