//! The calls of a server that has edges, and what it does with their messages.

use std::net::SocketAddr;
use std::time::Duration;

use super::Edges;
use super::link::Link;
use super::messages::{Address, Down, Envelope, LINK_VERSION, Notice, Order, Subject, Up, encode};
use crate::error::{DisconnectReason, Error, ReceiveError};
use crate::ids::{PlayerId, Time};
use crate::limits::{MAX_EDGE_JOINS, MAX_EDGE_QUEUE_BYTES, MAX_EDGES};
use crate::server::feed::format::{Fault, Reader};
use crate::server::player::{Phase, Remote};
use crate::server::{PlayerOptions, Server};
use crate::wire::Close;

const REGION_MEMORY: Duration = Duration::from_secs(2);

/// A client of an edge that asks to be let in. Unless it is accepted or refused within ten seconds,
/// its edge refuses it.
#[derive(Debug)]
pub struct EdgeJoin {
    /// The edge's id and session.
    link: (u64, u64),
    ticket: u64,
    token: Vec<u8>,
    address: SocketAddr,
}

impl EdgeJoin {
    /// What the client gave to its edge.
    pub fn token(&self) -> &[u8] {
        &self.token
    }

    /// Where its edge sees it.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Edges {
    pub(super) fn link(&mut self, number: u16) -> Option<&mut Link> {
        self.links.get_mut(usize::from(number).checked_sub(1)?)?.as_mut()
    }

    fn find(&mut self, edge: u64) -> Option<&mut Link> {
        self.links.iter_mut().flatten().find(|link| link.envelope.edge == edge)
    }

    fn link_of(&mut self, join: &EdgeJoin) -> Option<&mut Link> {
        self.find(join.link.0).filter(|link| link.envelope.session == join.link.1)
    }

    fn turn_away(&mut self, envelope: Envelope, reason: String) {
        let envelope = Envelope { version: LINK_VERSION, run: Some(self.run), ..envelope };
        if self.farewells[0].len() < 2 * MAX_EDGES {
            self.farewells[0].push((envelope.edge, encode(envelope, &Down::Ended { reason })));
        }
    }

    /// The number of the sender's link, which a first message makes.
    fn greet(&mut self, envelope: Envelope, up: &Up, now: Time) -> Result<u16, String> {
        let run = self.run;
        if let Some(link) = self.find(envelope.edge) {
            link.is_welcomed |= envelope.run == Some(run);
            return Ok(link.number);
        }
        let index = self.links.iter().position(Option::is_none).unwrap_or(self.links.len());
        match envelope.run {
            Some(own) if own == run => return Err("the origin has given up on this edge".into()),
            Some(_) => return Err("the origin has restarted".into()),
            None if index == MAX_EDGES => return Err(format!("the origin has {MAX_EDGES} edges")),
            None => self.links.resize_with(self.links.len().max(index + 1), || None),
        }
        let (envelope, number) = (Envelope { run: Some(run), ..envelope }, index as u16 + 1);
        self.links[index] = Some(Link::new(envelope, number, up.is_for_spectators, now));
        Ok(number)
    }
}

impl Server {
    pub(in crate::server) fn edges(&mut self) -> Option<&mut Edges> {
        self.feed.as_mut()?.edges.as_mut()
    }

    /// Makes it an origin. `run` must differ from that of any earlier start, so take a random one.
    ///
    /// Give [`Self::receive_from_edge`] what comes to `Subject::ORIGIN`, and after each tick publish
    /// [`Self::edge_messages`]. `syncgrove-nats` does all of this.
    #[cfg(feature = "schema-file")]
    pub fn serve_edges(&mut self, run: u64) {
        let header = crate::server::feed::FeedHeader::of(self).to_bytes();
        let kept_ticks = crate::ids::ticks_in(REGION_MEMORY, self.config.tick_rate);
        let (links, joins, farewells, published, batches) = Default::default();
        let edges = Edges { run, header, kept_ticks, links, joins, farewells, published, batches };
        self.feed_mut().edges.get_or_insert(edges);
    }

    /// Takes a message of an edge. Call it before the tick's [`Self::ingest`].
    pub fn receive_from_edge(&mut self, now: Time, message: &[u8]) -> Result<(), ReceiveError> {
        self.note_time(now);
        let (input, now) = (&mut Reader::new(message, MAX_EDGE_QUEUE_BYTES), self.now);
        let edges = self.edges().ok_or(ReceiveError::Closed)?;
        let envelope: Envelope = input.take().map_err(|_| ReceiveError::Malformed)?;
        if envelope.version != LINK_VERSION {
            let version = envelope.version;
            edges.turn_away(
                envelope,
                format!("the origin speaks version {LINK_VERSION}, and the edge {version}"),
            );
            return Ok(());
        }
        let up: Up = input.take().map_err(|_| ReceiveError::Malformed)?;
        match edges.find(envelope.edge).map(|link| (link.number, link.envelope.session)) {
            Some((_, session)) if session > envelope.session => return Err(ReceiveError::Late),
            Some((number, session)) if session < envelope.session => {
                self.drop_edge(number, "it has started afresh")
            }
            _ => {}
        }
        let edges = self.edges().ok_or(ReceiveError::Closed)?;
        match edges.greet(envelope, &up, now) {
            Err(reason) => edges.turn_away(envelope, reason),
            // It has chosen another origin of the same name.
            Ok(number) if envelope.run.is_some_and(|run| run != edges.run) => {
                self.drop_edge(number, "it has another origin")
            }
            Ok(number) => return self.take_up(number, up).map_err(|_| ReceiveError::Malformed),
        }
        Ok(())
    }

    fn take_up(&mut self, number: u16, up: Up) -> Result<(), Fault> {
        let (now, tick, has_room) = (self.now, self.world.tick(), self.event_room_in_all() > 0);
        let link = self.edges().and_then(|edges| edges.link(number)).ok_or(Fault::Malformed)?;
        (link.heard, link.subscribed) = (now, up.subscribed);
        link.note_loss(up.lost);
        up.served.into_iter().for_each(|served| link.note_trip(tick.since(served)));
        // A part of a batch would leave the rest to wait for its turn again, other players' too.
        let records =
            link.stream.receive(up.batch, now).take(if has_room { usize::MAX } else { 0 });
        let notices = records.map(|record| Reader::new(&record, MAX_EDGE_QUEUE_BYTES).take());
        let notices = notices.collect::<Result<Vec<Notice>, _>>()?;
        let from = (link.envelope.edge, link.envelope.session);
        for notice in notices {
            match notice {
                Notice::Join { ticket, token, address } => {
                    let address = address.parse().map_err(|_| Fault::Malformed)?;
                    self.queue_join(EdgeJoin { link: from, ticket, token, address });
                }
                notice => self.take_notice(number, notice),
            }
        }
        up.statuses.into_iter().for_each(|status| self.take_status(number, status));
        up.inputs.into_iter().for_each(|(player, runs)| self.take_inputs(number, player, &runs));
        if up.is_leaving {
            self.drop_edge(number, "it has stopped");
        }
        Ok(())
    }

    fn queue_join(&mut self, join: EdgeJoin) {
        match self.edges().filter(|edges| edges.joins.len() < MAX_EDGE_JOINS) {
            Some(edges) => edges.joins.push_back(join),
            None => self.refuse_edge_join(join, "too many are waiting to join"),
        }
    }

    /// What the last tick has for the edges. Publish it in this order.
    pub fn edge_messages(&self) -> impl Iterator<Item = (Subject, &[u8])> {
        let both =
            self.feed.iter().flat_map(|feed| feed.edges.iter().map(move |edges| (feed, edges)));
        both.flat_map(|(feed, edges)| {
            let frames = edges.published.iter().map(|&index| &feed.jobs[index as usize]);
            let frames = frames
                .map(|job| (Address::Region(edges.run, feed.roster[job.id].region), job.delta()));
            let barriers = edges
                .links
                .iter()
                .flatten()
                .map(|link| (link.envelope.edge, link.message.as_deref()));
            let farewells =
                edges.farewells[1].iter().map(|(edge, message)| (*edge, Some(&message[..])));
            let all = frames
                .chain(barriers.chain(farewells).map(|(edge, own)| (Address::Edge(edge), own)));
            all.filter_map(|(address, message)| Some((Subject(address), message?)))
        })
    }

    /// The edges that it serves.
    pub fn edge_count(&self) -> usize {
        self.feed
            .iter()
            .flat_map(|feed| &feed.edges)
            .flat_map(|edges| &edges.links)
            .flatten()
            .count()
    }

    /// The next client that waits at an edge. Poll until there is none in each frame.
    pub fn poll_edge_join(&mut self) -> Option<EdgeJoin> {
        self.edges()?.joins.pop_front()
    }

    /// Makes the client a player, as [`Self::connect`] does. If that fails, the client is told why.
    pub fn accept_edge_join(
        &mut self,
        join: EdgeJoin,
        options: PlayerOptions,
    ) -> Result<PlayerId, Error> {
        let link = self.edges().and_then(|edges| edges.link_of(&join));
        let (edge, ticket) =
            (link.ok_or_else(|| Error::invalid("the client's edge is gone"))?.number, join.ticket);
        let phase = Phase::Remote(Box::new(Remote::new(edge)));
        let admitted = self
            .admit(options, phase)
            .inspect_err(|error| self.refuse_edge_join(join, &error.to_string()));
        let player = admitted?;
        self.order(edge, Order::Admit { ticket, player, bandwidth: options.bandwidth });
        self.edges().and_then(|edges| edges.link(edge)).map(|link| link.players.insert(player));
        Ok(player)
    }

    /// Turns the client away with this reason.
    pub fn refuse_edge_join(&mut self, join: EdgeJoin, reason: &str) {
        if let Some(number) =
            self.edges().and_then(|edges| edges.link_of(&join)).map(|link| link.number)
        {
            self.order(
                number,
                Order::Refuse { ticket: join.ticket, reason: Close::shorten(reason).into() },
            );
        }
    }

    /// Ends the sessions of all edges' players, who are told `reason` after the next tick. Edges that
    /// keep running come back.
    pub fn disconnect_edges(&mut self, reason: &str) {
        let links = self.edges().into_iter().flat_map(|edges| edges.links.iter().flatten());
        for number in Vec::from_iter(links.map(|link| link.number)) {
            self.end_edge(number, Close::shorten(reason).into());
        }
    }

    fn drop_edge(&mut self, number: u16, cause: &str) {
        self.end_edge(number, format!("the player's edge was lost: {cause}"));
    }

    fn end_edge(&mut self, number: u16, reason: String) {
        let Some(edges) = self.edges() else { return };
        let Some(link) = edges.links[usize::from(number) - 1].take() else { return };
        edges.turn_away(link.envelope, reason.clone());
        let mut players = Vec::from_iter(link.players);
        players.sort_unstable();
        players.into_iter().for_each(|own| {
            self.end_session(own, DisconnectReason::ClosedByServer(reason.clone()))
        });
    }

    /// Gives up on the edges that are silent, or do not take what they are sent.
    pub(in crate::server) fn check_edges(&mut self) {
        let (now, timeout) = (self.now, self.config.timeout);
        let links = self.edges().into_iter().flat_map(|edges| edges.links.iter().flatten());
        let lost =
            links.filter_map(|link| match link.stream.queued_bytes() > MAX_EDGE_QUEUE_BYTES {
                true => Some((link.number, "it fell too far behind")),
                false => (now > link.heard + timeout)
                    .then_some((link.number, "it was silent for too long")),
            });
        Vec::from_iter(lost).into_iter().for_each(|(number, cause)| self.drop_edge(number, cause));
    }
}
