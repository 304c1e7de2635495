//! Players come and go.

use super::feed::edges::Order;
use super::player::schedule::Bandwidth;
use super::player::{Phase, Session};
use super::{Config, Inbox, PlayerOptions, Server, ServerEvent, config};
use crate::error::{DisconnectReason, Error};
use crate::ids::{PlayerId, fingerprint};
use crate::link::CLOSING_TIME;
use crate::schema::Schema;
use crate::wire::Close;

impl Server {
    /// Starts a session. Give the inbox the datagrams of one new `Client`.
    ///
    /// The player can be given objects, viewpoints and messages at once; they flow when the
    /// handshake is done.
    pub fn connect(&mut self, options: PlayerOptions) -> Result<(PlayerId, Inbox), Error> {
        let player = self.admit(options, Phase::Greeting { has_echo: false })?;
        Ok((player, Inbox(self.sessions[player.slot() as usize].mailbox.clone())))
    }

    /// Has a mirror's next client told this id.
    #[cfg(feature = "schema-file")]
    pub(crate) fn welcome_as(&mut self, player: PlayerId) {
        self.welcomed_as = Some(player);
    }

    pub(super) fn admit(
        &mut self,
        options: PlayerOptions,
        phase: Phase,
    ) -> Result<PlayerId, Error> {
        let welcomed_as = self.welcomed_as.take();
        config::check_datagram(options.bandwidth.datagram_bytes, self.min_datagram_bytes)?;
        Error::check_limit("players", self.player_count + 1, self.config.max_players)?;
        let player = match self.vacant.pop_first() {
            Some((_, last)) => PlayerId::new(last.slot(), last.generation() + 1),
            None => {
                Error::check_limit(
                    "sessions, with those that are closing",
                    self.sessions.len() + 1,
                    2 * self.config.max_players + 64,
                )?;
                PlayerId::new(self.sessions.len() as u32, self.first_generation)
            }
        };
        let id = fingerprint([self.config.seed, player.to_bits().get()]);
        let mut session =
            Session::new((player, id), phase, options.bandwidth, &self.world, &self.config);
        let edge = session.remote().map(|remote| remote.edge);
        if edge.is_none() {
            session.welcome(welcomed_as.unwrap_or(player), &self.world, &self.config);
        }
        match self.sessions.get_mut(player.slot() as usize) {
            Some(slot) => *slot = session,
            None => self.sessions.push(session),
        }
        self.costs.resize(self.sessions.len(), Session::LEAST_COST);
        self.world.viewers.add(player, options.world);
        self.world.viewers[player.slot()].edge = edge.unwrap_or(0);
        self.feed.iter_mut().for_each(|feed| feed.note_join(player));
        self.player_count += 1;
        Ok(player)
    }

    /// Starts again with an empty world. The sessions end, and no later player gets one of their ids.
    #[cfg_attr(not(feature = "schema-file"), expect(dead_code, reason = "only mirrors restart"))]
    pub(crate) fn restart(&mut self, schema: Schema, config: Config) -> Result<(), Error> {
        let new = Self::resume(schema, config)?;
        for player in Vec::from_iter(self.players()) {
            self.disconnect(player, "the world has started again")?;
        }
        let Self { sessions, costs, vacant, events, now, last_tick, world, .. } =
            std::mem::replace(self, new);
        (self.sessions, self.costs, self.vacant, self.events) = (sessions, costs, vacant, events);
        (self.now, self.last_tick, self.world.viewers) = (now, last_tick, world.viewers);
        Ok(())
    }

    /// Ends a session. The client is told `reason`, if the outbox is sent for a little longer.
    pub fn disconnect(&mut self, player: PlayerId, reason: &str) -> Result<(), Error> {
        self.disconnect_with(
            player,
            DisconnectReason::ClosedByServer(Close::shorten(reason).into()),
        )
    }

    /// Ends a session for a reason that a transport has found.
    pub fn disconnect_with(
        &mut self,
        player: PlayerId,
        reason: DisconnectReason,
    ) -> Result<(), Error> {
        self.session(player)?;
        self.end_session(player, reason);
        Ok(())
    }

    pub(super) fn end_session(&mut self, player: PlayerId, reason: DisconnectReason) {
        self.order_for(player, Order::Disconnect { player, reason: reason.clone() });
        let session = &mut self.sessions[player.slot() as usize];
        if !session.is_live() {
            return;
        }
        session.calls.holds.keys().for_each(|&slot| self.holders.release(slot));
        session.close(Phase::Closing { reason: reason.clone(), until: self.now + CLOSING_TIME });
        self.world.remove_viewer(player);
        self.unreliable_calls.forget(player);
        self.player_count -= 1;
        self.events.push_back(ServerEvent::Disconnected { player, reason });
    }

    /// The players who are connected, or still in their handshake.
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.sessions.iter().filter(|session| session.is_live()).map(|session| session.player)
    }

    /// What the player may be sent.
    pub fn bandwidth(&self, player: PlayerId) -> Option<Bandwidth> {
        self.session(player).ok().map(|session| session.pace.bandwidth)
    }

    /// Changes what the player may be sent, from the next tick on.
    pub fn set_bandwidth(&mut self, player: PlayerId, bandwidth: Bandwidth) -> Result<(), Error> {
        config::check_datagram(bandwidth.datagram_bytes, self.min_datagram_bytes)?;
        self.session_mut(player)?.pace.bandwidth = bandwidth;
        self.order_for(player, Order::Limit { player, bandwidth });
        Ok(())
    }

    /// For a transport: the longest datagram that the player's path carries, and the bytes that it
    /// can take in each tick from now on. The player's own [`Bandwidth`] holds as well.
    pub fn set_path_limits(
        &mut self,
        player: PlayerId,
        datagram_bytes: usize,
        bytes_per_tick: usize,
    ) -> Result<(), Error> {
        config::check_datagram(
            datagram_bytes.min(crate::limits::MAX_DATAGRAM_BYTES),
            self.min_datagram_bytes,
        )?;
        self.session_mut(player)?.pace.path = Some((datagram_bytes, bytes_per_tick));
        Ok(())
    }

    #[inline]
    pub(super) fn session(&self, player: PlayerId) -> Result<&Session, Error> {
        match self.sessions.get(player.slot() as usize) {
            Some(session) if session.player == player && session.is_live() => Ok(session),
            _ => Err(Error::NoSuchPlayer(player)),
        }
    }

    pub(super) fn session_mut(&mut self, player: PlayerId) -> Result<&mut Session, Error> {
        self.session(player)?;
        Ok(&mut self.sessions[player.slot() as usize])
    }
}
