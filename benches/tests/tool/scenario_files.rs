//! Scenario files as people write and save them.

use std::fs;
use std::path::Path;

use syncgrove_bench::ScenarioFile;

use crate::command_line::{SCRATCH, json, printed, refusal, save};
use crate::scenario_runs::ANTS;

#[test]
fn the_starter_runs_as_it_is_and_with_a_type_more_and_is_never_overwritten() {
    let path = Path::new(SCRATCH).join("starter.toml");
    _ = fs::remove_file(&path);
    printed("init starter.toml");
    let run = || json("run starter.toml --players 2 --ticks 5");
    let figures = run();
    assert_eq!((&figures["objects"], &figures["mismatches"]), (&2002.into(), &0.into()));

    let starter = fs::read_to_string(&path).unwrap();
    let last_type = &starter[starter.rfind("[[type]]").unwrap()..];
    let copy = last_type.replace("id = 3", "id = 4").replace("Crate", "Barrel");
    let edited = starter.clone() + &copy;
    save("starter.toml", &edited);
    assert_eq!(run()["objects"], 3502);

    assert!(refusal("init starter.toml").contains("exists already"));
    assert_eq!(fs::read_to_string(&path).unwrap(), edited);
}

#[test]
fn a_file_plays_alike_however_it_is_saved_and_wherever_its_types_are() {
    let digest = |text: &str| {
        save("folder/saved.TOML", text);
        json("run folder/saved.TOML --ticks 3")["digest"].clone()
    };
    fs::create_dir_all(Path::new(SCRATCH).join("folder")).unwrap();
    let (types, objects) =
        ANTS[ANTS.find("[[type]]").unwrap()..].split_once("[[objects]]").unwrap();
    save("folder/ants.toml", format!("\u{feff}version = 1\n{types}"));
    let clean = digest(ANTS);
    for saved in [
        format!("\u{feff}# Ants\r\n{}", ANTS.replace('\n', " \t\r\n\r\n")),
        format!("version = 1\nworld.players = 2\n[[objects]]{objects}{types}").replace('"', "'"),
        format!("version = 1\nschema = 'ants.toml'\n[world]\nplayers = 2\n[[objects]]{objects}"),
    ] {
        assert_eq!(digest(&saved), clean, "{saved}");
    }
    assert_ne!(digest(&ANTS.replace("60", "61")), clean);
}

#[test]
fn a_mistake_is_named_with_its_place_and_what_to_do() {
    let with = |old, new| ANTS.replace(old, new);
    let plus = |keys| format!("{ANTS}{keys}");
    for (text, place, advice) in [
        (String::new(), (1, 1), "add `version = 1`"),
        (with("version = 1", "version = 2\nnew = 1"), (1, 11), "update it"),
        (with("[world]", "[World]"), (3, 2), "did you mean `world`?"),
        (with("players", "plyers"), (4, 1), "did you mean `players`?"),
        (with("players = 2", "players = 0"), (4, 11), "choose from 1 to 10000"),
        (with("players = 2", "side = 1001"), (4, 8), "a side of only 1000 m"),
        (with("players = 2", "side = nan"), (4, 8), "cannot be NaN"),
        (with("players = 2", "up = 'y'"), (16, 8), "remove `up`"),
        (with("\"u8\" }", "\"u7\" }"), (11, 35), "use one of `u8`"),
        (with("type = \"Ant\"", "type = \"ant\""), (16, 8), "did you mean `Ant`?"),
        (with("[[objects]]", "[objects]"), (15, 1), "double brackets"),
        (with("count = 60", ""), (15, 1), "add `count = 100`"),
        (with("count = 60", "count = 0"), (1, 1), "has no objects"),
        (with("count = 60", "count = 5000000"), (17, 9), "to 4000000"),
        (with("version = 1", "version = 1\nschema = 'x'"), (7, 3), "conflicts with `schema`"),
        (with(", position = true", "") + "speed = 3", (18, 1), "`position = true`"),
        (
            with("position = true", "position = true, init_only = true") + "speed = 3",
            (18, 1),
            "fixed",
        ),
        (plus("avatars = true"), (17, 1), "conflicts with `avatars`"),
        (plus("moving_share = 50"), (18, 16), "write 0.05 for 5%"),
        (plus("moving_share = 0,5"), (18, 17), "not valid TOML"),
        (plus("speed = [9, 2]"), (18, 9), "`[2, 9]`"),
        (plus("changes_per_second = 31"), (18, 22), "raise `tick_rate`"),
        (plus("changes_per_second = { laod = 1 }"), (18, 24), "did you mean `load`?"),
        (plus("changes_per_second = { caste = 1 }"), (18, 24), "fixed at spawn"),
        (plus("churn_per_second = 2000"), (18, 20), "from 0 to 1800"),
        (plus("[[link]]\nrtt = 40"), (19, 1), "did you mean `rtt_ms`?"),
        (plus("[[link]]\nloss = '5%'"), (19, 8), "needs a number"),
    ] {
        let error = ScenarioFile::parse("test", &text).unwrap_err().to_string();
        let place = format!("line {}, column {}: ", place.0, place.1);
        assert!(error.starts_with(&place) && error.contains(advice), "{place}{advice}: {error}");
    }
}

#[test]
fn a_file_that_cannot_be_played_is_refused_before_any_work() {
    let wide = "kind = \"bytes\", max_len = 1000000 }";
    save("ants.toml", ANTS);
    save("wide.toml", ANTS.replace("kind = \"u8\" }", wide));
    save("utf16.toml", ANTS.bytes().flat_map(|byte| [0, byte]).chain([0xfe]).collect::<Vec<_>>());
    save("long.toml", "#".repeat((16 << 20) + 1));
    save("lost.toml", "version = 1\nschema = 'nowhere.toml'");
    for (arguments, cause) in [
        ("absent.toml", "absent.toml: "),
        ("match.csv", "`replay`"),
        ("utf16.toml", "not UTF-8"),
        ("long.toml", "at most 16 MiB"),
        ("lost.toml", "lost.toml: the schema nowhere.toml: "),
        ("wide.toml --objects 5000", "the objects could take 5.0 GB"),
        ("wide.toml --players 100", "the clients' copies could take 6.0 GB"),
        ("ants.toml --objects 4000000 --players 20", "the limit is"),
        ("ants.toml --players 0", "--players must be"),
        ("ants.toml --churn 61", "--churn must be at most 60"),
        ("ants.toml --moving 5", "set `moving_share`"),
    ] {
        let message = refusal(&format!("run {arguments}"));
        assert!(message.contains(cause), "{arguments}: {message}");
    }
}

#[test]
fn a_type_without_objects_is_pointed_out() {
    let file =
        ScenarioFile::parse("test", &format!("{ANTS}[[type]]\nid = 2\nname = 'Bee'")).unwrap();
    assert_eq!(file.unused_types().collect::<Vec<_>>(), ["Bee"]);
}
