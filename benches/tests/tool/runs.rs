//! Small seeded runs, and the figures that they must give.

use std::time::Duration;

use syncgrove_bench::workload::{SCENARIOS, Scenario};
use syncgrove_bench::{
    Battle, LinkTrace, Network, Overrides, Seeded, Settings, Summary, measure, project,
};

pub fn small(name: &str, objects: u32, players: u32) -> Seeded {
    let overrides =
        Overrides { objects: Some(objects), players: Some(players), ..Overrides::default() };
    Seeded::named(name, overrides, 1).unwrap()
}

/// 400 objects, of which each of three players sees about a tenth.
pub fn with_radius() -> Seeded {
    let (side, view_radius) = (220.0, Some(40.0));
    let counts = Scenario { objects: 400, players: 3, moving: 100, churn: 2, ..SCENARIOS[0] };
    Seeded::new(Scenario { side, view_radius, ..counts }, 1).unwrap()
}

pub fn short() -> Settings {
    Settings { ticks: Some(30), threads: 1, ..Settings::default() }
}

pub fn bad_network() -> Network {
    let ms = Duration::from_millis;
    Network {
        loss: 0.2,
        round_trip: Some(ms(150)),
        jitter: ms(40),
        duplication: 0.05,
        ..Network::default()
    }
}

fn run(mut source: Seeded, settings: Settings) -> Summary {
    let summary = measure(&mut source, &settings, &mut ()).unwrap();
    assert_eq!(summary.mismatches, 0);
    summary
}

#[test]
fn mixed_types_cost_the_same_bytes_through_either_api() {
    let played = |name| {
        let sizes =
            Overrides { objects: Some(400), players: Some(2), moving: Some(100), churn: Some(3) };
        run(Seeded::named(name, sizes, 1).unwrap(), Settings::default())
    };
    let (derived, run_time) = (played("mixed"), played("mixed-runtime"));
    assert_eq!((derived.mismatches, run_time.mismatches), (0, 0));
    assert_eq!(derived.digest, run_time.digest);
    assert_eq!(derived.updates_per_tick, played("broadcast").updates_per_tick);
}

fn small_battle() -> Battle {
    let sizes =
        Overrides { objects: Some(3000), players: Some(10), moving: Some(1500), churn: None };
    Battle::new(sizes, 1).unwrap()
}

#[test]
fn a_battle_converges_and_its_inputs_are_heard() {
    let mut battle = small_battle();
    let settings = Settings { ticks: Some(30), ..Battle::settings() };
    let summary = measure(&mut battle, &settings, &mut ()).unwrap();
    assert_eq!((summary.mismatches, summary.disconnected), (0, 0));
    // Each of ten players has one for each of 60 ticks, but for the first, which it is ahead of.
    assert!((500..=600).contains(&battle.inputs_heard()), "{}", battle.inputs_heard());
    assert!(summary.updates_per_tick > 100.0);
}

#[test]
fn a_projection_sends_the_same_datagrams_and_adds_its_keys() {
    let settings = Settings { ticks: Some(5), ..Battle::settings() };
    let measured = measure(&mut small_battle(), &settings, &mut ()).unwrap();
    let projected = project(&mut small_battle(), &settings, &mut ()).unwrap();
    assert_eq!((&projected.digest, projected.threads), (&measured.digest, 1));
    let [measured, projected] = [measured, projected].map(|own| serde_json::to_value(own).unwrap());
    for key in ["serial_share", "projected_speedup_16", "projected_speedup_64"] {
        assert!(measured.get(key).is_none() && projected[key].is_f64(), "{key}");
    }
}

#[test]
fn every_scenario_converges_on_a_bad_network() {
    for name in Seeded::names() {
        let summary = run(small(name, 60, 3), Settings { network: bad_network(), ..short() });
        assert_eq!((summary.scenario, summary.ticks), (format!("{name}/3"), 30));
        assert!(summary.updates_per_tick > 0.0);
    }
}

#[test]
fn an_update_is_a_changed_object_and_a_player_who_sees_it() {
    assert_eq!(run(small("arena", 40, 3), short()).updates_per_tick, 120.0);
    let seen = run(with_radius(), short()).updates_per_tick;
    assert!((15.0..45.0).contains(&seen), "{seen} of 300");
}

#[test]
fn on_clean_links_state_is_as_old_as_the_delay() {
    for (players, millis) in [(1, 33), (2, 67), (3, 100)] {
        let summary = run(small("arena", 20, players), short());
        assert_eq!(
            (summary.state_age_ms_max, summary.near_state_age_ms_p99),
            (Some(millis), Some(millis))
        );
    }
    assert_eq!(run(with_radius(), short()).state_age_ms_max, Some(100));
}

#[test]
fn writes_that_never_arrive_count_with_their_age_at_the_end() {
    let network = Network { round_trip: Some(Duration::from_secs(5)), ..Network::default() };
    // The first of 30 ticks of warm-up and 30 measured ones is 59 ticks before the last.
    assert_eq!(
        run(small("arena", 5, 1), Settings { network, ..short() }).state_age_ms_max,
        Some(1967)
    );
}

#[test]
fn a_short_budget_is_kept_and_favours_near_objects() {
    let summary = run(small("crowd", 400, 2), Settings { budget_kbit: Some(64), ..short() });
    assert!((48.0..=64.0).contains(&summary.peak_kbit), "{summary}");
    assert!(
        summary.near_state_age_ms_p99.unwrap() * 2 < summary.state_age_ms_p99.unwrap(),
        "{summary}"
    );
}

#[test]
fn the_peak_rate_counts_headers() {
    let summary = run(small("arena", 4, 1), short());
    let kbit_with_headers = (summary.bytes_per_tick + 28.0) * 30.0 / 125.0;
    assert!((0.95..1.3).contains(&(summary.peak_kbit / kbit_with_headers)), "{summary}");
}

#[test]
fn stalled_players_leave_the_ages_of_the_others_alone() {
    for (ticks, disconnected) in [(30, 0), (330, 1)] {
        let summary =
            run(small("arena", 10, 3), Settings { stalled: 1, ticks: Some(ticks), ..short() });
        assert_eq!((summary.state_age_ms_max, summary.disconnected), (Some(67), disconnected));
    }
}

#[test]
fn a_stall_of_a_traced_link_shows_in_ages_queue_and_recovery() {
    let trace = |millis: &mut dyn Iterator<Item = u32>| {
        LinkTrace::parse(&millis.map(|time| format!("{time}\n")).collect::<String>()).unwrap()
    };
    let traces = [trace(&mut (0..4000).chain(5000..6000)), trace(&mut (0..6000))];
    let network = Network { traces: Some(traces), ..Network::default() };
    let summary = run(small("arena", 20, 1), Settings { network, ticks: None, ..short() });
    assert_eq!(summary.ticks, 180);
    assert!((1000..1200).contains(&summary.state_age_ms_max.unwrap()), "{summary}");
    assert!(summary.peak_link_queue_bytes > Some(1000), "{summary}");
    assert!((33.0..2000.0).contains(&summary.stall_recovery_ms_max.unwrap()), "{summary}");
}

#[test]
fn the_digest_follows_the_seed_and_not_the_threads() {
    let digest = |threads, seed| {
        let settings =
            Settings { threads, seed, ticks: Some(5), network: bad_network(), ..short() };
        run(small("arena", 100, 3), settings).digest
    };
    let first = digest(1, 1);
    assert_eq!(digest(3, 1), first);
    assert_ne!(digest(1, 2), first);
}
