//! The text of a user's file.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};

/// `what` names the kind of file, as in "a recording".
pub(crate) fn check_size(bytes: u64, max_bytes: u64, what: &str) -> Result<()> {
    ensure!(bytes <= max_bytes, "{what} can have at most {} MiB of text", max_bytes >> 20);
    Ok(())
}

pub(crate) fn read(input: impl Read, max_bytes: u64, what: &str) -> Result<String> {
    let mut bytes = Vec::new();
    input.take(max_bytes + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, max_bytes, what)?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!("line {line}: this is not UTF-8 text: save the file as plain text in UTF-8")
    })
}
