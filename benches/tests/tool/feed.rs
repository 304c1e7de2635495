//! `--record`, `--mirror`, `inspect` and `edges`.

use std::fs;

use crate::command_line::{SCRATCH, json, printed, refusal, save};

#[test]
fn every_scenario_has_a_right_mirror_and_a_recording_of_its_last_world() {
    let sized = [
        "arena",
        "broadcast",
        "idle",
        "churn",
        "royale",
        "mmo",
        "battle",
        "crowd",
        "mixed",
        "mixed-runtime",
    ];
    let sized = sized.map(|name| format!("{name} --objects 400 --moving 60 --players 2"));
    for scenario in
        sized.into_iter().chain(["handover --objects 20".into(), "shooter --players 2".into()])
    {
        let run =
            json(&format!("run {scenario} --ticks 20 --threads 1 --mirror --record all.recording"));
        let held = json("inspect all.recording");
        assert_eq!(
            (&held["world_digest"], &held["bytes"]),
            (&run["world_digest"], &run["recording_bytes"]),
            "{scenario}"
        );
        assert!(
            run["mirrored_ticks"].as_u64() > Some(41) && held["changes"].as_u64() > Some(20),
            "{held}"
        );
    }
}

#[test]
fn inspect_names_types_as_text_and_says_what_is_wrong_with_a_file() {
    printed("run arena --objects 30 --players 2 --ticks 10 --threads 1 --record <b>.recording");
    assert!(printed("inspect <b>.recording --seeks 2 --report feed.html").contains("motion"));
    let page = fs::read_to_string(format!("{SCRATCH}/feed.html")).unwrap();
    assert!(page.contains("<h1>&lt;b&gt;.recording</h1>") && page.contains("Object · motion"));

    let bytes = fs::read(format!("{SCRATCH}/<b>.recording")).unwrap();
    save("cut.recording", &bytes[..bytes.len() * 2 / 3]);
    assert_eq!(json("inspect cut.recording")["is_cut_short"], true);
    save("notes.txt", "time,id,x,y");
    assert_eq!(
        refusal("inspect notes.txt"),
        "error: cannot read notes.txt: this is not a syncgrove recording\n"
    );
    assert!(
        refusal("run --record notes.txt")
            .contains("would overwrite notes.txt, which is no recording")
    );
}

#[test]
fn players_of_edges_are_right_and_shoot_as_well() {
    let report = json("edges royale --objects 2000 --moving 200 --players 6 --count 3 --ticks 10");
    assert!(
        report["mismatches"] == 0 && report["edge_sent_bytes_per_tick"].as_f64() > Some(20.0),
        "{report}"
    );
    let game = json(
        "run shooter --players 8 --ticks 900 --threads 1 --rtt 150 --jitter 30 --loss 0.05 --edge 10",
    );
    assert!(
        game["hit_agreement"].as_f64() >= Some(0.99) && game["hits"].as_u64() > Some(40),
        "{game}"
    );
}
