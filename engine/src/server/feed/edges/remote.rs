//! On an origin: the players whom an edge serves.

use std::time::Duration;

use super::messages::{Notice, Order, Status, call_weight, weight};
use crate::error::{DisconnectReason, Error};
use crate::ids::{ObjectId, PlayerId};
use crate::limits::MAX_EDGE_QUEUE_BYTES;
use crate::link::Delivery;
use crate::schema::{Caller, Invocation};
use crate::server::feed::format::Call;
use crate::server::player::{Frame, Remote};
use crate::server::{Server, ServerEvent};

/// With more than this queued for an edge, unreliable messages are dropped.
const MAX_UNRELIABLE_BACKLOG: usize = MAX_EDGE_QUEUE_BYTES / 32;

impl Server {
    pub(in crate::server) fn remote(&self, player: PlayerId) -> Option<&Remote> {
        self.session(player).ok()?.remote()
    }

    fn remote_at(&mut self, edge: u16, player: PlayerId) -> Option<&mut Remote> {
        self.session_mut(player).ok()?.remote_mut().filter(|remote| remote.edge == edge)
    }

    pub(super) fn order(&mut self, edge: u16, order: Order) {
        let tick = self.world.tick();
        if let Some(link) = self.edges().and_then(|edges| edges.link(edge)) {
            link.stream.push(&(tick, order));
        }
    }

    /// Does nothing for a player who is served here.
    pub(in crate::server) fn order_for(&mut self, player: PlayerId, order: Order) {
        let Some(edge) = self.remote(player).map(|remote| remote.edge) else { return };
        if let (Order::Disconnect { .. }, Some(link)) =
            (&order, self.edges().and_then(|own| own.link(edge)))
        {
            link.players.remove(&player);
        }
        self.order(edge, order);
    }

    pub(in crate::server) fn can_send_remotely(&self, remote: &Remote, weight: u64) -> bool {
        remote.queue_bytes() + weight <= self.config.queue_bytes as u64
    }

    fn charge(&mut self, player: PlayerId, weight: u64) -> Result<u16, Error> {
        let remote = self.remote(player).ok_or(Error::NoSuchPlayer(player))?;
        let edge = self
            .can_send_remotely(remote, weight)
            .then_some(remote.edge)
            .ok_or(Error::QueueFull)?;
        self.remote_at(edge, player).into_iter().for_each(|remote| remote.sent += weight);
        Ok(edge)
    }

    pub(in crate::server) fn send_remotely(
        &mut self,
        (edge, player): (u16, PlayerId),
        bytes: &[u8],
        delivery: Delivery,
    ) -> Result<(), Error> {
        let (is_reliable, life) = delivery.check(bytes.len())?;
        let link = self.edges().and_then(|edges| edges.link(edge));
        let is_backed_up =
            link.is_some_and(|link| link.stream.queued_bytes() > MAX_UNRELIABLE_BACKLOG);
        if is_reliable {
            self.charge(player, weight(bytes.len()))?;
        } else if is_backed_up {
            self.sessions[player.slot() as usize].link.channels.dropped_messages += 1;
            return Ok(());
        }
        self.order(edge, Order::Message { player, bytes: bytes.to_vec(), is_reliable, life });
        Ok(())
    }

    /// Has their edges make a reliable call for those of `players` who have one.
    pub(in crate::server) fn call_remotely(
        &mut self,
        call: &Invocation,
        players: &[PlayerId],
        (is_multicast, is_for_owner): (bool, bool),
    ) -> Result<(), Error> {
        let (call, mut by_edge) = (Call::from(call.clone()), Vec::new());
        for &player in players {
            match self.charge(player, call_weight(&call)) {
                Ok(edge) => by_edge.push((edge, player)),
                Err(Error::QueueFull) if is_multicast => {
                    self.end_session(player, DisconnectReason::QueueOverflow)
                }
                Err(Error::QueueFull) => return Err(Error::QueueFull),
                Err(_) => {}
            }
        }
        by_edge.sort_unstable();
        for own in by_edge.chunk_by(|a, b| a.0 == b.0) {
            let (edge, players) = (own[0].0, own.iter().map(|own| own.1).collect());
            self.edges()
                .and_then(|edges| edges.link(edge))
                .into_iter()
                .for_each(|own| own.called.push(call.object));
            self.order(edge, Order::Call { call: call.clone(), is_for_owner, players });
        }
        Ok(())
    }

    pub(super) fn take_notice(&mut self, edge: u16, notice: Notice) {
        let (player, event) = match notice {
            Notice::Join { .. } => return,
            Notice::Left { player, reason } => {
                if self.remote_at(edge, player).is_some() {
                    self.end_session(player, reason);
                }
                return;
            }
            Notice::Connected { player } => (player, Some(ServerEvent::Connected { player })),
            Notice::Synced { player } => (player, Some(ServerEvent::Synced { player })),
            Notice::Message { player, bytes, reliable } => {
                self.event_bytes += bytes.len();
                (player, Some(ServerEvent::Message { player, bytes, reliable }))
            }
            Notice::Request { player, object } => (
                player,
                self.contains(object).then_some(ServerEvent::AuthorityRequested { player, object }),
            ),
            Notice::Call { player, call, tick } => {
                self.event_bytes += call_weight(&call) as usize;
                let is_allowed = self.may_call(player, &call);
                let Call { object, type_index, id, words, long } = call;
                let call = Invocation { object, id, tick, type_index, words, long };
                (player, is_allowed.then_some(ServerEvent::Call { player, call }))
            }
        };
        if self.remote_at(edge, player).is_some() {
            self.sessions[player.slot() as usize].refused += u64::from(event.is_none());
            self.events.extend(event);
        }
    }

    /// The edge has checked it, against a world that was a little older.
    fn may_call(&self, player: PlayerId, call: &Call) -> bool {
        let is_of_type = |object: ObjectId| {
            self.world.store.find(object).is_ok_and(|own| own.type_index == call.type_index)
        };
        is_of_type(call.object)
            && match call.layout(self.world.store.layout()).map(|layout| layout.caller) {
                Ok(Caller::AnyPlayer) => true,
                Ok(Caller::Owner) => self.owner(call.object) == Some(player),
                _ => false,
            }
    }

    pub(super) fn take_status(
        &mut self,
        edge: u16,
        Status { player, round_trip, loss, drained }: Status,
    ) {
        let lead = self.edges().and_then(|edges| edges.link(edge)).map_or(0, |link| link.lead);
        let detour = Duration::from_secs_f32(f32::from(lead) / self.config.tick_rate);
        if let Some(remote) = self.remote_at(edge, player) {
            (remote.round_trip, remote.loss) = (round_trip.map(|own| own + detour), loss);
            remote.drained = drained;
        }
    }

    pub(super) fn take_inputs(&mut self, edge: u16, player: PlayerId, runs: &[u8]) {
        if self.remote_at(edge, player).is_some() {
            let Self { world, config, tuner, unreliable_calls, now, simulated, sessions, .. } =
                self;
            let frame =
                Frame { world, config, tuner, unreliable_calls, now: *now, simulated: *simulated };
            let session = &mut sessions[player.slot() as usize];
            session.refused += u64::from(session.file_inputs(frame, runs).is_err());
        }
    }
}
