//! No damage to one player's datagrams causes a panic, or disturbs another player.

use syncgrove::sim::Rng;
use syncgrove::{DisconnectReason, ServerEvent};

use crate::game::*;
use crate::story::{Story, Way};

fn damage(datagram: &mut Vec<u8>, rng: &mut Rng) {
    // The first bytes name the session, and damage to them gets no further.
    let at =
        if rng.chance(0.05) { 0 } else { 8 } + rng.below(datagram.len().saturating_sub(8) as u64);
    let at = (at as usize).min(datagram.len() - 1);
    match rng.below(8) {
        0 => datagram.truncate(at),
        1 => datagram[at..].fill_with(|| rng.next_u64() as u8),
        2 => datagram.extend((0..rng.below(40)).map(|_| rng.next_u64() as u8)),
        3 => datagram[at] = [0, u8::MAX][rng.below(2) as usize],
        _ => datagram[at] ^= 1 << rng.below(8),
    }
}

/// The stories of many seeds, each played to its end.
fn damaged(way: Way) -> impl Iterator<Item = Story> {
    (0..30).map(move |seed| {
        println!("seed {seed}");
        let (mut story, mut rng) = (Story::new(seed), Rng::new(!seed));
        for step in 0..80 {
            story.step(|own, datagram| {
                if own == way && step >= 2 * seed && rng.chance(0.4) {
                    damage(datagram, &mut rng);
                }
            });
        }
        story.assert_bystander_converges();
        story
    })
}

#[test]
fn without_damage_the_story_has_writes_calls_and_hand_overs_and_no_refused_datagram() {
    let mut story = Story::new(0);
    (0..300).for_each(|_| story.step(|_, _| {}));
    let has = |is_it: fn(&ServerEvent) -> bool| story.rig.events.iter().any(is_it);
    assert!(has(|event| matches!(event, ServerEvent::Written { .. })));
    assert!(has(|event| matches!(event, ServerEvent::Call { .. })));
    assert!(has(|event| matches!(event, ServerEvent::AuthorityChanged { to: None, .. })));
    assert!(!has(|event| matches!(event, ServerEvent::Disconnected { .. })));
    assert_eq!(story.rig.seats[0].client.stats().refused, 0);
    story.assert_bystander_converges();
}

#[test]
fn a_client_survives_damaged_datagrams() {
    let (mut refusals, mut broken_notes) = (0, 0);
    for story in damaged(Way::ToClient) {
        let client = &story.rig.seats[0].client;
        refusals += client.stats().refused;
        broken_notes +=
            u32::from(matches!(client.disconnect_reason(), Some(DisconnectReason::Protocol(_))));
    }
    assert!(refusals > 0 && broken_notes > 0, "{refusals} and {broken_notes}");
}

#[test]
fn a_server_survives_damaged_datagrams() {
    let refusals: u64 = damaged(Way::ToServer).map(|story| refused(&story.rig, 0)).sum();
    assert!(refusals > 0);
}
