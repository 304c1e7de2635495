//! The private readers, for the fuzz targets. Each function panics if it finds a fault.

use std::io::Cursor;
use std::time::Duration;

use crate::bits::{BitReader, BitWriter, Malformed};
use crate::feed::{FeedHeader, Recording, Replay, View};
pub use crate::golden::check_golden_bytes;
use crate::link::inbox::{AckFrame, DatagramKind};
use crate::server::feed::PacketHead;
use crate::wire::{self, Close, Codebook, ControlMessage, Hello};
use crate::{ClientConfig, Config, Outbox, Schema, Threads, Tick, Time, Viewpoint, WorldId};

/// Whatever a client accepts as a description can be described again, and set up for decoding.
pub fn check_description(bytes: &[u8]) -> Option<Schema> {
    let schema = Schema::from_description(bytes).ok()?;
    let describe_anew = |own: &Schema| describe(&Schema::from_types(own.types().into()).unwrap());
    let description = describe_anew(&schema);
    let again = Schema::from_description(&description).expect("its own description is valid");
    assert_eq!(describe_anew(&again), description);
    schema.can_serve(&again).expect("a schema serves itself");
    Codebook::new(schema.layout(), 30.0);
    Some(schema)
}

/// What the server sends of `schema` at join.
pub fn describe(schema: &Schema) -> Vec<u8> {
    schema.layout().description.to_vec()
}

/// Whatever is read from `bytes` is the same after it is written and read again.
fn round_trip<T: PartialEq + std::fmt::Debug>(
    bytes: &[u8],
    read: impl Fn(&mut BitReader) -> Result<T, Malformed>,
    write: impl Fn(&T, &mut BitWriter),
) {
    if let Ok(value) = read(&mut BitReader::new(bytes)) {
        let written = BitWriter::build(|out| write(&value, out));
        assert_eq!(read(&mut BitReader::new(&written)), Ok(value));
    }
}

fn after_kind<'a, 'b>(input: &'a mut BitReader<'b>) -> &'a mut BitReader<'b> {
    DatagramKind::read(input);
    input
}

/// Round-trips `bytes` as each code and frame, and as the nodes of each small unit of `schema`.
pub fn check_codecs(schema: &Schema, bytes: &[u8]) {
    round_trip(bytes, |input| Ok(input.take_var()), |&value, out| out.put_var(value));
    for shift in 0..u32::BITS {
        round_trip(
            bytes,
            |input| Ok(input.take_golomb(shift)),
            |&value, out| out.put_golomb(value, shift),
        );
    }
    round_trip(bytes, wire::take_lanes, |&lanes, out| {
        out.append(wire::MAX_LANES_BITS, |out| wire::put_lanes(out, lanes))
    });
    round_trip(bytes, AckFrame::read, AckFrame::write);
    round_trip(bytes, |input| Hello::read(after_kind(input)), Hello::write);
    round_trip(bytes, |input| Close::read(after_kind(input)), Close::write);
    // Messages are compared as bytes, since a tick rate can be NaN.
    let head = |input: &mut BitReader| Ok(ControlMessage::read(input.take_rest()?)?.0.head());
    round_trip(bytes, head, |head, out| out.put_bytes(head));
    let (layout, initial) = (schema.layout(), Codebook::new(schema.layout(), 30.0));
    let read = |input: &mut BitReader| Codebook::read(input, layout, &initial);
    round_trip(bytes, read, |codebook, out| codebook.write(out, layout, &initial));
    for unit in layout.tables.iter().filter(|unit| !unit.is_large) {
        let read = |input: &mut BitReader| {
            let mut words = unit.defaults.clone();
            wire::take_nodes(input, unit, &mut words).map(|nodes| (nodes, words))
        };
        round_trip(bytes, read, |(nodes, words), out| wire::put_nodes(out, unit, *nodes, words));
    }
}

/// A valid recording after `edit` has changed the bodies of its packets, laid end to end.
pub fn with_checksums(valid: &[u8], edit: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
    let (mut rest, mut heads, mut bodies) = (valid, Vec::new(), Vec::new());
    FeedHeader::read(&mut rest).expect("it is valid");
    let mut bytes = valid[..valid.len() - rest.len()].to_vec();
    while let Some(head) = PacketHead::read(rest) {
        let (body, later) = rest[PacketHead::BYTES..].split_at(head.body_bytes as usize);
        bodies.extend_from_slice(body);
        heads.push(head);
        rest = later;
    }
    let mut bodies = edit(bodies).into_iter();
    for PacketHead { tick, simulated, starts_round, ends_round, body_bytes, .. } in heads {
        let body = Vec::from_iter(bodies.by_ref().take(body_bytes as usize));
        bytes
            .extend(PacketHead::new(tick, simulated, [starts_round, ends_round], &body).to_bytes());
        bytes.extend(body);
    }
    bytes
}

/// Does all that can be done with a recording. Any of it may fail.
pub fn check_recording(bytes: Vec<u8>) {
    let Ok(mut recording) = Recording::open_with_limit(Cursor::new(bytes), 32 << 20) else {
        return;
    };
    let (schema, config) =
        (recording.header().schema().clone(), Config::default().threads(Threads::Inline));
    _ = recording.survey();
    if let Ok(mut server) = recording.restore(Tick(u64::MAX), schema.clone(), config) {
        Vec::from_iter(server.objects())
            .into_iter()
            .step_by(2)
            .for_each(|own| _ = server.despawn(own));
        server.tick(Time::ZERO, &mut Outbox::default());
    }
    let above = View::Free(WorldId::default(), Viewpoint::new([0.0; 3], 1e6));
    let Ok(mut replay) = Replay::new(recording, schema, ClientConfig::default(), above) else {
        return;
    };
    let player = replay.mirror().origin_players().next();
    _ = replay.set_view(player.map_or(above, View::Player));
    while !replay.is_finished() && replay.advance(Duration::from_secs(10)).is_ok() {
        while replay.client_mut().poll_event().is_some() {}
    }
}
