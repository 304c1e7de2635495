//! The engine's modules keep the order of the table in `docs/architecture.md`.

use std::collections::BTreeMap;

use crate::{files, read, root};

/// Above every row: they use the crate as a game does, or test it. Nothing imports them.
const OUTSIDE: [&str; 5] = ["lib", "setters", "forged", "fuzzing", "golden"];

/// Each module's row, from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = read("docs/architecture.md");
    let table = page.lines().skip_while(|line| !line.starts_with("| modules |")).skip(2);
    let mut rows = BTreeMap::new();
    for (row, line) in table.map_while(|line| line.split('|').nth(1)).enumerate() {
        rows.extend(line.split('`').skip(1).step_by(2).map(|module| (module.to_owned(), row)));
    }
    rows
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |letter: char| !letter.is_alphanumeric() && letter != '_';
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// The first word of each path that starts at the crate's root, outside comments and unit tests.
fn imports(source: &str) -> Vec<String> {
    let lines = source.lines().take_while(|line| !line.starts_with("mod tests {"));
    let code: String = lines.filter_map(|line| line.split("//").next()).collect();
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let paths = match rest.strip_prefix('{') {
            Some(group) => group.split(';').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        found.extend(paths.into_iter().filter_map(|path| words(path).next()).map(String::from));
    }
    found
}

#[test]
fn a_module_imports_only_from_the_rows_below_its_own() {
    let (rows, folder, lib) = (rows(), root().join("engine/src"), read("engine/src/lib.rs"));
    let home_of = |name: &str| {
        let mut exports = lib.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next());
        let export = exports.find(|export| words(export).any(|word| word == name));
        export.and_then(|export| words(export).next()).unwrap_or(name).to_owned()
    };
    let (mut count, mut upward) = (0, Vec::new());
    for file in files(folder.clone(), "rs") {
        let path = file.strip_prefix(&folder).unwrap();
        let module = words(path.to_str().unwrap()).next().unwrap();
        if OUTSIDE.contains(&module) || path.to_str().unwrap().contains("tests") {
            continue;
        }
        let own = rows.get(module).unwrap_or_else(|| panic!("the table lacks `{module}`"));
        for used in imports(&read(&file)).iter().map(|name| home_of(name)) {
            count += 1;
            if used != module && rows.get(&used).is_none_or(|row| row <= own) {
                upward.push(format!("{} imports {used}", path.display()));
            }
        }
    }
    assert!(count > 300, "only {count} imports were found");
    assert!(upward.is_empty(), "{upward:#?}");
}
