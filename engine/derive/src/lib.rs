//! The derive macros of syncgrove. Use them through that crate, which re-exports them.

mod attributes;
mod collection;
mod data;
mod data_members;
mod hints;
mod member;
mod node;
mod sent;
#[cfg(test)]
mod tests;
mod tree;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

/// Makes a struct or an enum the value of a node, an element or a call.
///
/// The members of a struct or a variant take these in `#[sync(...)]`:
///
/// | attribute | meaning |
/// | --- | --- |
/// | `range = a..=b` | The bounds of an integer, a float, or every component of a vector. |
/// | `range = [a..=b, c..=d]` | The bounds of each component. |
/// | `step = x` | With `range`: floats are rounded to multiples of this. |
/// | `rotation` | Four floats are a unit quaternion (x, y, z, w). |
/// | `angle` | A float is radians, and wraps. |
/// | `direction` | Three floats are a unit vector. |
/// | `bits = N` | The bits of each number of a rotation, an angle or a direction. The default is 10. |
/// | `max_len = N` | The most bytes in a `String`, or elements in a `Vec`, which need it. |
/// | `element_max_len = N` | The same for each element of a `Vec`. |
/// | `position`, `velocity` | What a vector means to interest, prediction and blending. |
/// | `default = expr` | The value until it is written, and where the server lacks the field. |
/// | `one_off` | In an input: an action, which one tick takes and no guess repeats. |
/// | `name = "..."` | The name that matches it across versions. Variants take this too. |
/// | `as = Wire` | Sends it as a `Wire`, which the other attributes describe. It needs `Clone`, and `From` or `Into` both ways. |
/// | `skip` | It is not sent, and reads as its `Default`. |
///
/// A tuple struct with one member stands for that member, and passes attributes on to it.
#[proc_macro_derive(SyncData, attributes(sync))]
pub fn derive_sync_data(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    data::expand(&input).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes a struct an object type, with a node for each member.
///
/// Each data node, collection and call gets a constant: `fuel` is `Car::FUEL`. A member takes the
/// attributes of `#[derive(SyncData)]`, and these:
///
/// | attribute | meaning |
/// | --- | --- |
/// | `id = N` | Required without `skip`. Identifies the node across versions of the schema. |
/// | `init_only` | Fixed at spawn. |
/// | `critical` | A change sends its unit at once, ahead of its rate. |
/// | `migrate_only` | Only the next authority gets it. |
/// | `no_checksum` | Left out when a replica is verified. |
/// | `owner_only`, `except_owner`, `group_only` | Who gets it. |
/// | `every_write` | A write of an equal value is sent too. |
/// | `smooth` | Carries the time of its sample, for exact blending. |
/// | `rewind` | The server keeps its recent past, for lag compensation. |
/// | `unit` | Sent, acknowledged and applied on its own. |
/// | `level = N` | A unit that is sent on every 2^N-th tick. |
/// | `client_writable` | A unit that a player with authority writes. |
/// | `parent` | The member is another `SyncTree`, whose nodes and calls join this type. |
/// | `id_offset = N` | Is added to the ids of a `parent` member's nodes and calls. It gets a `Subtree` constant. |
/// | `removable` | An `Option<T>` is a node of `T` that the object can gain and lose. |
/// | `list`, `map`, `set` | A `Vec<T>`, or a `BTreeMap`, `HashMap`, `BTreeSet` or `HashSet`, of up to `max_len` elements. |
/// | `key_max_len = N` | The most bytes in a key that is a `String`. |
/// | `same_unit` | A collection changes together with the nodes around it. |
/// | `element_max_len = N` | The bound of an element that is a `String` or a `Vec`. |
///
/// The struct itself takes these:
///
/// | attribute | meaning |
/// | --- | --- |
/// | `level = N`, `client_writable` | The settings of the root unit. |
/// | `importance = lowest \| low \| normal \| high \| highest` | Priority on a short budget. |
/// | `resources = wait \| degrade \| cancel` | What a client does while resources load. |
/// | `name = "..."` | The name in messages and statistics. |
/// | `call(id = N, name = HONK, args = T, from = server \| owner \| any_player, unreliable)` | A call. By default it is reliable, from the server, and without arguments. |
/// | `input(id = N, name = STEER, args = T)` | What the owner does in each tick. It has an id among those of the calls. |
#[proc_macro_derive(SyncTree, attributes(sync))]
pub fn derive_sync_tree(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    tree::expand(&input).unwrap_or_else(Error::into_compile_error).into()
}
