//! `shooter`: bots play the example game, and both ends are compared.

mod live;
mod pages;
mod summary;
mod tally;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub(crate) use live::LiveGame;
pub(crate) use pages::Pages;
pub use summary::ShooterSummary;
use syncgrove::feed::EdgeConfig;
use syncgrove::sim::{EdgeRig, LinkConfig, Rig, Seat};
use syncgrove::{
    ClientConfig, Node, ObjectId, PlayerId, PlayerOptions, PlayerStats, Server, SyncData, Threads,
    Tick, Time,
};
use syncgrove_shooter::rules::TICK_RATE;
use syncgrove_shooter::types::{self, Arena, Jeep, MAX_PLAYERS, Rocket, Soldier};
use syncgrove_shooter::{Bot, Host, Player, Ruling};
use tally::Tally;

use crate::{Observer, Overrides, Phase, Settings, Tap, Unreachable};

const PLAYERS: u32 = 16;
const TICKS: u32 = 7200;
const ROUND_TICKS: u64 = 2700;
/// Two seconds, in which the clocks settle. At the end they let the last shots be judged.
const SPARE_TICKS: u32 = 120;
const MAX_WAIT_TICKS: usize = 1800;

struct Run {
    rig: Rig,
    /// If there is one, it has all the seats.
    edge: Option<EdgeRig>,
    tap: Tap,
    host: Host,
    /// By seat.
    players: Vec<(Bot, Player)>,
    tally: Tally,
}

impl Run {
    fn new(
        settings: &Settings,
        count: u32,
        edge_delay: Option<Duration>,
        tap: Tap,
    ) -> Result<Self> {
        let config = Host::config().threads(Threads::Count(settings.threads)).seed(settings.seed);
        let mut rig = Rig::new(types::schema(), config.clone(), settings.seed)?;
        tap.start(&mut rig.server)?;
        let edge = edge_delay.map(|delay| {
            rig.server.serve_edges(settings.seed);
            let mut edge =
                EdgeRig::new(types::schema(), config, EdgeConfig::default(), settings.seed)?;
            edge.delay = delay;
            anyhow::Ok(edge)
        });
        let (edge, host) = (edge.transpose()?, Host::new(&mut rig.server, ROUND_TICKS)?);
        let mut run = Self { rig, edge, tap, host, players: Vec::new(), tally: Tally::default() };
        run.wait("the edge has not joined", |run| {
            run.edge.iter().all(|own| own.edge.is_serving())
        })?;
        let mut options = PlayerOptions::default();
        options.bandwidth.bytes_per_second = settings.budget_kbit.map(|own| u64::from(own) * 125);
        for number in 0..count as usize {
            let [down, up] = settings.network.links(number);
            let player = run.join(options, down)?;
            let seat =
                &mut run.edge.as_mut().map_or(&mut run.rig, |edge| &mut edge.rig).seats[number];
            seat.up.set_config(up)?;
            // No screen keeps step with the server.
            seat.set_frame_rate([59.94, 144.0, 75.0, 120.0][number % 4])?;
            run.host.join(&mut run.rig.server, player, &format!("bot {number}"))?;
            let seed = settings.seed.wrapping_mul(MAX_PLAYERS.into()).wrapping_add(number as u64);
            run.players.push((Bot::new(seed), Player::default()));
        }
        Ok(run)
    }

    fn seats(&self) -> &[Seat] {
        &self.edge.as_ref().map_or(&self.rig, |edge| &edge.rig).seats
    }

    fn join(&mut self, options: PlayerOptions, link: LinkConfig) -> Result<PlayerId> {
        let Some(edge) = &mut self.edge else {
            let seat =
                self.rig.join_with(types::schema(), options, ClientConfig::default(), link)?;
            return Ok(self.rig.seats[seat].player);
        };
        edge.knock(&[], link);
        for _ in 0..MAX_WAIT_TICKS {
            if let Some(join) = self.rig.server.poll_edge_join() {
                let player = self.rig.server.accept_edge_join(join, options)?;
                self.wait("the edge has no new player", |run| {
                    run.seats().len() > run.players.len()
                })?;
                return Ok(player);
            }
            self.step()?;
        }
        bail!(Unreachable("the edge has passed no player on".into()))
    }

    fn wait(&mut self, failure: &str, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        for _ in 0..MAX_WAIT_TICKS {
            if !is_done(self) {
                self.step()?;
            }
        }
        ensure!(is_done(self), Unreachable(failure.into()));
        Ok(())
    }

    /// A frame of both ends, without the game's own.
    fn exchange(&mut self, mut on_frame: impl FnMut(usize, &mut Seat, Time)) {
        self.rig.tick();
        self.tap.record(&self.rig.server);
        self.tap.check(&self.rig.server);
        match &mut self.edge {
            Some(edge) => edge.step(&mut self.rig.server, self.rig.now, &mut on_frame),
            None => self.rig.run_frames(&mut on_frame),
        }
        self.rig.ingest();
    }

    fn step(&mut self) -> Result<()> {
        let Self { rig, host, players, tally, .. } = self;
        let tick = rig.server.current_tick();
        let soldiers = players.iter().filter_map(|(_, player)| player.view().soldier);
        let is_guessed =
            |&own: &_| rig.server.input(own, Soldier::CONTROLS).is_some_and(|own| own.is_guess);
        soldiers.filter(is_guessed).for_each(|own| tally.note_ruling(tick, Ruling::Surprise(own)));
        host.step(&mut rig.server)?.into_iter().for_each(|ruling| tally.note_ruling(tick, ruling));

        let confirmed = |seat: &Seat, player: &Player| {
            let soldier = player.view().soldier?;
            seat.client.confirmed_tick(soldier, Soldier::BODY.id()).map(|tick| (soldier, tick))
        };
        let (mut players, mut tally) = (std::mem::take(players), std::mem::take(tally));
        let seats = self.seats().iter().zip(&players);
        let mut compared = Vec::from_iter(seats.map(|(seat, (_, own))| confirmed(seat, own)));
        let mut result = Ok(());
        self.exchange(|index, seat, now| {
            let Some((bot, player)) = players.get_mut(index) else { return };
            let controls = bot.play(player.view());
            match player.frame(&mut seat.client, now, controls) {
                Ok(news) => compared[index].into_iter().for_each(|(soldier, tick)| {
                    news.iter().for_each(|news| tally.note_news(soldier, tick, news))
                }),
                Err(error) if seat.client.is_connected() => result = Err(error),
                Err(_) => {}
            }
            compared[index] = confirmed(seat, player);
        });
        (self.players, self.tally) = (players, tally);
        while let Some(event) = self.rig.server.poll_event() {
            self.host.handle(&mut self.rig.server, &event)?;
        }
        Ok(result?)
    }

    /// `None` once the session has ended.
    fn stats(&self, seat: &Seat) -> Option<PlayerStats> {
        self.rig.server.player_stats(seat.client.player()?)
    }

    fn mismatches(&self) -> usize {
        let live = self.seats().iter().filter(|seat| self.stats(seat).is_some());
        live.map(|seat| mismatches(&self.rig.server, seat)).sum()
    }

    /// Over all players: input ticks, guesses, buffered inputs, bytes sent and received, datagrams sent.
    fn totals(&self) -> [f64; 6] {
        self.seats().iter().fold([0.0; 6], |sums, seat| {
            let stats = self.stats(seat);
            let (inputs, link) =
                (stats.map(|own| own.inputs).unwrap_or_default(), seat.client.stats());
            let (sent, received) = (link.bytes_sent, link.bytes_received);
            let own = [
                inputs.ticks,
                inputs.guessed,
                inputs.buffered,
                sent,
                received,
                seat.up.stats().sent,
            ];
            std::array::from_fn(|at| sums[at] + own[at] as f64)
        })
    }
}

/// The objects that the seat lacks, has without right, or has with a wrong value.
fn mismatches(server: &Server, seat: &Seat) -> usize {
    fn differs<T: SyncData + PartialEq>(
        (server, seat, object): (&Server, &Seat, ObjectId),
        node: Node<T>,
    ) -> bool {
        !seat.client.is_hidden(object, node.id())
            && seat.client.get(object, node) != server.get(object, node)
    }
    let is_right = |&object: &ObjectId| {
        let own = (server, seat, object);
        let scores = server.entries(object, Arena::SCORES).map(Vec::from_iter);
        server.contains(object)
            && scores == seat.client.entries(object, Arena::SCORES).map(Vec::from_iter)
            && !(differs(own, Soldier::BODY) || differs(own, Soldier::GEAR))
            && !(differs(own, Soldier::HEALTH) || differs(own, Arena::ROUND))
            && !(differs(own, Jeep::MOTION) || differs(own, Rocket::MOTION))
    };
    let right = seat.client.objects().filter(is_right).count();
    server.object_count().max(seat.client.objects().count()) - right
}

/// Runs `shooter`. The observer hears of its phases.
pub fn measure_shooter(
    sizes: Overrides,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<ShooterSummary> {
    measure_shooter_through_edge(sizes, settings, None, observer)
}

/// The same. With a `delay`, all players are served by an edge that is this far from the game, each way.
pub fn measure_shooter_through_edge(
    sizes: Overrides,
    settings: &Settings,
    delay: Option<Duration>,
    observer: &mut dyn Observer,
) -> Result<ShooterSummary> {
    let (players, ticks) = (sizes.players.unwrap_or(PLAYERS), settings.ticks.unwrap_or(TICKS));
    ensure!((1..=MAX_PLAYERS).contains(&players), "--players must be from 1 to {MAX_PLAYERS}");
    ensure!(
        sizes.objects.or(sizes.moving).or(sizes.churn).is_none() && settings.stalled == 0,
        "shooter takes no --objects, --moving, --churn or --stalled"
    );
    observer.phase(Phase::Join, None);
    let mut run = Run::new(settings, players, delay, observer.tap().unwrap_or_default())?;
    let has_joined = |run: &Run| run.players.iter().all(|(_, player)| player.view().me().is_some());
    run.wait("not every player has got its soldier", has_joined)?;
    (0..SPARE_TICKS).try_for_each(|_| run.step())?;

    observer.phase(Phase::Measure, None);
    let (first, before) = (run.rig.server.current_tick(), run.totals());
    (0..ticks).try_for_each(|_| run.step())?;
    let (measured, after) = (first..=Tick(first.0 + u64::from(ticks) - 1), run.totals());

    observer.phase(Phase::Settle, None);
    (0..SPARE_TICKS).try_for_each(|_| run.step())?;
    // The first tick sends what the game has written in answer to the last events.
    for _ in 0..MAX_WAIT_TICKS {
        run.exchange(|_, seat, _| while seat.client.poll_event().is_some() {});
        if run.mismatches() == 0 {
            break;
        }
    }
    run.tap.end(&run.rig.server);

    let [steered, guessed, buffered, sent, received, datagrams] =
        std::array::from_fn(|at| (after[at] - before[at]).max(0.0));
    let seconds = f64::from(players) * f64::from(ticks) / f64::from(TICK_RATE);
    let rounded = |value: f64, scale: f64| (value * scale).round() / scale;
    let ([rollbacks, needless_rollbacks], [shots, hits, agreed]) =
        (run.tally.rollbacks(&measured), run.tally.shots(&measured));
    // The server stops counting for a player who has been silent for two seconds.
    let all = f64::from(players) * f64::from(ticks);
    Ok(ShooterSummary {
        scenario: "shooter",
        players,
        ticks,
        seed: settings.seed,
        rollbacks,
        needless_rollbacks,
        guessed_input_share: rounded((all - steered + guessed) / all, 1e6),
        input_buffer_ticks: rounded(buffered / all, 1e2),
        shots,
        hits,
        hit_agreement: (shots > 0).then(|| rounded(agreed as f64 / shots as f64, 1e5)),
        sent_bytes_per_second: (sent / seconds).round(),
        received_bytes_per_second: (received / seconds).round(),
        sent_datagrams_per_second: rounded(datagrams / seconds, 10.0),
        mismatches: run.mismatches(),
        disconnected: run.seats().iter().filter(|seat| run.stats(seat).is_none()).count(),
    })
}
