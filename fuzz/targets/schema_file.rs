//! Reads the input as a schema file, and as edits to a valid one. What is accepted must round-trip.
#![no_main]

use syncgrove::Schema;
use syncgrove_fuzz::edited;

const VALID: &[u8] = include_bytes!("../../engine/tests/schema/car.toml");

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for bytes in [input, &edited(VALID.to_vec(), input)] {
        if let Ok(schema) = Schema::from_toml(&String::from_utf8_lossy(bytes)) {
            let text = schema.to_toml();
            assert_eq!(Schema::from_toml(&text).unwrap().to_toml(), text);
        }
    }
});
