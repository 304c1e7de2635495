//! Copies encoded runs into one player's datagrams, and notes what each carries.

use crate::bits::BitWriter;
use crate::cache::prefetch;
use crate::ids::LaneMask;
use crate::link::inbox::AckWindow;
use crate::link::{Datagrams, Item, Link, Quota, Stamp};
use crate::server::encode::{Draft, Encoded, Pick, Source};
use crate::server::player::presence::Removes;
use crate::server::player::schedule::size_class;
use crate::server::player::views::Views;
use crate::server::player::{Frame, Phase, Session};
use crate::wire::{
    self, Basis, Close, Counters, GroupCoder, Header, MAX_GROUP_HEAD_BITS, session_key,
};

/// A datagram is not started for less.
const MIN_DATAGRAM_BYTES: usize = 64;
/// A keep-alive has room for the longest header and the longest ACK.
const KEEP_ALIVE_BYTES: usize = 224;
/// How many picks ahead the bits of a run are asked for.
const LOOKAHEAD: usize = 4;

/// What one tick sent to one player.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Packed {
    pub bytes: usize,
    pub datagrams: usize,
    pub groups: usize,
    /// Lanes and bits, by [`size_class`].
    pub records: [(u32, u32); 3],
    /// Picked lanes that did not fit.
    pub left_over: u32,
    /// There was state to send, and messages left no room for any.
    was_crowded_out: bool,
}

/// Where the bits of the picks come from: the shared runs, or else the batch's draft.
type Records<'a> = (Source<'a>, &'a [Encoded<'a>], &'a mut Draft);

struct Packer<'a> {
    frame: Frame<'a>,
    out: &'a mut Datagrams,
    link: &'a mut Link,
    removes: &'a mut Removes,
    window: &'a AckWindow,
    key: u64,
    opening: Option<u64>,
    datagram_bytes: usize,
    /// The bytes that this tick may still send, and the part of them for fragments and removes.
    left: usize,
    quota: Quota,
    /// The bit of `out` by which the open datagram must end.
    end: Option<usize>,
    /// The open datagram is worth sending.
    has_content: bool,
    coder: GroupCoder,
    views: usize,
    packed: Packed,
}

impl Packer<'_> {
    /// Starts a datagram of at most `bytes`, with all that comes before its groups.
    fn open(&mut self, bytes: usize) -> bool {
        let bytes = bytes.min(self.datagram_bytes);
        if bytes < MIN_DATAGRAM_BYTES
            || !self.link.has_room(self.window)
            || self.out.len() >= self.frame.config.max_datagrams_per_tick
        {
            return false;
        }
        let Self {
            frame: Frame { world, now, simulated, tuner, .. },
            link,
            out: Datagrams { out, .. },
            ..
        } = self;
        let end = out.bit_len() + bytes * 8;
        let counters = Counters {
            sequence: link.next_sequence(),
            tick: world.store.tick,
            millis: simulated.as_millis(),
        };
        let known = link.acknowledged.map(|(sequence, Stamp { tick, simulated })| Counters {
            sequence,
            tick,
            millis: simulated.as_millis(),
        });
        Header { counters, codebook: tuner.current.version(), opening: self.opening }
            .write(out, self.key, known);
        let ack = (link.received.is_unanswered() && bytes >= KEEP_ALIVE_BYTES)
            .then(|| link.received.answer(*now))
            .flatten();
        out.put_bit(ack.is_some());
        ack.iter().for_each(|ack| ack.write(out));

        let start = out.bit_len();
        // The bits that removes may take, of this datagram and of the quota.
        let room = |out: &BitWriter, quota: Quota| match quota.is_opening {
            true => 0,
            false => end.saturating_sub(out.bit_len() + 2).min(quota.total.saturating_mul(8)),
        };
        // Fragments come first, and would otherwise leave them nothing.
        let reserved = match link.channels.has_work() {
            true => self.removes.bits_due(room(out, self.quota) / 2).div_ceil(8),
            false => 0,
        };
        self.quota.total -= reserved;
        link.write_fragments(out, end - 1 - reserved * 8, &mut self.quota);
        self.quota.total += reserved;
        while let Some(remove) = self.removes.pop(room(out, self.quota)) {
            let before = out.byte_len();
            remove.write(out);
            link.carry(Item::Remove { slot: remove.slot });
            self.quota.total -= out.byte_len() - before;
        }
        out.put_bit(false);
        (self.end, self.has_content, self.coder) =
            (Some(end), ack.is_some() || out.bit_len() > start + 2, GroupCoder::new(self.views));
        true
    }

    fn close(&mut self) {
        if self.end.take().is_some() && self.has_content {
            let bytes = self.out.finish() + self.frame.config.datagram_overhead;
            let stamp =
                Stamp { tick: self.frame.world.store.tick, simulated: self.frame.simulated };
            self.link.send(self.window, self.frame.now, stamp, bytes);
            self.left = self.left.saturating_sub(bytes);
            self.packed.bytes += bytes;
            self.packed.datagrams += 1;
        } else {
            self.out.abandon();
        }
    }

    /// Ends the open datagram and starts the next, if the budget allows.
    fn turn_over(&mut self) -> bool {
        let was_empty = self.end.is_some() && !self.has_content;
        self.close();
        !was_empty && self.open(self.left.saturating_sub(self.frame.config.datagram_overhead))
    }

    /// Sends fragments and removes until they, or their quota, run out.
    fn put_notes(&mut self) {
        while self.quota.total > 0 && (self.link.channels.has_work() || self.removes.has_due()) {
            // What is left of a datagram goes to state, unless more notes would fill another.
            let has_room = self.end.is_some_and(|end| end - self.out.out.bit_len() > 48 * 8);
            if has_room || !self.turn_over() {
                return;
            }
        }
    }

    /// Packs the picks in order, and makes due again what does not fit. False if anything did not.
    #[inline]
    fn put_picks(
        &mut self,
        mut picks: &[Pick],
        (source, shared, draft): Records,
        views: &mut Views,
    ) -> bool {
        let shared_at = |picks: &[Pick], at: usize| shared.get(picks.get(at)?.run as usize);
        (0..2 * LOOKAHEAD).filter_map(|at| shared_at(picks, at)).for_each(prefetch);
        let mut own = picks.iter().filter_map(Pick::own_want);
        while !picks.is_empty() {
            draft.fill(source, &mut own);
            let mut drafted = draft.runs();
            while let Some(run) = shared_at(picks, 0).copied().or_else(|| drafted.next()) {
                shared_at(picks, 2 * LOOKAHEAD).into_iter().for_each(prefetch);
                if let Some(ahead) = shared_at(picks, LOOKAHEAD) {
                    prefetch(&ahead.bytes[ahead.start as usize / 8]);
                }
                let (pick, left) = (picks[0], self.put_pick(&picks[0], &run));
                picks = &picks[1..];
                if pick.form.basis() == Basis::Create {
                    views.note_sent_creates(pick.view, pick.lanes & !left);
                }
                if left.any() {
                    views.make_due(pick.view, left);
                    picks.iter().for_each(|pick| views.make_due(pick.view, pick.lanes));
                    self.packed.left_over =
                        left.count() + picks.iter().map(|pick| u32::from(pick.count)).sum::<u32>();
                    return false;
                }
            }
        }
        true
    }

    /// Returns the lanes that did not fit.
    #[inline]
    fn put_pick(&mut self, pick: &Pick, run: &Encoded) -> LaneMask {
        let (basis, mut lanes) = (pick.form.basis(), pick.lanes);
        loop {
            if let Some(end) = self.end {
                let (start, out) = (self.out.out.bit_len(), &mut self.out.out);
                let run_bits = run.bits as usize;
                let sent = if lanes == run.lanes && start + MAX_GROUP_HEAD_BITS + run_bits <= end {
                    self.coder.put(out, pick.view, basis);
                    out.copy(run.bytes, run.start as usize, run_bits);
                    lanes
                } else {
                    put_some(out, end, (&mut self.coder, pick.view, basis), run, lanes)
                };
                if sent.any() {
                    let (count, bits) = &mut self.packed.records[size_class(basis)];
                    *count += if sent == pick.lanes { pick.count.into() } else { sent.count() };
                    *bits += (out.bit_len() - start) as u32;
                    self.packed.groups += 1;
                    self.link.carry(Item::Lanes { view: pick.view, lanes: sent });
                    (self.has_content, lanes) = (true, lanes & !sent);
                }
            }
            if lanes.is_empty() || !self.turn_over() {
                return lanes;
            }
        }
    }
}

/// The stretches of `lanes` that lie side by side in the run: each with its first record's number.
#[inline]
fn stretches(run: &Encoded, mut lanes: LaneMask) -> impl Iterator<Item = (LaneMask, usize)> {
    let others = run.lanes & !lanes;
    std::iter::from_fn(move || {
        let before = LaneMask::below(lanes.first()?);
        let stretch = lanes & (others & !before).first().map_or(LaneMask::ALL, LaneMask::below);
        lanes &= !stretch;
        Some((stretch, (run.lanes & before).count() as usize))
    })
}

/// Writes a group with as many of the lowest `lanes` as end by bit `end`, and returns them.
fn put_some(
    out: &mut BitWriter,
    end: usize,
    (coder, view, basis): (&mut GroupCoder, u32, Basis),
    run: &Encoded,
    lanes: LaneMask,
) -> LaneMask {
    let (start, mut fitting) = (out.bit_len(), LaneMask::NONE);
    let mut room = end.saturating_sub(start + MAX_GROUP_HEAD_BITS / 2) as u32;
    for (stretch, first) in stretches(run, lanes) {
        let bounds = &run.bounds[first..=first + stretch.count() as usize];
        let bits = bounds[bounds.len() - 1] - bounds[0];
        if bits > room {
            fitting |=
                stretch.lowest(bounds.partition_point(|bound| bound - bounds[0] <= room) - 1);
            break;
        }
        (fitting, room) = (fitting | stretch, room - bits);
    }
    // The size of the group's head is known only once it is written.
    while fitting.any() {
        let mut trial = *coder;
        trial.put(out, view, basis);
        wire::put_lanes(out, fitting, fitting.count());
        for (stretch, first) in stretches(run, fitting) {
            let (from, to) = (run.bounds[first], run.bounds[first + stretch.count() as usize]);
            out.copy(run.bytes, from as usize, (to - from) as usize);
        }
        if out.bit_len() <= end {
            *coder = trial;
            break;
        }
        out.rewind(start);
        fitting &= LaneMask::below(fitting.0.ilog2() as usize);
    }
    fitting
}

impl Session {
    /// Fills `self.out`.
    #[inline]
    pub(in crate::server) fn pack(&mut self, frame: Frame, records: Records) {
        let was_crowded_out = std::mem::take(&mut self.packed).was_crowded_out;
        self.out.clear();
        if frame.trims {
            self.out.fit();
            self.link.fit();
            self.schedule.picker.fit();
        }
        let Some(nonce) = self.nonce else { return };
        if let Phase::Closing { reason, .. } = &self.phase {
            Close { token: nonce, reason: reason.clone() }.write(&mut self.out.out);
            self.out.finish();
        }
        if !self.is_live() {
            return;
        }
        // Messages leave state half of a short budget, and all of it if it got nothing last time.
        let (allowed, picks) = (self.quota, &self.schedule.picker.picks);
        let for_state = if was_crowded_out && !picks.is_empty() {
            allowed.total
        } else {
            (self.schedule.picker.bits / 8).min(allowed.total / 2)
        };
        self.out.out.expect((self.schedule.picker.bits / 8).min(allowed.total));
        let mut packer = Packer {
            frame,
            out: &mut self.out,
            link: &mut self.link,
            removes: &mut self.presence.removes,
            window: &self.mailbox.acks,
            key: session_key(nonce, self.mailbox.session()),
            opening: (self.phase == Phase::Greeting { has_echo: false })
                .then(|| self.mailbox.session()),
            datagram_bytes: self.pace.datagram_bytes(),
            left: allowed.total,
            quota: Quota { total: allowed.total - for_state, ..allowed },
            end: None,
            has_content: false,
            coder: GroupCoder::new(0),
            views: self.presence.views.heads.len(),
            packed: Packed::default(),
        };
        packer.put_notes();
        let views = &mut self.presence.views;
        let has_overrun = !packer.put_picks(picks, records, views);
        if packer.end.is_none() && packer.link.received.is_unanswered() {
            packer.turn_over();
        }
        packer.close();
        if packer.link.needs_keep_alive(frame.now) {
            packer.quota.total = 0;
            packer.has_content = packer.open(KEEP_ALIVE_BYTES);
            packer.close();
        }
        let (packed, left) = (packer.packed, packer.quota);
        let state_bits = packed.records.iter().map(|&(_, bits)| bits as usize).sum();
        // A large record may need a whole datagram, which a short budget has only if it saves up.
        let is_starved = state_bits == 0 && (has_overrun || was_crowded_out && allowed.total == 0);
        self.packed = Packed { was_crowded_out: is_starved, ..packed };
        self.schedule.picker.learn(packed.records);
        self.schedule.conclude(views, Self::policy(frame.config), state_bits, has_overrun);
        self.presence.remove_predecessors(frame.world, self.schedule.has_backlog(), frame.now);
        let wanted_more =
            has_overrun || self.schedule.has_backlog() || self.link.channels.has_work();
        self.link.end_burst(frame.now, packed.bytes, wanted_more);
        self.pace.spend(frame.now, packed.bytes, (allowed, left));
    }
}
