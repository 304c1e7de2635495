//! Collects one of a client's streams, up to a limit.

use quinn_proto::{Connection, Dir, ReadError, StreamId};

pub(super) const TOKEN_TOO_LONG: &str = "the token is too long";

pub(super) struct StreamReader {
    direction: Dir,
    stream: Option<StreamId>,
    bytes: Vec<u8>,
    limit: usize,
    too_long: &'static str,
    has_ended: bool,
}

impl StreamReader {
    /// It takes the next stream of that direction which the client opens.
    pub fn new(direction: Dir, limit: usize, too_long: &'static str) -> Self {
        Self { direction, stream: None, bytes: Vec::new(), limit, too_long, has_ended: false }
    }

    pub fn stream(&self) -> Option<StreamId> {
        self.stream
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn discard(&mut self, length: usize) {
        self.bytes = self.bytes.split_off(length);
    }

    /// Appends what has arrived, and returns whether that was all. An error says what is wrong.
    pub fn read(&mut self, quic: &mut Connection) -> Result<bool, &'static str> {
        const WITHDRAWN: &str = "the join was withdrawn";
        self.stream = self.stream.or_else(|| quic.streams().accept(self.direction));
        let Some(stream) = self.stream.filter(|_| !self.has_ended) else {
            return Ok(self.has_ended);
        };
        let mut stream = quic.recv_stream(stream);
        let mut chunks = stream.read(true).map_err(|_| WITHDRAWN)?;
        while !self.has_ended {
            match chunks.next(usize::MAX) {
                Ok(Some(chunk)) if self.bytes.len() + chunk.bytes.len() > self.limit => {
                    return Err(self.too_long);
                }
                Ok(Some(chunk)) => self.bytes.extend_from_slice(&chunk.bytes),
                Ok(None) => self.has_ended = true,
                Err(ReadError::Blocked) => break,
                Err(ReadError::Reset(_)) => return Err(WITHDRAWN),
            }
        }
        Ok(self.has_ended)
    }

    /// All of it, in the one call that finds its end.
    pub fn take_whole(&mut self, quic: &mut Connection) -> Result<Option<Vec<u8>>, &'static str> {
        Ok((!self.has_ended && self.read(quic)?).then(|| std::mem::take(&mut self.bytes)))
    }
}
