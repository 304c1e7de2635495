//! Every mistake that a derive can see is an error that says what to change.

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::{data, tree};

type Expand = fn(&DeriveInput) -> syn::Result<TokenStream>;

fn errors(expand: Expand, source: &str) -> Vec<String> {
    let result = expand(&syn::parse_str(source).expect("the case is valid Rust"));
    result.err().into_iter().flatten().map(|error| error.to_string()).collect()
}

/// `template` has `$` where each case goes.
#[track_caller]
fn assert_advice(expand: Expand, template: &str, cases: &[(&str, &str)]) {
    for (case, advice) in cases {
        let errors = errors(expand, &template.replace('$', case));
        assert!(errors.len() == 1 && errors[0].contains(advice), "{case}: {errors:?}");
    }
}

#[test]
fn a_wrong_node_says_what_to_change() {
    let cases = [
        ("b: u8", "`b` needs a stable id: add `id = 8`"),
        ("#[sync(id = 7)] b: u8", "`a` already has id 7: give `b` another"),
        ("#[sync(id = 70000)] b: u8", "from 0 to 65535"),
        ("#[sync(id)] b: u8", "`id` needs a value: `id = 1`"),
        ("#[sync(id = 1, id = 2)] b: u8", "given twice"),
        ("#[sync(id = 1, ownr_only)] b: u8", "did you mean `owner_only`?"),
        ("#[sync(id = 1, zzz)] b: u8", "use one of `id`, `init_only`"),
        ("#[sync(id = 1, smooth = true)] b: u8", "takes no value"),
        ("#[sync(id = 1, init_only, critical)] b: u8", "`init_only` conflicts with `critical`"),
        ("#[sync(id = 1, owner_only, group_only)] b: u8", "one audience"),
        ("#[sync(id = 1, parent, range = 0..=1)] b: B", "a parent has no fields"),
        ("#[sync(id = 1)] b: Vec<B>", "`list, max_len = N`"),
        ("#[sync(id = 1)] b: BTreeMap<u64, B>", "`map, max_len = N`"),
        ("#[sync(id = 1, list)] b: Vec<B>", "add `max_len = N`"),
        ("#[sync(id = 1, list, max_len = 2)] b: [B; 2]", "a `Vec<T>`"),
        ("#[sync(id = 1)] b: HashSet<u8>", "`set, max_len = N`"),
        ("#[sync(id = 1, map, max_len = 2)] b: Vec<B>", "a `BTreeMap<K, T>`"),
        ("#[sync(id = 1, set, max_len = 2)] b: BTreeMap<u8, B>", "a `BTreeSet<K>`"),
        (
            "#[sync(id = 1, map, max_len = 2)] b: BTreeMap<(u8, u8), B>",
            "an integer, a `String` or an id",
        ),
        ("#[sync(id = 1, set, max_len = 2)] b: BTreeSet<String>", "add `key_max_len = N`"),
        ("#[sync(id = 1, set, max_len = 2, range = 0..=1)] b: BTreeSet<u8>", "a set has only keys"),
        ("#[sync(id = 1, key_max_len = 2)] b: u8", "is for a `map` or a `set`"),
        ("#[sync(id = 1, same_unit)] b: u8", "is for a `list` or a `map` or a `set`"),
        (
            "#[sync(id = 1, list, max_len = 2, same_unit, level = 1)] b: Vec<B>",
            "no unit of its own",
        ),
        ("#[sync(id = 1, removable)] b: B", "an `Option<T>`"),
        ("#[sync(id = 1, removable, position)] b: Option<[f32; 3]>", "must always be present"),
        ("#[sync(id = 1, removable, parent)] b: Option<B>", "only holds other nodes"),
        ("#[sync(id = 1, id_offset = 9)] b: B", "is for a `parent`"),
        ("#[sync(id = 1, parent)] b: B, #[sync(id = 2, parent)] c: B", "an `id_offset` that"),
        ("#[sync(id = 1, list, max_len = 2)] b: Vec<String>", "add `element_max_len = N`"),
        ("#[sync(id = 1, element_max_len = 2)] b: String", "use `max_len`"),
        ("#[sync(id = 1, skip)] b: u8", "`skip` conflicts with `id`, as the member is not sent"),
        ("#[sync(id = 1, as = String)] b: B", "add `max_len = N`"),
        ("#[sync(id = 1, list, max_len = 2, as = String)] b: Vec<B>", "add `element_max_len = N`"),
    ];
    assert_advice(tree::expand, "struct T { #[sync(id = 7)] a: u8, $ }", &cases);
}

#[test]
fn a_wrong_field_says_what_to_change() {
    let cases = [
        ("b: String", "add `max_len = N`"),
        ("b: Option<Vec<u8>>", "add `max_len = N`"),
        ("#[sync(step = 0.1)] b: f32", "add `range = min..=max`"),
        ("#[sync(range = 0..=1)] b: [f64; 3]", "add `step = "),
        ("#[sync(range = 0..10)] b: u8", "`min..=max`"),
        ("#[sync(position, velocity)] b: [f32; 3]", "one meaning"),
        ("#[sync(rotation, range = 0..=1)] b: [f32; 4]", "takes only `bits`"),
        ("#[sync(angle, range = 0..=1)] b: f32", "takes only `bits`"),
        ("#[sync(direction, position)] b: [f32; 3]", "takes only `bits`"),
        ("#[sync(name = \"a\")] b: u8", "the name `a` is taken"),
        ("#[sync(name = c)] b: u8", "double quotes"),
        ("#[sync(owner_only)] b: u8", "not an attribute of a `SyncData` member"),
        ("b: [Option<String>; 2]", "add `max_len = N`"),
        ("#[sync(range = 0..=1)] b: [[f32; 3]; 2]", "add `step = "),
        ("b: Option<Vec<u16>>", "add `max_len = N`"),
        ("#[sync(max_len = 2)] b: Vec<String>", "add `element_max_len = N`"),
        ("#[sync(max_len = 2, element_max_len = 2)] b: Vec<Vec<String>>", "in a tuple struct"),
        ("#[sync(max_len = 2, range = 0..=1)] b: Vec<f32>", "add `step = "),
        ("#[sync(as)] b: B", "`as` needs a value: `as = [f32; 3]`"),
        ("#[sync(as = f32, range = 0..=1)] b: B", "add `step = "),
        ("#[sync(as = \"u8\")] b: B", "without quotes"),
        ("#[sync(skip, as = u8)] b: B", "`skip` conflicts with `as`"),
    ];
    assert_advice(data::expand, "struct T { a: u8, $ }", &cases);
}

#[test]
fn a_wrong_struct_attribute_says_what_to_change() {
    let cases = [
        ("importance = hihg", "did you mean `high`?"),
        ("resources = \"wait\"", "without quotes"),
        ("call", "needs parentheses"),
        ("call(id = 1)", "add `name = "),
        ("call(name = B)", "`B` needs a stable id"),
        ("call(id = 1, name = B), call(id = 1, name = C)", "`B` already has id 1"),
        ("call(id = 1, name = B, from = client)", "`server`, `owner`, `any_player`"),
        ("call(id = 1, name = B, unrelaible)", "did you mean `unreliable`?"),
        ("call(id = 1, name = A)", "already has the constant `A`"),
    ];
    assert_advice(tree::expand, "#[sync($)] struct T { #[sync(id = 1)] a: u8 }", &cases);
}

#[test]
fn a_type_of_the_wrong_shape_says_what_to_change() {
    let trees = [("struct T(u8);", "named members"), ("enum T { A }", "derive `SyncData`")];
    assert_advice(tree::expand, "$", &trees);
    let values = [
        ("enum T { A(String) }", "add `max_len = N`"),
        ("enum T { A { #[sync(step = 1)] b: f32 } }", "add `range = min..=max`"),
        ("struct T(#[sync(name = \"a\")] u8);", "remove `name`"),
        ("enum T {}", "add a variant"),
        ("union T { a: u8 }", "use a struct or an enum"),
        ("#[sync(bits = 3)] struct T;", "put attributes on the members"),
    ];
    assert_advice(data::expand, "$", &values);
}

#[test]
fn every_wrong_member_is_reported_at_once() {
    assert_eq!(errors(tree::expand, "struct T { a: u8, #[sync(id = 1)] b: u8, c: u8 }").len(), 2);
}
