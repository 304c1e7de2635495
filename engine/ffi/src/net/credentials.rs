//! Who a server is, and which servers a client will talk to.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::time::UNIX_EPOCH;

use syncgrove_net::{Identity, Trust};

use crate::memory::{SgText, give, list_text, required};
use crate::status::{Outcome, SgStatus, free, guard};

/// A server's certificate chain and private key. It never changes.
pub struct SgIdentity(pub(super) Identity);

/// The servers that a client will talk to. It never changes, and there is none for every server.
pub struct SgTrust(pub(super) Trust);

fn identity(
    out: Option<&mut MaybeUninit<Box<SgIdentity>>>,
    make: impl FnOnce() -> Outcome<Identity>,
) -> SgStatus {
    guard(|| give(out, || Ok(Box::new(SgIdentity(make()?)))))
}

fn trust(
    out: Option<&mut MaybeUninit<Box<SgTrust>>>,
    make: impl FnOnce() -> Outcome<Trust>,
) -> SgStatus {
    guard(|| give(out, || Ok(Box::new(SgTrust(make()?)))))
}

/// Makes a new key and certificate. Clients trust it by its fingerprint.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_identity_self_signed(
    out: Option<&mut MaybeUninit<Box<SgIdentity>>>,
) -> SgStatus {
    identity(out, || Ok(Identity::self_signed()?))
}

/// Like `sg_net_identity_self_signed`, but browsers can pin it too. For that it ends after 13 days:
/// before then, give the server another with `sg_net_server_set_identity`.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_identity_short_lived(
    out: Option<&mut MaybeUninit<Box<SgIdentity>>>,
) -> SgStatus {
    identity(out, || Ok(Identity::short_lived()?))
}

/// Gives the end of one that `sg_net_identity_short_lived` has made, in seconds since 1970. For any
/// other it gives 0.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_identity_expires(
    identity: Option<&SgIdentity>,
    out: Option<&mut MaybeUninit<u64>>,
) -> SgStatus {
    guard(|| {
        let end = required(identity, "identity")?.0.expires();
        let since_1970 = end.and_then(|end| end.duration_since(UNIX_EPOCH).ok());
        give(out, || Ok(since_1970.unwrap_or_default().as_secs()))
    })
}

/// Reads a PEM chain, with the server's own certificate first, and its unencrypted key. One text
/// that holds both can be given twice.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_identity_from_pem(
    chain: SgText,
    key: SgText,
    out: Option<&mut MaybeUninit<Box<SgIdentity>>>,
) -> SgStatus {
    identity(out, || Ok(Identity::from_pem(chain.get("chain")?, key.get("key")?)?))
}

/// Lists the characters of the PEM chain, with a NUL as the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_identity_chain(
    identity: Option<&SgIdentity>,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let (chain, _) = required(identity, "identity")?.0.to_pem();
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), chain) }
    })
}

/// Likewise for the private key. Save it with the chain to keep a fingerprint.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_identity_key(
    identity: Option<&SgIdentity>,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let (_, key) = required(identity, "identity")?.0.to_pem();
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), key) }
    })
}

/// Lists the 64 hex digits of the certificate's SHA-256 hash, and a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_net_identity_fingerprint(
    identity: Option<&SgIdentity>,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let digits = required(identity, "identity")?.0.fingerprint().to_string();
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), &digits) }
    })
}

/// Frees an identity. A server that has it goes on working.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_identity_free(identity: Option<Box<SgIdentity>>) {
    free(identity);
}

/// Trusts the server that holds the key of this certificate, whatever its names and dates. The
/// fingerprint is 64 hex digits in either case, with or without colons.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_trust_pinned(
    fingerprint: SgText,
    out: Option<&mut MaybeUninit<Box<SgTrust>>>,
) -> SgStatus {
    trust(out, || Ok(Trust::pinned(fingerprint.get("fingerprint")?.parse()?)))
}

/// Trusts a server whose certificate for `name` leads to one of these PEM certificates.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_trust_authority(
    roots: SgText,
    name: SgText,
    out: Option<&mut MaybeUninit<Box<SgTrust>>>,
) -> SgStatus {
    trust(out, || Ok(Trust::authority(roots.get("roots")?, name.get("name")?)?))
}

/// Trusts a server whose certificate for `name` the operating system trusts.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_trust_system_roots(
    name: SgText,
    out: Option<&mut MaybeUninit<Box<SgTrust>>>,
) -> SgStatus {
    trust(out, || Ok(Trust::system_roots(name.get("name")?)?))
}

/// Frees a trust. A client that has it goes on working.
#[unsafe(no_mangle)]
pub extern "C" fn sg_net_trust_free(trust: Option<Box<SgTrust>>) {
    free(trust);
}
