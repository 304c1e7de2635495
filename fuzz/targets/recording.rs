//! Reads the input as a recording, and as edits to the frames of a valid one, whose checksums are then
//! made right again.
#![no_main]

use syncgrove::fuzzing::{check_recording, with_checksums};
use syncgrove_fuzz::edited;

const VALID: &[u8] = include_bytes!("../../engine/tests/feed/version-1.recording");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_recording(input.to_vec());
    check_recording(with_checksums(VALID, |frames| edited(frames, input)));
});
