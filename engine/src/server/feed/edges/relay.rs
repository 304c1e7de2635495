//! On an edge: carries out the origin's orders, and tells it what the players do.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::gateway::{Gateway, Knock};
use super::messages::{Notice, Order, Status, Up, call_weight, weight};
use super::stream::Stream;
use crate::error::{DisconnectReason, Error};
use crate::ids::{PlayerId, Time};
use crate::limits::{MAX_EDGE_JOINS, MAX_EDGE_QUEUE_BYTES};
use crate::link::{Channel, Delivery, OutgoingMessage};
use crate::server::feed::format::{Call, Fault};
use crate::server::feed::mirror::Mirroring;
use crate::server::{PlayerOptions, Recipients, Server, ServerEvent};
use crate::wire::ControlMessage;

const JOIN_PATIENCE: Duration = Duration::from_secs(10);
const LAST_WORDS: Duration = Duration::from_secs(1);
/// With more than this queued for the origin, players' events wait, and in turn their traffic does.
const MAX_BACKLOG: usize = MAX_EDGE_QUEUE_BYTES / 16;
/// Each player's link is reported in one of this many messages.
const STATUS_PERIOD: u32 = 8;

struct Seat {
    /// Its id on the origin.
    player: PlayerId,
    /// The weight of the reliable messages and calls that were ordered for it.
    taken: u64,
    /// What its client was last told.
    lead: u16,
}

pub(super) struct Relay<R> {
    /// By ticket, with when they came.
    requests: BTreeMap<u64, (R, Time)>,
    next_ticket: u64,
    /// By their ids here.
    seats: FxHashMap<PlayerId, Seat>,
    /// Those who are to be disconnected once their queue is empty, or at that time.
    leaving: Vec<(PlayerId, DisconnectReason, Time)>,
    turn: u32,
}

impl<R> Relay<R> {
    pub fn new() -> Self {
        Self {
            requests: BTreeMap::new(),
            next_ticket: 0,
            seats: FxHashMap::default(),
            leaving: Vec::new(),
            turn: 0,
        }
    }

    /// Refuses those who wait, and forgets the players.
    pub fn end(&mut self, gateway: &mut impl Gateway<Request = R>, reason: &str) {
        std::mem::take(&mut self.requests)
            .into_values()
            .for_each(|(own, _)| gateway.refuse(own, reason));
        self.seats.clear();
        self.leaving.clear();
    }

    /// `age` is the time since the tick in which it was given, if that was passed over.
    pub fn carry_out(
        &mut self,
        (gateway, mirror): (&mut impl Gateway<Request = R>, &mut Mirroring),
        (order, age): (Order, Duration),
        stream: &mut Stream,
    ) -> Result<(), Fault> {
        let (server, is_late) = (gateway.server(), !age.is_zero());
        let seat_of = |server: &Server, player| mirror.seat_of(&server.world, player);
        match order {
            Order::Admit { ticket, player, bandwidth } => {
                server.welcomed_as = Some(player);
                let options = PlayerOptions { bandwidth, ..PlayerOptions::default() };
                let request = self.requests.remove(&ticket).map(|own| own.0);
                let request =
                    request.ok_or_else(|| Error::invalid("the origin's answer came too late"));
                let accepted = request.and_then(|request| gateway.accept(request, options));
                gateway.server().welcomed_as = None;
                match accepted {
                    Ok(seat) => {
                        self.seats.insert(seat, Seat { player, taken: 0, lead: 0 });
                        mirror.seat(gateway.server(), player, seat)?;
                    }
                    Err(cause) => {
                        let reason = DisconnectReason::ClosedByServer(format!(
                            "its edge has refused it: {cause}"
                        ));
                        stream.push(&Notice::Left { player, reason });
                    }
                }
            }
            Order::Refuse { ticket, reason } => self
                .requests
                .remove(&ticket)
                .into_iter()
                .for_each(|own| gateway.refuse(own.0, &reason)),
            Order::Disconnect { player, reason } => {
                match seat_of(server, player) {
                    // What was sent before it is as late, and gets the time that it would have had.
                    Some(seat) if is_late => {
                        self.leaving.push((seat, reason, server.now + LAST_WORDS))
                    }
                    Some(seat) => server.end_session(seat, reason),
                    None => {}
                }
            }
            Order::Message { player, bytes, is_reliable, life } => {
                let Some(seat) = seat_of(server, player).filter(|_| is_reliable || !is_late) else {
                    return Ok(());
                };
                self.charge(seat, if is_reliable { weight(bytes.len()) } else { 0 });
                let life = life.map(|life| life.saturating_sub(age));
                if is_late && life == Some(Duration::ZERO) {
                    return Ok(());
                }
                let delivery = if is_reliable { Delivery::RELIABLE } else { Delivery::UNRELIABLE };
                if server
                    .send(seat, &bytes, life.map_or(delivery, |life| delivery.expiring_after(life)))
                    .is_err()
                {
                    server.end_session(seat, DisconnectReason::QueueOverflow);
                }
            }
            Order::Call { call, is_for_owner, players } => {
                for player in players {
                    let Some(seat) = seat_of(server, player) else { continue };
                    self.charge(seat, call_weight(&call));
                    // In its own tick the origin would withdraw it too. Later, it may have been due.
                    let is_withdrawn = !server.is_in_scope(seat, call.object)
                        || is_for_owner && server.owner(call.object) != Some(seat);
                    match is_for_owner {
                        _ if is_late && is_withdrawn || !mirror.has(server, call.object) => {
                            server.end_session(seat, DisconnectReason::TooFarBehind)
                        }
                        _ if is_withdrawn => {}
                        false => Mirroring::make_call(server, &call, Recipients::Player(seat))?,
                        true => Mirroring::make_call(server, &call, Recipients::Owner)?,
                    }
                }
            }
            Order::Sync { player } => {
                seat_of(server, player).map_or(Ok(()), |seat| server.request_sync(seat))?
            }
            Order::Limit { player, bandwidth } => seat_of(server, player)
                .map_or(Ok(()), |seat| server.set_bandwidth(seat, bandwidth))?,
        }
        Ok(())
    }

    fn charge(&mut self, seat: PlayerId, weight: u64) {
        self.seats.get_mut(&seat).into_iter().for_each(|seat| seat.taken += weight);
    }

    /// Tells the clients how much earlier their inputs must be.
    pub fn tell_lead(&mut self, server: &mut Server, lead: u16) {
        let now = server.now;
        for (&id, seat) in self.seats.iter_mut().filter(|(_, seat)| seat.lead != lead) {
            let Ok(session) = server.session_mut(id) else { continue };
            seat.lead = lead;
            let outgoing = OutgoingMessage::new(ControlMessage::Detour { ticks: lead }.head());
            session.link.channels.force(Channel::Control, now, outgoing);
        }
    }

    pub fn take_joins(
        &mut self,
        gateway: &mut impl Gateway<Request = R>,
        stream: &mut Stream,
        now: Time,
    ) {
        while let Some(oldest) =
            self.requests.first_entry().filter(|own| now > own.get().1 + JOIN_PATIENCE)
        {
            gateway.refuse(oldest.remove().0, "the origin did not answer");
        }
        while let Some(Knock { request, token, address }) = gateway.poll_join() {
            if self.requests.len() >= MAX_EDGE_JOINS || stream.queued_bytes() > MAX_BACKLOG {
                gateway.refuse(request, "too many are waiting to join");
                continue;
            }
            stream.push(&Notice::Join {
                ticket: self.next_ticket,
                token,
                address: address.to_string(),
            });
            self.requests.insert(self.next_ticket, (request, now));
            self.next_ticket += 1;
        }
    }

    /// What the players have done since the last call.
    pub fn report(
        &mut self,
        (server, mirror): (&mut Server, &mut Mirroring),
        stream: &mut Stream,
        up: &mut Up,
    ) {
        let is_done = |&mut (seat, _, until): &mut (_, _, _)| {
            server.now >= until
                || !server.session(seat).is_ok_and(|own| own.link.channels.queued_bytes() > 0)
        };
        for (seat, reason, _) in Vec::from_iter(self.leaving.extract_if(.., is_done)) {
            _ = server.disconnect_with(seat, reason);
        }
        let inputs = server.relayed_inputs.drain(..);
        up.inputs
            .extend(inputs.filter_map(|(seat, runs)| Some((self.seats.get(&seat)?.player, runs))));
        while stream.queued_bytes() <= MAX_BACKLOG
            && let Some(event) = server.poll_event()
        {
            self.notice_of(event, mirror).into_iter().for_each(|notice| stream.push(&notice));
        }
        self.turn = (self.turn + 1) % STATUS_PERIOD;
        for (&id, seat) in
            self.seats.iter().filter(|(id, _)| id.slot() % STATUS_PERIOD == self.turn)
        {
            up.statuses.extend(server.session(id).ok().map(|session| Status {
                player: seat.player,
                round_trip: session.link.round_trip.measured(),
                loss: session.link.loss,
                drained: seat.taken.saturating_sub(session.link.channels.queued_bytes() as u64),
            }));
        }
    }

    fn notice_of(&mut self, event: ServerEvent, mirror: &mut Mirroring) -> Option<Notice> {
        let known = |seat: PlayerId| self.seats.get(&seat).map(|seat| seat.player);
        Some(match event {
            ServerEvent::Connected { player } => Notice::Connected { player: known(player)? },
            ServerEvent::Synced { player } => Notice::Synced { player: known(player)? },
            ServerEvent::Message { player, bytes, reliable } => {
                Notice::Message { player: known(player)?, bytes, reliable }
            }
            ServerEvent::Call { player, call } => {
                Notice::Call { player: known(player)?, tick: call.tick, call: Call::from(call) }
            }
            ServerEvent::AuthorityRequested { player, object } => {
                Notice::Request { player: known(player)?, object }
            }
            ServerEvent::Disconnected { player, reason } => {
                let player = self.seats.remove(&player)?.player;
                mirror.unseat(player);
                Notice::Left { player, reason }
            }
            _ => return None,
        })
    }
}
