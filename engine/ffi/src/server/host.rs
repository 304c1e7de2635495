//! The kinds of servers behind one handle.

use syncgrove::Server;
#[cfg(feature = "net")]
use syncgrove_net::NetServer;

#[cfg(feature = "net")]
use crate::status::{Failure, SgStatus};
use crate::status::{Host, Outcome};

pub(crate) enum ServerHost {
    /// The game carries its datagrams.
    Bare(Box<Server>),
    /// `None` after its shutdown.
    #[cfg(feature = "net")]
    Net(Option<Box<NetServer>>),
}

impl Host for ServerHost {
    type Engine = Server;

    #[inline]
    fn engine(&self) -> Outcome<&Server> {
        match self {
            Self::Bare(server) => Ok(server),
            #[cfg(feature = "net")]
            Self::Net(_) => Ok(self.net()?),
        }
    }

    #[inline]
    fn engine_mut(&mut self) -> Outcome<&mut Server> {
        match self {
            Self::Bare(server) => Ok(server),
            #[cfg(feature = "net")]
            Self::Net(_) => Ok(self.net_mut()?),
        }
    }
}

impl ServerHost {
    /// For what carries datagrams. A second clock or outbox would starve a transport's players.
    pub fn bare(&mut self) -> Outcome<&mut Server> {
        match self {
            Self::Bare(server) => Ok(server),
            #[cfg(feature = "net")]
            Self::Net(_) => Err(SgStatus::SG_WRONG_KIND.because(
                "this server's transport carries its datagrams: \
                 use sg_net_server_accept, sg_net_server_ingest and sg_net_server_tick",
            )),
        }
    }
}

#[cfg(feature = "net")]
impl ServerHost {
    #[inline]
    pub fn net(&self) -> Outcome<&NetServer> {
        match self {
            Self::Net(server) => server.as_deref().ok_or_else(shut_down),
            Self::Bare(_) => Err(no_transport()),
        }
    }

    #[inline]
    pub fn net_mut(&mut self) -> Outcome<&mut NetServer> {
        match self {
            Self::Net(server) => server.as_deref_mut().ok_or_else(shut_down),
            Self::Bare(_) => Err(no_transport()),
        }
    }

    pub fn take_net(&mut self) -> Outcome<Box<NetServer>> {
        match self {
            Self::Net(server) => server.take().ok_or_else(shut_down),
            Self::Bare(_) => Err(no_transport()),
        }
    }
}

#[cfg(feature = "net")]
fn shut_down() -> Failure {
    SgStatus::SG_NOT_CONNECTED.because("the server has been shut down: free it")
}

#[cfg(feature = "net")]
fn no_transport() -> Failure {
    SgStatus::SG_WRONG_KIND.because("this needs a server from sg_net_server_bind")
}
