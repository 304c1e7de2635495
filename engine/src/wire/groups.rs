//! Says which lanes of which view the next records are for, and what they are relative to.

use crate::bits::{BitReader, BitWriter, Malformed, bits_for, golomb_code, low_bits};
use crate::ids::{LANES, LaneMask};
use crate::limits::MAX_HISTORY_TICKS;

const BASIS_BITS: u32 = 6;
const LANE_BITS: u32 = LANES.ilog2();
const MAX_VIEW_BITS: u32 = u32::BITS - LANE_BITS - 1;
/// The most that the head of a group with one lane takes.
pub(crate) const MAX_GROUP_HEAD_BITS: usize = 64;

/// What a record is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Create,
    /// The nodes in the record are whole; the others are as the replica has them.
    Absolute,
    /// The unit's state this many ticks before the packet's.
    Delta {
        age: u8,
    },
}

/// The state that the groups of one packet share. Zero bits, and so the padding, end the packet.
#[derive(Clone, Copy)]
pub(crate) struct GroupCoder {
    view_bits: u32,
    view: u32,
    /// Four times a running mean of the steps from one view to the next.
    stride: u32,
    basis: Option<Basis>,
}

impl GroupCoder {
    /// `views` is the count of the player's views. A reader gives 0, and learns it from the packet.
    pub fn new(views: usize) -> Self {
        Self {
            view_bits: bits_for(views.saturating_sub(1) as u64),
            view: 0,
            stride: 0,
            basis: None,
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

    #[inline]
    pub fn put(&mut self, out: &mut BitWriter, view: u32, basis: Basis) {
        if self.basis == Some(basis) {
            out.put_bit(true);
        } else {
            let code = match basis {
                Basis::Create => 1,
                Basis::Absolute => 2,
                Basis::Delta { age } => 2 + u64::from(age),
            };
            out.put(code << 1, 1 + BASIS_BITS);
            if self.basis.replace(basis).is_none() {
                out.put_golomb(self.view_bits, 1);
            }
        }
        let step = low_bits(view.wrapping_sub(self.view).into(), self.view_bits) as u32;
        out.put_golomb(step, self.shift());
        self.advance(step);
    }

    /// `None` at the end of the packet.
    #[inline]
    pub fn take(&mut self, input: &mut BitReader) -> Result<Option<(u32, Basis)>, Malformed> {
        if !input.take_bit() {
            let basis = match input.take(BASIS_BITS) as u8 {
                0 => return Ok(None),
                1 => Basis::Create,
                2 => Basis::Absolute,
                code if u32::from(code - 2) <= MAX_HISTORY_TICKS => Basis::Delta { age: code - 2 },
                _ => return Err(Malformed),
            };
            if self.basis.replace(basis).is_none() {
                self.view_bits = Some(input.take_golomb(1))
                    .filter(|&bits| bits <= MAX_VIEW_BITS)
                    .ok_or(Malformed)?;
            }
        }
        self.advance(input.take_golomb(self.shift()));
        Ok(Some((self.view, self.basis.ok_or(Malformed)?)))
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

/// Writes a set of `count` lanes, which is not empty: its size, its highest lane, then the gaps
/// below that.
#[inline]
pub(crate) fn put_lanes(out: &mut BitWriter, lanes: LaneMask, count: u32) {
    let (top, others) = (lanes.0.ilog2(), count - 1);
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
