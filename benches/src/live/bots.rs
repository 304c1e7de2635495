//! The bots' side: join, follow the world, and compare each copy with the truth.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rayon::ThreadPool;
use rayon::prelude::*;
use syncgrove::{ClientConfig, ClientEvent, Delivery};
use syncgrove_net::{Fingerprint, NetClient, Trust};

use super::truth::Truth;
use super::{BotReport, Metronome, Still, Word, pool, to_bytes};
use crate::object;

/// Stays under the server's cap on handshakes from one address.
const MAX_KNOCKING: usize = 120;
/// A replica is compared after this long without news, and again at this interval while it differs.
const CHECK_INTERVAL: Duration = Duration::from_millis(300);
/// Keeps a frame short enough that no bot times out.
const MAX_CHECKS_PER_FRAME: usize = 64;

/// How to run bots.
#[derive(Clone, Debug)]
pub struct BotSettings {
    /// The server's.
    pub address: SocketAddr,
    /// The server's.
    pub fingerprint: Fingerprint,
    /// Each bot has a socket of its own.
    pub count: usize,
    /// After this much play, the bots ask the server to finish.
    pub length: Duration,
    /// A replica that still differs after this long without news is wrong.
    pub patience: Duration,
}

struct Bot {
    client: NetClient,
    is_synced: bool,
    still: Option<Still>,
    changes: u64,
    last_news: Instant,
    last_check: Instant,
    mismatches: Option<u32>,
}

impl Bot {
    fn start(settings: &BotSettings) -> Result<Self> {
        let (trust, token) = (Trust::pinned(settings.fingerprint), to_bytes(&settings.count));
        let (schema, config, now) = (object::schema(), ClientConfig::default(), Instant::now());
        Ok(Self {
            client: NetClient::connect(settings.address, &trust, &token, schema, config)?,
            is_synced: false,
            still: None,
            changes: 0,
            last_news: now,
            last_check: now,
            mismatches: None,
        })
    }

    fn frame(&mut self) -> Result<()> {
        self.client.receive()?;
        let mut has_news = false;
        while let Some(event) = self.client.poll_event() {
            has_news = true;
            match event {
                ClientEvent::Synced => self.is_synced = true,
                ClientEvent::Changed(_) => self.changes += 1,
                ClientEvent::Message { bytes, .. } => {
                    self.still =
                        Some(serde_json::from_slice(&bytes).context("not a bots' server")?);
                }
                _ => {}
            }
        }
        if has_news {
            self.last_news = Instant::now();
        }
        self.client.transmit();
        Ok(())
    }

    fn is_live(&self) -> bool {
        self.client.disconnect_reason().is_none()
    }

    fn say(&mut self, word: &Word) {
        // A session that has ended shows in the report.
        _ = self.client.send(&to_bytes(word), Delivery::RELIABLE);
    }

    fn is_due_a_check(&self) -> bool {
        let is_open = self.is_live() && self.still.is_some() && self.mismatches.is_none();
        is_open && self.last_news.max(self.last_check).elapsed() >= CHECK_INTERVAL
    }

    fn check(&mut self, truth: &Truth, patience: Duration) -> Result<()> {
        let Some(still) = &self.still else { return Ok(()) };
        let count = truth.mismatches(still.seat, &self.client)?;
        self.last_check = Instant::now();
        if count == 0 || self.last_news.elapsed() >= patience {
            self.mismatches = Some(count);
            self.say(&Word::Mismatches(count));
        }
        Ok(())
    }
}

struct Crowd {
    bots: Vec<Bot>,
    pool: ThreadPool,
    metronome: Metronome,
}

impl Crowd {
    fn frame(&mut self) -> Result<()> {
        // In order, so that each bot's frames are evenly spaced also while they are late.
        self.pool.install(|| self.bots.iter_mut().par_bridge().try_for_each(Bot::frame))?;
        self.metronome.wait();
        Ok(())
    }

    fn join(&mut self, settings: &BotSettings) -> Result<()> {
        loop {
            let joining = self.bots.iter().filter(|bot| bot.is_live() && !bot.is_synced);
            let knocking = joining.clone().filter(|bot| !bot.client.is_connected()).count();
            let more = (settings.count - self.bots.len()).min(MAX_KNOCKING - knocking);
            if joining.count() + more == 0 {
                return Ok(());
            }
            for _ in 0..more {
                self.bots.push(Bot::start(settings)?);
            }
            self.frame()?;
        }
    }

    /// Follows the world until it stands still, and returns the frames that this took.
    fn play(&mut self, length: Duration) -> Result<u32> {
        let (mut time_up, mut frames) = (Some(Instant::now() + length), 0);
        while self.still().is_none() && self.bots.iter().any(Bot::is_live) {
            if time_up.take_if(|time_up| Instant::now() >= *time_up).is_some() {
                self.bots.iter_mut().for_each(|bot| bot.say(&Word::TimeIsUp));
            }
            self.frame()?;
            frames += 1;
        }
        Ok(frames)
    }

    fn changes(&self) -> u64 {
        self.bots.iter().map(|bot| bot.changes).sum()
    }

    fn still(&self) -> Option<&Still> {
        self.bots.iter().find_map(|bot| bot.still.as_ref())
    }

    /// Goes on until the server has every verdict, and closes.
    fn verify(&mut self, patience: Duration) -> Result<()> {
        let Some(still) = self.still().cloned() else { return Ok(()) };
        // A big world takes longer to make again than a session takes to time out.
        let making = thread::spawn(move || Truth::of(&still));
        while !making.is_finished() {
            self.frame()?;
        }
        let truth = making.join().expect("a recipe is checked before it is used")?;
        while self.bots.iter().any(Bot::is_live) {
            let mut due: Vec<_> = self.bots.iter_mut().filter(|bot| bot.is_due_a_check()).collect();
            due.sort_unstable_by_key(|bot| bot.last_check);
            due.truncate(MAX_CHECKS_PER_FRAME);
            let check = |bot: &mut Bot| bot.check(&truth, patience);
            self.pool.install(|| due.into_par_iter().try_for_each(check))?;
            self.frame()?;
        }
        Ok(())
    }
}

/// Runs bots against a [`Host`](super::Host) until it has finished.
///
/// A bot that is not let in is an error. Mismatches are a figure of the report.
pub fn run_bots(settings: &BotSettings) -> Result<BotReport> {
    let (pool, start) = (pool::for_bots(settings)?, Instant::now());
    let mut crowd = Crowd { bots: Vec::new(), pool, metronome: Metronome::start() };
    crowd.join(settings)?;
    let (joined, earlier_changes) = (Instant::now(), crowd.changes());
    let frames = crowd.play(settings.length)?;
    let seconds = joined.elapsed().as_secs_f64();
    let changes = crowd.changes() - earlier_changes;
    crowd.verify(settings.patience)?;

    let (verified, failed): (Vec<_>, Vec<_>) =
        crowd.bots.iter().partition(|bot| bot.mismatches.is_some());
    Ok(BotReport {
        bots: settings.count,
        join_seconds: (joined - start).as_secs_f64(),
        seconds,
        frames_per_second: f64::from(frames) / seconds,
        changes_per_second: changes as f64 / seconds,
        objects_checked: verified.iter().map(|bot| bot.client.objects().count()).sum(),
        unverified: failed.len(),
        first_failure: failed
            .iter()
            .find_map(|bot| Some(bot.client.disconnect_reason()?.to_string())),
        mismatches: verified.iter().filter_map(|bot| bot.mismatches).map(u64::from).sum(),
    })
}
