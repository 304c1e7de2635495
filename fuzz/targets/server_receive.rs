//! Damages what a server receives in a live session.
#![no_main]

use syncgrove_fuzz::story::Way;

libfuzzer_sys::fuzz_target!(|input: &[u8]| syncgrove_fuzz::play(Way::ToServer, input));
