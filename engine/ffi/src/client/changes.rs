//! Finding what has changed without an event for each object.

use std::mem::MaybeUninit;

use syncgrove::{Node, ObjectId};

use super::SgClient;
use crate::binding::{SgBinding, Sort};
use crate::ids::{Number, SgObject};
use crate::memory::{lend, required};
use crate::status::{SgStatus, change, guard};

/// The result of the last `sg_client_take_changes`.
#[derive(Default)]
pub(super) struct Taken {
    found: Vec<(ObjectId, ())>,
    objects: Vec<SgObject>,
}

/// From now on, new values of this node raise no `SG_EVENT_CHANGED`, and `sg_client_take_changes`
/// finds them. Joining or leaving the node's audience still raises one.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_watch(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
) -> SgStatus {
    change(client, |client| {
        let binding = SgBinding::of(binding, Sort::Node)?;
        Ok(client.watch(binding.object_type, binding.node())?)
    })
}

/// Gives each object whose watched node has changed since the last call, for `sg_client_get_many`.
/// Call it after polling. The array lasts until the next call, or until the client is freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_take_changes(
    client: Option<&mut SgClient>,
    binding: Option<&SgBinding>,
    out: Option<&mut MaybeUninit<*const SgObject>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let SgClient { engine, changes: Taken { found, objects }, .. } =
            required(client, "client")?;
        let binding = SgBinding::of(binding, Sort::Node)?;
        lend(out, count, || {
            let node = Node::new(binding.id);
            engine.change(|client| Ok(client.take_changes(binding.object_type, node, found)?))?;
            objects.clear();
            objects.extend(found.iter().map(|(object, ())| object.number()));
            Ok(objects)
        })
    })
}
