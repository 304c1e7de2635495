//! The command that a page shows.

use anyhow::Result;

/// They name files that the tool overwrites, so pasting them would destroy the run's own results.
const OUTPUT_FLAGS: [&str; 4] = ["--record", "--report", "--out", "-o"];
/// Those with the file in the same word.
const JOINED_OUTPUT_FLAGS: [&str; 4] = ["--record=", "--report=", "--out=", "-o"];

/// This process's command line, without the files that it writes.
pub(super) fn repeating_this_run() -> Result<String> {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut kept = vec![env!("CARGO_PKG_NAME").to_string()];
    while let Some(word) = words.next() {
        if word == "--" {
            kept.extend([word].into_iter().chain(&mut words));
        } else if OUTPUT_FLAGS.contains(&word.as_str()) {
            words.next();
        } else if !JOINED_OUTPUT_FLAGS.iter().any(|flag| word.starts_with(flag)) {
            kept.push(word);
        }
    }
    Ok(shlex::try_join(kept.iter().map(String::as_str))?)
}
