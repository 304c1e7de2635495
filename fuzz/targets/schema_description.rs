//! Reads the input as a schema's description, and as edits to a valid one.
#![no_main]

use syncgrove::fuzzing::{check_description, describe};
use syncgrove_fuzz::{edited, game};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let local = game::schema();
    for bytes in [input, &edited(describe(&local), input)] {
        let _ = check_description(bytes).map(|remote| remote.can_serve(&local));
    }
});
