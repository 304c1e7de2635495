/// Through the binary, as only it counts the heap.
#[test]
fn a_long_game_keeps_its_heap_at_both_ends() {
    let mut tool = std::process::Command::new(env!("CARGO_BIN_EXE_syncgrove-bench"));
    let output = tool.args(["soak", "--hours", "0.05", "--json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let figures: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    for end in ["server_bytes", "client_bytes"] {
        assert!(figures[end][0].as_u64() > Some(50_000), "{figures}");
    }
    for situation in ["player's call run", "element changed", "orderly hand-over between players"] {
        assert!(figures["reached"][situation].as_u64() > Some(0), "never reached: {situation}");
    }
}
