//! What a broken server sends is refused and counted, or ends the session with a reason.

use std::borrow::Cow;

use allocation_counter::measure;

use super::game::schema;
use super::{Piece, put_pieces};
use crate::bits::BitWriter;
use crate::ids::{LaneMask, Origin, PathId, Slot, ViewId};
use crate::limits::*;
use crate::link::Channel;
use crate::link::inbox::{AckFrame, PeerMillis, Sequence};
use crate::schema::AudienceBits;
use crate::wire::{
    self, Base, Basis, ControlMessage, Counters, CreateHead, GroupCoder, Header, Remove,
    session_key,
};
use crate::{Client, ClientConfig, DisconnectReason, ObjectId, PlayerId, ReceiveError, Tick, Time};

const NONCE: u64 = 7;
const SESSION: u64 = 9;
const HIGHEST_VIEW: u32 = (1 << 25) - 1;

/// A client whose packets are forged. They are all of one tick, unless a test moves it on.
pub(super) struct Dupe {
    pub client: Client,
    pub tick: Tick,
    sequence: u64,
}

impl Dupe {
    pub fn welcomed(description: &[u8]) -> Self {
        let config = ClientConfig { nonce: NONCE, max_objects: 100, ..ClientConfig::default() };
        let client = Client::new(schema(), config).unwrap();
        let mut dupe = Self { client, tick: Tick(1), sequence: 0 };
        let player = PlayerId::new(0, 1);
        let welcome = ControlMessage::Welcome {
            player,
            tick_rate: 30.0,
            history_ticks: 16,
            inbox_bytes: 4096,
        };
        dupe.send(&[Piece::whole(Channel::Control, 0, welcome, description)], |_| {}).unwrap();
        dupe
    }

    pub fn new() -> Self {
        let dupe = Self::welcomed(&schema().layout().description);
        assert!(dupe.client.is_connected());
        dupe
    }

    fn deliver(&mut self, body: impl FnOnce(&mut BitWriter)) -> Result<(), ReceiveError> {
        self.sequence += 1;
        let counters = Counters { sequence: Sequence(self.sequence), tick: self.tick, millis: 0 };
        let datagram = BitWriter::build(|out| {
            Header { counters, codebook: 0, opening: Some(SESSION) }.write(
                out,
                session_key(NONCE, SESSION),
                None,
                wire::reorder_ticks(30.0),
            );
            body(out);
        });
        self.client.receive(Time::ZERO, &datagram)
    }

    /// `rest` writes the removes and the groups.
    pub fn send(
        &mut self,
        pieces: &[Piece],
        rest: impl FnOnce(&mut BitWriter),
    ) -> Result<(), ReceiveError> {
        self.deliver(|out| {
            out.put_bit(false);
            put_pieces(out, pieces);
            rest(out);
            out.put(0, 8);
        })
    }

    /// Sends one record, in a new tick, for the highest lane of a view.
    fn record(
        &mut self,
        (view, basis): (u32, Basis),
        record: impl FnOnce(&mut BitWriter),
    ) -> Result<(), ReceiveError> {
        self.tick.0 += 1;
        self.send(&[], |out| {
            out.put_bit(false);
            out.append(2 * wire::MAX_GROUP_HEAD_BITS, |out| {
                GroupCoder::new(HIGHEST_VIEW as usize + 1).put(out, ViewId(view), basis.into());
                wire::put_lanes(out, LaneMask::only(63));
            });
            record(out);
        })
    }

    pub fn create_kite(&mut self, object: ObjectId, origin: Origin) -> Result<(), ReceiveError> {
        self.create_kite_in(HIGHEST_VIEW, object, origin)
    }

    pub fn create_kite_in(
        &mut self,
        view: u32,
        object: ObjectId,
        origin: Origin,
    ) -> Result<(), ReceiveError> {
        let (schema, audience_bits) = (self.client.schema().clone(), AudienceBits::default());
        let table = schema.layout().object_type(1).tables.start;
        let unit = schema.layout().table(table);
        self.record((view, Basis::Create), |out| {
            CreateHead { object, table, audience_bits, origin: Some(Cow::Owned(origin)) }
                .write(out, schema.layout());
            wire::put_created(out, unit, audience_bits, (&unit.defaults, None), |_, _| {});
        })
    }

    pub fn has_left(&self) -> bool {
        matches!(self.client.disconnect_reason(), Some(DisconnectReason::Protocol(_)))
    }
}

pub(super) fn object(slot: usize) -> ObjectId {
    ObjectId::new(Slot(slot as u32), 1)
}

#[test]
fn a_deep_or_enormous_schema_refuses_the_join() {
    let deep = BitWriter::build(|out| {
        // One type, and then parents with one child each.
        [1, 1].into_iter().for_each(|number| out.put_var(number));
        out.put_blob(b"T");
        out.put_var(0);
        out.put(0, 1 + 3 + 2);
        for id in 0..100_000 {
            [1, id % 1000].into_iter().for_each(|number| out.put_var(number));
            out.put_blob(b"p");
            out.put(0, 2);
        }
    });
    let countless = BitWriter::build(|out| out.put_var(u64::MAX));
    for description in [deep, countless, vec![0xFF; MAX_SCHEMA_BYTES + 1]] {
        let cost = measure(|| {
            let Dupe { client, .. } = Dupe::welcomed(&description);
            let reason = client.disconnect_reason();
            assert!(matches!(reason, Some(DisconnectReason::IncompatibleSchema(_))));
        });
        assert!(cost.bytes_total < 16 << 20 && cost.count_total < 1000, "{cost:?}");
    }
}

#[test]
fn the_highest_slot_view_and_lane_are_as_good_as_any() {
    let (mut dupe, highest) = (Dupe::new(), ObjectId::new(u32::MAX.into(), u32::MAX));
    let cost = measure(|| dupe.create_kite(highest, Origin::default()).unwrap());
    assert!(cost.bytes_total < 16 << 10, "{cost:?}");
    assert_eq!(dupe.client.objects().collect::<Vec<_>>(), [highest]);
}

#[test]
fn records_that_build_on_nothing_and_unsent_acks_are_refused() {
    let mut dupe = Dupe::new();
    let children = (0..=MAX_SUB_OBJECTS).map(object).collect();
    let ack = AckFrame {
        newest: Sequence(0),
        arrived: PeerMillis(0),
        held_micros: 0,
        pages: [1; _],
        page_count: 1,
    };
    let results = [
        dupe.record((HIGHEST_VIEW, Basis::Absolute), |out| out.put(0, 8)),
        dupe.record((HIGHEST_VIEW, Basis::Delta(Base { age: 33, has_trend: true })), |out| {
            out.put(0, 8)
        }),
        dupe.create_kite(object(99), Origin { has_relatives: true, children, ..Origin::default() }),
        dupe.create_kite(object(99), Origin { archetype: Some(PathId(5)), ..Origin::default() }),
        dupe.send(&[Piece::claim(Channel::LongTransfers, 0, 3 * MAX_LARGE_UNIT_BYTES)], |_| {}),
        dupe.deliver(|out| {
            out.put_bit(true);
            ack.write(out);
            out.put(0, 16);
        }),
    ];
    assert_eq!(results, [Err(ReceiveError::Malformed); 6]);
    assert_eq!((dupe.client.stats().refused, dupe.client.objects().count()), (6, 0));
    dupe.create_kite(object(99), Origin::default()).unwrap();
}

#[test]
fn a_flood_of_removes_is_refused() {
    for spared in [None, Some(u32::MAX)] {
        let removes = |out: &mut BitWriter| {
            (0..1000).for_each(|slot| Remove { slot: Slot(slot), spared }.write(out));
        };
        assert_eq!(Dupe::new().send(&[], removes), Err(ReceiveError::Full));
    }
}

#[test]
fn objects_that_are_their_own_ancestors_are_never_shown() {
    let mut dupe = Dupe::new();
    for (slot, parent) in [(0, 0), (1, 2), (2, 1)] {
        let origin = Origin {
            parent: Some(object(parent)),
            has_relatives: true,
            children: vec![object(parent)],
            ..Origin::default()
        };
        dupe.create_kite(object(slot), origin).unwrap();
    }
    assert_eq!(dupe.client.objects().count(), 0);
}

#[test]
fn a_note_that_breaks_the_protocol_ends_the_session() {
    let path = |id: usize| ControlMessage::Path { path: PathId(id as u32), parent: None };
    for (control, body) in [
        (path(MAX_PATHS), vec![b'a']),
        (path(0), vec![b'a'; MAX_PATH_BYTES + 1]),
        (ControlMessage::Template { path: PathId(0), type_index: u16::MAX }, vec![]),
        (ControlMessage::Codebook { version: 8 }, vec![0xFF; 999]),
        (ControlMessage::Request { object: object(0) }, vec![]),
    ] {
        let mut dupe = Dupe::new();
        dupe.send(&[Piece::whole(Channel::Control, 1, control.clone(), &body)], |_| {}).unwrap();
        assert!(dupe.has_left(), "{control:?}");
    }
}
