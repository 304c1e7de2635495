//! The choices in a schema's description.

use syncgrove::{Audience, Caller, Importance, Modes, ResourcePolicy, Role};

use crate::ids::{resolve, unknown_choice};
use crate::status::Outcome;

/// The sort of value that a field holds.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgField(pub u32);

impl SgField {
    /// True or false.
    pub const BOOL: Self = Self(0);
    /// A signed integer. A write is clamped to the range.
    pub const INT: Self = Self(1);
    /// An unsigned integer. A write is clamped to the range.
    pub const UINT: Self = Self(2);
    /// The index of one of the variants.
    pub const ENUM: Self = Self(3);
    /// One to four floats, quantized if they have a range.
    pub const FLOAT: Self = Self(4);
    /// One to four doubles, quantized if they have a range.
    pub const DOUBLE: Self = Self(5);
    /// A unit quaternion (x, y, z, w).
    pub const ROTATION: Self = Self(6);
    /// UTF-8 text. A write that is too long is an error.
    pub const TEXT: Self = Self(7);
    /// Plain bytes. A write that is too long is an error.
    pub const BYTES: Self = Self(8);
    /// Another object, or none.
    pub const REFERENCE: Self = Self(9);
    /// Radians. A write wraps into the range from -pi up to pi.
    pub const ANGLE: Self = Self(10);
    /// A unit vector (x, y, z). A write is normalized.
    pub const DIRECTION: Self = Self(11);
}

/// What a vector means to interest, prediction and blending.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgRole(pub u32);

impl SgRole {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// In metres. A type's first position is where its objects are.
    pub const POSITION: Self = Self(1);
    /// In metres per second: how the position in the same node changes.
    pub const VELOCITY: Self = Self(2);
}

resolve!(SgRole -> Option<Role> {
    NONE => None,
    POSITION => Some(Role::Position),
    VELOCITY => Some(Role::Velocity),
});

/// When a field is present. An absent one costs no bytes.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgWhen(pub u32);

impl SgWhen {
    /// Always.
    pub const ALWAYS: Self = Self(0);
    /// While the enum `when_field` holds `when_variant`.
    pub const VARIANT: Self = Self(1);
    /// While the bool `when_field` is true.
    pub const TRUE: Self = Self(2);
    /// While the integer `when_field`, whose range starts at 0, is above `when_above`.
    pub const ABOVE: Self = Self(3);
}

/// What is in a node.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgContent(pub u32);

impl SgContent {
    /// Fields that change together.
    pub const DATA: Self = Self(0);
    /// Other nodes.
    pub const PARENT: Self = Self(1);
    /// Elements in an order of the game's choice.
    pub const LIST: Self = Self(2);
    /// Elements under keys of the game's choice. Without fields it is a set.
    pub const MAP: Self = Self(3);
}

/// The walks of a tree that carry a node, joined with `|`. 0 is create, update and checksum.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgMode(pub u32);

impl SgMode {
    /// Sent on entry to scope. Without update, the node is fixed at spawn.
    pub const CREATE: Self = Self(1);
    /// Sent when it changes. Needs create.
    pub const UPDATE: Self = Self(2);
    /// A change sends its unit at once. Needs update.
    pub const CRITICAL: Self = Self(4);
    /// Only the next authority gets it. Stands alone.
    pub const MIGRATE: Self = Self(8);
    /// Compared when the server verifies a replica. Needs create.
    pub const CHECKSUM: Self = Self(16);

    pub(crate) fn resolve(self) -> Outcome<Modes> {
        let known = [
            (Self::CREATE, Modes::CREATE),
            (Self::UPDATE, Modes::UPDATE),
            (Self::CRITICAL, Modes::CRITICAL),
            (Self::MIGRATE, Modes::MIGRATE),
            (Self::CHECKSUM, Modes::CHECKSUM),
        ];
        if self.0 >> known.len() != 0 {
            return Err(unknown_choice("set of SgMode", self.0));
        }
        let chosen = known.into_iter().filter(|(own, _)| self.0 & own.0 != 0);
        Ok(chosen.map(|(_, mode)| mode).reduce(|all, mode| all | mode).unwrap_or(Modes::DEFAULT))
    }
}

/// Which of the players who have an object get one of its nodes.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgAudience(pub u32);

impl SgAudience {
    /// All of them.
    pub const EVERYONE: Self = Self(0);
    /// The object's owner.
    pub const OWNER: Self = Self(1);
    /// All but the owner.
    pub const OTHERS: Self = Self(2);
    /// The members of the group given to `sg_server_set_audience`.
    pub const GROUP: Self = Self(3);
}

resolve!(SgAudience -> Audience {
    EVERYONE => Audience::Everyone,
    OWNER => Audience::Owner,
    OTHERS => Audience::Others,
    GROUP => Audience::Group,
});

/// Who makes a call.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgCaller(pub u32);

impl SgCaller {
    /// The server.
    pub const SERVER: Self = Self(0);
    /// The object's owner.
    pub const OWNER: Self = Self(1);
    /// Any player who has the object.
    pub const ANY_PLAYER: Self = Self(2);
    /// The object's owner, once in each tick: it is an input, and raises no event.
    pub const INPUT: Self = Self(3);
}

resolve!(SgCaller -> Caller {
    SERVER => Caller::Server,
    OWNER => Caller::Owner,
    ANY_PLAYER => Caller::AnyPlayer,
    INPUT => Caller::Input,
});

/// Priority on a short budget. Those of a type, an object and a player's view of it add up.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgImportance(pub u32);

impl SgImportance {
    /// No change.
    pub const NORMAL: Self = Self(0);
    /// Two steps down.
    pub const LOWEST: Self = Self(1);
    /// One step down.
    pub const LOW: Self = Self(2);
    /// One step up.
    pub const HIGH: Self = Self(3);
    /// Two steps up.
    pub const HIGHEST: Self = Self(4);
}

resolve!(SgImportance -> Importance {
    NORMAL => Importance::Normal,
    LOWEST => Importance::Lowest,
    LOW => Importance::Low,
    HIGH => Importance::High,
    HIGHEST => Importance::Highest,
});

/// What a client does with an object whose resources are not ready.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgResources(pub u32);

impl SgResources {
    /// Spawns it once they are.
    pub const WAIT: Self = Self(0);
    /// Spawns it now, and says when they are ready.
    pub const DEGRADE: Self = Self(1);
    /// Does not spawn it, until it enters the scope again.
    pub const CANCEL: Self = Self(2);
}

resolve!(SgResources -> ResourcePolicy {
    WAIT => ResourcePolicy::Wait,
    DEGRADE => ResourcePolicy::Degrade,
    CANCEL => ResourcePolicy::Cancel,
});
