//! The client. Datagrams reach the engine as they arrive, between the game's frames.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::rc::{Rc, Weak};
use std::time::Duration;

use syncgrove::{Client, ClientConfig, Datagrams, DisconnectReason, ReceiveError, Schema, Time};
use wasm_bindgen::prelude::*;

use crate::transport::{self, Transport, ending};

/// As `syncgrove_net::MAX_TOKEN_BYTES`.
const MAX_TOKEN_BYTES: usize = 8 << 10;
/// When the game has not transmitted for this long, the client answers the server by itself.
const STAND_IN_AFTER: Duration = Duration::from_millis(45);
/// A game that has not transmitted for this long is not just slow.
const AWAY_AFTER: Duration = Duration::from_secs(1);
const AWAY: &str = "the page ran no frame until its limit of events had collected";

/// A server, and how to join it.
#[derive(Clone, Debug, Default)]
pub struct Target {
    url: String,
    fingerprints: Vec<String>,
    token: Vec<u8>,
}

impl Target {
    /// A server like `https://game.example.com:7777`, whose certificate the browser trusts.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// Trusts a short-lived certificate by its 64 hex digits, and no authority. Call it again for the
    /// one that the server will change to.
    #[must_use]
    pub fn pinned(mut self, fingerprint: impl Into<String>) -> Self {
        self.fingerprints.push(fingerprint.into());
        self
    }

    /// Up to 8 KiB for the server's game. They are sent only to a server that is trusted.
    #[must_use]
    pub fn token(self, token: impl Into<Vec<u8>>) -> Self {
        Self { token: token.into(), ..self }
    }
}

/// Why a page was not let in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The browser has no WebTransport, or hides it from a page that is not secure.
    #[error(
        "this browser has no WebTransport here: the game needs a browser that has it, and a page \
         from https or localhost"
    )]
    Unsupported,
    /// The address, a fingerprint, the token or a setting makes no sense. The text says which.
    #[error("{0}")]
    Invalid(String),
    /// No session came about. Browsers keep the cause from the page, so the text names the likely ones.
    #[error("{0}")]
    Unreachable(String),
    /// The server refused the token or the page's origin, with this text.
    #[error("the server refused the join: {0}")]
    Refused(String),
    /// The server has `Config::max_players` players.
    #[error("the server is full")]
    ServerFull,
}

struct Session {
    engine: Client,
    transport: Transport,
    datagrams: Datagrams,
    max_datagram_bytes: usize,
    /// What to say if no session opens.
    unreachable: String,
    failure: Option<JoinError>,
    last_transmit: Time,
    /// That of the game's own last transmit.
    last_frame: Time,
    is_closed: bool,
}

fn now() -> Time {
    Time::from_micros((transport::now_millis() * 1000.0) as u64)
}

impl Session {
    fn receive(&mut self, datagram: &[u8]) {
        let now = now();
        // The engine counts what it refuses.
        if self.engine.receive(now, datagram) == Err(ReceiveError::Full)
            && now.since(self.last_frame) > AWAY_AFTER
        {
            self.engine.disconnect(AWAY);
        }
        // A hidden page has no frames and hardly any timers, but it still gets its datagrams.
        self.stand_in(now);
    }

    fn stand_in(&mut self, now: Time) {
        if now.since(self.last_transmit) > STAND_IN_AFTER {
            self.transmit(now);
        }
    }

    fn transmit(&mut self, now: Time) {
        // Before the session is open there is no size, and only greetings are sent.
        _ = self
            .engine
            .set_datagram_bytes(self.transport.datagram_bytes().min(self.max_datagram_bytes));
        self.engine.transmit(now, &mut self.datagrams);
        self.datagrams.iter().for_each(|datagram| self.transport.send(datagram));
        self.last_transmit = now;
        let Some(reason) = self.engine.disconnect_reason().filter(|_| !self.is_closed) else {
            return;
        };
        if *reason == DisconnectReason::TimedOut && self.engine.server_tick().is_none() {
            self.failure = Some(self.unreachable());
        }
        self.is_closed = true;
        self.transport.close(&match reason {
            DisconnectReason::ClosedByClient(text) => text.clone(),
            reason => reason.to_string(),
        });
    }

    fn unreachable(&self) -> JoinError {
        JoinError::Unreachable(match self.transport.has_opened() {
            true => "the server gave no verdict on the token".into(),
            false => self.unreachable.clone(),
        })
    }

    fn end(&mut self, code: Option<u32>, text: String) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let (text, failure) = match code {
            Some(ending::CLOSED) => (text, None),
            Some(ending::REFUSED) => (text.clone(), Some(JoinError::Refused(text))),
            Some(ending::FULL) => (JoinError::ServerFull.to_string(), Some(JoinError::ServerFull)),
            _ if self.engine.server_tick().is_some() => ("the session is gone".into(), None),
            _ => (text, Some(self.unreachable())),
        };
        self.engine.disconnect_with(match &failure {
            Some(JoinError::Unreachable(cause)) => DisconnectReason::Protocol(cause.clone()),
            _ => DisconnectReason::ClosedByServer(text),
        });
        self.failure = failure;
    }
}

/// Runs what the browser has called back for. If the game holds the engine, that is lost like a packet.
fn visit(session: &Weak<RefCell<Session>>, act: impl FnOnce(&mut Session)) {
    if let Some(session) = session.upgrade()
        && let Ok(mut session) = session.try_borrow_mut()
    {
        act(&mut session);
    }
}

/// A [`Client`] that talks to a `NetServer` from a browser.
///
/// A frame is the game's own work on the [`engine`](Self::engine), and [`transmit`](Self::transmit).
/// While there are no frames, as in a hidden tab, it keeps the session up and collects the events.
/// It serves one session: to reconnect, make a new one. Dropping it tells the server.
///
/// ```no_run
/// use syncgrove::{ClientConfig, Schema};
/// use syncgrove_web::{JoinError, Target, WebClient};
///
/// fn join(schema: Schema, fingerprint: &str) -> Result<WebClient, JoinError> {
///     let target = Target::new("https://127.0.0.1:7777").pinned(fingerprint).token("ticket");
///     WebClient::connect(&target, Some(schema), ClientConfig::default())
/// }
///
/// fn frame(client: &mut WebClient) -> Result<(), JoinError> {
///     client.status()?;
///     while let Some(event) = client.engine().poll_event() {
///         println!("{event:?}");
///     }
///     client.transmit();
///     Ok(())
/// }
/// ```
pub struct WebClient(Rc<RefCell<Session>>);

impl WebClient {
    /// Starts to join, and returns at once. `ClientEvent::Connected` tells when the join is done.
    /// Without a `schema` it takes the server's, as `Client::with_server_schema` does.
    pub fn connect(
        target: &Target,
        schema: Option<Schema>,
        config: ClientConfig,
    ) -> Result<Self, JoinError> {
        let Target { url, fingerprints, token } = target;
        if !transport::is_supported() {
            return Err(JoinError::Unsupported);
        }
        if token.len() > MAX_TOKEN_BYTES {
            return Err(JoinError::Invalid(format!("a token has at most {MAX_TOKEN_BYTES} bytes")));
        }
        let max_datagram_bytes = config.datagram_bytes;
        let engine = match schema {
            Some(schema) => Client::new(schema, config),
            None => Client::with_server_schema(config),
        };
        let engine = engine.map_err(|cause| JoinError::Invalid(cause.to_string()))?;
        let transport = Transport::new(url, fingerprints.clone())
            .map_err(|text| JoinError::Invalid(text.as_string().unwrap_or_default()))?;
        let certificate = match fingerprints.is_empty() {
            true => "the browser does not trust its certificate",
            false => "its certificate does not have the pinned fingerprint, or is not short-lived",
        };
        let session = Rc::new(RefCell::new(Session {
            engine,
            transport,
            datagrams: Datagrams::default(),
            max_datagram_bytes,
            unreachable: format!(
                "no session with {url}: {certificate}, or no server answers there"
            ),
            failure: None,
            last_transmit: Time::ZERO,
            last_frame: now(),
            is_closed: false,
        }));

        let [first, second, third] = [(); 3].map(|()| Rc::downgrade(&session));
        let on_datagram = move |bytes: Vec<u8>| visit(&first, |own| own.receive(&bytes));
        let on_timer = move || visit(&second, |own| own.stand_in(now()));
        let on_end = move |code, text| visit(&third, |own| own.end(code, text));
        session.borrow().transport.start(
            token,
            Closure::<dyn Fn(Vec<u8>)>::new(on_datagram).into_js_value(),
            Closure::<dyn Fn()>::new(on_timer).into_js_value(),
            Closure::<dyn Fn(Option<u32>, String)>::new(on_end).into_js_value(),
        );
        Ok(Self(session))
    }

    /// The time on the clock that the engine is given, which is `performance.now()`.
    pub fn now(&self) -> Time {
        now()
    }

    /// The engine. Do not hold it across an `await`: what arrives meanwhile is dropped.
    pub fn engine(&mut self) -> RefMut<'_, Client> {
        RefMut::map(self.0.borrow_mut(), |session| &mut session.engine)
    }

    /// Once the join has failed, why. The end of a session that began is no error here. Both come as
    /// `ClientEvent::Disconnected`.
    pub fn status(&self) -> Result<(), JoinError> {
        self.0.borrow().failure.clone().map_or(Ok(()), Err)
    }

    /// Sends ACKs, inputs, messages, calls and writes. Call it at the end of each frame.
    pub fn transmit(&mut self) {
        let (mut session, now) = (self.0.borrow_mut(), now());
        session.last_frame = now;
        session.transmit(now);
    }

    /// Makes the link worse, to try a game on it: it adds `round_trip`, half in each direction, and
    /// drops the share `loss` of the datagrams in each.
    pub fn simulate(&mut self, round_trip: Duration, loss: f64) {
        self.0.borrow().transport.simulate(round_trip.as_secs_f64() * 500.0, loss);
    }
}

impl Drop for WebClient {
    fn drop(&mut self) {
        self.engine().disconnect("the client has quit");
        self.transmit();
    }
}

impl fmt::Debug for WebClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebClient").field("engine", &self.0.borrow().engine).finish()
    }
}
