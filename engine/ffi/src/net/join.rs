//! Deciding who may join.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use syncgrove_net::JoinRequest;

use crate::ids::{Number, SgPlayer};
use crate::memory::{SgText, fill, give, required, settings};
use crate::server::config::SgBandwidth;
use crate::server::{ServerMark, SgServer};
use crate::status::SgStatus::{self, SG_INVALID};
use crate::status::{Outcome, change_host, free, guard};

/// A client that asks to be let in. It can be kept while a backend checks its token. Free it after
/// your verdict too.
pub struct SgJoin {
    /// `None` after the verdict.
    request: Option<JoinRequest>,
    server: ServerMark,
    /// With a NUL after it.
    token: Vec<u8>,
    address: CString,
    origin: Option<CString>,
}

impl SgJoin {
    fn new(request: JoinRequest, server: ServerMark) -> Self {
        let token = [request.token(), &[0]].concat();
        let address = CString::new(request.address().to_string()).unwrap_or_default();
        let origin = request.origin().map(|origin| CString::new(origin).unwrap_or_default());
        Self { request: Some(request), server, token, address, origin }
    }

    fn decide(&mut self) -> Outcome<JoinRequest> {
        self.request.take().ok_or_else(|| SG_INVALID.because("the join has had its verdict"))
    }
}

/// What is known of a client that asks to be let in. The pointers last until its join is freed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgJoinInfo {
    /// What it gave to `sg_net_client_connect`: `token_len` bytes, and then a NUL.
    token: *const c_char,
    token_len: usize,
    /// Its address and port. It has shown that it receives there.
    address: *const c_char,
    /// For a browser, the origin of its page, which has passed `web_origins`. Otherwise null.
    origin: *const c_char,
}

/// Gives the next client that waits for a verdict, or null. Poll until there is none in each frame.
/// While the server is full, it turns clients away by itself.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_server_poll_join(
    server: Option<&mut SgServer>,
    out: Option<&mut MaybeUninit<Option<Box<SgJoin>>>>,
) -> SgStatus {
    let mark = ServerMark::of(server.as_deref());
    change_host(server, |host| {
        let server = host.net_mut()?;
        give(out, || Ok(server.poll_join().map(|own| Box::new(SgJoin::new(own, mark)))))
    })
}

/// Makes the client a player. `bandwidth` is optional. If the server has filled up meanwhile, or
/// `bandwidth` is out of range, this fails and the client is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_server_accept(
    server: Option<&mut SgServer>,
    join: Option<&mut SgJoin>,
    bandwidth: *const SgBandwidth,
    out: Option<&mut MaybeUninit<SgPlayer>>,
) -> SgStatus {
    let mark = ServerMark::of(server.as_deref());
    change_host(server, |host| {
        let (server, join) = (host.net_mut()?, required(join, "join")?);
        join.server.check(&mark, "join")?;
        // SAFETY: the contract covers the settings.
        let options = unsafe { settings(bandwidth) }?.player_options();
        give(out, || Ok(server.accept(join.decide()?, options)?.number()))
    })
}

/// Describes the client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_join_info(
    join: Option<&SgJoin>,
    out: *mut SgJoinInfo,
    size: usize,
) -> SgStatus {
    guard(|| {
        let join = required(join, "join")?;
        let info = SgJoinInfo {
            token: join.token.as_ptr().cast(),
            token_len: join.token.len() - 1,
            address: join.address.as_ptr(),
            origin: join.origin.as_deref().map_or(ptr::null(), CStr::as_ptr),
        };
        // SAFETY: the contract covers the struct.
        unsafe { fill(out, size, info) }
    })
}

/// Turns the client away. It gets `SG_REFUSED`, with the first 240 bytes of `reason`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_join_refuse(join: Option<&mut SgJoin>, reason: SgText) -> SgStatus {
    guard(|| {
        let (join, reason) = (required(join, "join")?, reason.get("reason")?);
        join.decide().map(|request| request.refuse(reason))
    })
}

/// Frees a join. A client that has had no verdict is refused.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_join_free(join: Option<Box<SgJoin>>) {
    free(join);
}
