//! The client and its link.

pub mod actions;
pub mod blend;
pub mod changes;
pub mod events;
pub(crate) mod host;
pub mod predict;
pub mod reads;
pub mod resources;

use std::mem::MaybeUninit;

use host::ClientHost;
use syncgrove::{
    Client, ClientConfig, ClientEvent, DisconnectReason, ObjectId, ObjectType, Pose, Rollback, Time,
};

use crate::event::Polled;
use crate::ids::{Number, SgMicros, SgPlayer, adopt, adopt_time};
use crate::loss::SgLoss;
use crate::memory::{SgText, array, check_reserved, fill, give, required, settings};
use crate::outbox::SgOutbox;
use crate::schema::SgSchema;
use crate::status::{Handle, Hosted, Outcome, SgStatus, change, change_host, free, guard, inspect};

/// One player's copy of the world, for one session. To reconnect, make a new one.
pub struct SgClient {
    engine: Hosted<ClientHost>,
    polled: Polled<ClientEvent>,
    /// The last, with its object's type.
    rollback: Option<(Option<ObjectType>, Rollback)>,
    /// Scratch space.
    poses: Vec<(ObjectId, Pose)>,
    changes: changes::Taken,
}

impl SgClient {
    pub(crate) fn new(host: ClientHost) -> Self {
        let (rollback, poses, changes) = Default::default();
        Self { engine: Hosted::new(host), polled: Polled::new(), rollback, poses, changes }
    }
}

impl Handle for SgClient {
    const NAME: &str = "client";
    type Host = ClientHost;

    fn hosted(&self) -> &Hosted<ClientHost> {
        &self.engine
    }

    fn hosted_mut(&mut self) -> &mut Hosted<ClientHost> {
        &mut self.engine
    }
}

/// The settings of a client. Each default is in brackets.
#[repr(C)]
pub struct SgClientConfig {
    size: usize,
    /// Tells this client from every earlier one (each client draws its own). Set it for a run that
    /// repeats exactly.
    nonce: u64,
    /// The longest datagram that it sends (1,200).
    datagram_bytes: usize,
    /// The average of the messages, calls and writes that it sends (256 KiB).
    bytes_per_second: u64,
    /// The messages and calls that can be queued for the server (2 MiB).
    queue_bytes: usize,
    /// A server that is silent for this long is given up (10 s).
    timeout: SgMicros,
    /// A packet that would take the replica past this is refused (2^22).
    max_objects: usize,
    /// With this many events not polled, packets are refused (2^20).
    max_events: usize,
    /// With more than this in calls that wait for their state, it disconnects (32 MiB).
    held_call_bytes: usize,
    /// Leave it 0. It fills what older headers leave as padding on some 32-bit targets.
    reserved: usize,
}

impl SgClientConfig {
    pub(crate) fn resolve(&self) -> Outcome<ClientConfig> {
        check_reserved::<Self>(self.reserved)?;
        let mut config = ClientConfig::default();
        adopt(&mut config.nonce, self.nonce);
        adopt(&mut config.datagram_bytes, self.datagram_bytes);
        adopt(&mut config.bytes_per_second, self.bytes_per_second);
        adopt(&mut config.queue_bytes, self.queue_bytes);
        adopt(&mut config.max_objects, self.max_objects);
        adopt(&mut config.max_events, self.max_events);
        adopt(&mut config.held_call_bytes, self.held_call_bytes);
        adopt_time(&mut config.timeout, self.timeout);
        Ok(config)
    }
}

/// A client's session and link.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgClientStats {
    /// 0 before the handshake is done.
    player: SgPlayer,
    /// Of the newest packet.
    server_tick: u64,
    /// The server's ticks per second.
    tick_rate: f32,
    /// The handshake is done and the session has not ended.
    is_connected: bool,
    /// Smoothed. 0 before the first sample.
    round_trip: SgMicros,
    bytes_received: u64,
    bytes_sent: u64,
    /// Datagrams that were dropped.
    refused: u64,
    /// Of messages and calls.
    queue_bytes: usize,
}

/// Makes a client whose datagrams you carry. The handshake starts with its first transmit. `config`
/// is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_new(
    schema: Option<&SgSchema>,
    config: *const SgClientConfig,
    out: Option<&mut MaybeUninit<Box<SgClient>>>,
) -> SgStatus {
    guard(|| {
        let schema = required(schema, "schema")?.0.clone();
        // SAFETY: the contract covers the settings.
        let client = Client::new(schema, unsafe { settings(config) }?.resolve()?)?;
        give(out, || Ok(Box::new(SgClient::new(ClientHost::Bare(client.into())))))
    })
}

/// Like `sg_client_new`, for a program that learns the game's types from the server. After
/// `SG_EVENT_CONNECTED`, make the bindings from `sg_client_schema`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_with_server_schema(
    config: *const SgClientConfig,
    out: Option<&mut MaybeUninit<Box<SgClient>>>,
) -> SgStatus {
    guard(|| {
        // SAFETY: the contract covers the settings.
        let client = Client::with_server_schema(unsafe { settings(config) }?.resolve()?)?;
        give(out, || Ok(Box::new(SgClient::new(ClientHost::Bare(client.into())))))
    })
}

/// Makes a handle of the schema by which the client reads. If it takes the server's, that is empty
/// until `SG_EVENT_CONNECTED`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_schema(
    client: Option<&SgClient>,
    out: Option<&mut MaybeUninit<Box<SgSchema>>>,
) -> SgStatus {
    inspect(client, |client| give(out, || Ok(Box::new(client.schema().clone().into()))))
}

/// Frees a client. The server is not told, unless the client has a transport: that tells it once.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_free(client: Option<Box<SgClient>>) {
    free(client);
}

/// Takes a datagram that arrived at `now`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_receive(
    client: Option<&mut SgClient>,
    now: SgMicros,
    bytes: *const u8,
    len: usize,
) -> SgStatus {
    change_host(client, |host| {
        // SAFETY: the contract covers the bytes.
        let datagram = unsafe { array(bytes, len, "bytes") }?;
        Ok(host.bare()?.receive(Time::from_micros(now), datagram)?)
    })
}

/// Fills the outbox with what to send now. Call it once in each frame, after receiving.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_transmit(
    client: Option<&mut SgClient>,
    now: SgMicros,
    outbox: Option<&mut SgOutbox>,
) -> SgStatus {
    change_host(client, |host| {
        let client = host.bare()?;
        required(outbox, "outbox")?.transmit(client, Time::from_micros(now))
    })
}

/// For a transport: changes the longest datagram that the client sends.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_set_datagram_bytes(
    client: Option<&mut SgClient>,
    bytes: usize,
) -> SgStatus {
    change_host(client, |host| Ok(host.bare()?.set_datagram_bytes(bytes)?))
}

/// Ends the session. The server is told `reason`, if the client transmits for another second.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_disconnect(client: Option<&mut SgClient>, reason: SgText) -> SgStatus {
    change(client, |client| reason.get("reason").map(|reason| client.disconnect(reason)))
}

/// For a transport: ends the session, as its connection is lost. It does nothing if that has ended.
#[unsafe(no_mangle)]
pub extern "C" fn sg_client_disconnect_with(
    client: Option<&mut SgClient>,
    loss: SgLoss,
    text: SgText,
) -> SgStatus {
    change(client, |client| {
        loss.reason(text, DisconnectReason::ClosedByServer)
            .map(|reason| client.disconnect_with(reason))
    })
}

/// Gives the client's figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_client_stats(
    client: Option<&SgClient>,
    out: *mut SgClientStats,
    size: usize,
) -> SgStatus {
    inspect(client, |client| {
        let own = client.stats();
        let stats = SgClientStats {
            player: client.player().number(),
            server_tick: client.server_tick().unwrap_or_default().0,
            tick_rate: client.tick_rate().unwrap_or(0.0),
            is_connected: client.is_connected(),
            round_trip: own.round_trip.number(),
            bytes_received: own.bytes_received,
            bytes_sent: own.bytes_sent,
            refused: own.refused,
            queue_bytes: own.queue_bytes,
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, stats) }
    })
}
