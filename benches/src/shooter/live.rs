//! The shooter in real time, for browsers and native bots on one port.

use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde_json::json;
use syncgrove::{ClientConfig, PlayerOptions, Threads};
use syncgrove_net::{Identity, NetClient, NetConfig, NetServer, Trust};
use syncgrove_shooter::rules::TICK_RATE;
use syncgrove_shooter::types::{self, NAME_BYTES};
use syncgrove_shooter::{Bot, Host, Player};

use super::pages::Contact;

/// Three minutes.
const ROUND_TICKS: u64 = 10_800;
/// The certificate is changed this long before it ends.
const RENEWAL: Duration = Duration::from_hours(24);
/// After a longer hitch the game goes on from where it is.
const MAX_CATCH_UP: Duration = Duration::from_millis(250);

pub struct LiveGame {
    server: NetServer,
    identity: Identity,
    contact: Contact,
    host: Host,
    bots: Vec<(NetClient, Bot, Player)>,
}

impl LiveGame {
    pub fn start(address: SocketAddr, origins: [String; 2], bots: u16) -> Result<Self> {
        let (identity, net) = (Identity::short_lived()?, NetConfig::default().web_origins(origins));
        let config = Host::config().threads(Threads::Inline);
        let mut server = NetServer::bind(address, &identity, types::schema(), config, net)?;
        let (host, trust) =
            (Host::new(&mut server, ROUND_TICKS)?, Trust::pinned(identity.fingerprint()));
        let bots = (1..=bots).map(|number| {
            let (name, config) = (format!("bot {number}"), ClientConfig::default());
            let client = NetClient::connect(
                server.address(),
                &trust,
                name.as_bytes(),
                types::schema(),
                config,
            )?;
            Ok((client, Bot::new(number.into()), Player::default()))
        });
        let bots = bots.collect::<Result<_>>()?;
        let game = Self { server, identity, contact: Contact::default(), host, bots };
        game.publish();
        Ok(game)
    }

    pub fn contact(&self) -> Contact {
        self.contact.clone()
    }

    fn publish(&self) {
        let url = format!("https://{}", self.server.address());
        let contact = json!({ "url": url, "fingerprint": self.identity.fingerprint().to_string() });
        self.contact.lock().into_iter().for_each(|mut text| *text = contact.to_string());
    }

    pub fn run(mut self, goes_on: impl Fn() -> bool) -> Result<()> {
        let mut due = Instant::now();
        while goes_on() {
            self.renew_certificate()?;
            self.tick()?;
            self.run_bots()?;
            let now = Instant::now();
            due = if now > due + MAX_CATCH_UP { now } else { due };
            due += Duration::from_secs_f32(TICK_RATE.recip());
            std::thread::sleep(due - now);
        }
        self.bots.clear();
        self.server.shutdown("the server has stopped");
        Ok(())
    }

    fn renew_certificate(&mut self) -> Result<()> {
        if self.identity.expires().is_some_and(|end| SystemTime::now() + RENEWAL > end) {
            self.identity = Identity::short_lived()?;
            self.server.set_identity(&self.identity);
            self.publish();
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        let Self { server, host, .. } = self;
        while let Some(request) = server.poll_join() {
            let name = String::from_utf8_lossy(request.token()).trim().to_owned();
            if !(1..=NAME_BYTES as usize).contains(&name.len()) {
                request.refuse(&format!("a name has 1 to {NAME_BYTES} bytes"));
            } else if let Ok(player) = server.accept(request, PlayerOptions::default()) {
                host.join(server, player, &name)?;
            }
        }
        server.ingest();
        while let Some(event) = server.poll_event() {
            host.handle(server, &event)?;
        }
        host.step(server)?;
        server.tick();
        Ok(())
    }

    fn run_bots(&mut self) -> Result<()> {
        self.bots.retain_mut(|(client, ..)| {
            client.receive().is_ok() && client.disconnect_reason().is_none()
        });
        for (client, bot, player) in &mut self.bots {
            let (now, controls) = (client.now(), bot.play(player.view()));
            player.frame(client, now, controls)?;
            client.transmit();
        }
        Ok(())
    }
}
