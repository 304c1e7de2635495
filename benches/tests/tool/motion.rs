//! `replay --blend` and `run handover`.

use std::fmt::Write;
use std::time::Duration;

use syncgrove_bench::{
    Blend, Overrides, Recording, Replay, Settings, measure_blend, measure_hand_overs,
};

/// Six objects that go round circles at 5 m/s for ten seconds, recorded 25 times a second.
fn circles() -> Recording {
    let mut text = String::from("time,id,x,y,z\n");
    for (frame, id) in (0..=250).flat_map(|frame| (0..6).map(move |id| (frame, id))) {
        let time = f64::from(frame) / 25.0;
        let (sin, cos) = (time / 2.0 + f64::from(id)).sin_cos();
        writeln!(text, "{time},{id},{},{},0", 10.0 * cos, 10.0 * sin).unwrap();
    }
    Recording::parse(&text).unwrap()
}

fn settings(loss: f64) -> Settings {
    let mut settings = Settings { threads: 1, ..Settings::default() };
    settings.network.loss = loss;
    settings
}

#[test]
fn blending_beats_showing_the_newest_state() {
    let (truth, mut settings) = (circles(), settings(0.05));
    settings.network.round_trip = Some(Duration::from_millis(100));
    settings.network.jitter = Duration::from_millis(20);
    let [none, interpolate, predict] =
        [Blend::None, Blend::Interpolate, Blend::Predict].map(|blend| {
            let mut replay =
                Replay::new("circles", truth.resampled(10.0).unwrap(), 2, 0.01).unwrap();
            let summary = measure_blend(&mut replay, &truth, blend, &settings, ()).unwrap();
            assert_eq!((summary.run.ticks, summary.run.mismatches), (101, 0));
            let json = serde_json::to_value(summary).unwrap();
            ["blend_error_m_p95", "blend_jump_m_max", "blend_delay_ms"]
                .map(|key| json[key].as_f64().unwrap())
        });
    // The newest state is up to 170 ms old, and more after a loss.
    assert!((0.75..1.3).contains(&none[0]) && none[1] > 0.49, "{none:?}");
    assert!(predict[0] < none[0] / 2.0 && predict[2] == 0.0, "{predict:?}");
    assert!(interpolate[0] < none[0] / 8.0, "{interpolate:?}");
    assert!((250.0..300.0).contains(&interpolate[2]), "{interpolate:?}");
}

#[test]
fn resampling_goes_between_rows_and_holds_an_object_that_is_missing() {
    let text = "time,id,x,y,z\n0,1,0,0,0\n0.25,1,1,0,0\n1,1,3,0,0\n0.3,2,9,0,0\n";
    let recording = Recording::parse(text).unwrap();
    let rows = recording.resampled(8.0).unwrap();
    let xs: Vec<_> = rows.rows().iter().map(|row| row.position[0]).collect();
    assert_eq!(xs, [0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0]);
    for hertz in [0.0, f64::NAN, 1e9] {
        assert!(recording.resampled(hertz).unwrap_err().to_string().contains("--send-hz"));
    }
}

#[test]
fn hand_overs_lose_nothing_and_without_loss_are_prompt() {
    let sizes = Overrides { objects: Some(120), players: Some(5), ..Overrides::default() };
    for loss in [0.0, 0.1] {
        let settings = Settings { ticks: Some(120), ..settings(loss) };
        let summary = measure_hand_overs(sizes, &settings, &mut ()).unwrap();
        assert!(summary.handovers > 20 && summary.takeovers > 20, "{summary}");
        assert_eq!((summary.mismatches, summary.slow_handovers > 0), (0, loss > 0.0), "{summary}");
    }
}
