//! Says which lanes of which view the next records are for, and what they are relative to.

use crate::bits::{BitReader, Cursor, MAX_GOLOMB_BITS, Malformed, bits_for, golomb_code, low_bits};
use crate::ids::{LANES, LaneMask, ViewId};
use crate::limits::MAX_HISTORY_TICKS;

const BASIS_BITS: u32 = 5;
/// This code of a basis is followed by the age of its delta.
const OLD_DELTA: u64 = (1 << BASIS_BITS) - 1;
const AGE_BITS: u32 = MAX_HISTORY_TICKS.ilog2();
const LANE_BITS: u32 = LANES.ilog2();
const MAX_VIEW_BITS: u32 = u32::BITS - LANE_BITS - 1;
/// The most that the head of a group with one lane takes.
pub(crate) const MAX_GROUP_HEAD_BITS: usize = 64;

/// No set of lanes takes more.
pub(crate) const MAX_LANES_BITS: usize = LANES / 2 * MAX_GOLOMB_BITS as usize;

/// The states that a delta builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Base {
    /// The first is from this many ticks before the packet's, and at least one.
    pub age: u16,
    /// There is a second, from [`Self::TREND_TICKS`] before that.
    pub has_trend: bool,
}

impl Base {
    /// A shorter span magnifies rounding, and a longer one misses turns.
    pub const TREND_TICKS: u16 = 1 << Self::TREND_SHIFT;
    pub(super) const TREND_SHIFT: u32 = 2;
    pub(super) const TREND_ROUNDING: u32 = Self::TREND_TICKS as u32 / 2;

    /// The age of the oldest state.
    #[inline(always)]
    pub fn reach(self) -> u16 {
        self.age + Self::TREND_TICKS * u16::from(self.has_trend)
    }

    /// The age of each state.
    #[inline(always)]
    pub fn ages(self) -> impl Iterator<Item = u16> {
        [self.age, self.reach()].into_iter().take(1 + usize::from(self.has_trend))
    }
}

/// What a record is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Create,
    /// The nodes in the record are whole; the others are as the replica has them.
    Absolute,
    Delta(Base),
}

/// What the records of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Heading {
    pub basis: Basis,
    /// Each update starts with a [`Rebind`](super::Rebind), as its unit is new to its lane.
    pub rebinds: bool,
}

impl From<Basis> for Heading {
    fn from(basis: Basis) -> Self {
        Self { basis, rebinds: false }
    }
}

/// The state that the groups of one packet share. Zero bits, and so the padding, end the packet.
#[derive(Clone, Copy)]
pub(crate) struct GroupCoder {
    view_bits: u32,
    view: u32,
    /// Four times a running mean of the steps from one view to the next.
    stride: u32,
    heading: Option<Heading>,
}

impl GroupCoder {
    /// `views` is the count of the player's views. A reader gives 0, and learns it from the packet.
    pub fn new(views: usize) -> Self {
        Self {
            view_bits: bits_for(views.saturating_sub(1) as u64),
            view: 0,
            stride: 0,
            heading: None,
        }
    }

    #[inline]
    fn shift(&self) -> u32 {
        bits_for((self.stride / 8).into())
    }

    #[inline]
    fn advance(&mut self, step: u32) {
        self.view = low_bits(self.view.wrapping_add(step).into(), self.view_bits) as u32;
        self.stride = self.stride - self.stride / 4 + step.min(1 << self.view_bits);
    }

    #[inline(always)]
    pub fn put(&mut self, out: &mut Cursor, ViewId(view): ViewId, heading: Heading) {
        if self.heading == Some(heading) {
            out.put(1, 1);
        } else {
            let code = match heading.basis {
                Basis::Create => 1,
                Basis::Absolute => 2,
                Basis::Delta(Base { age, .. }) => (2 + u64::from(age)).min(OLD_DELTA),
            };
            out.put((code | u64::from(heading.rebinds) << BASIS_BITS) << 1, 2 + BASIS_BITS);
            if let Basis::Delta(Base { age, has_trend }) = heading.basis {
                if code == OLD_DELTA {
                    out.put(u64::from(age) - 1, AGE_BITS);
                }
                if !heading.rebinds {
                    out.put(has_trend.into(), 1);
                }
            }
            if self.heading.replace(heading).is_none() {
                out.put_golomb(self.view_bits, 1);
            }
        }
        let step = low_bits(view.wrapping_sub(self.view).into(), self.view_bits) as u32;
        out.put_golomb(step, self.shift());
        self.advance(step);
    }

    /// `None` at the end of the packet.
    #[inline]
    pub fn take(&mut self, input: &mut BitReader) -> Result<Option<(ViewId, Heading)>, Malformed> {
        if !input.take_bit() {
            let (basis, rebinds) = match (input.take(BASIS_BITS), input.take_bit()) {
                (0, _) => return Ok(None),
                (1, true) => return Err(Malformed),
                (1, false) => (Basis::Create, false),
                (2, rebinds) => (Basis::Absolute, rebinds),
                (OLD_DELTA, rebinds) => (
                    Basis::Delta(Base {
                        age: input.take(AGE_BITS) as u16 + 1,
                        has_trend: !rebinds && input.take_bit(),
                    }),
                    rebinds,
                ),
                (code, rebinds) => (
                    Basis::Delta(Base {
                        age: code as u16 - 2,
                        has_trend: !rebinds && input.take_bit(),
                    }),
                    rebinds,
                ),
            };
            if self.heading.replace(Heading { basis, rebinds }).is_none() {
                self.view_bits = Some(input.take_golomb(1))
                    .filter(|&bits| bits <= MAX_VIEW_BITS)
                    .ok_or(Malformed)?;
            }
        }
        self.advance(input.take_golomb(self.shift()));
        Ok(Some((ViewId(self.view), self.heading.ok_or(Malformed)?)))
    }
}

/// Of the `top` lanes below the highest, `others` are set. Says whether the unset ones are the
/// fewer, how many the fewer are, and the shift that suits the gaps between them.
#[inline]
fn minority(top: u32, others: u32) -> (bool, u32, u32) {
    let is_inverted = others * 2 > top;
    let count = if is_inverted { top - others } else { others };
    (
        is_inverted,
        count,
        bits_for((top - count).into()).saturating_sub(bits_for((count + 1).into())),
    )
}

/// Writes a set of lanes, which is not empty: its size, its highest lane, then the gaps below that.
#[inline(always)]
pub(crate) fn put_lanes(out: &mut Cursor, lanes: LaneMask) {
    let (top, others) = (lanes.0.ilog2(), lanes.count() - 1);
    let (code, length) = golomb_code(others, 1);
    out.put(code | u64::from(top) << length, length + LANE_BITS);
    if others == 0 {
        return;
    }
    let (is_inverted, _, shift) = minority(top, others);
    let mut next = 0;
    for lane in (if is_inverted { !lanes } else { lanes }) & LaneMask::below(top as usize) {
        out.put_golomb((lane - next) as u32, shift);
        next = lane + 1;
    }
}

#[inline]
pub(crate) fn take_lanes(input: &mut BitReader) -> Result<LaneMask, Malformed> {
    let (others, top) = (input.take_golomb(1), input.take(LANE_BITS) as u32);
    if others > top {
        return Err(Malformed);
    }
    let (is_inverted, count, shift) = minority(top, others);
    let (mut listed, mut next) = (LaneMask::NONE, 0u32);
    for _ in 0..count {
        let lane = next
            .checked_add(input.take_golomb(shift))
            .filter(|&lane| lane < top)
            .ok_or(Malformed)?;
        listed |= LaneMask::only(lane as usize);
        next = lane + 1;
    }
    let below = LaneMask::below(top as usize);
    Ok((if is_inverted { below & !listed } else { listed }) | LaneMask::only(top as usize))
}
