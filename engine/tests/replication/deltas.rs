//! What deltas build on, and what they cost.

use std::collections::{BTreeMap, VecDeque};

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{Config, ObjectId, ReceiveError, Schema, SyncData, SyncTree, Tick};

use crate::game::*;

/// It has no velocity, and its other fields seldom change.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Dial {
    reading: i32,
    gear: u8,
    colour: u16,
    flags: u32,
}

#[derive(SyncTree)]
struct Gauge {
    #[sync(id = 1)]
    dial: Dial,
    #[sync(id = 2)]
    alarms: u8,
}

/// Gauges whose readings each run at a speed of their own.
struct Panel {
    rig: Rig,
    gauges: Vec<ObjectId>,
    written: BTreeMap<(ObjectId, Tick), Dial>,
}

impl Panel {
    fn new(link: LinkConfig, count: usize) -> Self {
        let schema = Schema::builder().register::<Gauge>(1).build().unwrap();
        let mut rig = connected(schema, config(|_| {}), link, 1, 1);
        let dial = Dial { reading: 0, gear: 1, colour: 2, flags: 3 };
        let gauges = (0..count).map(|_| rig.server.spawn(Gauge { dial, alarms: 0 }).unwrap());
        Self { gauges: gauges.collect(), rig, written: BTreeMap::new() }
    }

    /// Plays some ticks, in each of which every replicated state must be one that the server had.
    /// Returns the bits for each gauge and tick.
    fn play(&mut self, ticks: usize, mut edit: impl FnMut(usize, &mut Dial)) -> f64 {
        let (Self { rig, gauges, written }, mut bytes) = (self, 0);
        for _ in 0..ticks {
            for (index, &gauge) in gauges.iter().enumerate() {
                let mut dial = rig.server.get(gauge, Gauge::DIAL).unwrap();
                dial.reading += (index as i32 * 37 - 2000) | 1;
                edit(index, &mut dial);
                rig.server.set(gauge, Gauge::DIAL, dial).unwrap();
                written.insert((gauge, rig.server.current_tick()), dial);
            }
            rig.step();
            bytes += rig.outbox.byte_len();
            for &gauge in gauges.iter() {
                if let Some((dial, tick)) = rig.seats[0].client.confirmed(gauge, Gauge::DIAL) {
                    assert_eq!(dial, written[&(gauge, tick)]);
                }
            }
        }
        (8 * bytes) as f64 / (ticks * gauges.len()) as f64
    }
}

#[test]
fn a_number_that_keeps_its_speed_beside_others_that_stand_costs_about_a_bit() {
    let mut panel = Panel::new(good_link().delay(ms(60)), 200);
    panel.play(3 * SECOND, |_, _| {});
    // From one state its reading would take 15 bits, and the guards and other fields five more.
    let bits = panel.play(SECOND, |_, _| {});
    assert!(bits < 2.5, "{bits} bits");

    let bits = panel.play(SECOND, |index, dial| dial.gear += u8::from(index == 7));
    assert!(bits < 2.6, "{bits} bits");
    assert_eq!(panel.rig.seats[0].client.get(panel.gauges[7], Gauge::DIAL).unwrap().gear, 29);
}

#[test]
fn a_trend_holds_across_the_datagrams_of_one_tick() {
    let mut panel = Panel::new(good_link().delay(ms(60)), 1000);
    panel.rig.edit_bandwidth(0, |bandwidth| bandwidth.datagram_bytes = 500);
    let mut noise = 0u32;
    let mut flicker = |_, dial: &mut Dial| {
        noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        dial.flags = noise >> 24;
    };
    panel.play(3 * SECOND, &mut flicker);
    let bits = panel.play(SECOND, &mut flicker);
    assert!(panel.rig.sent(0).len() > 2 && bits < 11.5, "{bits} bits");
}

#[test]
fn a_loss_costs_only_the_tick_whose_trend_would_start_from_it() {
    let mut panel = Panel::new(good_link().delay(ms(60)).loss(0.1), 200);
    panel.play(4 * SECOND, |_, _| {});
    let bits = panel.play(6 * SECOND, |_, _| {});
    assert!((2.5..5.5).contains(&bits), "{bits} bits");
}

#[test]
fn states_stay_whole_on_a_bad_link_while_speeds_jump_and_wrap() {
    let (mut panel, mut turn) = (Panel::new(bad_link(), 60), 0u32);
    panel.play(10 * SECOND, |_, dial| {
        turn += 1;
        dial.flags = dial.flags.wrapping_add(0x3fff_fff1);
        dial.reading = if turn % 97 == 0 { -dial.reading } else { dial.reading };
    });
    let now = panel.rig.server.current_tick();
    for &gauge in &panel.gauges {
        assert!(now.since(panel.rig.seats[0].client.confirmed(gauge, Gauge::DIAL).unwrap().1) < 30);
    }
}

fn launch(rig: &mut Rig) -> ObjectId {
    let motion = Motion { velocity: [30.0, 0.0, 0.0], ..at(0.0, 0.0) };
    rig.server.spawn(Car { motion, ..car(0) }).unwrap()
}

fn roll(rig: &mut Rig, object: ObjectId) {
    let mut motion = rig.server.get(object, Car::MOTION).unwrap();
    motion.position[0] += 1.0;
    rig.server.set(object, Car::MOTION, motion).unwrap();
}

/// The creates that a new mover takes over this link. It is never more than the delay behind.
fn creates_of_a_mover(link: LinkConfig, delay_ticks: u64) -> u64 {
    let mut rig = rig(Config::default(), link.clone(), 1, 1);
    let pacer = launch(&mut rig);
    for _ in 0..4 * SECOND {
        roll(&mut rig, pacer);
        rig.step();
    }
    rig.seats[0].set_link(link.loss(0.0)).unwrap();
    let (object, mut creates) = (launch(&mut rig), 0);
    for tick in 0..SECOND as u64 {
        rig.step();
        creates += rig.server.tick_stats().creates;
        assert!(tick < delay_ticks || age(&rig, 0, object) == delay_ticks + 1);
        roll(&mut rig, object);
    }
    creates
}

#[test]
fn a_create_goes_out_once_unless_the_link_is_lossy_or_longer_than_the_history() {
    assert_eq!(creates_of_a_mover(good_link().delay(ms(90)), 3), 1);
    assert_eq!(creates_of_a_mover(good_link().delay(ms(90)).loss(0.3), 3), 6);
    assert_eq!(creates_of_a_mover(good_link().delay(ms(290)), 9), 19);
}

#[test]
fn a_create_that_a_delta_from_it_has_overtaken_is_refused_and_sent_again() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let object = launch(&mut rig);
    let [create, delta] = [(); 2].map(|()| {
        roll(&mut rig, object);
        rig.hold()
    });
    assert_eq!(rig.give(&delta), Ok(()));
    // The network may bring it twice.
    assert_eq!([rig.give(&create), rig.give(&create)], [Err(ReceiveError::Late); 2]);
    rig.answer();
    rig.until(|rig| is_in_sync(rig));
}

#[test]
fn a_link_that_reorders_soon_gets_its_creates_repeated_and_has_few_packets_refused() {
    let link = good_link().delay(ms(50)).jitter(ms(40));
    let mut rig = rig(config(|config| config.tick_rate = 60.0), link, 1, 1);
    let mut movers = VecDeque::new();
    for _ in 0..1200 {
        movers.iter().for_each(|&object| roll(&mut rig, object));
        movers.push_back(launch(&mut rig));
        movers.drain(..movers.len() / 30).for_each(|object| rig.server.despawn(object).unwrap());
        rig.step();
    }
    let refused = rig.seats[0].client.stats().refused;
    assert!(refused < 12, "{refused} of 1,200 packets were refused");
}

#[test]
fn a_mover_arrives_whichever_of_its_first_packets_are_lost() {
    for kept in 0..16 {
        let mut rig = rig(Config::default(), good_link(), 1, 1);
        let object = launch(&mut rig);
        for tick in 0..4 {
            roll(&mut rig, object);
            let packet = rig.hold();
            if kept >> tick & 1 == 1 {
                rig.give(&packet).unwrap();
            }
        }
        rig.answer();
        rig.until(|rig| is_in_sync(rig));
        assert_eq!(stays(&rig.seats[0], object), "+", "kept {kept:04b}");
    }
}

#[test]
fn a_mover_arrives_although_no_ack_comes_for_longer_than_the_history() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let object = launch(&mut rig);
    rig.seats[0].up.set_config(dead_link()).unwrap();
    for _ in 0..25 {
        roll(&mut rig, object);
        rig.step();
        assert!(is_in_sync(&rig));
    }
    rig.seats[0].up.set_config(good_link()).unwrap();
    rig.until(|rig| rig.server.is_ready(rig.player(0), object));
}
