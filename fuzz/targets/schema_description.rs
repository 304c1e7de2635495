//! Reads the input as a schema's description, and as edits to a valid one.
#![no_main]

use std::sync::LazyLock;

use syncgrove::Schema;
use syncgrove::fuzzing::{check_description, describe};
use syncgrove_fuzz::{edited, game};

static LOCAL: LazyLock<Schema> = LazyLock::new(game::schema);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for bytes in [input, &edited(describe(&LOCAL), input)] {
        let _ = check_description(bytes).map(|remote| remote.can_serve(&LOCAL));
    }
});
