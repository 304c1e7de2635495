//! Recordings as people save them, and how they play.

use syncgrove_bench::{Network, Recording, Replay, Settings, Source, Summary, measure};

use crate::runs::{bad_network, short};

pub const CLEAN: &str =
    "time,id,x,y,z,gear,load\n0,7,1.5,2,3,1,0.25\n0,9,4,5,6,2,0.5\n0.5,7,-1.5,2,3,-1,0.25\n";

fn play(text: &str, network: Network) -> Summary {
    let mut replay = Replay::new("test", Recording::parse(text).unwrap(), 3, 0.01).unwrap();
    let summary =
        measure(&mut replay, &Settings { ticks: None, network, ..short() }, &mut ()).unwrap();
    assert_eq!(summary.mismatches, 0);
    summary
}

#[test]
fn a_clean_file_gives_its_values() {
    let recording = Recording::parse(CLEAN).unwrap();
    assert_eq!((recording.slots(), recording.frames().count()), (2, 2));
    assert_eq!(recording.extras(), ["gear", "load"]);
    let last = &recording.rows()[2];
    assert_eq!(
        (last.time, last.slot, last.position, last.rotation),
        (0.5, 0, [-1.5, 2.0, 3.0], None)
    );
    assert_eq!(*last.extras, [-1.0, 0.25]);
}

#[test]
fn a_spreadsheets_file_reads_like_the_clean_one() {
    for saved in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "\t").replace('.', ","),
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\"").replace('.', ","))).collect(),
        format!("sep=;\n{}", CLEAN.replace(',', ";").replace("1.5", "1.500")),
        format!("Export of time, x, y, z\n{CLEAN}"),
        CLEAN.lines().zip(["", "0", "1", "2"]).map(|(line, row)| format!("{row},{line}\n")).collect(),
        CLEAN.replace(',', " , ").to_uppercase(),
        CLEAN.replace('\n', ",,\n\n,,,,\n"),
        format!("Run 3, by time\n\n{CLEAN}"),
        "load,\"Z\",y,x,id,gear,time\n0.25,3,2,-1.5,7.0,-1,5e-1\n\"0.5\",6,5,4,9,2,-0\n0.25,3,2,1.5,7,1,0".into(),
    ] {
        assert_eq!(Recording::parse(&saved).unwrap(), Recording::parse(CLEAN).unwrap(), "{saved}");
    }
}

#[test]
fn a_column_without_any_number_is_skipped_and_named() {
    let ends = [",Remarks,blank", ",checked,", ",,", ",\"- see 3, above\","];
    let text: String =
        CLEAN.lines().zip(ends).map(|(line, end)| format!("{line}{end}\n")).collect();
    let recording = Recording::parse(&text).unwrap();
    assert_eq!(recording.rows(), Recording::parse(CLEAN).unwrap().rows());
    assert_eq!(recording.skipped(), ["blank", "remarks"]);
}

#[test]
fn a_mistake_is_named_with_its_line_and_column() {
    let many: String = (0..49).map(|index| format!(",c{index}")).collect();
    for (text, message) in [
        ("", "line 1, column 1: there is no header"),
        ("time,id,x,y\n", "line 1, column 5: the header needs time, id, x, y and z, and lacks `z`"),
        ("time,id,x,y,z,X\n", "line 1, column 6: there are two columns `x`"),
        ("time,id,x,y,z,qx,qy,qz\n", "line 1, column 9: a rotation needs"),
        (&format!("time,id,x,y,z{many}\n"), "line 1, column 54: there can be at most 48"),
        ("time,id,x,y,z\n", "line 2, column 1: there are no rows"),
        ("\r\ntime,id,x,y,z\r\n\r\n\r\n0,1,2,far,4\r\n", "line 5, column 4 (y): `far` is not"),
        ("time,id,x,y,z\n0,1,2,3\n", "line 2, column 5 (z): the value is missing"),
        ("time,id,x,y,z\n0,1,2,3,4,5\n", "line 2, column 6: `5` is in a column that has no name"),
        ("time,id,x,y,z\n0,1,NaN,3,4\n", "line 2, column 3 (x): `NaN` is not a number within"),
        ("time,id,x,y,z\n0,1.5,2,3,4\n", "line 2, column 2 (id): 1.5 is not a whole number"),
        ("time,id,x,y,z\n0,1,\"1,234\",3,4\n", "line 2, column 3 (x): `1,234` could be a"),
        ("time;id;x;y;z\n0;1;2;-1.234;4\n", "line 2, column 4 (y): `-1.234` could be a"),
        ("time,id,x,y,z\n0.5,1,\"1,234\",3,4\n", "line 2, column 3 (x): `1,234` has another"),
        ("time,id,x,y,z,hp\n0,1,2,3,4,n/a\n1,1,2,3,4,5", "line 2, column 6 (hp): `n/a` is not"),
        ("time;id;x;y;z\n0,5;1;1.234;3;4\n", "line 2, column 3 (x): `1.234` has another decimal"),
        ("time,id,x,y,z\n0,1,2,3,4\n0,1,5,6,7\n", "line 3, column 2 (id): object 1 already has"),
        ("time,id,x,y,z,qx,qy,qz,qw\n0,1,2,3,4,0,0,0,0\n", "line 2, column 6 (qx): the rotation"),
    ] {
        let error = Recording::parse(text).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn an_object_lives_from_its_first_row_to_its_last() {
    let text = "time,id,x,y,z\n0,1,0,0,0\n0,2,0,0,0\n1,3,0,0,0\n2,1,1,0,0\n2,3,0.001,0,0\n";
    let mut replay = Replay::new("test", Recording::parse(text).unwrap(), 1, 0.01).unwrap();
    assert_eq!(replay.plan().objects_in_view, 2);
    let frames = std::iter::from_fn(|| replay.advance());
    let frames: Vec<_> =
        frames.map(|frame| [frame.spawned, frame.despawned, frame.written]).collect();
    let expected: [[&[u32]; 3]; 4] =
        [[&[], &[], &[]], [&[0, 1], &[], &[]], [&[2], &[1], &[]], [&[], &[], &[0]]];
    assert_eq!(frames, expected);
}

#[test]
fn a_recording_with_a_long_pause_plays_on_a_bad_network() {
    let summary = play(&format!("{CLEAN}3600,9,1e6,5,6,2,0.125\n"), bad_network());
    assert_eq!((summary.ticks, summary.updates_per_tick, summary.disconnected), (3, 4.0, 0));
}

#[test]
fn a_recording_with_a_row_each_second_arrives_within_that_second() {
    let rows: String = (0..60).map(|time| format!("{time},1,{time},0,0\n")).collect();
    let summary = play(&format!("time,id,x,y,z\n{rows}"), Network::default());
    assert!(summary.state_age_ms_max < Some(200), "{summary}");
}

#[test]
fn a_value_that_changes_back_is_not_taken_for_a_stale_one() {
    // Each object twitches for one frame, and all rest for a long time after.
    let row = |frame: u32, id: u32| {
        format!("{},{id},{},0,0\n", f64::from(frame) / 25.0, u8::from(frame == 20 + id))
    };
    let rows: String = (0..200).flat_map(|frame| (0..20).map(move |id| row(frame, id))).collect();
    let summary = play(&format!("time,id,x,y,z\n{rows}"), bad_network());
    assert!(summary.state_age_ms_max < Some(2000), "{summary}");
}
