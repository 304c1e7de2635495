//! Everything that travels in a channel: a head from this file, then a body of whole bytes.

use smallvec::SmallVec;

use crate::bits::{BitReader, BitWriter, Malformed};
use crate::ids::{NodeId, ObjectId, PathId, PlayerId, Slot, Tick};
use crate::limits::MAX_UNITS_PER_TYPE;
use crate::schema::AudienceBits;

/// A value with one form on the wire.
pub(crate) trait Wire: Sized {
    fn put(&self, out: &mut BitWriter);
    fn take(input: &mut BitReader) -> Result<Self, Malformed>;
}

/// Implements [`Wire`] for a type that maps to and from one number.
macro_rules! as_number {
    ($($type:ty: |$value:pat_param| $to:expr, |$number:ident| $from:expr;)*) => {$(
        impl Wire for $type {
            #[inline]
            fn put(&self, out: &mut BitWriter) {
                let $value = *self;
                out.put_var(u64::from($to));
            }

            #[inline]
            fn take(input: &mut BitReader) -> Result<Self, Malformed> {
                let $number = input.take_var();
                $from.ok_or(Malformed)
            }
        }
    )*};
}

as_number! {
    u8: |value| value, |number| number.try_into().ok();
    u16: |value| value, |number| number.try_into().ok();
    u32: |value| value, |number| number.try_into().ok();
    u64: |value| value, |number| Some(number);
    f32: |value| value.to_bits(), |number| number.try_into().ok().map(f32::from_bits);
    Tick: |tick| tick.0, |number| Some(Tick(number));
    PathId: |path| path.0, |number| number.try_into().ok().map(PathId);
    NodeId: |node| node.0, |number| number.try_into().ok().map(NodeId);
    PlayerId: |player| player.to_bits(), |number| number.try_into().ok().map(PlayerId::from_bits);
    AudienceBits: |audience_bits| audience_bits.0, |number| (number < AudienceBits::COUNT as u64).then_some(AudienceBits(number as u8));
    Option<Readiness>: |readiness| readiness.map_or(4, |known| known as u8),
        |number| (number <= 4).then(|| Readiness::ALL.get(number as usize).copied());
    Verdict: |verdict| verdict as u8, |number| Verdict::ALL.get(number as usize).copied();
}

impl Wire for bool {
    fn put(&self, out: &mut BitWriter) {
        out.put_bit(*self);
    }

    fn take(input: &mut BitReader) -> Result<Self, Malformed> {
        Ok(input.take_bit())
    }
}

impl Wire for ObjectId {
    #[inline]
    fn put(&self, out: &mut BitWriter) {
        out.put_var(self.slot().0.into());
        out.put_golomb(self.generation() - 1, 0);
    }

    #[inline]
    fn take(input: &mut BitReader) -> Result<Self, Malformed> {
        Self::try_new(Slot(input.take_as()?), input.take_golomb(0).wrapping_add(1)).ok_or(Malformed)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut BitWriter) {
        out.put_bit(self.is_some());
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut BitReader) -> Result<Self, Malformed> {
        input.take_bit().then(|| T::take(input)).transpose()
    }
}

/// One number for each unit of an object.
impl Wire for SmallVec<[u64; 2]> {
    fn put(&self, out: &mut BitWriter) {
        out.put_var(self.len() as u64);
        self.iter().for_each(|number| number.put(out));
    }

    fn take(input: &mut BitReader) -> Result<Self, Malformed> {
        (0..input.take_at_most(MAX_UNITS_PER_TYPE)?).map(|_| u64::take(input)).collect()
    }
}

/// How far a client is with an object that needs resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Waiting,
    /// The game has it, but not its resources.
    Degraded,
    Ready,
    Cancelled,
}

impl Readiness {
    const ALL: [Self; 4] = [Self::Waiting, Self::Degraded, Self::Ready, Self::Cancelled];
}

/// Why a player is sent the state of the units that it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Granted,
    Corrected,
    Rejected,
}

impl Verdict {
    const ALL: [Self; 3] = [Self::Granted, Self::Corrected, Self::Rejected];
}

const KIND_BITS: u32 = 5;

macro_rules! messages {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum ControlMessage {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        impl ControlMessage {
            pub fn head(&self) -> Vec<u8> {
                BitWriter::build(|out| match self {
                    $(Self::$name { $($field),* } => {
                        out.put($kind, KIND_BITS);
                        $($field.put(out);)*
                    })*
                })
            }

            /// The message and its body.
            pub fn read(bytes: &[u8]) -> Result<(Self, &[u8]), Malformed> {
                let input = &mut BitReader::new(bytes);
                let control = match input.take(KIND_BITS) {
                    $($kind => Self::$name { $($field: Wire::take(input)?),* },)*
                    _ => return Err(Malformed),
                };
                Ok((control, input.take_rest()?))
            }
        }
    };
}

messages! {
    /// The body is the game's.
    0 Message {}
    /// The body is the arguments. `follows` is, for each unit, the ticks from its last change to `tick`.
    1 Call {
        object: ObjectId,
        type_index: u16,
        call: u16,
        tick: Tick,
        follows: SmallVec<[u64; 2]>,
        is_for_owner: bool,
    }

    /// The body describes the schema.
    2 Welcome { player: PlayerId, tick_rate: f32, history_ticks: u32, inbox_bytes: u32 }
    3 Codebook { version: u8 }
    /// The body is the path's last part.
    4 Path { path: PathId, parent: Option<PathId> }
    /// The body has the archetype's public nodes, unit by unit.
    5 Template { path: PathId, type_index: u16 }
    /// The level's object with this name no longer exists.
    6 Destroyed { path: PathId }
    7 Synced {}
    /// The body is a large unit's nodes: all that the player gets if `is_whole`, or those that changed.
    8 Transfer { object: ObjectId, unit: u8, tick: Tick, audience_bits: AudienceBits, is_whole: bool }
    /// The calls that wait for this object will never see it arrive.
    9 DropCalls { object: ObjectId }
    /// The body has 32 bits for each verified node that the player gets.
    10 Checksum { object: ObjectId, unit: u8, tick: Tick, audience_bits: AudienceBits }
    /// The body has the nodes of each client-writable unit.
    11 Grant { object: ObjectId, type_index: u16, epoch: u32, verdict: Verdict }
    /// Asks the authority to stop, and to send its last write.
    12 Freeze { object: ObjectId }
    /// Ends an authority. States from `tick` on contain all its accepted writes.
    13 Revoke { object: ObjectId, tick: Tick }

    /// `tick` is that of the object's newest create, which tells one stay in the scope from the next.
    14 Status { object: ObjectId, tick: Tick, readiness: Option<Readiness> }
    15 Mismatch { object: ObjectId, node: NodeId, tick: Tick }
    /// The body has the written nodes of each client-writable unit.
    16 Write { object: ObjectId, epoch: u32, serial: u64, is_last: bool }
    17 Request { object: ObjectId }

    /// Takes back a `Destroyed`: the name was spawned again, or its level was forgotten.
    18 Restored { path: PathId }
    /// The server echoes it behind every `Restored` that it owes.
    19 Recheck { serial: u64 }
    /// A bit for each unit of the object that the player predicts.
    20 Predict { object: ObjectId, units: u16 }
    /// The server is an edge, from which inputs take this many ticks more to the game.
    21 Detour { ticks: u16 }
}
