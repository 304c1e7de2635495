//! Copies encoded runs into one player's datagrams, and notes what each carries.

use std::time::Duration;

use fearless_simd::dispatch;

use super::presence::Removes;
use super::schedule::size_class;
use super::views::Views;
use super::{Frame, Phase, Session};
use crate::bits::BitWriter;
use crate::cache::Lookahead;
use crate::ids::LaneMask;
use crate::link::inbox::AckWindow;
use crate::link::{Datagrams, Item, LinkEnd, Quota, Stamp};
use crate::server::encode::{Encoder, Pick};
use crate::server::world::Run;
use crate::wire::{self, Basis, Counters, GroupCoder, Header, MAX_GROUP_HEAD_BITS, session_key};

/// A datagram is not started for less.
const MIN_DATAGRAM_BYTES: usize = 64;
/// A keep-alive has room for the longest header and the longest ACK.
const KEEP_ALIVE_BYTES: usize = 224;
/// With more loss, a create is repeated with each change, so that losing one costs only a tick.
const MAX_PRESUMING_LOSS: f64 = 0.03;
/// A create that its own delta overtakes costs its whole packet, so this long a link that has
/// reordered is taken to do so again.
const REORDER_MEMORY: Duration = Duration::from_secs(60);
/// Allows for the frames of both ends, and for jitter.
const SPARE_TICKS: f32 = 4.0;
/// What is first tried of a group leaves this for its head.
const USUAL_GROUP_HEAD_BITS: usize = 32;

/// What one tick sent to one player.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Packed {
    pub bytes: usize,
    pub datagrams: usize,
    pub groups: usize,
    /// Lanes and bits, by [`size_class`].
    pub records: [(u32, u32); 3],
    /// Picked lanes that did not fit.
    pub left_over: u32,
}

/// What a tick may send to one player, and wants to.
pub(super) struct Load<'a, 'b> {
    pub quota: Quota,
    pub picks: &'a [Pick],
    /// What the picks are expected to take.
    pub bits: usize,
    pub encoder: &'a mut Encoder<'b>,
    pub ahead: &'a mut Lookahead,
}

struct Packer<'a> {
    frame: Frame<'a>,
    out: &'a mut Datagrams,
    link: &'a mut LinkEnd,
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
    /// The link is good enough for lanes to become provisional.
    presumes: bool,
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
            frame: Frame { world, config, now, simulated, tuner, .. },
            link,
            out: Datagrams { out, .. },
            ..
        } = self;
        let end = out.bit_len() + bytes * 8;
        let counters = Counters {
            sequence: link.next_sequence(),
            tick: world.tick(),
            millis: simulated.as_millis(),
        };
        let known = link.acknowledged.map(|(sequence, Stamp { tick, simulated })| Counters {
            sequence,
            tick,
            millis: simulated.as_millis(),
        });
        Header { counters, codebook: tuner.current.version(), opening: self.opening }.write(
            out,
            self.key,
            known,
            wire::reorder_ticks(config.tick_rate),
        );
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
        while let Some((remove, item)) = self.removes.pop(room(out, self.quota)) {
            let before = out.byte_len();
            remove.write(out);
            link.carry(item);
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
            let stamp = Stamp { tick: self.frame.world.tick(), simulated: self.frame.simulated };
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
    fn put_messages(&mut self) {
        while self.quota.total > 0 && (self.link.channels.has_work() || self.removes.has_due()) {
            // What is left of a datagram goes to state, unless more messages would fill another.
            let has_room = self.end.is_some_and(|end| end - self.out.out.bit_len() > 48 * 8);
            if has_room || !self.turn_over() {
                return;
            }
        }
    }

    /// Packs the picks in order, and makes due again what does not fit. False if anything did not.
    #[inline(always)]
    fn put_picks(
        &mut self,
        picks: &[Pick],
        encoder: &mut Encoder,
        (views, ahead): (&mut Views, &mut Lookahead),
    ) -> bool {
        encoder.find_runs(picks);
        for (index, pick) in picks.iter().enumerate() {
            ahead.issue(8);
            let left = self.put_pick(pick, encoder.run(index));
            encoder.count_sent(index, pick.lanes & !left);
            if pick.form.heading().basis == Basis::Create {
                self.note_creates(views, pick, pick.lanes & !left);
            }
            if left.any() {
                let rest = &picks[index + 1..];
                views.make_due(pick.view, left);
                rest.iter().for_each(|pick| views.make_due(pick.view, pick.lanes));
                self.packed.left_over =
                    left.count() + rest.iter().map(|pick| u32::from(pick.count)).sum::<u32>();
                return false;
            }
        }
        true
    }

    /// Creates of these lanes of the pick are in a packet.
    #[inline]
    fn note_creates(&self, views: &mut Views, pick: &Pick, lanes: LaneMask) {
        let world = self.frame.world;
        if self.presumes && pick.block.shard().is_active() {
            views.presume(pick.view, lanes & !world.block(pick.block).traits.gated, world.tick());
        }
        views.note_sent_creates(pick.view, lanes);
    }

    /// Returns the lanes that did not fit.
    #[inline(always)]
    fn put_pick(&mut self, pick: &Pick, run: &Run) -> LaneMask {
        let mut lanes = pick.lanes;
        loop {
            if let Some(end) = self.end {
                let (start, out) = (self.out.out.bit_len(), &mut self.out.out);
                let sent = put_group(out, end, &mut self.coder, (pick, lanes), run);
                if sent.any() {
                    let (count, bits) =
                        &mut self.packed.records[size_class(pick.form.heading().basis)];
                    *count += sent.count();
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
#[inline(always)]
fn stretches(run: &Run, mut lanes: LaneMask) -> impl Iterator<Item = (LaneMask, usize)> {
    let others = run.lanes & !lanes;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let before = LaneMask::below(lanes.first()?);
            let stretch = lanes & (others & !before).below_first();
            lanes &= !stretch;
            Some((stretch, (run.lanes & before).count() as usize))
        },
    )
}

/// As many of the lowest `lanes` as have records of `room` bits together.
#[inline(always)]
fn fitting(run: &Run, lanes: LaneMask, mut room: u32) -> LaneMask {
    if run.bounds[run.bounds.len() - 1] <= room {
        return lanes;
    }
    let mut fitting = LaneMask::NONE;
    for (stretch, first) in stretches(run, lanes) {
        let bounds = &run.bounds[first..=first + stretch.count() as usize];
        let bits = bounds[bounds.len() - 1] - bounds[0];
        if bits > room {
            return fitting
                | stretch.lowest(bounds.partition_point(|bound| bound - bounds[0] <= room) - 1);
        }
        (fitting, room) = (fitting | stretch, room - bits);
    }
    fitting
}

/// Writes a group with as many of the lowest `lanes` of a pick as end by bit `end`, and returns them.
#[inline(always)]
fn put_group(
    out: &mut BitWriter,
    end: usize,
    coder: &mut GroupCoder,
    (pick, lanes): (&Pick, LaneMask),
    run: &Run,
) -> LaneMask {
    let start = out.bit_len();
    let room = end.saturating_sub(start + USUAL_GROUP_HEAD_BITS);
    let mut lanes = fitting(run, lanes, room as u32);
    // The size of the group's head is known only once it is written.
    while lanes.any() {
        let mut trial = *coder;
        out.append(
            room + wire::MAX_LANES_BITS + MAX_GROUP_HEAD_BITS,
            #[inline(always)]
            |out| {
                trial.put(out, pick.view, pick.form.heading());
                wire::put_lanes(out, lanes);
                for (stretch, first) in stretches(run, lanes) {
                    let (from, to) =
                        (run.bounds[first], run.bounds[first + stretch.count() as usize]);
                    out.copy(run.bytes, from as usize, (to - from) as usize);
                }
            },
        );
        if out.bit_len() <= end {
            *coder = trial;
            break;
        }
        out.rewind(start);
        lanes &= LaneMask::below(lanes.0.ilog2() as usize);
    }
    lanes
}

impl Session {
    /// Whether a create is likely to arrive in order, and to be acknowledged while deltas can build on it.
    #[inline]
    fn can_presume(&self, Frame { world, config, now, .. }: Frame) -> bool {
        let ticks = self.link.round_trip.estimate().as_secs_f32() * config.tick_rate;
        self.link.reordered.is_none_or(|seen| now > seen + REORDER_MEMORY)
            && self.link.loss <= MAX_PRESUMING_LOSS
            && ticks + SPARE_TICKS <= world.store.history_ticks() as f32
    }

    /// Fills `out`, for a live session.
    #[inline]
    pub(super) fn pack(&mut self, frame: Frame, load: Load, out: &mut Datagrams) -> Packed {
        let (Load { quota: allowed, picks, bits, encoder, ahead }, was_crowded_out) =
            (load, self.was_crowded_out);
        let Some(nonce) = self.nonce else { return Packed::default() };
        // Messages leave state half of a short budget, and all of it if it got nothing last time.
        let for_state = if was_crowded_out && !picks.is_empty() {
            allowed.total
        } else {
            (bits / 8).min(allowed.total / 2)
        };
        out.out.expect((bits / 8).min(allowed.total));
        let presumes = self.can_presume(frame);
        let mut packer = Packer {
            frame,
            out,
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
            presumes,
            coder: GroupCoder::new(0),
            views: self.presence.views.len(),
            packed: Packed::default(),
        };
        packer.put_messages();
        let views = &mut self.presence.views;
        let has_overrun = !picks.is_empty()
            && !dispatch!(encoder.simd(), _ => packer.put_picks(picks, encoder, (views, ahead)));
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
        let has_no_state = packed.groups == 0;
        // A large record may need a whole datagram, which a short budget has only if it saves up.
        self.was_crowded_out =
            has_no_state && (has_overrun || was_crowded_out && allowed.total == 0);
        self.schedule.conclude(
            views,
            (Self::policy(frame.config), picks),
            packed.records,
            has_overrun,
        );
        self.presence.remove_predecessors(frame.world, self.schedule.has_backlog(), frame.now);
        let wanted_more =
            has_overrun || self.schedule.has_backlog() || self.link.channels.has_work();
        self.link.end_burst(frame.now, packed.bytes, wanted_more);
        self.pace.spend(frame.now, packed.bytes, (allowed, left));
        packed
    }
}
