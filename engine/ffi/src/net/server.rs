//! A server that listens on a UDP port.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use syncgrove::Time;
use syncgrove_net::NetServer;

use super::config::SgNetConfig;
use super::credentials::SgIdentity;
use super::parse_address;
use crate::ids::SgMicros;
use crate::memory::{SgText, give, list_text, required, settings};
use crate::schema::SgSchema;
use crate::server::SgServer;
use crate::server::config::SgServerConfig;
use crate::server::host::ServerHost;
use crate::status::{SgStatus, change_host, guard, inspect_host};

/// Makes a server with a transport, which listens at an address such as `0.0.0.0:7777`. Port 0
/// takes any free one, and `[::]:7777` takes IPv4 clients too. `config` and `net` are optional, and
/// the transport sets `seed` and `datagram_overhead` itself. Free it with `sg_server_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_server_bind(
    address: SgText,
    identity: Option<&SgIdentity>,
    schema: Option<&SgSchema>,
    config: *const SgServerConfig,
    net: *const SgNetConfig,
    out: Option<&mut MaybeUninit<Box<SgServer>>>,
) -> SgStatus {
    guard(|| {
        let (address, identity) = (parse_address(address)?, &required(identity, "identity")?.0);
        let schema = required(schema, "schema")?.0.clone();
        // SAFETY: the contract covers both settings.
        let (config, net) = unsafe { (settings(config)?.resolve()?, settings(net)?.resolve()?) };
        give(out, || {
            let server = NetServer::bind(address, identity, schema, config, net)?;
            Ok(Box::new(SgServer::new(ServerHost::Net(Some(server.into())))))
        })
    })
}

/// Lists the characters of the address and port at which it listens, with a NUL as the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_server_address(
    server: Option<&SgServer>,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect_host(server, |host| {
        let address = host.net()?.address().to_string();
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), &address) }
    })
}

/// Shows this certificate to the clients that come from now on. Sessions that have begun go on.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_set_identity(
    server: Option<&mut SgServer>,
    identity: Option<&SgIdentity>,
) -> SgStatus {
    change_host(server, |host| {
        host.net_mut()?.set_identity(&required(identity, "identity")?.0);
        Ok(())
    })
}

/// Reads the clock that the server runs on.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_now(
    server: Option<&SgServer>,
    out: Option<&mut MaybeUninit<SgMicros>>,
) -> SgStatus {
    inspect_host(server, |host| give(out, || Ok(host.net()?.now().as_micros())))
}

/// Makes events of what has arrived, and of the connections that have closed. Call it before each
/// tick, or more often.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_ingest(server: Option<&mut SgServer>) -> SgStatus {
    change_host(server, |host| host.net_mut().map(NetServer::ingest))
}

/// Sends one fixed step of the simulation. The network threads encrypt and send it after this
/// returns. If they are still sending the tick before, it waits for them.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_tick(server: Option<&mut SgServer>) -> SgStatus {
    change_host(server, |host| host.net_mut().map(NetServer::tick))
}

/// Like `sg_net_server_tick`, for steps that vary. `simulated` is as for `sg_server_tick_at`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_tick_at(
    server: Option<&mut SgServer>,
    simulated: SgMicros,
) -> SgStatus {
    let simulated = Time::from_micros(simulated);
    change_host(server, |host| host.net_mut().map(|server| server.tick_at(simulated)))
}

/// Stops in good order: takes up to a second to deliver queued messages and calls, and up to another
/// for the clients to confirm that they have `reason`. The server can then only be freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_shutdown(
    server: Option<&mut SgServer>,
    reason: SgText,
) -> SgStatus {
    change_host(server, |host| {
        let reason = reason.get("reason")?;
        host.take_net().map(|server| server.shutdown(reason))
    })
}
