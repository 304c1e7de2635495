//! `shooter`: bots play the example game, and both ends are compared.

mod summary;
mod tally;

use anyhow::{Result, ensure};
pub use summary::ShooterSummary;
use syncgrove::sim::{Rig, Seat};
use syncgrove::{ClientConfig, Node, ObjectId, PlayerOptions, Server, SyncData, Threads, Tick};
use syncgrove_shooter::rules::TICK_RATE;
use syncgrove_shooter::types::{self, Arena, Jeep, MAX_PLAYERS, Rocket, Soldier};
use syncgrove_shooter::{Bot, Host, Player, Ruling};
use tally::Tally;

use crate::{Observer, Overrides, Phase, Settings, Unreachable};

const PLAYERS: u32 = 16;
const TICKS: u32 = 7200;
const ROUND_TICKS: u64 = 2700;
/// Two seconds, in which the clocks settle. At the end they let the last shots be judged.
const SPARE_TICKS: u32 = 120;
const MAX_WAIT_TICKS: usize = 1800;

struct Run {
    rig: Rig,
    host: Host,
    /// By seat.
    players: Vec<(Bot, Player)>,
    tally: Tally,
}

impl Run {
    fn new(settings: &Settings, count: u32) -> Result<Self> {
        let config = Host::config().threads(Threads::Count(settings.threads)).seed(settings.seed);
        let mut rig = Rig::new(types::schema(), config, settings.seed)?;
        let (mut host, mut players) = (Host::new(&mut rig.server, ROUND_TICKS)?, Vec::new());
        for number in 0..count {
            let [down, up] = settings.network.links(number as usize);
            let mut options = PlayerOptions::default();
            options.bandwidth.bytes_per_second =
                settings.budget_kbit.map(|own| u64::from(own) * 125);
            let seat = rig.join_with(types::schema(), options, ClientConfig::default(), down)?;
            rig.seats[seat].up.set_config(up)?;
            // No screen keeps step with the server.
            rig.seats[seat].set_frame_rate([59.94, 144.0, 75.0, 120.0][seat % 4])?;
            host.join(&mut rig.server, rig.seats[seat].player, &format!("bot {number}"))?;
            let seed = settings.seed.wrapping_mul(MAX_PLAYERS.into()).wrapping_add(number.into());
            players.push((Bot::new(seed), Player::default()));
        }
        Ok(Self { rig, host, players, tally: Tally::default() })
    }

    fn step(&mut self) -> Result<()> {
        let Self { rig, host, players, tally } = self;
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
        let seats = rig.seats.iter().zip(&*players);
        let mut compared = Vec::from_iter(seats.map(|(seat, (_, own))| confirmed(seat, own)));
        let mut result = Ok(());
        rig.step_frames(|index, seat, now| {
            let (bot, player) = &mut players[index];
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
        rig.events.drain(..).try_for_each(|event| host.handle(&mut rig.server, &event))?;
        Ok(result?)
    }

    /// Over all players: input ticks, guesses, buffered inputs, bytes sent and received, datagrams sent.
    fn totals(&self) -> [f64; 6] {
        self.rig.seats.iter().fold([0.0; 6], |sums, seat| {
            let stats = self.rig.server.player_stats(seat.player);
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
    let (players, ticks) = (sizes.players.unwrap_or(PLAYERS), settings.ticks.unwrap_or(TICKS));
    ensure!((1..=MAX_PLAYERS).contains(&players), "--players must be from 1 to {MAX_PLAYERS}");
    ensure!(
        sizes.objects.or(sizes.moving).or(sizes.churn).is_none() && settings.stalled == 0,
        "shooter takes no --objects, --moving, --churn or --stalled"
    );
    observer.phase(Phase::Join, None);
    let mut run = Run::new(settings, players)?;
    let has_joined = |run: &Run| run.players.iter().all(|(_, player)| player.view().me().is_some());
    for _ in 0..MAX_WAIT_TICKS {
        if !has_joined(&run) {
            run.step()?;
        }
    }
    ensure!(has_joined(&run), Unreachable("not every player has got its soldier".into()));
    (0..SPARE_TICKS).try_for_each(|_| run.step())?;

    observer.phase(Phase::Measure, None);
    let (first, before) = (run.rig.server.current_tick(), run.totals());
    (0..ticks).try_for_each(|_| run.step())?;
    let (measured, after) = (first..=Tick(first.0 + u64::from(ticks) - 1), run.totals());

    observer.phase(Phase::Settle, None);
    (0..SPARE_TICKS).try_for_each(|_| run.step())?;
    let is_live = |rig: &Rig, seat: &Seat| rig.server.player_stats(seat.player).is_some();
    let count = |rig: &Rig| -> usize {
        let live = rig.seats.iter().filter(|seat| is_live(rig, seat));
        live.map(|seat| mismatches(&rig.server, seat)).sum()
    };
    _ = run.rig.run_until(MAX_WAIT_TICKS, |rig| count(rig) == 0);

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
        mismatches: count(&run.rig),
        disconnected: run.rig.seats.iter().filter(|seat| !is_live(&run.rig, seat)).count(),
    })
}
