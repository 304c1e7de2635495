//! A browser's WebTransport session on its QUIC connection.
//!
//! Its first two-way stream has the HTTP/3 request, and later each end's farewell. The second has the
//! token. Its one-way streams hold only settings that change nothing here, and stay unread.

mod messages;
mod origins;

use std::time::Instant;

pub(super) use messages::DATAGRAM_HEAD;
use messages::{MAX_REQUEST_BYTES, MAX_STREAM_HEAD_BYTES};
pub(super) use origins::Origins;
use quinn_proto::{Connection, Dir, StreamId};

use super::stream::{StreamReader, TOKEN_TOO_LONG};
use crate::MAX_TOKEN_BYTES;
use crate::peer::{Farewell, LINGER, shorten};

/// HTTP/3's code for a close without an error.
pub(super) const NO_ERROR: u16 = 0x100;

pub(super) struct WebSession {
    request: StreamReader,
    token: StreamReader,
    /// Once the request is answered.
    origin: Option<String>,
    /// The server's stream of settings, which must stay open.
    control: Option<StreamId>,
    /// After the server's farewell: until when it waits for the browser to have it.
    lingers_until: Option<Instant>,
}

/// Returns whether flow control took it all. It is far less than any browser allows.
fn write(quic: &mut Connection, stream: StreamId, bytes: &[u8]) -> bool {
    quic.send_stream(stream).write(bytes) == Ok(bytes.len())
}

impl WebSession {
    pub fn new() -> Self {
        Self {
            request: StreamReader::new(Dir::Bi, MAX_REQUEST_BYTES, "the request is too long"),
            token: StreamReader::new(
                Dir::Bi,
                MAX_STREAM_HEAD_BYTES + MAX_TOKEN_BYTES,
                TOKEN_TOO_LONG,
            ),
            origin: None,
            control: None,
            lingers_until: None,
        }
    }

    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// Answers what has arrived, and gives the token once. An error is why the page is refused.
    pub fn follow_join(
        &mut self,
        quic: &mut Connection,
        origins: &Origins,
    ) -> Result<Option<Vec<u8>>, String> {
        const BLOCKED: &str = "the client takes no streams";
        if self.control.is_none() {
            let control = *self.control.insert(quic.streams().open(Dir::Uni).ok_or(BLOCKED)?);
            write(quic, control, &messages::settings()).then_some(()).ok_or(BLOCKED)?;
        }
        if self.origin.is_none() {
            self.request.read(quic)?;
            let request = messages::read_request(self.request.bytes())?;
            let Some((stream, request)) = self.request.stream().zip(request) else {
                return Ok(None);
            };
            self.request.discard(request.length);
            // A page never learns the status of a response, so it is refused inside a session.
            write(quic, stream, &messages::response()).then_some(()).ok_or(BLOCKED)?;
            origins.check(self.origin.insert(request.origin))?;
        }
        let Some(stream) = self.token.take_whole(quic)? else { return Ok(None) };
        match messages::read_token(&stream) {
            Some(token) if token.len() <= MAX_TOKEN_BYTES => Ok(Some(token.into())),
            Some(_) => Err(TOKEN_TOO_LONG.into()),
            None => Err("the token's stream is not of this session".into()),
        }
    }

    /// The page's reason, once it has ended the session.
    pub fn read_farewell(&mut self, quic: &mut Connection) -> Option<String> {
        // A browser also ends its stream in answer to the server's farewell. A close at that moment
        // would overtake the reason on its way to the page.
        self.origin.as_ref().filter(|_| !self.is_closing())?;
        match self.request.read(quic) {
            Ok(false) => None,
            _ => Some(match messages::read_farewell(self.request.bytes()) {
                Some(reason) if !reason.is_empty() => shorten(&reason).into(),
                _ => "the page was closed".into(),
            }),
        }
    }

    /// Tells the page, which a QUIC close would not. Returns whether the connection can be closed.
    pub fn close(&mut self, quic: &mut Connection, now: Instant, farewell: &Farewell) -> bool {
        let Some(stream) = self.origin.as_ref().and(self.request.stream()) else { return true };
        if self.lingers_until.is_none() {
            write(quic, stream, &messages::farewell(farewell.code().into(), farewell.text()));
            _ = quic.send_stream(stream).finish();
        }
        now >= *self.lingers_until.get_or_insert(now + LINGER)
    }

    pub fn is_closing(&self) -> bool {
        self.lingers_until.is_some()
    }
}
