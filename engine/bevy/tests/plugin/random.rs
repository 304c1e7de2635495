//! Seeded worlds that never rest, on bad links.

use std::collections::BTreeMap;

use syncgrove::sim::Rng;

use crate::*;

type Seen = (Option<Health>, Option<Transform>, Option<Option<Tag>>, Option<Tag>, bool);

/// What a player should have, or with `None` what a client has.
fn view(app: &mut App, player: Option<Entity>) -> BTreeMap<Tag, Seen> {
    let (entities, world) = (all::<Tag>(app), app.world());
    let is_sent = |own| player.is_none() || world.get::<Replicated>(own).is_some();
    let parent = |own| world.get::<ChildOf>(own).map(ChildOf::parent);
    let lineage = |own| std::iter::successors(Some(own), |&own| parent(own));
    let is_mine = |own| match player {
        Some(player) => lineage(own).find_map(|own| world.get(own)) == Some(&Owner(player)),
        None => world.get::<Mine>(own).is_some(),
    };
    let has = |own| {
        let scoped = lineage(own).position(|own| world.get::<Scope>(own).is_some());
        let root = |depth| lineage(own).take(depth + 1).filter(|&own| is_sent(own)).last();
        is_sent(own) && scoped.and_then(root).is_none_or(is_mine)
    };
    let tag = |own| world.get::<Tag>(own).copied().filter(|_| has(own));
    let seen = |own| {
        let target = world.get::<Target>(own).map(|own| own.0.and_then(tag));
        (
            world.get(own).copied(),
            world.get(own).copied(),
            target,
            parent(own).and_then(tag),
            is_mine(own),
        )
    };
    entities.into_iter().filter_map(|own| Some((tag(own)?, seen(own)))).collect()
}

fn change(rig: &mut Rig, rng: &mut Rng, players: &[Entity], next_tag: &mut u32) {
    let entities = all::<Tag>(&mut rig.server);
    let mut below = |count: usize| rng.below(count as u64) as usize;
    if entities.len() < 5 || below(5) == 0 {
        *next_tag += 1;
        spawn(rig, *next_tag, (Health(1), Transform::default()));
        return;
    }
    let (one, other) = (entities[below(entities.len())], entities[below(entities.len())]);
    let world = rig.server.world();
    let above = Vec::from_iter(std::iter::successors(Some(other), |&own| {
        Some(world.get::<ChildOf>(own)?.0)
    }));
    let leaves = std::iter::successors(Some(vec![one]), |level| {
        let next = Vec::from_iter(
            level.iter().filter_map(|&own| world.get::<Children>(own)).flatten().copied(),
        );
        Some(next).filter(|own| !own.is_empty())
    });
    let fits = !above.contains(&one) && above.len() + leaves.count() <= 5;
    let mut entity = edit(rig, one);
    match below(16) {
        0 | 1 => entity.despawn(),
        2 => _ = entity.insert(Health(below(256) as u8)),
        3 => _ = entity.remove::<Health>(),
        4 => _ = entity.insert(Transform::from_xyz(below(100) as f32, 0.0, 0.5)),
        5 => _ = entity.remove::<Transform>(),
        6 => _ = entity.insert(Target(Some(other))),
        7 => _ = entity.remove::<Target>(),
        8 | 9 if fits => _ = entity.insert(ChildOf(other)),
        10 => _ = entity.remove::<ChildOf>(),
        11 => _ = entity.remove::<Replicated>(),
        12 => _ = entity.insert(Scope(Relevance::Owner)),
        13 => _ = entity.insert(Owner(players[below(players.len())])),
        14 => _ = entity.remove::<(Owner, Scope)>(),
        _ => _ = entity.insert(Replicated),
    }
}

#[test]
fn every_client_ends_with_what_it_should_have() {
    let seeds = std::env::var("BEVY_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (mut rig, mut rng) =
            (Rig::new(game(), Config::default(), seed).unwrap(), Rng::new(seed));
        let (mut players, mut next_tag) = (Vec::new(), 0);
        for link in [lossy(), lossy().reordering(0.3, Duration::from_millis(200))] {
            players.push(join(&mut rig, game(), link));
            for _ in 0..150 {
                (0..rng.below(8)).for_each(|_| change(&mut rig, &mut rng, &players, &mut next_tag));
                rig.step();
            }
            settle(&mut rig);
            for (client, &player) in rig.clients.iter_mut().zip(&players) {
                let (has, wanted) = (view(client, None), view(&mut rig.server, Some(player)));
                let wrong =
                    has.keys().chain(wanted.keys()).find(|tag| has.get(tag) != wanted.get(tag));
                assert_eq!(
                    wrong.map(|tag| (tag, has.get(tag), wanted.get(tag))),
                    None,
                    "seed {seed}"
                );
            }
        }
    }
}
