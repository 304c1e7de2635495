//! A mistake in a schema file is reported with its place and what to change.

use super::*;

/// Each case stands for the `$` of `template`, and has a `^` where the error must point.
#[track_caller]
fn assert_mistakes(template: &str, cases: &[(&str, &str)]) {
    for (case, advice) in cases {
        let marked = template.replace('$', case);
        let before = marked.split('^').next().unwrap();
        let place =
            (before.split('\n').count(), before.rsplit('\n').next().unwrap().chars().count() + 1);
        let text = marked.replace('^', "");
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let error = Schema::from_toml(&text).expect_err(case);
            assert!((error.line, error.column) == place, "{case}: {error}");
            assert!(error.message.contains(advice), "{case}: {error}");
        }
    }
}

#[test]
fn a_wrong_file_or_type_is_placed() {
    let files = [
        ("^", "add `version = 1`"),
        ("^Version = 1", "did you mean `version`?"),
        ("version = ^2\nnew_key = 1", "reads only up to 1: update it"),
        ("version = ^0", "there is no version 0"),
        ("version = 1\n^version = 1", "not valid TOML: duplicate key"),
        ("version =^\u{a0}1", "`\\u{a0}1` is not valid TOML"),
        ("version = 1\n[[^types]]", "did you mean `type`?"),
        ("version = 1\n^[type]", "double brackets"),
        ("version = 1\n^[[type]]\nname = 'T'", "a type needs `id`"),
    ];
    assert_mistakes("$", &files);
    let types = [
        ("importance = ^'High'", "did you mean `high`?"),
        ("resources = ^'never'", "use one of `wait`, `degrade`, `cancel`"),
        ("level = ^-1", "below zero"),
        ("client_writable = ^'yes'", "needs true or false"),
        ("call = [{ id = ^65536, name = 'c' }]", "ends at 65535"),
        ("call = [{ id = 1, name = ^'' }]", "1 to 128 bytes"),
        ("call = [{ id = 1, name = 'é', ^reliable = false }]", "did you mean `unreliable`?"),
    ];
    assert_mistakes("version = 1\n[[type]]\nid = 1\nname = 'T'\n$", &types);
}

const NODE: &str =
    "version = 1\n[[type]]\nid = 1\nname = 'T'\n[[type.node]]\nid = 1\nname = 'n'\n$";

#[test]
fn a_wrong_node_is_placed() {
    let cases = [
        ("kind = 'u8'\n^owner-only = true", "did you mean `owner_only`?"),
        ("kind = 'u8'\nowner_only = true\n^group_only = true", "conflicts with `owner_only`"),
        ("kind = 'u8'\nmigrate_only = true\n^critical = true", "conflicts with `migrate_only`"),
        ("kind = 'u8'\nmodes = ['create', ^'updat']", "did you mean `update`?"),
        ("node = []\n^kind = 'u8'", "conflicts with `node`"),
        ("fields = []\n^step = 1", "move it into `fields`"),
        ("kind = 'text'\n^element_max_len = 1", "use `max_len`"),
        ("kind = 'u8'\n^[[type.node]]\nid = 2\nname = 'm'", "a node needs content"),
        ("kind = 'u8'\n^[[type.node]]\nid = 2\nname = 'm'\nlist = true", "add `max_len = "),
    ];
    assert_mistakes(NODE, &cases);
}

#[test]
fn a_wrong_field_is_placed() {
    let cases = [
        ("{ name = 'f', kind = ^'boolean' }", "did you mean `bool`?"),
        ("{ name = 'f', kind = ^'quat' }", "`rotation`"),
        ("{ name = ^'a', kind = 'u8' }", "another field has this name"),
        ("{ name = 'f', kind = 'u8', ^step = 1 }", "does not apply to the kind \"u8\""),
        ("{ name = 'f', kind = 'u8', range = ^[0, 256] }", "use the kind \"int\""),
        ("{ name = 'f', kind = 'int', range = [0, ^1.5] }", "a whole number"),
        ("{ name = 'f', kind = 'int', range = ^'0..=9' }", "`[min, max]`"),
        ("^{ name = 'f', kind = 'f32', range = [0, 1] }", "add `step = "),
        ("^{ name = 'f', kind = 'f32', step = 0.5 }", "add `range = "),
        ("^{ name = 'f', kind = 'text' }", "add `max_len = "),
        ("{ name = 'f', kind = 'vec3', range = ^[[0, 1]], step = 1 }", "1 ranges for 3"),
        ("{ name = 'f', kind = 'enum', variants = ['Idle'], default = ^'idle' }", "mean `Idle`?"),
        ("{ name = 'f', kind = 'bytes', max_len = 1, default = [^256] }", "ends at 255"),
        ("^'f'", "needs a table"),
    ];
    let fields = NODE.replace('$', "fields = [\n  { name = 'a', kind = 'bool' },\n  $,\n]");
    assert_mistakes(&fields, &cases);
}

#[test]
fn what_the_builder_finds_is_placed_even_among_equal_names() {
    let cases = [
        ("[[type]]\nid = 1\nname = ^'T'", "T: another type has id 1"),
        ("[[type.node]]\nid = 1\nname = ^'n'\nkind = 'u8'", "T.n: another node of this type"),
        ("[[type.node]]\nid = 2\nname = ^'n'\nkind = 'rotation'\nbits = 2", "4 to 22 bits"),
        (
            "[[type.call]]\nid = 1\nname = 'n'\nargs = [{ name = ^'x', kind = 'int', range = [9, 0] }]",
            "T.n.x: the range 9 to 0 must not fall",
        ),
    ];
    assert_mistakes(&NODE.replace('$', "kind = 'u8'\n$"), &cases);
}

#[test]
fn an_oversized_or_bottomless_text_is_refused() {
    let error = Schema::from_toml(&" ".repeat((16 << 20) + 1)).unwrap_err();
    assert!(error.message.contains("the limit is 16777216"), "{error}");
    let nested = "node = [{ id = 1, name = 'n', ".repeat(10_000) + &"}]".repeat(10_000);
    let heading = format!("[[type{}]]", ".node".repeat(10_000));
    for deep in [nested, heading] {
        let error = Schema::from_toml(&NODE.replace('$', &deep)).unwrap_err();
        assert!(error.message.contains("recurs"), "{error}");
    }
}

#[test]
fn a_file_with_any_character_missing_is_read_or_refused_within_its_text() {
    let text = include_str!("car.toml");
    let errors = (0..text.len())
        .filter_map(|at| Schema::from_toml(&[&text[..at], &text[at + 1..]].concat()).err());
    let last_line = errors.map(|error| error.line).max();
    assert!((text.lines().count()..=text.lines().count() + 1).contains(&last_line.unwrap()));
}

#[test]
fn a_wrong_key_or_set_is_placed() {
    let cases = [
        ("set = true, key = ^\"text\"", "a table such as"),
        ("set = true, key = ^{ kind = \"text\" }", "add `max_len"),
        ("set = true, key = { kind = \"u8\", ^optional = true }", "not a key of `key`"),
        ("set = true, ^kind = \"u8\"", "a set has only keys"),
    ];
    let node = "node = [{ id = 1, name = \"n\", max_len = 4, $ }]";
    assert_mistakes(&format!("version = 1\n[[type]]\nid = 1\nname = \"T\"\n{node}"), &cases);
}
