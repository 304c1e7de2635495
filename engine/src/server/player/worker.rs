//! One thread's part of the pass by player.

use std::sync::Arc;

use crossbeam::utils::CachePadded;

use super::pack::{Load, Packed};
use super::{Frame, Phase, Session, SessionEvent};
use crate::cache::Lookahead;
use crate::error::DisconnectReason;
use crate::ids::{PlayerId, Slot, ViewId};
use crate::link::Datagrams;
use crate::link::inbox::{Mailbox, Sequence};
use crate::server::batch::Cost;
use crate::server::encode::{Encoder, LargeCache, Pick, Sampler, Source, WriteContext};
use crate::server::stats::Laps;
use crate::server::world::BlockId;
use crate::server::{ServerEvent, TickStats};
use crate::wire::Close;

/// A player's memory is prefetched over this many turns before its own.
const STAGES: usize = 3;

/// What one batch of players has for the server. Batches are read in order, so the game hears the
/// same on any number of threads.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Report {
    pub(in crate::server) events: Vec<(PlayerId, SessionEvent)>,
    /// What those events hold beyond their own size.
    pub event_bytes: usize,
    /// The slots that a player has stopped holding.
    pub released: Vec<Slot>,
    /// The sessions that have finished closing.
    pub vacated: Vec<PlayerId>,
    pub samples: Vec<Pick>,
    /// The players who had picks.
    pub served_players: usize,
    pub stats: TickStats,
    /// Scratch space.
    pub(super) datagram: Vec<u8>,
}

impl Report {
    pub(super) fn tell(&mut self, player: PlayerId, event: ServerEvent) {
        self.events.push((player, SessionEvent::ForGame(event)));
    }

    pub(super) fn end(&mut self, player: PlayerId, reason: DisconnectReason) {
        self.events.push((player, SessionEvent::Ended(reason)));
    }

    #[inline]
    fn count(&mut self, packed: &Packed, datagrams: &Datagrams) {
        let TickStats { creates, absolutes, deltas, left_over, .. } = &mut self.stats;
        for (total, (count, _)) in [creates, absolutes, deltas].into_iter().zip(packed.records) {
            *total += u64::from(count);
        }
        *left_over += u64::from(packed.left_over);
        self.stats.datagrams += datagrams.len() as u64;
        self.stats.bytes += datagrams.byte_len() as u64;
    }
}

/// What one thread keeps from tick to tick.
#[derive(Default)]
pub(crate) struct Worker {
    pub context: WriteContext,
    pub large: LargeCache,
    /// Scratch space.
    picks: Vec<Pick>,
    listed: [Vec<(ViewId, BlockId)>; 2],
}

/// A worker during one tick.
pub(crate) struct Shift<'a> {
    frame: Frame<'a>,
    sampler: Sampler,
    /// Memory that a burst left behind is given back in this tick.
    trims: bool,
    /// The tick sends nothing.
    is_muted: bool,
    encoder: Encoder<'a>,
    /// The memory of the next players.
    ahead: Lookahead,
    large: &'a mut LargeCache,
    picks: &'a mut Vec<Pick>,
    /// The views with events, of this player and of the next.
    listed: &'a mut [Vec<(ViewId, BlockId)>; 2],
}

impl Worker {
    pub(in crate::server) fn begin<'a>(
        worker: &'a mut CachePadded<Self>,
        (frame, source, sampler): (Frame<'a>, Source<'a>, Sampler),
        (trims, is_muted): (bool, bool),
    ) -> Shift<'a> {
        let Self { context, large, picks, listed } = &mut **worker;
        // Which players a worker gets differs from tick to tick, so it keeps room for more.
        picks.reserve(256);
        listed.iter_mut().for_each(|listed| listed.reserve(256));
        Shift {
            frame,
            sampler,
            trims,
            is_muted,
            encoder: context.encoder(source, trims),
            ahead: Lookahead::default(),
            large,
            picks,
            listed,
        }
    }
}

impl Shift<'_> {
    /// Fills the outbox's slots of one batch of players, and notes what each will cost next time.
    pub(in crate::server) fn serve(
        &mut self,
        sessions: &mut [Session],
        (slots, costs): (&mut [(Option<PlayerId>, Datagrams)], &mut [Cost]),
        report: &mut Report,
    ) {
        for turn in 0..sessions.len() + STAGES {
            self.listed.swap(0, 1);
            self.look_ahead((sessions, slots), turn);
            let Some(index) = turn.checked_sub(STAGES) else {
                self.ahead.issue(Lookahead::DEPTH);
                self.ahead.finish();
                continue;
            };
            let (session, (player, out)) = (&mut sessions[index], &mut slots[index]);
            *player = Some(session.player);
            // One player in each batch tells how the pass divides between selecting and packing.
            let laps =
                Laps::start(self.frame.config.stopwatch.filter(|_| index == costs.len() / 2));
            let packed = self.serve_one(session, out, report, laps);
            self.ahead.finish();
            report.count(&packed, out);
            costs[index] = session.cost(&packed);
        }
        report.stats.records_encoded += self.encoder.take_record_count();
    }

    /// Lists the memory of the players whose turn is near. Each stage says where the next one's is.
    #[inline]
    fn look_ahead(
        &mut self,
        (sessions, slots): (&[Session], &[(Option<PlayerId>, Datagrams)]),
        turn: usize,
    ) {
        let (ahead, world) = (&mut self.ahead, self.frame.world);
        let behind = |stages| {
            sessions.get(turn.wrapping_sub(stages)).zip(slots.get(turn.wrapping_sub(stages)))
        };
        if let Some((next, (_, out))) = behind(2) {
            next.presence.list_views(world, &mut self.listed[1], ahead);
            next.link.look_ahead_to_sending(ahead);
            out.look_ahead(ahead);
        }
        if let Some((later, _)) = behind(1) {
            later.presence.views.look_ahead(ahead);
            ahead.add(&world.viewers[later.player.slot()]);
            ahead.add(&later.mailbox.acks);
        }
        if let Some((last, slot)) = behind(0) {
            ahead.add(last);
            ahead.add(slot);
        }
    }

    /// Scope, picks and packing, in one visit.
    #[inline]
    fn serve_one(
        &mut self,
        session: &mut Session,
        out: &mut Datagrams,
        report: &mut Report,
        mut laps: Laps,
    ) -> Packed {
        let frame = self.frame;
        out.clear();
        if self.trims {
            out.fit();
            session.link.fit();
            session.presence.removes.fit();
            session.presence.views.fit();
        }
        if !session.is_served_here() {
            session.end_input_tick(frame);
            session.repeat_goodbye(frame, out, report);
            return Packed::default();
        }
        self.picks.clear();
        self.ahead.issue(Lookahead::DEPTH);
        session.update(frame, &mut self.listed[0], report);
        if self.is_muted {
            return Packed::default();
        }
        self.ahead.issue(Lookahead::DEPTH);
        let (quota, bits) = session.select(frame, self.picks);
        if session.presence.has_waiting_transfers() {
            session.presence.start_transfers(
                frame.world,
                self.large,
                &mut session.link.channels,
                frame.now,
            );
        }
        report.stats.select += laps.lap();
        self.sampler.sample(session.player.slot(), self.picks, &mut report.samples);
        report.served_players += usize::from(!self.picks.is_empty());
        let packed = session.pack(
            frame,
            Load {
                quota,
                picks: self.picks,
                bits,
                encoder: &mut self.encoder,
                ahead: &mut self.ahead,
            },
            out,
        );
        report.stats.pack += laps.lap();
        packed
    }
}

impl Session {
    /// A tick of a session that has ended.
    fn repeat_goodbye(&mut self, frame: Frame, out: &mut Datagrams, report: &mut Report) {
        let Phase::Closing { reason, until } = &self.phase else { return };
        if let Some(nonce) = self.nonce {
            Close { token: nonce, reason: reason.clone() }.write(&mut out.out);
            out.finish();
        }
        if frame.now >= *until {
            self.phase = Phase::Vacant;
            self.mailbox.close();
            // The slot may stay vacant for long, so it lets go of the inbox's memory.
            self.mailbox = Arc::new(Mailbox::new(0, Sequence(0), 1, size_of::<u64>()));
            report.vacated.push(self.player);
        }
    }
}
