//! The client. It has no thread: the game's frame drives the socket.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::{ConnectionError, Dir, Event, TransportErrorCode};
use syncgrove::{Client, ClientConfig, Datagrams, DisconnectReason, Schema, Time};

use crate::cache::prefetch;
use crate::dialer::{Dialer, Target};
use crate::error::{JoinError, NetError};
use crate::peer::{Farewell, LINGER, Peer};
use crate::socket::{Reader, Socket, Writer};
use crate::stats::NetStats;
use crate::trust::{Mismatch, Trust};
use crate::{MAX_TOKEN_BYTES, quic};

const SOCKET_BUFFER_BYTES: usize = 2 << 20;
const READ_SLOTS: usize = 4;
/// A flood cannot keep one `receive` from returning.
const MAX_PACKETS: usize = 4096;
/// How often a client knocks while its handshake has no answer, as when the server defers it.
const KNOCK_INTERVAL: Duration = Duration::from_millis(500);
const CLOSING_FRAME: Duration = Duration::from_millis(10);

/// A [`Client`] that talks to a [`NetServer`](crate::NetServer). It dereferences to the client.
///
/// A frame is [`receive`](Self::receive), the game's own work, and [`transmit`](Self::transmit).
/// It serves one session: to reconnect, make a new one. Dropping it tells the server once.
pub struct NetClient {
    engine: Client,
    started: Instant,
    dialer: Dialer,
    peer: Peer,
    reader: Reader,
    writer: Writer,
    received: NetStats,
    datagrams: Datagrams,
    max_datagram_bytes: usize,
    /// Until the server has proved who it is.
    token: Option<Vec<u8>>,
    mismatch: Mismatch,
    failure: Option<JoinError>,
    /// When the engine's session was first seen to be over.
    ended: Option<Instant>,
}

impl NetClient {
    /// Starts to join, and returns at once. `token` is for the server's game, and is sent only to a
    /// server that passes `trust`. `ClientEvent::Connected` tells when the join is done.
    pub fn connect(
        server: SocketAddr,
        trust: &Trust,
        token: &[u8],
        schema: Schema,
        config: ClientConfig,
    ) -> Result<Self, NetError> {
        if token.len() > MAX_TOKEN_BYTES {
            let (what, limit) = ("bytes in a join token", MAX_TOKEN_BYTES);
            return Err(syncgrove::Error::Limit { what, limit }.into());
        }
        let (max_datagram_bytes, engine) = (config.datagram_bytes, Client::new(schema, config)?);
        let local = SocketAddr::new(local_ip(server.ip()), 0);
        let socket = Arc::new(Socket::bind(local, SOCKET_BUFFER_BYTES)?);

        let (started, mismatch) = (Instant::now(), Mismatch::default());
        let mut settings = quinn_proto::ClientConfig::new(trust.tls(&mismatch)?);
        settings.transport_config(quic::transport(None));
        let (dialer, peer) = Dialer::connect(Target {
            address: server,
            name: trust.server_name().into(),
            settings,
            probes_path_size: socket.keeps_packets_whole(),
        })?;
        Ok(Self {
            engine,
            started,
            dialer,
            peer,
            reader: Reader::new(socket.clone(), READ_SLOTS),
            writer: Writer::new(socket, Duration::ZERO),
            received: NetStats::default(),
            datagrams: Datagrams::default(),
            max_datagram_bytes,
            token: Some(token.into()),
            mismatch,
            failure: None,
            ended: None,
        })
    }

    /// The time on the clock that the engine is given.
    pub fn now(&self) -> Time {
        self.started.elapsed().into()
    }

    /// The transport's totals.
    pub fn net_stats(&self) -> NetStats {
        let mut totals = self.received;
        totals.add(self.writer.written);
        totals
    }

    /// Takes what has arrived, without waiting. Poll the events after it.
    ///
    /// Once the join has failed, every call returns why. The end of a session that began is no error
    /// here. Both come as `ClientEvent::Disconnected`.
    pub fn receive(&mut self) -> Result<(), JoinError> {
        // This goes on while the system reads the socket.
        prefetch(&self.peer);
        let Self { reader, dialer, peer, engine, received, started, .. } = self;
        reader.read(MAX_PACKETS, |packet| {
            received.packets_received += 1;
            received.bytes_received += packet.bytes.len() as u64;
            let time = (packet.arrived - *started).into();
            match dialer.route(packet) {
                Some(event) => peer.quic.handle_event(event),
                None => received.strays += 1,
            }
            while let Some(datagram) = peer.quic.datagrams().recv() {
                // The engine counts what it refuses.
                _ = engine.receive(time, &datagram);
            }
        });
        while let Some(event) = self.peer.quic.poll() {
            match event {
                Event::Connected => self.present_token(),
                Event::ConnectionLost { reason } => self.lose(reason),
                _ => {}
            }
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Sends ACKs, messages, calls and writes, without waiting. Call it once in each frame.
    pub fn transmit(&mut self) {
        let path = self.peer.quic.datagrams().max_size().unwrap_or(quic::BASE_DATAGRAM_BYTES);
        if let Err(cause) = self.engine.set_datagram_bytes(path.min(self.max_datagram_bytes)) {
            self.engine.disconnect_with(DisconnectReason::Protocol(cause.to_string()));
        }
        let (now, time) = (Instant::now(), self.now());
        self.engine.transmit(time, &mut self.datagrams);
        if self.token.is_none() {
            self.peer.queue(self.datagrams.iter(), &mut self.writer.written);
        } else {
            self.writer.written.outside_session += self.datagrams.iter().count() as u64;
            self.peer.probe(now, KNOCK_INTERVAL);
        }
        if let Some(reason) = self.engine.disconnect_reason() {
            let has_begun = self.engine.server_tick().is_some();
            if !has_begun && *reason == DisconnectReason::TimedOut {
                self.failure.get_or_insert_with(|| match self.token {
                    Some(_) => JoinError::NoAnswer(self.peer.quic.remote_address()),
                    None => JoinError::Handshake("the server gave no verdict on the token".into()),
                });
            }
            // Until then, the engine repeats the reason in its datagrams.
            if now >= *self.ended.get_or_insert(now) + LINGER || !has_begun {
                self.hang_up();
            }
        }
        self.peer.flush(now, &mut self.writer);
        self.writer.send();
        self.dialer.serve(&mut self.peer);
    }

    /// Leaves in good order: waits up to a second for queued messages and calls to be delivered, and
    /// up to another for the server to confirm that it has `reason`.
    pub fn close(mut self, reason: &str) {
        self.run_while(|client| client.is_connected() && client.stats().queue_bytes > 0);
        self.engine.disconnect(reason);
        self.transmit();
        self.hang_up();
        self.run_while(|client| !client.peer.is_done(Instant::now()));
    }

    fn run_while(&mut self, goes_on: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + LINGER;
        while goes_on(self) && Instant::now() < deadline {
            self.transmit();
            std::thread::sleep(CLOSING_FRAME);
            _ = self.receive();
        }
    }

    fn present_token(&mut self) {
        let (Some(token), quic) = (self.token.take(), &mut self.peer.quic) else { return };
        let is_sent = quic.streams().open(Dir::Uni).is_some_and(|stream| {
            let mut stream = quic.send_stream(stream);
            stream.write(&token) == Ok(token.len()) && stream.finish().is_ok()
        });
        if !is_sent && !quic.is_closed() {
            self.fail(JoinError::Handshake("the server does not take the token".into()));
        }
    }

    fn lose(&mut self, cause: ConnectionError) {
        let failure = match cause {
            ConnectionError::ApplicationClosed(close) => match Farewell::read(&close) {
                Farewell::Closed(text) => {
                    return self.engine.disconnect_with(DisconnectReason::ClosedByServer(text));
                }
                Farewell::Refused(text) => JoinError::Refused(text),
                Farewell::Full => JoinError::ServerFull,
            },
            cause if self.engine.server_tick().is_some() => {
                return self.engine.disconnect_with(match cause {
                    ConnectionError::Reset => {
                        DisconnectReason::ClosedByServer("the session is gone".into())
                    }
                    cause => DisconnectReason::Protocol(cause.to_string()),
                });
            }
            // The server's proof of this address has aged while it waited, or the address has changed.
            ConnectionError::ConnectionClosed(close)
                if close.error_code == TransportErrorCode::INVALID_TOKEN
                    && self.token.is_some() =>
            {
                match self.dialer.reconnect() {
                    Ok(peer) => return self.peer = peer,
                    Err(cause) => JoinError::Handshake(cause.to_string()),
                }
            }
            // Codes of this form are TLS alerts, and this end has raised it.
            ConnectionError::TransportError(error) if u64::from(error.code) >> 8 == 1 => {
                self.mismatch.get().cloned().unwrap_or(JoinError::Untrusted(error.reason))
            }
            cause => JoinError::Handshake(cause.to_string()),
        };
        self.fail(failure);
    }

    fn fail(&mut self, failure: JoinError) {
        self.engine.disconnect_with(match &failure {
            JoinError::Refused(text) => DisconnectReason::ClosedByServer(text.clone()),
            JoinError::ServerFull => DisconnectReason::ClosedByServer(failure.to_string()),
            _ => DisconnectReason::Protocol(failure.to_string()),
        });
        self.failure.get_or_insert(failure);
    }

    fn hang_up(&mut self) {
        let text = match self.engine.disconnect_reason() {
            Some(DisconnectReason::ClosedByClient(text)) => text.clone(),
            reason => reason.map(ToString::to_string).unwrap_or_default(),
        };
        let now = Instant::now();
        self.peer.close(now, &Farewell::Closed(text));
        self.peer.flush(now, &mut self.writer);
        self.writer.send();
    }
}

/// A client of a local server opens no port to the network.
fn local_ip(server: IpAddr) -> IpAddr {
    match (server, server.is_loopback()) {
        (IpAddr::V4(_), true) => Ipv4Addr::LOCALHOST.into(),
        (IpAddr::V4(_), false) => Ipv4Addr::UNSPECIFIED.into(),
        (IpAddr::V6(_), true) => Ipv6Addr::LOCALHOST.into(),
        (IpAddr::V6(_), false) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

impl Drop for NetClient {
    fn drop(&mut self) {
        if !self.peer.quic.is_closed() {
            self.engine.disconnect("the client has quit");
            self.transmit();
            self.hang_up();
        }
    }
}

impl Deref for NetClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.engine
    }
}

impl DerefMut for NetClient {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.engine
    }
}

impl fmt::Debug for NetClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = self.peer.quic.remote_address();
        f.debug_struct("NetClient").field("server", &server).field("engine", &self.engine).finish()
    }
}
