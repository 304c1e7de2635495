//! What the targets share. The input is a list of edits to valid bytes, which gets it past the checks
//! that random bytes never pass.

#[path = "../../engine/tests/hostile/game.rs"]
pub mod game;
#[path = "../../engine/tests/hostile/story.rs"]
pub mod story;

use story::{Story, Way};

/// Short and busy, so that a run takes a few milliseconds.
const FRAMES: usize = 10;
const EXTRA_ACTS_PER_FRAME: usize = 4;
/// About as many as go one way in those frames.
const DATAGRAMS: u8 = 16;

/// Flips, sets, inserts or removes a byte, or cuts the rest off.
fn edit(bytes: &mut Vec<u8>, [low, high, value]: [u8; 3]) {
    let at = usize::from(u16::from_le_bytes([low, high & 0x1F])) % (bytes.len() + 1);
    match high >> 5 {
        0..=2 if at < bytes.len() => bytes[at] ^= value,
        3 | 4 if at < bytes.len() => bytes[at] = value,
        5 if at < bytes.len() => _ = bytes.remove(at),
        6 => bytes.truncate(at),
        _ => bytes.insert(at, value),
    }
}

/// `valid` after one edit for each three bytes of `input`.
pub fn edited(mut valid: Vec<u8>, input: &[u8]) -> Vec<u8> {
    input.as_chunks().0.iter().for_each(|&own| edit(&mut valid, own));
    valid
}

/// Plays a live session. The first byte picks the story, and each next four a datagram and its edit.
pub fn play(way: Way, input: &[u8]) {
    let Some((&seed, edits)) = input.split_first() else { return };
    let (mut story, mut number) = (Story::new(seed.into()), 0u8);
    for _ in 0..FRAMES {
        (0..EXTRA_ACTS_PER_FRAME).for_each(|_| story.act());
        story.step(|own, datagram| {
            if own == way {
                for &[_, own @ ..] in
                    edits.as_chunks::<4>().0.iter().filter(|own| own[0] % DATAGRAMS == number)
                {
                    edit(datagram, own);
                }
                number = (number + 1) % DATAGRAMS;
            }
        });
    }
    story.assert_bystander_converges();
}
