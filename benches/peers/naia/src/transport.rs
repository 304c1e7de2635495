//! naia's socket traits over in-memory queues. No socket is opened: an address only names a player.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use naia_client::transport as client;
use naia_server::transport as server;
use naia_shared::IdentityToken;

/// Payloads, each with the player who sent it or is to receive it.
#[derive(Clone, Default)]
pub struct Queue {
    shared: Arc<Mutex<VecDeque<(usize, Vec<u8>)>>>,
    current: Vec<u8>,
}

impl Queue {
    pub fn push(&self, player: usize, payload: &[u8]) {
        self.shared.lock().unwrap().push_back((player, payload.to_vec()));
    }

    pub fn pop(&mut self) -> Option<(usize, &[u8])> {
        let player;
        (player, self.current) = self.shared.lock().unwrap().pop_front()?;
        Some((player, &self.current))
    }
}

/// The exchange that precedes naia's handshake and that a real transport carries over HTTP.
#[derive(Clone, Default)]
pub struct Logins {
    requests: Queue,
    tokens: Arc<Mutex<Vec<(usize, IdentityToken)>>>,
}

#[derive(Clone, Default)]
pub struct Socket {
    pub incoming: Queue,
    pub outgoing: Queue,
    pub logins: Logins,
    /// Unused on the server.
    pub player: usize,
}

fn address(player: usize) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, player as u16).into()
}

impl server::Socket for Socket {
    fn listen(self: Box<Self>) -> server::ListenResult {
        let requests = Box::new(self.logins.requests.clone());
        (Box::new(self.logins), requests, Box::new(self.outgoing), Box::new(self.incoming))
    }
}

impl server::AuthSender for Logins {
    fn accept(&self, to: &SocketAddr, token: &IdentityToken) -> Result<(), server::SendError> {
        self.tokens.lock().unwrap().push((to.port().into(), token.clone()));
        Ok(())
    }

    fn reject(&self, _: &SocketAddr) -> Result<(), server::SendError> {
        Err(server::SendError)
    }
}

impl server::AuthReceiver for Queue {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        server::PacketReceiver::receive(self)
    }
}

impl server::PacketSender for Queue {
    fn send(&self, to: &SocketAddr, payload: &[u8]) -> Result<(), server::SendError> {
        self.push(to.port().into(), payload);
        Ok(())
    }
}

impl server::PacketReceiver for Queue {
    fn receive(&mut self) -> Result<Option<(SocketAddr, &[u8])>, server::RecvError> {
        Ok(self.pop().map(|(player, payload)| (address(player), payload)))
    }
}

type Connection = (
    Box<dyn client::IdentityReceiver>,
    Box<dyn client::PacketSender>,
    Box<dyn client::PacketReceiver>,
);
type Headers = Vec<(String, String)>;

impl client::Socket for Socket {
    fn connect(self: Box<Self>) -> Connection {
        self.logins.requests.push(self.player, &[]);
        (self.clone(), Box::new(self.outgoing), Box::new(self.incoming))
    }

    fn connect_with_auth(self: Box<Self>, _: Vec<u8>) -> Connection {
        self.connect()
    }

    fn connect_with_auth_headers(self: Box<Self>, _: Headers) -> Connection {
        self.connect()
    }

    fn connect_with_auth_and_headers(self: Box<Self>, _: Vec<u8>, _: Headers) -> Connection {
        self.connect()
    }
}

impl client::IdentityReceiver for Socket {
    fn receive(&mut self) -> client::IdentityReceiverResult {
        match self.logins.tokens.lock().unwrap().iter().find(|(player, _)| *player == self.player) {
            Some((_, token)) => client::IdentityReceiverResult::Success(token.clone()),
            None => client::IdentityReceiverResult::Waiting,
        }
    }
}

impl client::PacketSender for Queue {
    fn send(&self, payload: &[u8]) -> Result<(), client::SendError> {
        self.push(0, payload);
        Ok(())
    }

    fn server_addr(&self) -> client::ServerAddr {
        client::ServerAddr::Found(address(0))
    }
}

impl client::PacketReceiver for Queue {
    fn receive(&mut self) -> Result<Option<&[u8]>, client::RecvError> {
        Ok(self.pop().map(|(_, payload)| payload))
    }

    fn server_addr(&self) -> client::ServerAddr {
        client::ServerAddr::Found(address(0))
    }
}
