//! Whatever a reader accepts is the same after it is written and read again.
#![no_main]

use syncgrove_fuzz::game::schema;

libfuzzer_sys::fuzz_target!(|input: &[u8]| syncgrove::fuzzing::check_codecs(&schema(), input));
