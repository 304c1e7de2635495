//! Says which lanes of which view the next records are for, and what they are relative to.

use super::Heading;
use crate::bits::{BitReader, Cursor, MAX_GOLOMB_BITS, Malformed, bits_for, golomb_code, low_bits};
use crate::ids::{LANES, LaneMask, ViewId};

const LANE_BITS: u32 = LANES.ilog2();
const MAX_VIEW_BITS: u32 = u32::BITS - LANE_BITS - 1;
/// The most that the head of a group with one lane takes.
pub(crate) const MAX_GROUP_HEAD_BITS: usize = 88;

/// No set of lanes takes more.
pub(crate) const MAX_LANES_BITS: usize = LANES / 2 * MAX_GOLOMB_BITS as usize;

/// The state that the groups of one packet share. Zero bits, and so the padding, end the packet.
///
/// A view's first group usually has the heading of the view before, and its others are for the few
/// lanes that are new to it.
#[derive(Clone, Copy)]
pub(crate) struct GroupCoder {
    view_bits: u32,
    view: u32,
    /// Four times a running mean of the steps from one view to the next.
    stride: u32,
    /// The heading of the view's first group, and the age of the last such one that had any.
    leading: Option<Heading>,
    usual_age: Option<u16>,
}

impl GroupCoder {
    /// `views` is the count of the player's views. A reader gives 0, and learns it from the packet.
    pub fn new(views: usize) -> Self {
        let view_bits = bits_for(views.saturating_sub(1) as u64);
        Self { view_bits, view: 0, stride: 0, leading: None, usual_age: None }
    }

    #[inline]
    fn shift(&self) -> u32 {
        bits_for((self.stride / 8).into())
    }

    #[inline]
    fn advance(&mut self, step: u32, heading: Heading) {
        self.view = low_bits(self.view.wrapping_add(step).into(), self.view_bits) as u32;
        self.stride = self.stride - self.stride / 4 + step.min(1 << self.view_bits);
        (self.leading, self.usual_age) = (Some(heading), heading.bound_age().or(self.usual_age));
    }

    /// The view that a step of zero leads to: the first, and later the next.
    #[inline]
    fn next_view(&self) -> u32 {
        self.view + u32::from(self.leading.is_some())
    }

    #[inline(always)]
    pub fn put(&mut self, out: &mut Cursor, ViewId(view): ViewId, heading: Heading) {
        match self.leading {
            None => {
                heading.put(out, None);
                out.put_golomb(self.view_bits, 1);
            }
            Some(_) if view == self.view => {
                out.put(0b10, 2);
                return heading.put(out, self.usual_age);
            }
            Some(leading) if leading == heading => out.put(1, 1),
            Some(_) => {
                out.put(0, 2);
                heading.put(out, self.usual_age);
            }
        }
        self.view = self.next_view();
        let step = low_bits(view.wrapping_sub(self.view).into(), self.view_bits) as u32;
        out.put_golomb(step, self.shift());
        self.advance(step, heading);
    }

    /// `None` at the end of the packet.
    #[inline]
    pub fn take(&mut self, input: &mut BitReader) -> Result<Option<(ViewId, Heading)>, Malformed> {
        let heading = match self.leading {
            Some(leading) if input.take_bit() => leading,
            Some(_) if input.take_bit() => {
                let heading = Heading::take(input, self.usual_age)?.ok_or(Malformed)?;
                return Ok(Some((ViewId(self.view), heading)));
            }
            _ => match Heading::take(input, self.usual_age)? {
                Some(heading) => heading,
                None => return Ok(None),
            },
        };
        if self.leading.is_none() {
            self.view_bits = Some(input.take_golomb(1))
                .filter(|&bits| bits <= MAX_VIEW_BITS)
                .ok_or(Malformed)?;
        }
        self.view = self.next_view();
        self.advance(input.take_golomb(self.shift()), heading);
        Ok(Some((ViewId(self.view), heading)))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bits::BitWriter;
    use crate::limits::MAX_HISTORY_TICKS;
    use crate::wire::{Address, Base, Basis};

    fn headings() -> impl Strategy<Value = Heading> {
        let ages = prop_oneof![1..4u16, 1..=MAX_HISTORY_TICKS as u16];
        (0..7, ages).prop_map(|(kind, age)| {
            let delta = Basis::Delta(Base { age, has_trend: kind == 0 });
            let (basis, address) = match kind {
                0 | 1 => (delta, Address::Bound),
                2 => (delta, Address::Rebinds),
                3 => (delta, Address::Provisional),
                4 => (Basis::Absolute, Address::Bound),
                5 => (Basis::Absolute, Address::Rebinds),
                _ => (Basis::Create, Address::Bound),
            };
            Heading { basis, address }
        })
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn heads_round_trip_within_their_limit(
            views in prop_oneof![1..6u32, 1..=1u32 << MAX_VIEW_BITS],
            groups in prop::collection::vec((any::<u32>(), headings(), 0..LANES), 0..20),
        ) {
            let groups = groups.iter().map(|&(view, heading, lane)| (ViewId(view % views), heading, LaneMask::only(lane)));
            let (mut out, mut coder) = (BitWriter::default(), GroupCoder::new(views as usize));
            for (view, heading, lanes) in groups.clone() {
                let start = out.bit_len();
                out.append(MAX_GROUP_HEAD_BITS, |out| {
                    coder.put(out, view, heading);
                    put_lanes(out, lanes);
                });
                prop_assert!(out.bit_len() - start <= MAX_GROUP_HEAD_BITS);
            }
            let (input, mut coder) = (&mut BitReader::new(out.bytes()), GroupCoder::new(0));
            for (view, heading, lanes) in groups {
                prop_assert_eq!(coder.take(input), Ok(Some((view, heading))));
                prop_assert_eq!(take_lanes(input), Ok(lanes));
            }
            prop_assert_eq!(coder.take(input), Ok(None));
        }
    }
}
