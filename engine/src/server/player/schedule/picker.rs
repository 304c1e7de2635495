//! Splits due lanes by the form that their records take.

use arrayvec::ArrayVec;

use super::Turn;
use crate::ids::{LANES, LaneMask, ViewId};
use crate::schema::AudienceBits;
use crate::server::encode::{Form, Pick};
use crate::server::player::views::Views;
use crate::wire::Basis;

/// With fewer lanes, a trend saves less than the head of one more group takes.
const MIN_TREND_LANES: u32 = 4;

/// The bits that a lane of each basis took lately, with its share of the framing.
#[derive(Clone, Copy)]
pub(super) struct Sizes([f32; 3]);

impl Default for Sizes {
    fn default() -> Self {
        Self([192.0, 144.0, 48.0])
    }
}

impl Sizes {
    /// `packed` has the lanes and the bits that were packed, by [`size_class`].
    #[inline]
    pub fn learn(&mut self, packed: [(u32, u32); 3]) {
        for (size, (lanes, bits)) in
            self.0.iter_mut().zip(packed).filter(|(_, (lanes, _))| *lanes > 0)
        {
            *size += (bits as f32 / lanes as f32 - *size) / 2.0;
        }
    }
}

/// Indexes [`Sizes`].
#[inline]
pub(crate) fn size_class(basis: Basis) -> usize {
    match basis {
        Basis::Create => 0,
        Basis::Absolute => 1,
        Basis::Delta(_) => 2,
    }
}

/// Collects one player's picks of one tick.
pub(super) struct Picker<'a> {
    picks: &'a mut Vec<Pick>,
    bits: usize,
    sizes: Sizes,
}

impl<'a> Picker<'a> {
    pub fn new(picks: &'a mut Vec<Pick>, sizes: Sizes) -> Self {
        Self { picks, bits: 0, sizes }
    }

    /// What the picks are expected to take.
    #[inline]
    pub fn bits(&self) -> usize {
        self.bits
    }

    /// Roughly what all the due lanes of the awake views would take. Prefetches what picking them reads.
    #[inline]
    pub fn estimate_awake(&self, views: &Views) -> usize {
        let (mut lanes, mut creates) = (0, 0);
        for view in views.awake() {
            let due = views.due(view);
            let unbound = due & !(views.bound(view) | views.provisional(view));
            views.prefetch_stragglers(view, due);
            lanes += due.count();
            creates += if unbound.any() { unbound.count() } else { 0 };
        }
        let [create, _, delta] = self.sizes.0;
        (creates as f32 * create + (lanes - creates) as f32 * delta) as usize
    }

    /// How many lanes to try for `bits`, when their forms are not known yet.
    pub fn lanes_for(&self, bits: usize) -> usize {
        let [_, absolute, delta] = self.sizes.0;
        (bits as f32 / absolute.max(delta).max(1.0)) as usize + 1
    }

    /// Picks those of `lanes` that are due.
    #[inline]
    pub fn take(&mut self, views: &mut Views, turn: Turn, view: ViewId, lanes: LaneMask) {
        let now = turn.world.tick();
        let due = views.take_due(view, lanes, now);
        // Only an active block has a history.
        let history = if views.block(view).shard().is_active() { turn.history_ticks } else { 0 };
        let (mut cohort, cohort_form) = (due.cohort.0, Form::update(due.cohort.1, history, false));
        let mut others = ArrayVec::<(Form, LaneMask), LANES>::new();
        for lane in due.stragglers {
            let form =
                Form::update(views.age(view.lane(lane), now), history, due.rebinding.has(lane));
            match others.iter_mut().find(|(own, _)| *own == form) {
                _ if form == cohort_form => cohort |= LaneMask::only(lane),
                Some((_, lanes)) => *lanes |= LaneMask::only(lane),
                None => others.push((form, LaneMask::only(lane))),
            }
        }
        let trend = cohort_form.with_trend(history).map(|form| (form, views.steady(view) & cohort));
        let trend =
            trend.filter(|&(_, steady)| steady == cohort || steady.count() >= MIN_TREND_LANES);
        if let Some((form, steady)) = trend {
            self.push(views, turn, view, (form, steady), true);
            cohort &= !steady;
        }
        self.push(views, turn, view, (cohort_form, cohort), trend.is_none());
        others.iter().for_each(|&group| self.push(views, turn, view, group, false));
        let given_up = self.take_provisional(views, turn, (view, due.provisional), history);
        self.push(views, turn, view, (Form::CREATE, due.unbound | given_up), false);
    }

    /// Returns the lanes whose create is out of a delta's reach.
    #[inline]
    fn take_provisional(
        &mut self,
        views: &mut Views,
        turn: Turn,
        (view, mut lanes): (ViewId, LaneMask),
        history: u16,
    ) -> LaneMask {
        let (now, mut given_up) = (turn.world.tick(), LaneMask::NONE);
        while let Some(first) = lanes.first() {
            let age = views.age(view.lane(first), now);
            let alike = lanes.filter(|lane| views.age(view.lane(lane), now) == age);
            match Form::provisional(age, history) {
                Some(form) => self.push(views, turn, view, (form, alike), false),
                None => {
                    views.stop_presuming(view, alike, now);
                    given_up |= alike;
                }
            }
            lanes &= !alike;
        }
        given_up
    }

    #[inline(always)]
    fn push(
        &mut self,
        views: &Views,
        turn: Turn,
        view: ViewId,
        (form, mut lanes): (Form, LaneMask),
        recurs: bool,
    ) {
        if lanes.is_empty() {
            return;
        }
        let (block, size) = (views.block(view), self.sizes.0[size_class(form.heading().basis)]);
        let mut add = |lanes: LaneMask, form: Form, recurs: bool| {
            let count = lanes.count();
            self.bits += (count as f32 * size) as usize;
            let recurring = if recurs { views.scope(view) } else { LaneMask::NONE };
            self.picks.push(Pick { lanes, view, block, form, count: count as u8, recurring });
        };
        if views.needs_slow_path(view) {
            // Every create states the audience bits; an update, only where they decide what is in it.
            let rules = views.rules(view);
            let stated = if form == Form::CREATE {
                lanes
            } else {
                lanes & turn.world.block(block).traits.restricted
            };
            for (is_owner, is_member) in [(true, false), (false, true), (true, true)] {
                let pick = |mask: LaneMask, is_in| if is_in { mask } else { !mask };
                let own = stated & pick(rules.owned, is_owner) & pick(rules.member, is_member);
                if own.any() {
                    add(
                        own,
                        form.with_audience_bits(AudienceBits::new(is_owner, is_member)),
                        false,
                    );
                    lanes &= !own;
                }
            }
        }
        if lanes.any() {
            add(lanes, form, recurs);
        }
    }
}
