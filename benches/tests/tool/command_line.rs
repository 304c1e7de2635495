//! The binary: its output, its messages and its exit statuses.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::recordings::CLEAN;

pub const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const SMALL: &str = "run arena --objects 30 --players 2 --ticks 10 --threads 1";

pub fn tool(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_syncgrove-bench"));
    command.args(arguments.split(' ')).current_dir(SCRATCH).output().unwrap()
}

pub fn save(name: &str, content: impl AsRef<[u8]>) {
    fs::write(Path::new(SCRATCH).join(name), content).unwrap();
}

pub fn printed(arguments: &str) -> String {
    let output = tool(arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a command that must end with status 2 and print nothing else.
pub fn refusal(arguments: &str) -> String {
    let output = tool(arguments);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments}");
    String::from_utf8(output.stderr).unwrap()
}

pub fn json(arguments: &str) -> Value {
    let text = printed(&format!("{arguments} --json"));
    assert_eq!(text.lines().count(), 1);
    serde_json::from_str(&text).unwrap()
}

#[test]
fn json_has_every_figure() {
    let figures = json(SMALL);
    let positive = "tick_ms_p50 tick_ms_p99 tick_ms_mean client_us bytes_per_tick updates_per_tick \
        bytes_per_update join_ms join_bytes server_heap_mb state_age_ms_p99 state_age_ms_max \
        near_state_age_ms_p99 peak_kbit";
    positive.split(' ').for_each(|key| assert!(figures[key].as_f64() > Some(0.0), "{key}"));
    assert_eq!((&figures["scenario"], &figures["mismatches"]), (&"arena/2".into(), &0.into()));
    assert!(figures["allocations_per_tick"].is_number());
    assert_eq!(figures["digest"], json(SMALL)["digest"]);
}

#[test]
fn the_summary_has_each_phase() {
    let text = printed(SMALL);
    for label in ["ingest", "write", "seal", "select", "encode", "pack", "mismatches"] {
        assert!(text.lines().any(|line| line.trim_start().starts_with(label)), "{text}");
    }
}

#[test]
fn a_gzipped_recording_plays_like_the_plain_one() {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(CLEAN.as_bytes()).unwrap();
    save("clean.csv.gz", packer.finish().unwrap());
    save("clean.csv", CLEAN);
    let digest = |arguments| json(&format!("replay {arguments} --players 2"))["digest"].clone();
    assert_eq!(digest("clean.csv.gz"), digest("clean.csv"));
    assert_ne!(digest("clean.csv --step 0.5"), digest("clean.csv"));
}

#[test]
fn a_bad_flag_or_file_gets_its_cause_and_status_2() {
    save("good.csv", CLEAN);
    save("bad.csv", CLEAN.replace('4', "four"));
    save("latin.csv", b"time,id,x,y,z\n0,1,\xb5,0,0\n");
    save("fake.gz", CLEAN);
    save("backwards.trace", "5\n9\n7\n");
    let huge = fs::File::create(Path::new(SCRATCH).join("huge.csv")).unwrap();
    huge.set_len(257 << 20).unwrap();
    for (arguments, cause) in [
        ("run arenna", "no scenario `arenna`: choose from arena, broadcast"),
        ("run arena --loss 20", "from 0 to 1"),
        ("run arena --rtt -5", "milliseconds from 0"),
        ("run arena --ticks 0", "--ticks"),
        ("run arena --threads 0", "--threads"),
        ("run arena --objects 0", "--objects must be"),
        ("run arena --players 1001", "--players must be from 1 to 1000"),
        ("run arena --moving 64", "--moving must be 0 or more than the 64 players"),
        ("run arena --moving 1001", "more than the 1000 objects"),
        ("run arena --churn 937", "--churn must be at most 936"),
        ("run arena --stalled 64", "--stalled must be less"),
        ("run idle --players 1000", "the limit is"),
        ("run arena --link-trace one", "two files"),
        ("run arena --link-trace backwards.trace,up", "backwards.trace: line 3, column 1"),
        ("replay absent.csv", "absent.csv: "),
        ("replay bad.csv", "bad.csv: line 3, column 3 (x): `four`"),
        ("replay latin.csv", "line 2: this is not UTF-8"),
        ("replay fake.gz", "gzip"),
        ("replay huge.csv", "at most 256 MiB"),
        ("replay good.csv --step 0", "--step must be"),
        ("replay good.csv --players 0", "--players must be"),
    ] {
        let message = refusal(arguments);
        assert!(message.contains(cause), "{arguments}: {message}");
    }
    huge.set_len(0).unwrap();
}

#[test]
fn links_that_carry_nothing_give_status_1() {
    let output = tool(&format!("{SMALL} --loss 1"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("could not connect"));
    assert_eq!(output.status.code(), Some(1));
}
