//! Splits due lanes by the form that their records take.

use super::Turn;
use crate::cache::prefetch;
use crate::headroom::{Headroom, fit};
use crate::ids::LaneMask;
use crate::schema::Standing;
use crate::server::encode::{Form, Pick};
use crate::server::player::views::Views;
use crate::wire::Basis;

/// The bits that a lane of each basis took lately, with its share of the framing.
#[derive(Clone, Copy)]
struct Sizes([f32; 3]);

impl Default for Sizes {
    fn default() -> Self {
        Self([192.0, 144.0, 48.0])
    }
}

/// Indexes [`Sizes`].
#[inline]
pub(crate) fn size_class(basis: Basis) -> usize {
    match basis {
        Basis::Create => 0,
        Basis::Absolute => 1,
        Basis::Delta { .. } => 2,
    }
}

#[derive(Default)]
pub(crate) struct Picker {
    pub picks: Vec<Pick>,
    /// The places of the picks that are merged with those of other players.
    pub shared: Vec<u32>,
    /// The lanes of the other picks.
    pub unshared_lanes: usize,
    /// What the picks are expected to take.
    pub bits: usize,
    sizes: Sizes,
    headroom: Headroom,
}

impl Picker {
    pub fn clear(&mut self) {
        self.headroom.note(self.picks.len());
        self.picks.clear();
        self.shared.clear();
        (self.bits, self.unshared_lanes) = (0, 0);
    }

    /// Asks for the first picks that will be merged. The processor finds the rest of a long list.
    #[inline]
    pub fn prefetch_shared(&self) {
        self.shared.iter().take(16).for_each(|&at| prefetch(&self.picks[at as usize]));
    }

    pub fn fit(&mut self) {
        fit!(self.picks, self.headroom, 32);
        self.shared.shrink_to(self.picks.capacity());
        self.shared.reserve_exact(self.picks.capacity() - self.shared.len());
    }

    /// `packed` has the lanes and the bits that were packed, by [`size_class`].
    #[inline]
    pub fn learn(&mut self, packed: [(u32, u32); 3]) {
        for (size, (lanes, bits)) in
            self.sizes.0.iter_mut().zip(packed).filter(|(_, (lanes, _))| *lanes > 0)
        {
            *size += (bits as f32 / lanes as f32 - *size) / 2.0;
        }
    }

    /// Roughly what all the due lanes of the awake views would take. Asks for what picking them reads.
    #[inline]
    pub(super) fn estimate_awake(&self, views: &Views) -> usize {
        let (mut lanes, mut creates) = (0, 0);
        for view in views.awake.iter() {
            let due = views.heads[view as usize].due;
            let unbound = due & !views.baselines[view as usize].bound;
            views.prefetch_strays(view, due);
            lanes += due.count();
            creates += if unbound.any() { unbound.count() } else { 0 };
        }
        let [create, _, delta] = self.sizes.0;
        (creates as f32 * create + (lanes - creates) as f32 * delta) as usize
    }

    /// How many lanes to try for `bits`, when their forms are not known yet.
    pub(super) fn lanes_for(&self, bits: usize) -> usize {
        let [_, absolute, delta] = self.sizes.0;
        (bits as f32 / absolute.max(delta).max(1.0)) as usize + 1
    }

    /// Picks those of `lanes` that are due.
    #[inline]
    pub(super) fn take(&mut self, views: &mut Views, turn: Turn, view: u32, lanes: LaneMask) {
        let now = views.offset(turn.world.store.tick).unwrap_or(0);
        let (head, baselines) = (&mut views.heads[view as usize], views.baselines[view as usize]);
        let lanes = lanes & head.due;
        head.due &= !lanes;
        let form_at = |offset| {
            Form::update(
                if offset == 0 { u64::MAX } else { u64::from(now - offset) },
                turn.history_ticks,
            )
        };
        let (bound, cohort) = (lanes & baselines.bound, lanes & baselines.bound & baselines.cohort);
        if bound == cohort {
            self.push(views, turn, view, cohort, form_at(baselines.cohort_at));
        } else if let Some(lane) = bound.first().filter(|&lane| bound == LaneMask::only(lane)) {
            self.push(views, turn, view, bound, form_at(views.offsets[view as usize][lane]));
        } else {
            let (mut by_form, mut used) = ([LaneMask::NONE; Form::COUNT], LaneMask::NONE);
            let singles = (bound & !cohort)
                .into_iter()
                .map(|lane| (LaneMask::only(lane), views.offsets[view as usize][lane]));
            for (lanes, offset) in singles.chain([(cohort, baselines.cohort_at)]) {
                let index = form_at(offset).index();
                by_form[index] |= lanes;
                used |= LaneMask::only(index);
            }
            used.into_iter().for_each(|index| {
                self.push(views, turn, view, by_form[index], Form::from_index(index))
            });
        }
        self.push(views, turn, view, lanes & !bound, Form::CREATE);
    }

    #[inline(always)]
    fn push(&mut self, views: &Views, turn: Turn, view: u32, mut lanes: LaneMask, form: Form) {
        if lanes.is_empty() {
            return;
        }
        let head = &views.heads[view as usize];
        let mut add = |lanes: LaneMask, form: Form| {
            let count = lanes.count();
            self.bits += (count as f32 * self.sizes.0[size_class(form.basis())]) as usize;
            if turn.sharing.merges(head.block, form) {
                self.shared.push(self.picks.len() as u32);
            } else {
                self.unshared_lanes += count as usize;
            }
            self.picks.push(Pick {
                lanes,
                view,
                block: head.block,
                run: Pick::UNSHARED,
                form,
                count: count as u8,
            });
        };
        if head.is_fussy {
            // Every create states the standing; an update, only where it decides what is in it.
            let masks = &views.masks[view as usize];
            let stated = if form == Form::CREATE {
                lanes
            } else {
                lanes & turn.world.blocks[head.block].restricted
            };
            for (is_owner, is_member) in [(true, false), (false, true), (true, true)] {
                let pick = |mask: LaneMask, is_in| if is_in { mask } else { !mask };
                let own = stated & pick(masks.owned, is_owner) & pick(masks.member, is_member);
                if own.any() {
                    add(own, form.with_standing(Standing::new(is_owner, is_member)));
                    lanes &= !own;
                }
            }
        }
        if lanes.any() {
            add(lanes, form);
        }
    }
}
