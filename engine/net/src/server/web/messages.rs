//! The bytes on a browser's streams. Each reader takes all that its stream has brought so far.
//!
//! A fuzz target compiles this file in, so it uses nothing else of the crate.

use bytes::Buf;
use web_transport_proto::{
    Capsule, ConnectError, ConnectRequest, ConnectResponse, Frame, Setting, Settings, VarInt,
};

/// The bytes on the stream of the request: its headers, and later the browser's farewell.
pub(super) const MAX_REQUEST_BYTES: usize = 8 << 10;
/// What stands before the token on its stream: two numbers of up to eight bytes.
pub(super) const MAX_STREAM_HEAD_BYTES: usize = 16;
/// What stands before each datagram: a quarter of the request's stream id, which is 0.
pub(crate) const DATAGRAM_HEAD: &[u8] = &[0];
/// The limit of sessions under the name that Safari is reported to look for.
const NEWER_MAX_SESSIONS: Setting = Setting(VarInt::from_u32(0x14e9_cd29));

/// What opens the server's control stream.
pub(super) fn settings() -> Vec<u8> {
    let (mut settings, mut out) = (Settings::default(), Vec::new());
    settings.enable_webtransport(1);
    settings.insert(NEWER_MAX_SESSIONS, VarInt::from_u32(1));
    settings.insert(Setting::MAX_FIELD_SECTION_SIZE, VarInt::from_u32(MAX_REQUEST_BYTES as u32));
    settings.encode(&mut out);
    out
}

pub(super) struct Request {
    /// Empty if the client names none.
    pub origin: String,
    /// The bytes that it took.
    pub length: usize,
}

/// `None` until it is whole.
pub(super) fn read_request(bytes: &[u8]) -> Result<Option<Request>, &'static str> {
    let mut rest = bytes;
    let request = match ConnectRequest::decode(&mut rest) {
        Ok(request) => request,
        Err(ConnectError::UnexpectedEnd) => return Ok(None),
        Err(_) => return Err("this port serves only WebTransport"),
    };
    let origin = request.headers.get("origin").and_then(|origin| origin.to_str().ok());
    Ok(Some(Request { origin: origin.unwrap_or("").into(), length: bytes.len() - rest.len() }))
}

pub(super) fn response() -> Vec<u8> {
    let mut out = Vec::new();
    ConnectResponse::OK.encode(&mut out).expect("it has no protocol to get wrong");
    out
}

/// The token in a whole stream.
pub(super) fn read_token(mut bytes: &[u8]) -> Option<&[u8]> {
    let (kind, session) = (Frame::decode(&mut bytes).ok()?, VarInt::decode(&mut bytes).ok()?);
    (kind == Frame::WEBTRANSPORT && session.into_inner() == 0).then_some(bytes)
}

/// What ends a session. The page gets both.
pub(super) fn farewell(code: u32, reason: &str) -> Vec<u8> {
    let (mut capsule, mut out) = (Vec::new(), Vec::new());
    Capsule::CloseWebTransportSession { code, reason: reason.into() }.encode(&mut capsule);
    Frame::DATA.encode(&mut out);
    VarInt::from_u32(capsule.len() as u32).encode(&mut out);
    [out, capsule].concat()
}

/// The page's reason, among all that has followed the request.
pub(super) fn read_farewell(mut bytes: &[u8]) -> Option<String> {
    let mut capsules = Vec::new();
    while let Ok((kind, mut payload)) = Frame::read(&mut bytes) {
        capsules.extend_from_slice(if kind == Frame::DATA { payload.chunk() } else { &[] });
        payload.advance(payload.remaining());
    }
    let mut capsules = &capsules[..];
    std::iter::from_fn(|| Capsule::decode(&mut capsules).ok()).find_map(|capsule| match capsule {
        Capsule::CloseWebTransportSession { reason, .. } => Some(reason),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use web_transport_proto::http::header::{HeaderValue, ORIGIN};

    use super::*;

    #[test]
    fn a_request_and_a_farewell_are_read_once_they_are_whole_and_not_before() {
        let (url, mut stream) = (url::Url::parse("https://[::1]:7777/").unwrap(), Vec::new());
        let origin = HeaderValue::from_static("https://a.test");
        ConnectRequest::new(url).with_header(ORIGIN, origin).encode(&mut stream).unwrap();
        let length = stream.len();
        assert!((0..length).all(|end| matches!(read_request(&stream[..end]), Ok(None))));

        // A frame and a capsule of the kinds that browsers send to keep servers tolerant.
        stream.extend([0x21, 1, 0xFF, 0, 3, 0x17, 1, 0xFF]);
        stream.extend(farewell(0, "adiós"));
        let request = read_request(&stream).unwrap().unwrap();
        assert_eq!((&request.origin[..], request.length), ("https://a.test", length));
        assert!((length..stream.len()).all(|end| read_farewell(&stream[length..end]).is_none()));
        assert_eq!(read_farewell(&stream[length..]).as_deref(), Some("adiós"));
        assert!(read_request(&response()).is_err());
    }

    #[test]
    fn a_token_counts_only_on_a_stream_of_the_session() {
        assert_eq!(read_token(b"\x40\x41\x00ticket"), Some(&b"ticket"[..]));
        assert_eq!([&b"\x40\x41\x04ticket"[..], b"\x01\x00", b"\x40"].map(read_token), [None; 3]);
    }
}
