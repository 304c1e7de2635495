//! C has each public method of the ends, the transport and the feed, or `against_rust.txt` says why not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::{Attribute, ImplItem, Item, ItemStruct, Type, Visibility};

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Each type, and how its functions start in C.
const TYPES: [(&str, &str); 12] = [
    ("Server", "sg_server_"),
    ("Client", "sg_client_"),
    ("NetServer", "sg_net_server_"),
    ("NetClient", "sg_net_client_"),
    ("Identity", "sg_net_identity_"),
    ("Trust", "sg_net_trust_"),
    ("JoinRequest", "sg_net_join_"),
    ("Recorder", "sg_recorder_"),
    ("Ring", "sg_ring_"),
    ("Recording", "sg_recording_"),
    ("Replay", "sg_replay_"),
    ("Mirror", "sg_mirror_"),
];

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(CRATE).join(path)).unwrap()
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut docs = lists.filter(|list| list.path.is_ident("doc"));
    matches!(visibility, Visibility::Public(_))
        && !docs.any(|doc| doc.tokens.to_string() == "hidden")
}

/// Adds the methods at or below `path` as `Type::method`, each with the name that it would have in C.
fn find_methods(path: &Path, found: &mut BTreeMap<String, String>) {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.for_each(|entry| find_methods(&entry.unwrap().path(), found));
    }
    if path.extension().is_none_or(|end| end != "rs") {
        return;
    }
    let items = syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap().items;
    for item in &items {
        let Item::Impl(block) = item else { continue };
        let Type::Path(own) = &*block.self_ty else { continue };
        let name = &own.path.segments.last().unwrap().ident;
        let Some((_, prefix)) = TYPES.iter().find(|(own, _)| name == own) else { continue };
        // Private types have some of the same names.
        let is_private = |own: &ItemStruct| own.ident == *name && !is_public(&own.vis, &own.attrs);
        if items.iter().any(|item| matches!(item, Item::Struct(own) if is_private(own))) {
            continue;
        }
        for item in &block.items {
            if let ImplItem::Fn(method) = item
                && is_public(&method.vis, &method.attrs)
            {
                let method = &method.sig.ident;
                found.insert(format!("{name}::{method}"), format!("{prefix}{method}"));
            }
        }
    }
}

fn c_functions() -> BTreeSet<String> {
    let header = read("include/syncgrove.h");
    let code = header.lines().filter(|line| !line.starts_with("//"));
    let names = code.filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next());
    names.filter(|name| name.starts_with("sg_")).map(String::from).collect()
}

#[test]
fn c_has_each_method_of_rust_or_a_reason_to_lack_it() {
    let (functions, mut methods) = (c_functions(), BTreeMap::new());
    for folder in ["../src", "../net/src"] {
        find_methods(&Path::new(CRATE).join(folder), &mut methods);
    }
    for (name, _) in TYPES {
        let start = format!("{name}::");
        assert!(methods.keys().any(|own| own.starts_with(&start)), "`{name}` was not found");
    }
    methods.retain(|_, same_name| !functions.contains(same_name));

    let (list, mut faults) = (read("tests/against_rust.txt"), Vec::new());
    for line in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (names, answer) = match (line.split_once(" = "), line.split_once(" lacks: ")) {
            (Some((names, in_c)), None) => {
                let unknown = in_c.split(' ').filter(|name| !functions.contains(*name));
                faults.extend(unknown.map(|name| format!("the header has no `{name}`")));
                (names, in_c)
            }
            (None, Some(lack)) => lack,
            _ => panic!("this line has neither form: {line}"),
        };
        assert!(!answer.trim().is_empty(), "this line has no answer: {line}");
        let stale = names.split(' ').filter(|name| methods.remove(*name).is_none());
        faults.extend(
            stale.map(|name| format!("`{name}` is in C by its name, gone or listed twice")),
        );
    }
    faults.extend(methods.keys().map(|name| format!("`{name}` is neither in C nor listed")));
    assert!(faults.is_empty(), "mend the header or tests/against_rust.txt: {faults:#?}");
}
