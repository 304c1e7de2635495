//! The choices that a server's game makes.

use syncgrove::{GroupKind, Plane, Relevance, Succession, Visibility};

use crate::ids::resolve;

/// Which players have an object, besides its owner and those whom a group or an override adds.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgRelevance(pub u32);

impl SgRelevance {
    /// As the server's settings say, and there: always.
    pub const DEFAULT: Self = Self(0);
    /// Every player in its world.
    pub const ALWAYS: Self = Self(1);
    /// The players in its world with a viewpoint near it.
    pub const NEAR: Self = Self(2);
    /// None.
    pub const LISTED: Self = Self(3);
    /// None, whatever groups and overrides say.
    pub const OWNER: Self = Self(4);
}

resolve!(SgRelevance -> Option<Relevance> {
    DEFAULT => None,
    ALWAYS => Some(Relevance::Always),
    NEAR => Some(Relevance::Near),
    LISTED => Some(Relevance::Listed),
    OWNER => Some(Relevance::Owner),
});

/// The plane on which distances are measured.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgPlane(pub u32);

impl SgPlane {
    /// For worlds in which z is up, and for flat ones.
    pub const XY: Self = Self(0);
    /// For worlds in which y is up.
    pub const XZ: Self = Self(1);
}

resolve!(SgPlane -> Plane {
    XY => Plane::Xy,
    XZ => Plane::Xz,
});

/// An override for one player and one object.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgVisibility(pub u32);

impl SgVisibility {
    /// Relevance and groups decide.
    pub const BY_RULES: Self = Self(0);
    /// In scope at any distance and in any world.
    pub const SHOWN: Self = Self(1);
    /// Out of scope, even for its owner.
    pub const HIDDEN: Self = Self(2);
}

resolve!(SgVisibility -> Visibility {
    BY_RULES => Visibility::ByRules,
    SHOWN => Visibility::Shown,
    HIDDEN => Visibility::Hidden,
});

/// Where a group's members have its objects.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgReveal(pub u32);

impl SgReveal {
    /// At any distance and in any world, like teammates.
    pub const ANYWHERE: Self = Self(0);
    /// When near, like an enemy who has been spotted.
    pub const NEARBY: Self = Self(1);
}

resolve!(SgReveal -> GroupKind {
    ANYWHERE => GroupKind::Anywhere,
    NEARBY => GroupKind::Nearby,
});

/// Who gets an object that has no player to write it.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SgSuccession(pub u32);

impl SgSuccession {
    /// The server.
    pub const SERVER: Self = Self(0);
    /// The nearest player who has it ready, or else the server.
    pub const NEAREST: Self = Self(1);
}

resolve!(SgSuccession -> Succession {
    SERVER => Succession::Server,
    NEAREST => Succession::Nearest,
});

/// Who runs a call of the server.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgTo(pub u32);

impl SgTo {
    /// Every player who has the object, but for the given one, if any.
    pub const ALL: Self = Self(0);
    /// The object's owner.
    pub const OWNER: Self = Self(1);
    /// The given player.
    pub const PLAYER: Self = Self(2);
}
