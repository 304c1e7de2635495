//! Compiles the programs in `tests/c` against the shared library, and runs them.

#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn header() -> PathBuf {
    Path::new(CRATE).join("include/syncgrove.h")
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
}

fn run(source: &Path) {
    let folder = Path::new(CRATE).join("tests/c");
    let program = Path::new(SCRATCH).join(source.file_stem().unwrap());
    // Cargo puts the libraries beside the test.
    let libraries = env::current_exe().unwrap().with_file_name("");
    let mut compile = Command::new("cc");
    compile.current_dir(&folder).arg(source).arg("-o").arg(&program);
    compile.args("-std=c99 -pthread -g -Wall -Wextra -pedantic -Werror -I../../include".split(' '));
    compile.arg("-L").arg(&libraries).arg(format!("-Wl,-rpath,{}", libraries.display()));
    succeed(compile.arg("-lsyncgrove_ffi"));
    // Cargo's search path could find the library of an earlier build first.
    succeed(Command::new(program).current_dir(folder).env_remove("LD_LIBRARY_PATH"));
}

#[test]
fn structs_cross_the_link_through_their_bindings() {
    run(Path::new("values.c"));
}

#[test]
fn absent_fields_leave_their_members_alone() {
    run(Path::new("variants.c"));
}

#[test]
fn collections_are_reordered_and_objects_change_their_nodes_and_parents() {
    run(Path::new("collections.c"));
}

#[test]
fn a_session_has_every_feature_of_the_engine() {
    run(Path::new("sessions.c"));
}

#[test]
fn a_runner_is_predicted_and_rewound() {
    run(Path::new("prediction.c"));
}

#[test]
fn the_games_own_threads_write_at_once() {
    run(Path::new("writers.c"));
}

#[test]
#[cfg(feature = "net")]
fn sessions_are_encrypted_and_failed_joins_say_why() {
    run(Path::new("net.c"));
}

#[test]
fn a_game_is_recorded_replayed_and_restored() {
    run(Path::new("recordings.c"));
}

#[test]
fn mistakes_give_a_status_and_a_message() {
    run(Path::new("mistakes.c"));
}

#[test]
fn every_function_survives_null_for_every_pointer() {
    let header = fs::read_to_string(header()).unwrap();
    let code: String = header.lines().filter(|line| !line.starts_with("//")).collect();
    let calls = code.split(';').filter_map(|declaration| {
        let (result, rest) = declaration.split_once(" sg_")?;
        let (name, parameters) = rest.split_once('(')?;
        let zero = |own: &str| if own.contains("SgKey key") { "(SgKey){0}" } else { "0" };
        let call =
            format!("sg_{name}({})", Vec::from_iter(parameters.split(',').map(zero)).join(", "));
        match result {
            _ if name.starts_with("net_") && cfg!(not(feature = "net")) => None,
            _ if result.ends_with("SgStatus") => Some(format!("FAILS(SG_NULL_POINTER, {call});\n")),
            _ if result.ends_with("void") => Some(format!("{call};\n")),
            _ => None,
        }
    });
    let calls: Vec<_> = calls.collect();
    assert!(calls.len() > 80, "only {} functions were found", calls.len());
    let source = Path::new(SCRATCH).join("nulls.c");
    let game = Path::new(CRATE).join("tests/c/game.h");
    fs::write(&source, format!("#include {game:?}\nint main(void) {{\n{}}}\n", calls.concat()))
        .unwrap();
    run(&source);
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(Path::new(CRATE).join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let mut fresh = Vec::new();
    builder.with_src(Path::new(CRATE).join("src/lib.rs")).generate().unwrap().write(&mut fresh);
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(header(), &fresh).unwrap();
    }
    assert!(fs::read(header()).unwrap() == fresh, "run this test with UPDATE_HEADER=1 to renew it");
}

#[test]
fn the_cpp_header_can_free_every_handle() {
    let [c, cpp] =
        ["h", "hpp"].map(|end| fs::read_to_string(header().with_extension(end)).unwrap());
    let frees = c.lines().filter_map(|line| line.strip_prefix("void ")?.split_once("_free("));
    let calls = Vec::from_iter(frees.map(|(name, _)| format!("{name}_free(handle)")));
    assert!(calls.len() >= 12, "only {} functions were found", calls.len());
    calls.iter().for_each(|call| assert!(cpp.contains(call), "syncgrove.hpp lacks {call}"));
}

#[test]
fn the_cmake_package_has_the_crates_version() {
    let file = Path::new(CRATE).join("cmake/syncgrove-config-version.cmake");
    let line = concat!("set(PACKAGE_VERSION ", env!("CARGO_PKG_VERSION"), ")");
    assert!(fs::read_to_string(file).unwrap().contains(line), "the file lacks {line}");
}

/// The header's constants, types and functions, one a line, without comments. A struct's line has
/// its members and is left open, so that it is the start of that line in every later header.
fn declarations(header: &str) -> Vec<String> {
    let lines = header.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let (mut found, mut open) = (Vec::new(), String::new());
    for line in lines {
        let is_constant = line.starts_with("#define SG_") && !line.contains('(');
        if is_constant && !line.contains("SG_INTERFACE_VERSION") {
            found.push(format!("{line};"));
        } else if line.starts_with("SG_") {
            found.push(line.to_owned());
        } else if !open.is_empty() || line.starts_with("typedef") || line.contains("sg_") {
            open = format!("{open} {line}");
            if line.starts_with('}') || (line.ends_with(';') && !open.contains('{')) {
                found.extend(open.split('}').next().map(|whole| whole.trim().to_owned()));
                open.clear();
            }
        }
    }
    found
}

/// A later member would be read from that padding, which an older program need not have zeroed.
#[test]
fn no_settings_struct_ends_in_padding_on_any_kind_of_target() {
    let declarations = declarations(&fs::read_to_string(header()).unwrap());
    let checks = declarations.iter().filter_map(|line| {
        let (name, members) =
            line.strip_prefix("typedef struct ")?.split_once(" { size_t size;")?;
        let last = members.trim_end_matches(';').rsplit([' ', '*']).next()?.split('[').next()?;
        let end = format!("offsetof({name}, {last}) + sizeof((({name} *)0)->{last})");
        Some(format!("_Static_assert({end} == sizeof({name}), \"{name} ends in padding\");\n"))
    });
    let checks: Vec<_> = checks.collect();
    assert!(checks.len() >= 11, "only {} structs were found", checks.len());
    let source = Path::new(SCRATCH).join("padding.c");
    fs::write(&source, format!("#include {:?}\n{}", header(), checks.concat())).unwrap();
    // The last aligns 64-bit members to 8, as 32-bit ARM, wasm32 and 32-bit Windows do.
    let x86: [&[_]; 3] = [&[], &["-m32"], &["-m32", "-malign-double"]];
    for flags in if cfg!(target_arch = "x86_64") { &x86 } else { &x86[..1] } {
        let mut compile = Command::new("cc");
        succeed(compile.args(*flags).args(["-ffreestanding", "-fsyntax-only"]).arg(&source));
    }
}

#[test]
fn the_header_only_gains() {
    let present = declarations(&fs::read_to_string(header()).unwrap());
    let path = Path::new(CRATE).join("tests/released.txt");
    for released in fs::read_to_string(&path).unwrap().lines() {
        assert!(present.iter().any(|line| line.starts_with(released)), "changed: {released}");
    }
    if env::var_os("RELEASE_HEADER").is_some() {
        fs::write(path, present.join("\n") + "\n").unwrap();
    }
}
