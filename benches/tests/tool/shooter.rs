//! `run shooter`.

use std::time::Duration;

use syncgrove_bench::{Network, Overrides, Settings, ShooterSummary, measure_shooter};

fn play(jitter: u64, loss: f64) -> ShooterSummary {
    let (round_trip, jitter) = (Some(Duration::from_millis(150)), Duration::from_millis(jitter));
    let network = Network { round_trip, jitter, loss, ..Network::default() };
    let settings = Settings { ticks: Some(900), threads: 1, network, ..Settings::default() };
    let summary = measure_shooter(Overrides::default(), &settings, &mut ()).unwrap();
    assert!(summary.hits > 100 && summary.rollbacks > 20, "{summary}");
    assert_eq!((summary.mismatches, summary.disconnected), (0, 0));
    summary
}

#[test]
fn on_a_clean_link_no_rollback_is_needless_and_no_input_guessed() {
    let summary = play(0, 0.0);
    assert_eq!((summary.needless_rollbacks, summary.guessed_input_share), (0, 0.0));
}

#[test]
fn on_a_poor_link_inputs_are_in_time_and_both_ends_judge_shots_alike() {
    let summary = play(30, 0.05);
    assert!(summary.guessed_input_share <= 0.002 && summary.input_buffer_ticks < 3.0, "{summary}");
    assert!(summary.hit_agreement >= Some(0.995), "{summary}");
    assert!(summary.sent_bytes_per_second < 3000.0, "{summary}");
}
