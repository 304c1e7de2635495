//! The server, its frame and its players.

pub mod authority;
pub mod choices;
pub mod collections;
pub mod config;
pub(crate) mod host;
pub mod inputs;
pub mod interest;
pub mod messages;
pub mod objects;
pub mod stats;
pub mod values;
pub mod writers;

use std::mem::MaybeUninit;
use std::sync::Arc;

use config::{SgBandwidth, SgServerConfig};
use host::ServerHost;
use syncgrove::{DisconnectReason, Inbox, Server, ServerEvent, Time};

use crate::event::Polled;
use crate::ids::{Number, SgMicros, SgPlayer, to_player};
use crate::loss::SgLoss;
use crate::memory::{SgText, array, give, list, required, settings};
use crate::outbox::SgOutbox;
use crate::schema::SgSchema;
use crate::status::{Handle, Hosted, Outcome, SgStatus, change, change_host, free, guard, inspect};

/// Holds the world, and keeps each player's copy of it fresh.
pub struct SgServer {
    engine: Hosted<ServerHost>,
    polled: Polled<ServerEvent>,
    /// 0, 1, 2 and so on: the items that `Server::write_each` shares among its threads.
    indices: Vec<usize>,
    mark: ServerMark,
}

/// Tells a server from every other, also from a later one at its address, by what its handles share.
#[derive(Clone, Default)]
pub(crate) struct ServerMark(Arc<()>);

impl ServerMark {
    /// A null server has one of its own, and is reported later.
    pub fn of(server: Option<&SgServer>) -> Self {
        server.map(|own| own.mark.clone()).unwrap_or_default()
    }

    pub fn check(&self, other: &Self, what: &str) -> Outcome<()> {
        let cause = || SgStatus::SG_INVALID.because(format!("the {what} is for another server"));
        Arc::ptr_eq(&self.0, &other.0).then_some(()).ok_or_else(cause)
    }
}

impl SgServer {
    pub(crate) fn new(host: ServerHost) -> Self {
        Self {
            engine: Hosted::new(host),
            polled: Polled::new(),
            indices: Vec::new(),
            mark: ServerMark::default(),
        }
    }
}

impl From<Server> for SgServer {
    fn from(server: Server) -> Self {
        Self::new(ServerHost::Bare(server.into()))
    }
}

impl Handle for SgServer {
    const NAME: &str = "server";
    type Host = ServerHost;

    fn hosted(&self) -> &Hosted<ServerHost> {
        &self.engine
    }

    fn hosted_mut(&mut self) -> &mut Hosted<ServerHost> {
        &mut self.engine
    }
}

/// Takes one player's datagrams. It stays safe to use after the session or the server has ended.
pub struct SgInbox(Inbox);

/// Makes a server whose datagrams you carry. `config` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_new(
    schema: Option<&SgSchema>,
    config: *const SgServerConfig,
    out: Option<&mut MaybeUninit<Box<SgServer>>>,
) -> SgStatus {
    guard(|| {
        let schema = required(schema, "schema")?.0.clone();
        // SAFETY: the contract covers the settings.
        let config = unsafe { settings(config) }?.resolve()?;
        give(out, || Ok(Box::new(Server::new(schema, config)?.into())))
    })
}

/// Frees a server, and tells its threads to stop. Players are not told, unless it has a transport:
/// that tells them once, and frees the port.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_free(server: Option<Box<SgServer>>) {
    free(server);
}

/// Starts a session. Give the inbox the datagrams of one new client. `bandwidth` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_connect(
    server: Option<&mut SgServer>,
    bandwidth: *const SgBandwidth,
    player: Option<&mut MaybeUninit<SgPlayer>>,
    inbox: Option<&mut MaybeUninit<Box<SgInbox>>>,
) -> SgStatus {
    change_host(server, |host| {
        let (player, inbox) = (required(player, "player")?, required(inbox, "inbox")?);
        // SAFETY: the contract covers the settings.
        let options = unsafe { settings(bandwidth) }?.player_options();
        let (id, own) = host.bare()?.connect(options)?;
        player.write(id.number());
        inbox.write(Box::new(SgInbox(own)));
        Ok(())
    })
}

/// Ends a session. The client is told `reason`, if its datagrams are sent for another second.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_disconnect(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    reason: SgText,
) -> SgStatus {
    change(server, |server| Ok(server.disconnect(to_player(player), reason.get("reason")?)?))
}

/// For a transport: ends a session whose connection is lost.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_disconnect_with(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    loss: SgLoss,
    text: SgText,
) -> SgStatus {
    change(server, |server| {
        let reason = loss.reason(text, DisconnectReason::ClosedByClient)?;
        Ok(server.disconnect_with(to_player(player), reason)?)
    })
}

/// Lists the players who are connected, or still in their handshake.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_players(
    server: Option<&SgServer>,
    out: *mut SgPlayer,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        // SAFETY: the contract covers the buffer.
        unsafe { list(out, capacity, count, server.players().map(Number::number)) }
    })
}

/// Changes what the player may be sent. `bandwidth` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_set_bandwidth(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    bandwidth: *const SgBandwidth,
) -> SgStatus {
    change(server, |server| {
        // SAFETY: the contract covers the settings.
        let bandwidth = unsafe { settings(bandwidth) }?.resolve();
        Ok(server.set_bandwidth(to_player(player), bandwidth)?)
    })
}

/// For a transport: the longest datagram that the player's path carries, and its room in each tick.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_set_path_limits(
    server: Option<&mut SgServer>,
    player: SgPlayer,
    datagram_bytes: usize,
    bytes_per_tick: usize,
) -> SgStatus {
    change_host(server, |host| {
        Ok(host.bare()?.set_path_limits(to_player(player), datagram_bytes, bytes_per_tick)?)
    })
}

/// Takes what the inboxes hold, and makes events of it. Call it before each tick, or more often.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_ingest(server: Option<&mut SgServer>, now: SgMicros) -> SgStatus {
    change_host(server, |host| {
        host.bare()?.ingest(Time::from_micros(now));
        Ok(())
    })
}

/// Fills the outbox with everything that was written since the last tick.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_tick(
    server: Option<&mut SgServer>,
    now: SgMicros,
    outbox: Option<&mut SgOutbox>,
) -> SgStatus {
    let now = Time::from_micros(now);
    change_host(server, |host| {
        let server = host.bare()?;
        required(outbox, "outbox")?.tick(|out| server.tick(now, out))
    })
}

/// Like `sg_server_tick`, for a game whose steps are even although its frames are not. `simulated`
/// is the time that the written state belongs to, and the clients' poses and clocks follow it. It
/// can have any origin, and is held if it goes back. Links and timeouts run on `now`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_tick_at(
    server: Option<&mut SgServer>,
    now: SgMicros,
    simulated: SgMicros,
    outbox: Option<&mut SgOutbox>,
) -> SgStatus {
    let [now, simulated] = [now, simulated].map(Time::from_micros);
    change_host(server, |host| {
        let server = host.bare()?;
        required(outbox, "outbox")?.tick(|out| server.tick_at(now, simulated, out))
    })
}

/// Takes a datagram that arrived at `now`, on any thread and also during a tick. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_inbox_receive(
    inbox: Option<&SgInbox>,
    now: SgMicros,
    bytes: *const u8,
    len: usize,
) -> SgStatus {
    guard(|| {
        // SAFETY: the contract covers the bytes.
        let datagram = unsafe { array(bytes, len, "bytes") }?;
        Ok(required(inbox, "inbox")?.0.receive(Time::from_micros(now), datagram)?)
    })
}

/// Frees an inbox.
#[unsafe(no_mangle)]
pub extern "C" fn sg_inbox_free(inbox: Option<Box<SgInbox>>) {
    free(inbox);
}
