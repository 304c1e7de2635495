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
    compile.args("-std=c99 -g -Wall -Wextra -pedantic -Werror -I../../include".split(' '));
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
fn a_session_has_every_feature_of_the_engine() {
    run(Path::new("sessions.c"));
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
        let call = format!("sg_{name}({})", vec!["0"; parameters.split(',').count()].join(", "));
        match result {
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
