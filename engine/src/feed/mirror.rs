//! A server that applies a feed in the place of a game's writes.

use std::fmt;
use std::ops::Deref;

use super::{FeedError, FeedHeader};
use crate::error::Error;
use crate::ids::{ObjectId, PlayerId, Tick, Time, WorldId};
use crate::limits::DEFAULT_MIRROR_BYTES;
use crate::server::feed::mirror::{Mirroring, Rest};
use crate::server::feed::{Fault, PacketHead, Tally};
use crate::server::world::Viewpoint;
use crate::server::{Config, Inbox, Outbox, PlayerOptions, Server};

/// A server that applies a feed in the place of a game's writes, with the same ids and values. It needs
/// no code of the game, and dereferences to the server for reading.
///
/// It can have players of its own: a frame is then [`ingest`](Self::ingest), [`apply`](Self::apply)
/// and [`tick`](Self::tick). What they send is dropped.
pub struct Mirror {
    server: Server,
    state: Mirroring,
    /// That of the last packet, from the first round of key frames on.
    last: Option<PacketHead>,
    /// What is left to do of it.
    rest: Option<Rest>,
    /// That round has ended.
    is_whole: bool,
    /// A packet was applied in part.
    is_broken: bool,
}

impl Mirror {
    /// An empty mirror. It takes the tick rate and the grid from the header.
    pub fn new(header: &FeedHeader, config: Config) -> Result<Self, Error> {
        Self::with_limit(header, config, DEFAULT_MIRROR_BYTES)
    }

    /// Like [`Self::new`], for a feed that may take about `max_bytes` of memory and not 2 GiB.
    pub fn with_limit(
        header: &FeedHeader,
        config: Config,
        max_bytes: usize,
    ) -> Result<Self, Error> {
        let mut server = Server::resume(header.schema().clone(), header.configure(config))?;
        let state = Mirroring::new(&mut server, max_bytes);
        Ok(Self { server, state, last: None, rest: None, is_whole: false, is_broken: false })
    }

    /// Applies what `Server::feed` gave for one tick. It passes over those before the first round of
    /// key frames, and from then on needs every one.
    pub fn apply(&mut self, packet: &[u8]) -> Result<(), FeedError> {
        self.play(packet, true)
    }

    pub(super) fn play(&mut self, packet: &[u8], has_calls: bool) -> Result<(), FeedError> {
        let head = self.check(packet)?;
        match self.last {
            None if !head.starts_round => return Ok(()),
            None => {
                let config = Config { first_tick: head.tick, ..self.server.config().clone() };
                let restarted = self.server.restart(self.server.schema().clone(), config);
                restarted.map_err(|_| FeedError::Damaged(head.tick))?;
                self.state = Mirroring::new(&mut self.server, self.state.max_bytes);
            }
            Some(last) if self.server.current_tick() == last.tick => {
                self.server.skip_tick(last.simulated)
            }
            Some(_) => {}
        }
        self.skim_checked(head, packet)?;
        self.catch_up()?;
        self.end_packet(has_calls)
    }

    /// Applies a packet without a tick of the server. [`Self::catch_up`] and [`Self::end_packet`] must follow
    /// the last.
    pub(super) fn skim(&mut self, packet: &[u8]) -> Result<(), FeedError> {
        let head = self.check(packet)?;
        self.end_packet(false)?;
        self.skim_checked(head, packet)
    }

    fn skim_checked(&mut self, head: PacketHead, packet: &[u8]) -> Result<(), FeedError> {
        let Self { server, state, is_whole, .. } = self;
        let applied = state.apply(
            server,
            Mirroring::frames_of(&packet[PacketHead::BYTES..]),
            (*is_whole, &[]),
        );
        if head.ends_round && !std::mem::replace(is_whole, true) {
            state.free_strays(server, Tick(u64::MAX));
        }
        self.last = Some(head);
        self.rest = Some(self.judge(applied)?);
        Ok(())
    }

    pub(super) fn catch_up(&mut self) -> Result<(), FeedError> {
        let written = self.state.write_movers(&mut self.server);
        self.judge(written)
    }

    /// Makes the last packet's calls or drops them, and despawns the objects that waited for that.
    pub(super) fn end_packet(&mut self, has_calls: bool) -> Result<(), FeedError> {
        let (Some(rest), Self { server, state, .. }) = (self.rest.take(), &mut *self) else {
            return Ok(());
        };
        let called = if has_calls { state.make_calls(server, &rest, true) } else { Ok(()) };
        let ended = called.and_then(|()| state.finish(server, rest));
        self.judge(ended)
    }

    fn judge<T>(&mut self, result: Result<T, Fault>) -> Result<T, FeedError> {
        self.is_broken |= result.is_err();
        result.map_err(|fault| {
            FeedError::of(fault, self.last.unwrap_or_default().tick, self.state.max_bytes)
        })
    }

    fn check(&self, packet: &[u8]) -> Result<PacketHead, FeedError> {
        let expected = self.last.map(|last| Tick(last.tick.0.saturating_add(1)));
        let head =
            PacketHead::read(packet).ok_or(FeedError::Damaged(expected.unwrap_or_default()))?;
        match expected {
            _ if self.is_broken || !head.is_head_of(&packet[PacketHead::BYTES..]) => {
                Err(FeedError::Damaged(head.tick))
            }
            Some(expected) if head.tick != expected => {
                Err(FeedError::Gap { expected, found: head.tick })
            }
            _ => Ok(head),
        }
    }

    /// The tick that it has the whole world of. `None` until a round of key frames has ended.
    pub fn applied_tick(&self) -> Option<Tick> {
        self.last.filter(|_| self.is_whole && !self.is_broken).map(|last| last.tick)
    }

    /// The origin's players.
    pub fn origin_players(&self) -> impl Iterator<Item = PlayerId> {
        self.state.players()
    }

    /// The object's owner, by its id on the origin.
    pub fn origin_owner(&self, object: ObjectId) -> Option<PlayerId> {
        self.contains(object).then(|| self.state.owner(object.slot())).flatten()
    }

    /// Names the first difference from an origin that has just run the same tick: in an object's values
    /// or relations, a group, a destroyed name, an archetype or a player. It reads both worlds whole.
    pub fn compare(&self, origin: &Server) -> Result<(), String> {
        self.state.compare(&self.server, origin)
    }

    /// Starts a session, as `Server::connect` does, once it has the whole world.
    ///
    /// With a `player` of the origin, the client gets what that player gets: by its viewpoints, its
    /// groups and what it owns. It is told that player's id. Such a session takes the place of an earlier
    /// one for that player. Without one it sees what [`Self::look`] says.
    pub fn connect(
        &mut self,
        options: PlayerOptions,
        player: Option<PlayerId>,
    ) -> Result<(PlayerId, Inbox), Error> {
        if self.applied_tick().is_none() {
            return Err(Error::invalid("the mirror is waiting for key frames"));
        }
        self.server.welcome_as(player.unwrap_or(PlayerId::PLACEHOLDER));
        let (seat, inbox) = self.server.connect(options)?;
        if let Some(player) = player {
            let seated = self.state.seat(&mut self.server, player, seat);
            seated
                .map_err(|_| Error::invalid(format!("the feed's state of {player} is damaged")))?;
        }
        Ok((seat, inbox))
    }

    /// Sets the world and the viewpoints of a session that follows no player.
    pub fn look(
        &mut self,
        seat: PlayerId,
        world: WorldId,
        viewpoints: &[Viewpoint],
    ) -> Result<(), Error> {
        self.server.set_viewpoints(seat, viewpoints)?;
        self.server.set_player_world(seat, world)
    }

    /// As `Server::disconnect`.
    pub fn disconnect(&mut self, seat: PlayerId, reason: &str) -> Result<(), Error> {
        self.server.disconnect(seat, reason)
    }

    /// As `Server::ingest`.
    pub fn ingest(&mut self, now: Time) {
        self.server.ingest(now);
        while self.server.poll_event().is_some() {}
    }

    /// Sends the last packet's tick to its own players. Without a new packet the outbox is left empty.
    pub fn tick(&mut self, now: Time, outbox: &mut Outbox) {
        match self.last.filter(|last| self.server.current_tick() <= last.tick) {
            Some(last) => self.server.tick_at(now, last.simulated, outbox),
            None => *outbox = Outbox::default(),
        }
    }

    pub(super) fn tally(&self) -> &Tally {
        &self.state.tally
    }

    /// For a mirror that has only skimmed.
    pub(super) fn into_server(mut self) -> Server {
        self.state.end(&mut self.server);
        self.server
    }
}

impl Deref for Mirror {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mirror").field("server", &self.server).finish_non_exhaustive()
    }
}
