//! Reads the input as each of a browser's streams, and as edits to valid ones.
#![no_main]

#[allow(dead_code, reason = "the server's own messages are no input")]
#[path = "../../engine/net/src/server/web/messages.rs"]
mod messages;

use syncgrove_fuzz::edited;
use web_transport_proto::ConnectRequest;
use web_transport_proto::http::header::{HeaderValue, ORIGIN};

fn check(stream: &[u8]) {
    let stream = &stream[..stream.len().min(messages::MAX_REQUEST_BYTES)];
    if let Ok(Some(request)) = messages::read_request(stream) {
        messages::read_farewell(&stream[request.length..]);
    }
    messages::read_farewell(stream);
    messages::read_token(stream);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (url, mut valid) = (url::Url::parse("https://127.0.0.1:7777/").unwrap(), Vec::new());
    let request =
        ConnectRequest::new(url).with_header(ORIGIN, HeaderValue::from_static("https://a.test"));
    request.encode(&mut valid).unwrap();
    valid.extend(messages::farewell(0, "bye"));
    check(input);
    check(&edited(valid, input));
});
