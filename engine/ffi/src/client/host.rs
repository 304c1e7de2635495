//! The kinds of clients behind one handle.

use syncgrove::Client;
use syncgrove::feed::Replay;
#[cfg(feature = "net")]
use syncgrove_net::NetClient;

use crate::feed::recording::Reader;
use crate::status::SgStatus::SG_WRONG_KIND;
use crate::status::{Failure, Host, Outcome};

pub(crate) enum ClientHost {
    /// The game carries its datagrams.
    Bare(Box<Client>),
    /// `None` after its close.
    #[cfg(feature = "net")]
    Net(Option<Box<NetClient>>),
    Replay(Box<Replay<Reader>>),
}

impl Host for ClientHost {
    type Engine = Client;

    #[inline]
    fn engine(&self) -> Outcome<&Client> {
        match self {
            Self::Bare(client) => Ok(client),
            #[cfg(feature = "net")]
            Self::Net(_) => Ok(self.net()?),
            Self::Replay(replay) => Ok(replay.client()),
        }
    }

    #[inline]
    fn engine_mut(&mut self) -> Outcome<&mut Client> {
        match self {
            Self::Bare(client) => Ok(client),
            #[cfg(feature = "net")]
            Self::Net(_) => Ok(self.net_mut()?),
            Self::Replay(replay) => Ok(replay.client_mut()),
        }
    }
}

fn needs(maker: &str) -> Failure {
    SG_WRONG_KIND.because(format!("this needs a client from {maker}"))
}

impl ClientHost {
    /// For what carries datagrams. The other kinds have a clock and a link of their own.
    pub fn bare(&mut self) -> Outcome<&mut Client> {
        let advice = match self {
            Self::Bare(client) => return Ok(client),
            #[cfg(feature = "net")]
            Self::Net(_) => {
                "this client's transport carries its datagrams: \
                 use sg_net_client_receive and sg_net_client_transmit"
            }
            Self::Replay(_) => "this client plays a recording: use sg_replay_advance",
        };
        Err(SG_WRONG_KIND.because(advice))
    }

    pub fn replay(&self) -> Outcome<&Replay<Reader>> {
        let Self::Replay(replay) = self else { return Err(needs("sg_replay_new")) };
        Ok(replay)
    }

    pub fn replay_mut(&mut self) -> Outcome<&mut Replay<Reader>> {
        let Self::Replay(replay) = self else { return Err(needs("sg_replay_new")) };
        Ok(replay)
    }
}

#[cfg(feature = "net")]
impl ClientHost {
    #[inline]
    pub fn net(&self) -> Outcome<&NetClient> {
        let Self::Net(client) = self else { return Err(needs("sg_net_client_connect")) };
        client.as_deref().ok_or_else(closed)
    }

    #[inline]
    pub fn net_mut(&mut self) -> Outcome<&mut NetClient> {
        self.net_slot()?.as_deref_mut().ok_or_else(closed)
    }

    pub fn take_net(&mut self) -> Outcome<Box<NetClient>> {
        self.net_slot()?.take().ok_or_else(closed)
    }

    #[inline]
    fn net_slot(&mut self) -> Outcome<&mut Option<Box<NetClient>>> {
        let Self::Net(client) = self else { return Err(needs("sg_net_client_connect")) };
        Ok(client)
    }
}

#[cfg(feature = "net")]
fn closed() -> Failure {
    crate::status::SgStatus::SG_NOT_CONNECTED.because("the client has been closed: free it")
}
