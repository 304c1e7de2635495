//! The bytes of wire version 2, as `docs/wire.md` gives them. A change here needs a new version.

use crate::bits::{BitReader, BitWriter};
use crate::ids::PathId;
use crate::link::inbox::{
    AckFrame, AckWindow, DatagramKind, PeerMillis, Sequence, write_upstream_header,
};
use crate::link::{LinkEnd, Quota};
use crate::sim::{LinkConfig, Rig};
use crate::wire::{
    self, Base, Close, Codebook, ControlMessage, Counters, Header, Hello, Verdict, session_key,
};
use crate::{
    Config, Delivery, DisconnectReason, ObjectId, Schema, SyncData, SyncTree, Threads, Tick, Time,
};

const NONCE: u64 = 0x1122_3344_5566_7788;
const SESSION: u64 = 0x0102_0304_0506_0708;

/// Runs them all, for platforms without a test harness. One that it leaves out is dead code.
#[cfg(feature = "fuzzing")]
pub fn check_golden_bytes() {
    hello_and_close();
    the_long_the_short_and_the_tiny_header();
    an_ack_with_a_gap_and_a_complete_page();
    a_whole_message_and_the_first_piece_of_one();
    messages();
    a_create_a_rebind_a_delta_an_absolute_update_and_a_remove();
    a_provisional_delta_and_a_second_group_in_its_view();
    a_codebook_and_deltas_with_a_trend_in_the_usual_shape_and_another();
}

fn config() -> Config {
    Config::default().threads(Threads::Inline)
}

fn hex(write: impl FnOnce(&mut BitWriter)) -> String {
    BitWriter::build(write).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg_attr(test, test)]
fn hello_and_close() {
    let hello = Hello { version: crate::limits::WIRE_VERSION, nonce: NONCE, echo: Some(SESSION) };
    assert_eq!(hex(|out| hello.write(out)), "0b0020de995511cd8844443830282018100800");
    let close = |reason| hex(|out| Close { token: NONCE, reason }.write(out));
    assert_eq!(close(DisconnectReason::ClosedByServer("bye".into())), "22de995511cd88440454627965");
    assert_eq!(
        close(DisconnectReason::WireVersion { server: 1, client: 2 }),
        "22de995511cd88440c0401000200"
    );
}

#[cfg_attr(test, test)]
fn the_long_the_short_and_the_tiny_header() {
    let counters = Counters { sequence: Sequence(2100), tick: Tick(600), millis: 20_000 };
    let header = |opening, in_flight: u64| {
        let known = Counters { sequence: Sequence(2100 - in_flight), tick: Tick(595), ..counters };
        let header = Header { counters, codebook: 5, opening };
        hex(|out| header.write(out, session_key(NONCE, SESSION), Some(known), 16))
    };
    assert_eq!(header(Some(SESSION), 0), "89706050403020102069a0b07810073add78ac");
    assert_eq!(header(None, 21), "a5011610073add78ac");
    assert_eq!(header(None, 20), "d0b020864e371e2b");
}

#[cfg_attr(test, test)]
fn an_ack_with_a_gap_and_a_complete_page() {
    let mut pages = [u32::MAX; _];
    pages[0] = 0b101_1111;
    let ack = AckFrame {
        newest: Sequence(70),
        arrived: PeerMillis(0x1234),
        held_micros: 1500,
        pages,
        page_count: 2,
    };
    assert_eq!(
        hex(|out| write_upstream_header(out, SESSION, Some(&ack), false)),
        "201c1814100c0804f8068d84e32ef802000008"
    );
}

#[cfg_attr(test, test)]
fn a_whole_message_and_the_first_piece_of_one() {
    let section = |bytes: &[u8]| {
        let (mut link, mut quota) =
            (LinkEnd::new(&AckWindow::new(1, Sequence(0)), 4096, 0), Quota::UNLIMITED);
        let head = ControlMessage::Message {}.head();
        link.channels.send_message(Time::ZERO, head, bytes, Delivery::RELIABLE).unwrap();
        hex(|out| link.write_fragments(out, 40 * 8, &mut quota))
    };
    assert_eq!(section(b"hi"), "153500686900");
    assert_eq!(section(&[7; 100]), "155f8a0d000707070707070707070707070707070700");
}

#[cfg_attr(test, test)]
fn messages() {
    let head = |control: ControlMessage| hex(|out| out.put_bytes(&control.head()));
    let (object, verdict) = (ObjectId::new(300.into(), 2), Verdict::Corrected);
    assert_eq!(
        head(ControlMessage::Grant { object, type_index: 2, epoch: 9, verdict }),
        "cbb0583203"
    );
    assert_eq!(head(ControlMessage::Path { path: PathId(7), parent: Some(PathId(3)) }), "e45e01");
}

#[derive(SyncTree)]
struct Lamp {
    #[sync(id = 1, range = 0..=100)]
    level: u8,
    #[sync(id = 2)]
    hue: u8,
}

/// Steps, and compares what follows the ACK in the tick's one packet with `bits`, first bit first.
#[track_caller]
fn assert_sends(rig: &mut Rig, bits: &str) {
    rig.step();
    let input = &mut BitReader::new(rig.outbox.datagrams(rig.seats[0].player).next().unwrap());
    assert_eq!(DatagramKind::read(input), DatagramKind::Data);
    input.take_long(7 + 7 + 11);
    input.take(32 + 3);
    input.take_bit().then(|| AckFrame::read(input).unwrap());
    let sent: String = (0..200).map(|_| if input.take_bit() { '1' } else { '0' }).collect();
    assert_eq!(sent.trim_end_matches('0'), bits.replace([' ', '|'], "").trim_end_matches('0'));
}

#[cfg_attr(test, test)]
fn a_create_a_rebind_a_delta_an_absolute_update_and_a_remove() {
    let (schema, mut config) = (Schema::builder().register::<Lamp>(1).build().unwrap(), config());
    config.history_ticks = 2;
    let mut rig = Rig::new(schema, config, 0).unwrap();
    rig.join(LinkConfig::default()).unwrap();
    rig.run(20);

    // No fragments or removes | heading, view width, view | lanes | the record.
    let lamp = rig.server.spawn(Lamp { level: 5, hue: 200 }).unwrap();
    assert_sends(&mut rig, "0 0 | 001 10 1 | 10 000000 | 1000 1 1 1010000 00010011");
    rig.server.set(lamp, Lamp::HUE, 203).unwrap();
    // It wakes, and so has a lane of another view.
    assert_sends(&mut rig, "0 0 | 0001 10 11 01 | 10 000000 | 1000 1 | 0 1 0001 0");
    rig.server.set(lamp, Lamp::HUE, 206).unwrap();
    rig.seats[0].is_stalled = true;
    assert_sends(&mut rig, "0 0 | 1 0 100 11 01 | 10 000000 | 0 1 0001 0");
    for hue in [1, 2] {
        rig.server.set(lamp, Lamp::HUE, hue).unwrap();
        rig.step();
    }
    rig.server.set(lamp, Lamp::HUE, 9).unwrap();
    // The level is recent enough to be in the run that players with any such baseline share.
    assert_sends(&mut rig, "0 0 | 00001 0 11 01 | 10 000000 | 1 1010000 1 10010000");
    rig.server.despawn(lamp).unwrap();
    assert_sends(&mut rig, "0 | 1 1000 0 | 0");
}

#[derive(SyncData, Clone, Copy)]
struct Flight {
    #[sync(position, range = 0.0..=3.0, step = 1.0)]
    position: [f32; 2],
    #[sync(velocity, range = 0.0..=1.0, step = 1.0)]
    velocity: [f32; 2],
}

#[derive(SyncTree)]
struct Moth {
    #[sync(id = 1)]
    flight: Flight,
}

#[cfg_attr(test, test)]
fn a_provisional_delta_and_a_second_group_in_its_view() {
    let schema = Schema::builder().register::<Moth>(1).build().unwrap();
    let mut rig = Rig::new(schema, config(), 0).unwrap();
    rig.join(LinkConfig::default()).unwrap();
    rig.run(20);
    rig.seats[0].is_stalled = true;
    let flight = Flight { position: [2.0, 0.0], velocity: [1.0, 0.0] };
    let moth = rig.server.spawn(Moth { flight }).unwrap();
    rig.step();
    rig.server.set(moth, Moth::FLIGHT, Flight { position: [3.0, 0.0], ..flight }).unwrap();
    rig.server.spawn(Moth { flight }).unwrap();
    let (delta, create) =
        ("01 10 10 1 | 10 000000 | 001 1 1 1", "01 001 | 10 100000 | 1100 1 1 01 00 1 0");
    assert_sends(&mut rig, &format!("0 0 | {delta} | {create}"));
}

/// `bits` has the first bit first.
fn bytes_of(bits: &str) -> Vec<u8> {
    BitWriter::build(|out| bits.matches(['0', '1']).for_each(|bit| out.put_bit(bit == "1")))
}

#[cfg_attr(test, test)]
fn a_codebook_and_deltas_with_a_trend_in_the_usual_shape_and_another() {
    let schema = Schema::builder().register::<Lamp>(1).build().unwrap();
    let (layout, base) = (schema.layout(), Base { age: 2, has_trend: true });
    let initial = Codebook::new(layout, 30.0);
    // Only the fourth class differs: its usual shape has the hue, which follows its trend and is still.
    let bytes = bytes_of("0 0 0 | 1 | 01 | 10 0 0 | 11 1 1 | 0 0 0 0 0 0");
    let codebook = Codebook::read(&mut BitReader::new(&bytes), layout, &initial).unwrap();
    assert_eq!(BitWriter::build(|out| codebook.write(out, layout, &initial)), bytes);
    let decoder = wire::Decoder::new(codebook, layout);
    let decode = |bits: &str| {
        let (bytes, reader) = (bytes_of(bits), decoder.reader(layout.table(0), base, 0));
        let (mut residuals, mut words) = ([0; _], [[0; 4]; _]);
        let (_, nodes) = reader.take(&mut BitReader::new(&bytes), None, &mut residuals).unwrap();
        let bases = wire::Bases { base: &[[50, 100, 0, 0]], older: &[[40, 89, 0, 0]] };
        reader.predictor(nodes).apply(&residuals.as_chunks().0[..1], bases, &mut words).unwrap();
        [words[0][0], words[0][1]]
    };
    // It rose by 11 in four ticks, and so rises by 6 in two.
    assert_eq!(decode("1"), [50, 106]);
    assert_eq!(decode("0 | 1 01 0 | 1 01"), [51, 105]);
}
