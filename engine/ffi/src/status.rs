//! Status codes, the last error, and the fence that keeps panics out of C.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use SgStatus::*;
use syncgrove::{Error, ReceiveError};

use crate::ids::to_object;
use crate::memory::required;

/// How a call went.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SgStatus {
    /// It worked.
    SG_OK = 0,
    /// A pointer that is needed is null.
    SG_NULL_POINTER = 1,
    /// A setting or an argument makes no sense.
    SG_INVALID = 2,
    /// A buffer, or a member for text or bytes, is too short. It holds what fitted.
    SG_SHORT_BUFFER = 3,
    /// The library has a bug.
    SG_PANIC = 4,
    /// The schema has a mistake, or cannot serve the other one.
    SG_BAD_SCHEMA = 5,
    /// A size or a count is past its limit.
    SG_LIMIT = 6,
    /// The object was despawned, or this end never had it.
    SG_NO_SUCH_OBJECT = 7,
    /// The player's session has ended.
    SG_NO_SUCH_PLAYER = 8,
    /// The group was removed.
    SG_NO_SUCH_GROUP = 9,
    /// The schema has no such type.
    SG_NO_SUCH_TYPE = 10,
    /// The node belongs to another type, or is of another sort.
    SG_NO_SUCH_NODE = 11,
    /// The call belongs to another type, or goes the other way.
    SG_NO_SUCH_CALL = 12,
    /// The collection has no element with this key.
    SG_NO_SUCH_ELEMENT = 13,
    /// No archetype of the type has this path.
    SG_NO_SUCH_ARCHETYPE = 14,
    /// There is nothing to read, as when this player is not in the node's audience.
    SG_NO_VALUE = 15,
    /// The node is fixed once the spawn is finished.
    SG_INIT_ONLY = 16,
    /// Someone else has authority over the unit.
    SG_NOT_AUTHORITY = 17,
    /// Only the object's owner may make the call.
    SG_NOT_OWNER = 18,
    /// The player does not have the object.
    SG_NOT_IN_SCOPE = 19,
    /// The queue towards the peer has no room.
    SG_QUEUE_FULL = 20,
    /// The session has not begun, or has ended.
    SG_NOT_CONNECTED = 21,
    /// The datagram was malformed, late, of another session or without room. The session goes on.
    SG_DROPPED = 22,
    /// The function is for another kind of server or client, such as one with a transport.
    SG_WRONG_KIND = 23,
    /// The system refused a socket, a thread or a file.
    SG_SYSTEM = 24,
    /// Another socket has the port.
    SG_PORT_IN_USE = 25,
    /// A certificate or a key is missing or unusable.
    SG_BAD_CREDENTIALS = 26,
    /// The server's certificate is not the pinned one. The token was not sent.
    SG_WRONG_FINGERPRINT = 27,
    /// The server's certificate chain or name failed the check. The token was not sent.
    SG_UNTRUSTED = 28,
    /// The server's game refused the token.
    SG_REFUSED = 29,
    /// The server has `max_players` players.
    SG_SERVER_FULL = 30,
    /// No server answered within the client's `timeout`.
    SG_NO_ANSWER = 31,
    /// A server answered, but the handshake broke off.
    SG_HANDSHAKE_FAILED = 32,
    /// The bytes are no recording, or one that is empty, damaged or of a later release.
    SG_BAD_RECORDING = 33,
    /// A tick of the server was not recorded.
    SG_MISSED_TICK = 34,
}

/// Why a call failed. Its message is made only if it reaches C.
pub(crate) enum Failure {
    Engine(Error),
    Own(SgStatus, Cow<'static, str>),
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl SgStatus {
    pub(crate) fn because(self, message: impl Into<Cow<'static, str>>) -> Failure {
        Failure::Own(self, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl From<ReceiveError> for Failure {
    fn from(error: ReceiveError) -> Self {
        let status = if error == ReceiveError::Closed { SG_NOT_CONNECTED } else { SG_DROPPED };
        status.because(error.to_string())
    }
}

fn status_of(error: &Error) -> SgStatus {
    match error {
        Error::NoSuchObject(_) => SG_NO_SUCH_OBJECT,
        Error::NoSuchPlayer(_) => SG_NO_SUCH_PLAYER,
        Error::NoSuchGroup(_) => SG_NO_SUCH_GROUP,
        Error::NoSuchType(_) => SG_NO_SUCH_TYPE,
        Error::NoSuchNode(_) => SG_NO_SUCH_NODE,
        Error::NoSuchCall(_) => SG_NO_SUCH_CALL,
        Error::NoSuchElement(_) => SG_NO_SUCH_ELEMENT,
        Error::NoSuchArchetype(_) => SG_NO_SUCH_ARCHETYPE,
        Error::InitOnly(_) => SG_INIT_ONLY,
        Error::NotAuthority(_) => SG_NOT_AUTHORITY,
        Error::NotOwner(_) => SG_NOT_OWNER,
        Error::NotInScope { .. } => SG_NOT_IN_SCOPE,
        Error::QueueFull => SG_QUEUE_FULL,
        Error::NotConnected => SG_NOT_CONNECTED,
        Error::Limit { .. } => SG_LIMIT,
        _ => SG_INVALID,
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[cold]
fn report(failure: Failure) -> SgStatus {
    let (status, message) = match failure {
        Failure::Engine(error) => {
            let zero = to_object(0).to_string();
            (status_of(&error), error.to_string().replace(zero.trim_start_matches("object"), " 0"))
        }
        Failure::Own(status, message) => (status, message.into_owned()),
    };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // The thread's storage is gone if this is called from a destructor that runs at its exit.
    _ = LAST_ERROR.try_with(|last| last.replace(message));
    status
}

/// The message of this thread's last failed call, or "". It lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn sg_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> SgStatus {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SG_OK,
        Ok(Err(failure)) => report(failure),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            report(SG_PANIC.because(format!("the library panicked: {text}")))
        }
    }
}

/// Drops a handle.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

/// State that is fenced off once a panic may have left it half changed.
pub(crate) struct Fenced<T> {
    state: T,
    is_broken: bool,
}

impl<T> Fenced<T> {
    pub fn new(state: T) -> Self {
        Self { state, is_broken: false }
    }

    pub fn get(&self) -> Outcome<&T> {
        match self.is_broken {
            false => Ok(&self.state),
            true => Err(SG_PANIC.because("an earlier call panicked: free this handle")),
        }
    }

    #[inline]
    pub fn change(&mut self, body: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        self.get()?;
        self.is_broken = true;
        let outcome = body(&mut self.state);
        self.is_broken = false;
        outcome
    }
}

/// What holds an end of the engine: nothing more, a transport, or a replay.
pub(crate) trait Host {
    type Engine;
    fn engine(&self) -> Outcome<&Self::Engine>;
    fn engine_mut(&mut self) -> Outcome<&mut Self::Engine>;
}

/// An end of the engine in its host, behind one fence.
pub(crate) struct Hosted<H>(Fenced<H>);

impl<H: Host> Hosted<H> {
    pub fn new(host: H) -> Self {
        Self(Fenced::new(host))
    }

    #[inline]
    pub fn get(&self) -> Outcome<&H::Engine> {
        self.0.get()?.engine()
    }

    #[inline]
    pub fn change(&mut self, body: impl FnOnce(&mut H::Engine) -> Outcome) -> Outcome {
        self.0.change(|host| body(host.engine_mut()?))
    }
}

/// A handle around an end of the engine.
pub(crate) trait Handle {
    const NAME: &str;
    type Host: Host;
    fn hosted(&self) -> &Hosted<Self::Host>;
    fn hosted_mut(&mut self) -> &mut Hosted<Self::Host>;
}

/// Runs the body of an exported function that reads a server or a client.
#[inline]
pub(crate) fn inspect<H: Handle>(
    handle: Option<&H>,
    body: impl FnOnce(&<H::Host as Host>::Engine) -> Outcome,
) -> SgStatus {
    inspect_host(handle, |host| body(host.engine()?))
}

/// Runs the body of an exported function that changes a server or a client.
#[inline]
pub(crate) fn change<H: Handle>(
    handle: Option<&mut H>,
    body: impl FnOnce(&mut <H::Host as Host>::Engine) -> Outcome,
) -> SgStatus {
    change_host(handle, |host| body(host.engine_mut()?))
}

/// As [`inspect`], for a function that needs one kind of host.
#[inline]
pub(crate) fn inspect_host<H: Handle>(
    handle: Option<&H>,
    body: impl FnOnce(&H::Host) -> Outcome,
) -> SgStatus {
    guard(|| body(required(handle, H::NAME)?.hosted().0.get()?))
}

/// As [`change`], for a function that needs one kind of host.
#[inline]
pub(crate) fn change_host<H: Handle>(
    handle: Option<&mut H>,
    body: impl FnOnce(&mut H::Host) -> Outcome,
) -> SgStatus {
    guard(|| required(handle, H::NAME)?.hosted_mut().0.change(body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_fences_off_what_it_was_changing() {
        let mut count = Fenced::new(0);
        assert_eq!(guard(|| count.change(|_| Err(SG_INVALID.because("no")))), SG_INVALID);
        assert_eq!(guard(|| count.get().map(drop)), SG_OK);

        assert_eq!(guard(|| count.change(|count| panic!("at {count}"))), SG_PANIC);
        assert_eq!(LAST_ERROR.take().as_c_str(), c"the library panicked: at 0");
        assert_eq!(guard(|| count.change(|_| Ok(()))), SG_PANIC);
        assert_eq!(guard(|| count.get().map(drop)), SG_PANIC);
    }
}
