//! What a scenario file's world does, and that its check can fail.

use std::collections::BTreeSet;
use std::time::Duration;

use syncgrove::{Collection, Map, Node, ObjectId, ObjectType, Server, Value};
use syncgrove_bench::{
    Conditions, Network, Observer, Overrides, Population, Sample, ScenarioFile, Settings, Source,
    Stage, Summary, measure,
};

use crate::checking::mismatches_after;
use crate::runs::{bad_network, short};

pub const EVERY_KIND: &str = include_str!("data/every-kind.toml");

/// It ends in an `[[objects]]` table, to which a test can add keys.
pub const ANTS: &str = r#"version = 1

[world]
players = 2

[[type]]
id = 1
name = "Ant"
node = [
  { id = 1, name = "place", kind = "vec2", range = [-500, 500], step = 0.01, position = true },
  { id = 2, name = "load", kind = "u8" },
  { id = 3, name = "caste", kind = "u8", init_only = true },
]

[[objects]]
type = "Ant"
count = 60
"#;

fn population(text: &str, overrides: Overrides) -> Population {
    Population::new(&ScenarioFile::parse("test", text).unwrap(), overrides, 1).unwrap()
}

fn play(text: &str, network: Network, observer: &mut dyn Observer) -> Summary {
    let file = ScenarioFile::parse("test", text).unwrap();
    let settings = Settings { network, threads: 1, ticks: Some(30), ..file.settings() };
    let summary =
        measure(&mut population(text, Overrides::default()), &settings, observer).unwrap();
    assert_eq!(summary.mismatches, 0);
    summary
}

/// The distinct values of each field of the first avatar, as its owner has them.
#[derive(Default)]
struct Seen(BTreeSet<(u16, usize, String)>);

impl Observer for Seen {
    fn after_tick(&mut self, stage: &Stage, _: &dyn Source, _: &Sample) {
        let (client, Some(avatar)) = (&stage.seats[0].client, stage.objects()[0]) else { return };
        for id in 1..=24 {
            let values = client.get(avatar, <Node>::new(id)).into_iter().flatten().enumerate();
            self.0.extend(values.map(|(field, value)| (id, field, format!("{value:?}"))));
            let elements = client.entries(avatar, <Map>::new(id));
            self.0.extend(elements.map(|all| (id, 0, format!("{:?}", all.collect::<Vec<_>>()))));
        }
    }
}

#[test]
fn every_kind_of_field_changes_and_converges_on_a_bad_network() {
    let mut seen = Seen::default();
    // Often enough for a field that is present only one time in eight.
    let busy = EVERY_KIND.replace("changes_per_second = 10", "changes_per_second = 30");
    play(&busy, Network { reordering: 0.2, ..bad_network() }, &mut seen);
    let fields: BTreeSet<_> = seen.0.iter().map(|&(id, field, _)| (id, field)).collect();
    let is_still = |place: &&_| seen.0.iter().filter(|it| (it.0, it.1) == **place).count() == 1;
    let still: Vec<_> = fields.iter().filter(is_still).copied().collect();
    // Only those with one possible value, and those that are fixed at spawn.
    assert_eq!((fields.len(), still), (43, vec![(3, 5), (3, 6), (14, 0), (17, 0), (18, 0)]));
}

#[test]
fn no_write_is_taken_for_overdue_because_of_its_unit_or_its_audience() {
    let text = EVERY_KIND.replace("moving_share = 0.5", "moving_share = 0");
    let summary = play(&text, Network::default(), &mut ());
    assert!(summary.state_age_ms_max < Some(500), "{summary}");
}

#[test]
fn a_collection_that_never_rests_is_not_taken_for_overdue() {
    let list = ANTS.replace("name = \"load\",", "name = \"load\", list = true, max_len = 4,");
    let text = format!("{list}moving_share = 0\nchanges_per_second = 30");
    let summary = play(&text, Network::default(), &mut ());
    // The first of the writes is 2 s old at the end.
    assert!(summary.state_age_ms_max < Some(1000), "{summary}");
}

#[test]
fn a_wrong_node_element_or_audience_is_a_mismatch() {
    let tampers: [fn(&mut Server, ObjectId); 6] = [
        |server, avatar| server.set(avatar, Node::new(5), vec![Value::from("forged")]).unwrap(),
        |server, avatar| {
            let mut words: Vec<Value> = server.get(avatar, Node::new(4)).unwrap();
            words[2] = (words[2] == Value::None).then_some(avatar).into();
            server.set(avatar, Node::new(4), words).unwrap();
        },
        |server, avatar| {
            let trail = <Collection>::new(9);
            let (key, mut values) = server.elements(avatar, trail).unwrap().next().unwrap();
            let Value::Vector(at) = &mut values[0] else { panic!("{values:?}") };
            at[0] -= 0.2_f64.copysign(at[0]);
            server.insert(avatar, trail, key, values).unwrap();
        },
        |server, avatar| {
            _ = server
                .push(avatar, Collection::new(9), vec![[0.0; 3].map(f32::abs).into(), Value::None])
                .unwrap()
        },
        |server, avatar| server.set_owner(avatar, None).unwrap(),
        |server, avatar| server.set_audience(avatar, None).unwrap(),
    ];
    for tamper in tampers {
        let source = population(EVERY_KIND, Overrides::default());
        let count = mismatches_after(source, |server, held, _| {
            let owner = server.players().min();
            let avatar = held.into_iter().find(|&object| server.owner(object) == owner).unwrap();
            tamper(server, avatar);
        });
        assert_eq!(count, 1);
    }
}

#[test]
fn an_object_without_a_position_must_be_held_wherever_the_player_is() {
    let count =
        mismatches_after(population(EVERY_KIND, Overrides::default()), |server, held, _| {
            let is_score = |&object: &_| server.object_type(object) == Some(ObjectType(2));
            let scores: Vec<_> = held.into_iter().filter(is_score).collect();
            scores.into_iter().for_each(|score| server.despawn(score).unwrap());
        });
    assert_eq!(count, 2);
}

/// Slots, and the writes and spawns of one second.
fn counts(keys: &str, overrides: Overrides) -> [usize; 3] {
    let mut source = population(&format!("{ANTS}{keys}"), overrides);
    let slots = source.advance().unwrap().spawned.len();
    let frames = (0..30).map(|_| source.advance().unwrap());
    frames.fold([slots, 0, 0], |[slots, written, spawned], frame| {
        [slots, written + frame.written.len(), spawned + frame.spawned.len()]
    })
}

#[test]
fn rates_are_kept_exactly_and_follow_the_flags() {
    let (none, churn) = (Overrides::default(), "moving_share = 0\nchurn_per_second = 7");
    assert_eq!(counts("", none), [60, 1800, 0]);
    assert_eq!(counts("moving_share = 0.25", none), [60, 450, 0]);
    assert_eq!(counts("moving_share = 0\nchanges_per_second = 0.1", none), [60, 6, 0]);
    assert_eq!(counts("moving_share = 0\nchanges_per_second.load = 30", none), [60, 1800, 0]);
    assert_eq!(counts(churn, none), [60, 0, 7]);
    assert_eq!(counts(churn, Overrides { objects: Some(120), ..none }), [120, 0, 14]);
    assert_eq!(counts(churn, Overrides { churn: Some(2), ..none }), [60, 0, 60]);
    assert_eq!(counts(churn, Overrides { churn: Some(0), ..none }), [60, 0, 0]);
    let sizes = Overrides { objects: Some(101), players: Some(7), ..none };
    assert_eq!(population(EVERY_KIND, sizes).plan().slots, 101);
}

#[test]
fn a_crowd_stays_together_and_the_others_spread() {
    let width = |keys: &str| {
        let mut source = population(&format!("{ANTS}{keys}"), Overrides::default());
        (0..600).for_each(|_| _ = source.advance());
        let xs = || (0..60).map(|slot| source.position(slot)[0]);
        xs().fold(f64::MIN, f64::max) - xs().fold(f64::MAX, f64::min)
    };
    assert!((30.0..61.0).contains(&width("crowded_share = 1")));
    assert!((800.0..=1000.0).contains(&width("speed = 300")));
}

#[test]
fn players_are_dealt_to_links_by_weight_and_a_flag_changes_them_all() {
    let text =
        format!("{ANTS}[[link]]\nweight = 3\nrtt_ms = 20\n[[link]]\nloss = 0.2\nbudget_kbit = 64");
    let settings = ScenarioFile::parse("test", &text).unwrap().settings();
    let source = population(&text, Overrides { players: Some(8), ..Overrides::default() });
    let slow = |settings: &Settings| {
        let links = settings.links(source.plan()).into_iter();
        links.filter(|link| link.budget_kbit == Some(64) && link.network.loss == 0.2).count()
    };
    assert_eq!(slow(&settings), 2);
    let flags = Conditions { loss: Some(0.2), budget: Some(64), ..Conditions::default() };
    let changed = flags.applied_to(settings);
    assert_eq!(slow(&changed), 8);
    assert_eq!(changed.mix[0].network.round_trip, Some(Duration::from_millis(20)));
}

#[test]
fn a_links_budget_and_the_servers_uplink_are_kept() {
    let run = |text: &str| play(text, Network::default(), &mut ());
    let free = run(ANTS);
    assert!(free.peak_kbit > 40.0, "{free}");
    assert!(run(&format!("{ANTS}[[link]]\nbudget_kbit = 24")).peak_kbit <= 24.0);
    let shared = run(&ANTS.replace("[world]", "[world]\nuplink_kbit = 32"));
    assert!(shared.bytes_per_tick * 30.0 <= 4400.0, "{shared}");
}

#[test]
fn objects_wait_for_what_they_must_load() {
    struct FirstArrival(Option<u64>);
    impl Observer for FirstArrival {
        fn after_tick(&mut self, stage: &Stage, _: &dyn Source, _: &Sample) {
            let has_any = stage.seats[0].client.objects().next().is_some();
            self.0 = self.0.or(has_any.then(|| stage.now().as_millis()));
        }
    }
    let [at_once, loaded] = ["", "load_ms = 900"].map(|keys| {
        let mut first = FirstArrival(None);
        play(&format!("{ANTS}{keys}"), Network::default(), &mut first);
        first.0.unwrap()
    });
    assert!((900..1100).contains(&(loaded - at_once)), "{at_once} and {loaded}");
}

#[test]
fn a_files_digest_does_not_follow_the_threads() {
    let digest = |threads| {
        let mut source = population(EVERY_KIND, Overrides::default());
        measure(&mut source, &Settings { threads, ..short() }, &mut ()).unwrap().digest
    };
    assert_eq!(digest(1), digest(3));
}
