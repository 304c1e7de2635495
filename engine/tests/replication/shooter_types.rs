//! A shooter's own structs, with nothing but attributes.

use std::collections::HashMap;

use glam::{Quat, Vec3};
use syncgrove::sim::{Rig, Rng};
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Debug, PartialEq)]
enum Item {
    Weapon { kind: u8, ammo: u16 },
    Potion(u8),
    Key(#[sync(max_len = 12)] String),
}

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
struct Transform {
    #[sync(position, range = -512..=512, step = 0.25)]
    translation: Vec3,
    rotation: Quat,
}

#[derive(SyncData, Clone, Debug, PartialEq)]
struct Shield {
    strength: u8,
    recharges: bool,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
struct Soldier {
    #[sync(id = 1, smooth)]
    transform: Transform,
    #[sync(id = 2, list, max_len = 8, same_unit)]
    inventory: Vec<Item>,
    #[sync(id = 3, removable)]
    shield: Option<Shield>,
    #[sync(id = 4, map, max_len = 16)]
    scoreboard: HashMap<PlayerId, i32>,
}

/// From before there were keys, ammunition, shields that recharge and transforms.
#[derive(SyncData, Debug, PartialEq)]
enum OlderItem {
    Weapon { kind: u8 },
    Potion(u8),
}

#[derive(SyncData, Debug, PartialEq)]
struct OlderShield {
    strength: u8,
}

#[derive(SyncTree, Debug, PartialEq)]
struct OlderSoldier {
    #[sync(id = 2, list, max_len = 4)]
    inventory: Vec<OlderItem>,
    #[sync(id = 3, removable)]
    shield: Option<OlderShield>,
    #[sync(id = 4, map, max_len = 16)]
    scoreboard: HashMap<PlayerId, i32>,
    #[sync(id = 9, removable)]
    cloak: Option<u8>,
}

fn play(soldier: &mut Soldier, player: PlayerId, rng: &mut Rng) {
    let number = rng.below(200) as u8;
    soldier.transform.translation += Vec3::new(0.25, 0.5, 0.0);
    soldier.shield = rng.chance(0.6).then_some(Shield { strength: number, recharges: true });
    *soldier.scoreboard.entry(player).or_default() += i32::from(number) - 100;
    let item = match rng.below(3) {
        0 => Item::Weapon { kind: number, ammo: 300 },
        1 => Item::Potion(number),
        _ => Item::Key(format!("door {number}")),
    };
    soldier.inventory.truncate(7);
    soldier.inventory.insert(rng.below(soldier.inventory.len() as u64 + 1) as usize, item);
}

#[test]
fn they_converge_at_30_percent_loss_also_for_a_late_joiner_and_an_older_client() {
    for seed in 0..8 {
        let (link, mut rng) = (bad_link().loss(0.3), Rng::new(seed));
        let schema = Schema::builder().register::<Soldier>(1).build().unwrap();
        let older = Schema::builder().register::<OlderSoldier>(1).build().unwrap();
        let mut rig = Rig::new(schema, config(|_| ()), seed).unwrap();
        rig.join(link.clone()).unwrap();
        rig.join_with(older, PlayerOptions::default(), ClientConfig::default(), link.clone())
            .unwrap();
        let mut truth = Soldier::default();
        let id = rig.server.spawn(truth.clone()).unwrap();
        for tick in 0..10 * SECOND {
            if tick == 7 * SECOND {
                rig.join(link.clone()).unwrap();
            }
            play(&mut truth, rig.player(tick % rig.seats.len()), &mut rng);
            let server = &mut rig.server;
            server.set(id, Soldier::TRANSFORM, truth.transform).unwrap();
            server.set_list(id, Soldier::INVENTORY, &truth.inventory).unwrap();
            server.set_entries(id, Soldier::SCOREBOARD, &truth.scoreboard).unwrap();
            match truth.shield.clone() {
                Some(shield) => server.set(id, Soldier::SHIELD, shield).unwrap(),
                None => server.remove_node(id, Soldier::SHIELD).unwrap(),
            }
            rig.step();
        }
        rig.run(PATIENCE);

        for seat in [0, 2] {
            assert_eq!(rig.client(seat).read(id).as_ref(), Some(&truth), "seed {seed}");
        }
        let known = |item: &Item| match *item {
            Item::Weapon { kind, .. } => OlderItem::Weapon { kind },
            Item::Potion(size) => OlderItem::Potion(size),
            Item::Key(_) => OlderItem::Weapon { kind: 0 },
        };
        let expected = OlderSoldier {
            inventory: truth.inventory.iter().map(known).collect(),
            shield: truth.shield.map(|Shield { strength, .. }| OlderShield { strength }),
            scoreboard: truth.scoreboard,
            cloak: None,
        };
        assert_eq!(rig.client(1).read(id), Some(expected), "seed {seed}");
    }
}
