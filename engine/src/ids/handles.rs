use std::fmt;
use std::num::NonZeroU64;

/// An object's place on the server. A later object can take it, with a higher generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(pub u32);

impl Slot {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<u32> for Slot {
    fn from(number: u32) -> Self {
        Self(number)
    }
}

impl From<Slot> for u32 {
    fn from(slot: Slot) -> Self {
        slot.0
    }
}

macro_rules! generational_id {
    ($(#[$doc:meta])* $name:ident, $slot:ty, $label:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(NonZeroU64);

        impl $name {
            /// The id as a number, for storage or another language.
            pub const fn to_bits(self) -> NonZeroU64 {
                self.0
            }

            /// The id that [`Self::to_bits`] gave this number. Any other number is a stale id.
            pub const fn from_bits(bits: NonZeroU64) -> Self {
                Self(bits)
            }

            #[inline]
            pub(crate) fn new(slot: $slot, generation: u32) -> Self {
                Self::try_new(slot, generation).expect("generations start at 1")
            }

            #[inline]
            pub(crate) fn try_new(slot: $slot, generation: u32) -> Option<Self> {
                let bits = u64::from(generation) << 32 | u64::from(u32::from(slot));
                NonZeroU64::new(bits).filter(|_| generation != 0).map(Self)
            }

            #[inline]
            pub(crate) fn slot(self) -> $slot {
                (self.0.get() as u32).into()
            }

            #[inline]
            pub(crate) fn generation(self) -> u32 {
                (self.0.get() >> 32) as u32
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($label, " {}v{}"), self.0.get() as u32, self.generation())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }
    };
}

generational_id!(
    /// Names an object, on the server and on every client alike. It is never given out twice.
    ObjectId,
    Slot,
    "object"
);
generational_id!(
    /// Names one session of one player. A player who reconnects gets a new id.
    PlayerId,
    u32,
    "player"
);
generational_id!(
    /// Names a group of objects and of the players who see them.
    GroupId,
    u32,
    "group"
);

/// No slot has this number, and no id has generation 0.
const PLACEHOLDER_BITS: NonZeroU64 = NonZeroU64::new(u32::MAX as u64).expect("it is not zero");

impl ObjectId {
    /// Names no object. A field of this type has it until it is written.
    pub const PLACEHOLDER: Self = Self(PLACEHOLDER_BITS);
}

impl PlayerId {
    /// Names no player. A field of this type has it until it is written.
    pub const PLACEHOLDER: Self = Self(PLACEHOLDER_BITS);
}

/// The stable id that a schema gives an object type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectType(pub u16);

/// The stable id that a schema gives a node. It is unique within an object type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u16);

/// One of the separate worlds of a server, numbered as the game likes. The default is world 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorldId(pub u32);

impl WorldId {
    /// An always-relevant object in this world reaches the players of every world.
    pub const ALL: Self = Self(u32::MAX);
}
