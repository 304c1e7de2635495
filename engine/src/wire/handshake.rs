//! The datagrams that open and end a session. Their layout is the same in every wire version.

use crate::bits::{BitReader, BitWriter, Malformed};
use crate::error::DisconnectReason;
use crate::limits::MAX_REASON_BYTES;
use crate::link::inbox::DatagramKind;

/// The client repeats this until the server has heard its echo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hello {
    pub version: u16,
    /// Tells this client from earlier ones at the same address.
    pub nonce: u64,
    /// The session id, once the client has learned it. It proves that this hello is not an old one.
    pub echo: Option<u64>,
}

impl Hello {
    pub fn write(&self, out: &mut BitWriter) {
        DatagramKind::Hello.write(out);
        out.put(self.version.into(), u16::BITS);
        out.put_u64(self.nonce);
        out.put_bit(self.echo.is_some());
        out.put_u64(self.echo.unwrap_or(0));
    }

    pub fn read(input: &mut BitReader) -> Result<Self, Malformed> {
        let (version, nonce) = (input.take(u16::BITS) as u16, input.take_u64());
        let echo = input.take_bit().then_some(input.take_u64());
        input.check().map(|()| Self { version, nonce, echo })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Close {
    /// The client's nonce on the way down, the session id on the way up.
    pub token: u64,
    pub reason: DisconnectReason,
}

impl Close {
    pub fn write(&self, out: &mut BitWriter) {
        use DisconnectReason::*;
        DatagramKind::Close.write(out);
        out.put_u64(self.token);
        let (code, text) = match &self.reason {
            TimedOut => (0, ""),
            ClosedByServer(text) => (1, &text[..]),
            ClosedByClient(text) => (2, &text[..]),
            WireVersion { .. } => (3, ""),
            IncompatibleSchema(text) => (4, &text[..]),
            QueueOverflow => (5, ""),
            TooFarBehind => (6, ""),
            Protocol(text) => (7, &text[..]),
        };
        out.put(code, u8::BITS);
        out.put_blob(Self::shorten(text).as_bytes());
        if let WireVersion { server, client } = self.reason {
            [server, client].into_iter().for_each(|version| out.put(version.into(), u16::BITS));
        }
    }

    pub fn read(input: &mut BitReader) -> Result<Self, Malformed> {
        use DisconnectReason::*;
        let (token, code) = (input.take_u64(), input.take(u8::BITS));
        let text = input.take_text(MAX_REASON_BYTES)?.to_owned();
        let reason = match code {
            0 => TimedOut,
            1 => ClosedByServer(text),
            2 => ClosedByClient(text),
            3 => WireVersion {
                server: input.take(u16::BITS) as u16,
                client: input.take(u16::BITS) as u16,
            },
            4 => IncompatibleSchema(text),
            5 => QueueOverflow,
            6 => TooFarBehind,
            7 => Protocol(text),
            _ => return Err(Malformed),
        };
        input.check().map(|()| Self { token, reason })
    }

    /// The reason, for the server's game. A client cannot pass one off as the server's own finding.
    pub fn reason_of_client(self) -> DisconnectReason {
        use DisconnectReason::*;
        match self.reason {
            TimedOut | ClosedByClient(_) | IncompatibleSchema(_) | Protocol(_) => self.reason,
            ClosedByServer(_) | WireVersion { .. } | QueueOverflow | TooFarBehind => {
                ClosedByClient(Self::shorten(&self.reason.to_string()).into())
            }
        }
    }

    /// As much of a reason's text as crosses the wire.
    pub fn shorten(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_REASON_BYTES)]
    }
}
