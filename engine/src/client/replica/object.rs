//! What a replica knows of an object and its units, besides their states.
//!
//! A replica has one of each for most objects, so what few of them need is kept elsewhere.

use std::ops::Range;

use super::pool::Ring;
use crate::ids::{ObjectId, Origin, Tick, ViewLane};

pub(super) struct Unit {
    pub ring: Ring,
    pub object: ObjectId,
    /// The tick of its newest create, or zero before the first.
    pub created: Tick,
    /// How long before that its oldest create was.
    stayed: u32,
    /// The lane and the tick of its newest create or rebind.
    pub address: ViewLane,
    pub bound: Tick,
    pub table: u16,
    /// Its object is shown, and the game does not write this unit itself.
    pub is_announced: bool,
    pub is_muted: bool,
}

impl Unit {
    #[inline]
    pub fn new(object: ObjectId, table: u16) -> Self {
        Self {
            ring: Ring::EMPTY,
            object,
            created: Tick(0),
            stayed: 0,
            address: ViewLane::NOWHERE,
            bound: Tick(0),
            table,
            is_announced: false,
            is_muted: false,
        }
    }

    #[inline]
    pub fn has_arrived(&self) -> bool {
        self.created > Tick(0)
    }

    /// What the server sent before the oldest create is of an earlier stay.
    #[inline]
    pub fn had_entered_by(&self, tick: Tick) -> bool {
        self.has_arrived() && self.created.back(self.stayed.into()) <= tick
    }

    #[inline]
    pub fn note_create(&mut self, tick: Tick) {
        let entered =
            if self.had_entered_by(tick) { self.created.back(self.stayed.into()) } else { tick };
        self.created = self.created.max(tick);
        self.stayed = self.created.since(entered).try_into().unwrap_or(u32::MAX);
    }

    /// Takes the lane, unless a newer record has given it another.
    #[inline]
    pub fn bind(&mut self, at: ViewLane, tick: Tick) {
        if tick > self.bound {
            (self.bound, self.address) = (tick, at);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Incomplete, or waiting for resources or relatives.
    Hidden,
    Shown,
    /// Shown, but its resources are not ready.
    Degraded,
    Cancelled,
    /// Its slot is empty, or has another object.
    Gone,
}

pub(crate) struct Object {
    pub id: ObjectId,
    /// In the server's schema.
    pub type_index: u16,
    pub stage: Stage,
    /// What the game has been told. It follows `is_granted` once every unit agrees.
    pub is_owned: bool,
    /// Whether the newest create names this player as the owner.
    pub(super) is_granted: bool,
    /// The server has been told its readiness, and so is told of every change.
    pub(super) is_reported: bool,
    first_unit: u32,
    unit_count: u8,
    pub origin: Option<Box<Origin>>,
    /// Its despawn events that the game has not taken. It stays readable until it has.
    pub(super) despawns: u32,
}

impl Object {
    #[inline]
    pub(super) fn new(id: ObjectId, type_index: u16, units: Range<u32>) -> Self {
        Self {
            id,
            type_index,
            stage: Stage::Hidden,
            is_owned: false,
            is_granted: false,
            is_reported: false,
            first_unit: units.start,
            unit_count: units.len() as u8,
            origin: None,
            despawns: 0,
        }
    }

    #[inline]
    pub fn is_shown(&self) -> bool {
        matches!(self.stage, Stage::Shown | Stage::Degraded)
    }

    /// The parent that the game knows of, or will when it gets the object.
    #[inline]
    pub(super) fn parent(&self) -> Option<ObjectId> {
        self.origin.as_ref()?.parent
    }

    /// One for each table of its type, whether or not it has arrived.
    #[inline]
    pub(super) fn units(&self) -> Range<u32> {
        self.first_unit..self.first_unit + u32::from(self.unit_count)
    }
}
