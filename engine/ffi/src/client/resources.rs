//! What the game has loaded, and its own copies of placed objects.

use syncgrove::Client;

use super::SgClient;
use crate::ids::{SgObject, to_object};
use crate::memory::SgText;
use crate::status::{SgStatus, change};

/// Says that a resource or a level is loaded, or no longer is. It may be said before it is needed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_resource(
    client: Option<&mut SgClient>,
    path: SgText,
    is_ready: bool,
) -> SgStatus {
    change(client, |client| {
        let say = if is_ready { Client::resource_ready } else { Client::resource_unloaded };
        path.get("path").map(|path| say(client, path))
    })
}

/// Says that a resource cannot be loaded. The objects that wait for it are cancelled, and the next
/// one that needs it asks again.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_resource_failed(
    client: Option<&mut SgClient>,
    path: SgText,
) -> SgStatus {
    change(client, |client| path.get("path").map(|path| client.resource_failed(path)))
}

/// Gives up on an object until it enters the scope again. If the game has it, it is despawned.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_cancel_spawn(
    client: Option<&mut SgClient>,
    object: SgObject,
) -> SgStatus {
    change(client, |client| {
        client.cancel_spawn(to_object(object));
        Ok(())
    })
}

/// Registers the game's own copy of a level's object under a key, before the level is said to be
/// loaded. The object's spawned or destroyed event then has that key.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_place(
    client: Option<&mut SgClient>,
    level: SgText,
    name: SgText,
    key: u64,
) -> SgStatus {
    change(client, |client| {
        client.place(level.get("level")?, name.get("name")?, key);
        Ok(())
    })
}

/// Forgets the copies that were registered for a level, and says that it is no longer loaded.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_unload_level(client: Option<&mut SgClient>, level: SgText) -> SgStatus {
    change(client, |client| level.get("level").map(|level| client.unload_level(level)))
}
