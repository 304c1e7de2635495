//! How a game's own transport says that a connection is gone.

use syncgrove::DisconnectReason;

use crate::ids::unknown_choice;
use crate::memory::SgText;
use crate::status::Outcome;

/// How a transport has lost a connection. It decides the `cause` of `SG_EVENT_DISCONNECTED`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgLoss(pub u32);

impl SgLoss {
    /// The other end was silent for too long. The text is not read.
    pub const TIMED_OUT: Self = Self(0);
    /// The other end closed it, with the text.
    pub const CLOSED: Self = Self(1);
    /// The other end broke the transport's protocol, as the text says.
    pub const PROTOCOL: Self = Self(2);

    pub(crate) fn reason(
        self,
        text: SgText,
        closed_by_peer: fn(String) -> DisconnectReason,
    ) -> Outcome<DisconnectReason> {
        match self {
            Self::TIMED_OUT => Ok(DisconnectReason::TimedOut),
            Self::CLOSED => Ok(closed_by_peer(text.get("text")?.into())),
            Self::PROTOCOL => Ok(DisconnectReason::Protocol(text.get("text")?.into())),
            Self(other) => Err(unknown_choice("SgLoss", other)),
        }
    }
}
