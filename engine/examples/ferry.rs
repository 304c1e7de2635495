//! A small game, tested on bad links. Ann sails her ferry to an island and loads a barrel. Bo, who
//! waits there, hears the horn, takes the helm and sails it home.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::*;

const HOME: f32 = 0.0;
const ISLAND: f32 = 100.0;
const SIGHT: f64 = 30.0;
const METRES_PER_TICK: f32 = 0.5;

#[derive(SyncTree)]
#[sync(call(id = 1, name = LOAD, args = Option<ObjectId>, from = owner))]
#[sync(call(id = 2, name = HORN))]
struct Ferry {
    #[sync(id = 1, client_writable, smooth, position, range = -1000..=1000, step = 0.125)]
    position: [f32; 3],
    #[sync(id = 2, owner_only, list, max_len = 8, element_max_len = 16)]
    cargo: Vec<String>,
}

#[derive(SyncTree)]
struct Barrel {
    #[sync(id = 1, init_only, max_len = 16)]
    label: String,
    #[sync(id = 2, position, range = -1000..=1000, step = 0.125)]
    position: [f32; 3],
}

/// The server's rules. Whoever asks for the helm gets it, and is aboard from then on.
fn rule(server: &mut Server, aboard: &mut Vec<PlayerId>, event: ServerEvent) -> Result<(), Error> {
    match event {
        ServerEvent::AuthorityRequested { player, object } => {
            aboard.push(player);
            server.grant_authority(object, player)
        }
        ServerEvent::Call { call, .. } => {
            // A player can name any object, so the server checks that it is a barrel.
            let Some(Some(barrel)) = server.args(&call, Ferry::LOAD) else { return Ok(()) };
            let Some(label) = server.get(barrel, Barrel::LABEL) else { return Ok(()) };
            server.push(call.object, Ferry::CARGO, label)?;
            server.despawn(barrel)?;
            server.call(call.object, Ferry::HORN, (), Recipients::All)
        }
        _ => Ok(()),
    }
}

/// One player's game.
#[derive(Default)]
struct Sailor {
    ferry: Option<ObjectId>,
    barrel: Option<ObjectId>,
    /// Where the ferry was last drawn.
    drawn: f64,
}

impl Sailor {
    fn hear(&mut self, client: &mut Client, event: &ClientEvent) -> Result<(), Error> {
        match *event {
            ClientEvent::Spawned { object, .. } if client.read::<Barrel>(object).is_some() => {
                self.barrel = Some(object);
            }
            ClientEvent::Spawned { object, .. } => {
                self.ferry = Some(object);
                if client.is_owner(object) {
                    client.request_authority(object)?;
                }
            }
            ClientEvent::Call(ref call)
                if client.args(call, Ferry::HORN).is_some() && !client.is_owner(call.object) =>
            {
                client.request_authority(call.object)?;
            }
            ClientEvent::Element(ref change) => {
                println!("loaded {:?}", client.element(change.object, Ferry::CARGO, change.key));
            }
            ClientEvent::AuthorityGained { object } => {
                println!("took the helm at {:?}", client.get(object, Ferry::POSITION));
            }
            _ => {}
        }
        Ok(())
    }

    fn play(&mut self, client: &mut Client, now: Time) -> Result<(), Error> {
        let Some(ferry) = self.ferry else { return Ok(()) };
        let Some(pose) = client.blended(ferry, Ferry::POSITION, now) else { return Ok(()) };
        self.drawn = pose.position[0];
        if client.has_authority(ferry) {
            let (x, goal) = (self.drawn as f32, if client.is_owner(ferry) { ISLAND } else { HOME });
            let step = (goal - x).clamp(-METRES_PER_TICK, METRES_PER_TICK);
            client.set(ferry, Ferry::POSITION, [x + step, 0.0, 0.0])?;
            if x == ISLAND && client.is_owner(ferry) && self.barrel.is_some() {
                client.call(ferry, Ferry::LOAD, self.barrel.take())?;
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = Schema::builder().register::<Ferry>(1).register::<Barrel>(2).build()?;
    let mut rig = Rig::new(schema, Config::default().relevance(Relevance::Near), 7)?;
    let link = LinkConfig::default().delay(Duration::from_millis(50)).loss(0.1);
    let (ann, bo) = (rig.join(link.clone())?, rig.join(link)?);

    let (home, island) = ([HOME, 0.0, 0.0], [ISLAND, 0.0, 0.0]);
    let anns = SpawnOptions::default().owner(rig.seats[ann].player);
    let ferry = rig.server.spawn_with(Ferry { position: home, cargo: Vec::new() }, anns)?;
    let barrel = rig.server.spawn(Barrel { label: "tar".into(), position: island })?;
    rig.server.set_viewpoints(rig.seats[bo].player, &[Viewpoint::new(island, SIGHT)])?;

    let (mut aboard, mut sailors) = (Vec::new(), [Sailor::default(), Sailor::default()]);
    for tick in 0..600 {
        for event in rig.events.drain(..) {
            rule(&mut rig.server, &mut aboard, event)?;
        }
        let deck = rig.server.get(ferry, Ferry::POSITION).ok_or("the ferry is gone")?;
        for &player in &aboard {
            rig.server.set_viewpoints(player, &[Viewpoint::new(deck, SIGHT)])?;
        }
        rig.step_with(|seat, client, event| {
            sailors[seat].hear(client, event).expect("a fair move")
        });
        for (sailor, seat) in sailors.iter_mut().zip(&mut rig.seats) {
            sailor.play(&mut seat.client, rig.now)?;
        }
        if tick == 60 {
            // Each has only what is in sight.
            assert!(
                !rig.seats[ann].client.contains(barrel) && !rig.seats[bo].client.contains(ferry)
            );
            assert!(rig.seats[ann].client.contains(ferry) && rig.seats[bo].client.contains(barrel));
        }
    }

    let cargo = |seat: usize| rig.seats[seat].client.read::<Ferry>(ferry).map(|ferry| ferry.cargo);
    assert_eq!(cargo(ann), Some(vec!["tar".into()]));
    assert_eq!(cargo(bo), Some(vec![]), "only the owner sees the cargo");
    assert_eq!(rig.server.authority(ferry), Some(rig.seats[bo].player));
    assert_eq!(sailors[ann].drawn, f64::from(HOME));
    Ok(())
}
