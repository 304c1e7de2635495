//! A client with a socket. It has no thread: the game's frame drives it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::Client;
use syncgrove_net::NetClient;

use super::credentials::SgTrust;
use super::parse_address;
use crate::client::host::ClientHost;
use crate::client::{SgClient, SgClientConfig};
use crate::ids::SgMicros;
use crate::memory::{SgText, array, give, required, settings};
use crate::schema::SgSchema;
use crate::status::{SgStatus, change_host, guard, inspect_host};

/// Makes a client with a transport, which starts to join the server at an address such as
/// `127.0.0.1:7777`, and returns at once. The token is for the server's game, and is sent only to a
/// server that passes `trust`. `config` is optional, and so is `schema`: without it the client is
/// like one from `sg_client_with_server_schema`. Free it with `sg_client_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_client_connect(
    address: SgText,
    trust: Option<&SgTrust>,
    token: *const c_void,
    token_len: usize,
    schema: Option<&SgSchema>,
    config: *const SgClientConfig,
    out: Option<&mut MaybeUninit<Box<SgClient>>>,
) -> SgStatus {
    guard(|| {
        let (address, trust) = (parse_address(address)?, &required(trust, "trust")?.0);
        // SAFETY: the contract covers the token and the settings.
        let (token, config) =
            unsafe { (array(token.cast(), token_len, "token")?, settings(config)?.resolve()?) };
        give(out, || {
            let engine = match schema {
                Some(schema) => Client::new(schema.0.clone(), config.clone()),
                None => Client::with_server_schema(config.clone()),
            }?;
            let schema = engine.schema().clone();
            let mut client = NetClient::connect(address, trust, token, schema, config)?;
            // `connect` makes only the first kind, and has sent nothing yet.
            *client = engine;
            Ok(Box::new(SgClient::new(ClientHost::Net(Some(client.into())))))
        })
    })
}

/// Reads the clock that the client runs on. Give this time to every call that takes `now`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_client_now(
    client: Option<&SgClient>,
    out: Option<&mut MaybeUninit<SgMicros>>,
) -> SgStatus {
    inspect_host(client, |host| give(out, || Ok(host.net()?.now().as_micros())))
}

/// Takes what has arrived, without waiting. Poll after it. Once the join has failed, every call
/// returns why, as a status from `SG_WRONG_FINGERPRINT` to `SG_HANDSHAKE_FAILED`. The end of a
/// session that began is no error. Both come as `SG_EVENT_DISCONNECTED`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_client_receive(client: Option<&mut SgClient>) -> SgStatus {
    change_host(client, |host| Ok(host.net_mut()?.receive()?))
}

/// Sends ACKs, messages, calls and writes, without waiting. Call it once in each frame, also on a
/// loading screen.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_client_transmit(client: Option<&mut SgClient>) -> SgStatus {
    change_host(client, |host| host.net_mut().map(NetClient::transmit))
}

/// Leaves in good order: takes up to a second to deliver queued messages and calls, and up to another
/// for the server to confirm that it has `reason`. The client can then only be freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_client_close(client: Option<&mut SgClient>, reason: SgText) -> SgStatus {
    change_host(client, |host| {
        let reason = reason.get("reason")?;
        host.take_net().map(|client| client.close(reason))
    })
}
