//! A report ranks the players by state age, names the cause, and plays back the worst.

use std::time::Duration;

use syncgrove_bench::{LinkShare, LinkTrace, Network, Recording, Replay, Settings};

use crate::command_line::{json, save};
use crate::reports::{between, film, number, page_of, rows, saved, verdict};
use crate::runs::{short, small};

const P99: usize = 1;
const CAUSE: usize = 4;

fn ranking(page: &str) -> Vec<Vec<String>> {
    rows(page, "id=\"ranking\"")
}

/// The players whom the playback shows, in turn.
fn filmed(page: &str) -> Vec<String> {
    let film = film(page);
    let frames = film["frames"].as_array().unwrap();
    let mut players: Vec<_> = frames.iter().map(|frame| frame["player"].to_string()).collect();
    players.dedup();
    players
}

fn link(round_trip_ms: u64) -> Network {
    Network { round_trip: Some(Duration::from_millis(round_trip_ms)), ..Network::default() }
}

/// A recording of one object that moves for 3 s.
fn line() -> String {
    let rows = (0..90).map(|tick| format!("{},1,{tick},0,0\n", f64::from(tick) / 30.0));
    format!("time,id,x,y,z\n{}", rows.collect::<String>())
}

#[test]
fn on_mixed_links_the_oldest_state_comes_first_and_is_played_back() {
    save("links.toml", include_str!("data/mixed-links.toml"));
    json("run links.toml --report links-run.html");
    let page = saved("links-run.html");
    let rows = ranking(&page);
    assert_eq!(rows.len(), 12);
    assert!(rows.is_sorted_by(|a, b| number(&a[P99]) >= number(&b[P99])), "{rows:?}");
    assert_eq!(rows[0][CAUSE + 1..], ["round trip 330 ms · loss 30%", "2,000 kbit/s"]);
    assert!(["round trip and loss", "loss and round trip"].contains(&&*rows[0][CAUSE]), "{rows:?}");
    let expected = [
        ["round trip", "round trip 340 ms · loss none", "none"],
        ["budget", "round trip 40 ms · loss none", "24 kbit/s"],
        ["round trip", "round trip 40 ms · loss none", "none"],
    ];
    assert!(expected.iter().all(|cells| rows.iter().any(|row| row[CAUSE..] == *cells)), "{rows:?}");
    assert_eq!(rows[3][P99], "33");
    assert!(
        verdict(&page, "worst").starts_with(&format!("The worst off is player {},", rows[0][0]))
    );
    assert_eq!(filmed(&page), [&*rows[0][0]]);
}

#[test]
fn each_cause_is_named() {
    let ms = Duration::from_millis;
    let slow = LinkTrace::parse("200\n").unwrap();
    let traced = Network { traces: Some([slow, LinkTrace::parse("1\n").unwrap()]), ..link(40) };
    let over = |network| Settings { network, ticks: Some(90), ..short() };
    for (cause, settings) in [
        ("round trip", over(link(300))),
        ("jitter", over(Network { jitter: ms(200), ..link(10) })),
        ("loss", over(Network { loss: 0.2, ..link(10) })),
        ("reordering", over(Network { reordering: 0.9, ..link(10) })),
        ("budget", Settings { budget_kbit: Some(40), ..over(link(40)) }),
        ("server's uplink", Settings { uplink_kbit: Some(80), ..over(link(40)) }),
        ("link capacity", over(traced)),
    ] {
        let (page, _) = page_of("cause.html", small("arena", 100, 2), &settings);
        let worst = verdict(&page, "worst");
        assert!(worst.contains(&format!("Cause: {cause}")), "{cause}: {worst}");
    }
}

#[test]
fn a_budget_that_is_only_just_short_is_named() {
    // Without a budget these players take up to 43 kbit/s, and their state is one tick old.
    save("just-short.toml", include_str!("data/mixed-links.toml"));
    let mut checked = 0;
    for (kbit, seed) in [(32, 3), (40, 1), (48, 2), (48, 3)] {
        let flags = format!("--budget {kbit} --seed {seed} --ticks 90 --report short.html");
        json(&format!("run just-short.toml {flags}"));
        let rows = ranking(&saved("short.html"));
        let clean = rows.iter().filter(|row| row[CAUSE + 1] == "round trip 40 ms · loss none");
        for row in clean.filter(|row| number(&row[P99]) > 70.0) {
            assert!(row[CAUSE].starts_with("budget"), "{kbit} kbit/s, seed {seed}: {row:?}");
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn a_stall_is_not_blamed_on_a_budget_that_is_also_short() {
    let trace = |millis: &mut dyn Iterator<Item = u32>| {
        LinkTrace::parse(&millis.map(|time| format!("{time}\n")).collect::<String>()).unwrap()
    };
    let traces = Some([trace(&mut (0..12_000).chain(15_000..16_000)), trace(&mut (0..2))]);
    let network = Network { traces, ..link(40) };
    let settings = Settings { network, budget_kbit: Some(32), ticks: Some(450), ..short() };
    let (page, _) = page_of("stall.html", small("arena", 40, 1), &settings);
    assert_eq!(ranking(&page)[0][CAUSE], "link capacity");
}

#[test]
fn a_stalled_player_comes_last_and_is_not_played_back() {
    let settings = Settings { stalled: 1, ..short() };
    let (page, _) = page_of("stalled-last.html", small("arena", 30, 3), &settings);
    let names: Vec<_> = ranking(&page).into_iter().map(|row| row[0].clone()).collect();
    assert_eq!(names, ["2", "1", "3 (stalled)"]);
    assert_eq!(filmed(&page), ["2"]);
}

#[test]
fn a_dropped_player_is_worse_off_than_any_other() {
    let trace: String = (0..5000).chain(17_000..18_000).map(|at| format!("{at}\n")).collect();
    let traces = Some([(); 2].map(|()| LinkTrace::parse(&trace).unwrap()));
    let mix = [link(600), Network { traces, ..link(40) }];
    let mix = mix.map(|network| LinkShare { weight: 1.0, network, budget_kbit: None }).into();
    let settings = Settings { mix, ticks: Some(450), ..short() };
    let (page, _) = page_of("dropped.html", small("arena", 9, 2), &settings);
    let first = &ranking(&page)[0];
    assert_eq!([&first[0], &first[CAUSE]], ["2", "dropped: the peer was silent for too long"]);
}

#[test]
fn the_worst_of_many_players_is_kept_although_it_joined_last() {
    let share = |weight, network| LinkShare { weight, network, budget_kbit: None };
    let mix = vec![share(499.0, link(40)), share(1.0, link(400))];
    let settings = Settings { mix, ticks: Some(20), ..short() };
    let source = Replay::new("line", Recording::parse(&line()).unwrap(), 251, 0.01).unwrap();
    let (page, _) = page_of("many.html", source, &settings);
    let rows = ranking(&page);
    assert_eq!((rows.len(), &*rows[0][P99], &*rows[1][P99]), (200, "200", "33"));
    assert!(number(&rows[0][0]) > 200.0 && page.contains("The worst 200 of 251"));
}

#[test]
fn every_kind_of_run_plays_back_its_worst_player() {
    save("line.csv", line());
    for run in [
        "run arena --objects 9 --ticks 60",
        "replay line.csv",
        "replay line.csv --blend predict",
        "run handover --objects 200 --ticks 14 --budget 24",
    ] {
        // On equal links only chance decides, so no guess at the start can know.
        json(&format!("{run} --players 8 --rtt 60 --loss 0.2 --report chance.html"));
        let page = saved("chance.html");
        let worst = verdict(&page, "worst");
        assert_eq!(filmed(&page), [between(&worst, "player ", ",")], "{run}");
    }
}
