//! What `transport.js` offers.

use wasm_bindgen::prelude::*;

/// The codes of a session's end. The first three are the server's.
pub(crate) mod ending {
    pub const CLOSED: u32 = 0;
    pub const REFUSED: u32 = 1;
    pub const FULL: u32 = 2;
}

#[wasm_bindgen(module = "/src/transport.js")]
extern "C" {
    pub(crate) type Transport;

    #[wasm_bindgen(js_name = isSupported)]
    pub(crate) fn is_supported() -> bool;

    /// An error is a text.
    #[wasm_bindgen(constructor, catch)]
    pub(crate) fn new(url: &str, fingerprints: Vec<String>) -> Result<Transport, JsValue>;

    #[wasm_bindgen(method)]
    pub(crate) fn start(
        this: &Transport,
        token: &[u8],
        on_datagram: JsValue,
        on_timer: JsValue,
        on_end: JsValue,
    );

    /// Zero until the session is open.
    #[wasm_bindgen(method, getter, js_name = datagramBytes)]
    pub(crate) fn datagram_bytes(this: &Transport) -> usize;

    #[wasm_bindgen(method, getter, js_name = hasOpened)]
    pub(crate) fn has_opened(this: &Transport) -> bool;

    #[wasm_bindgen(method)]
    pub(crate) fn send(this: &Transport, datagram: &[u8]);

    #[wasm_bindgen(method)]
    pub(crate) fn simulate(this: &Transport, delay_millis: f64, loss: f64);

    #[wasm_bindgen(method)]
    pub(crate) fn close(this: &Transport, reason: &str);
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    pub(crate) fn now_millis() -> f64;
}
