//! Splits a message that is above NATS's limit on a payload, and joins it again.

use std::collections::HashMap;

const WHOLE: u8 = 0;
const PART: u8 = 1;
/// The mark, and then the sender, the message's serial, its length and the part's offset.
const HEAD_BYTES: usize = 1 + 4 * size_of::<u64>();
/// The messages that can be in parts at once, and their bytes.
const MAX_OPEN: usize = 4096;
const MAX_OPEN_BYTES: usize = 2 << 30;

/// The payloads of one message, none above `limit`. A sender gives each message another `serial`.
pub(crate) fn split(
    message: &[u8],
    [sender, serial]: [u64; 2],
    limit: usize,
) -> impl Iterator<Item = Vec<u8>> {
    let (is_whole, step) = (message.len() < limit, limit.saturating_sub(HEAD_BYTES).max(1));
    let parts =
        message.chunks(step).enumerate().filter(move |_| !is_whole).map(move |(index, part)| {
            let head =
                [sender, serial, message.len() as u64, (index * step) as u64].map(u64::to_le_bytes);
            [&[PART], head.as_flattened(), part].concat()
        });
    is_whole.then(|| [&[WHOLE], message].concat()).into_iter().chain(parts)
}

/// Joins the messages of one subject. One that lacks a part is lost.
#[derive(Default)]
pub(crate) struct Joiner {
    /// By sender, with its serial.
    open: HashMap<u64, (u64, Vec<u8>)>,
    bytes: usize,
}

impl Joiner {
    /// The message that this payload ends, if any.
    pub fn add(&mut self, payload: &[u8]) -> Option<Vec<u8>> {
        if let [WHOLE, message @ ..] = payload {
            return Some(message.to_vec());
        }
        let (head, part) = payload.split_at_checked(HEAD_BYTES)?;
        let numbers = head[1..].as_chunks().0;
        let [sender, serial, length, offset] =
            std::array::from_fn(|at| u64::from_le_bytes(numbers[at]));
        let earlier = self.open.remove(&sender).inspect(|own| self.bytes -= own.1.len());
        let mut message = earlier.filter(|own| own.0 == serial).map_or(Vec::new(), |own| own.1);
        (message.len() as u64 == offset).then(|| message.extend_from_slice(part))?;
        if message.len() as u64 >= length {
            return Some(message);
        }
        // Only senders that stopped halfway can fill it.
        if self.open.len() == MAX_OPEN || self.bytes + message.len() > MAX_OPEN_BYTES {
            *self = Self::default();
            return None;
        }
        self.bytes += message.len();
        self.open.insert(sender, (serial, message));
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn senders_can_take_turns_and_a_lost_part_loses_only_its_message() {
        let message =
            |length: usize, seed: usize| Vec::from_iter((0..length).map(|at| (at * seed) as u8));
        let mut joiner = Joiner::default();
        for length in [0, 98, 99, 100, 101, 134, 1000] {
            let [a, b] = [1, 3]
                .map(|own| Vec::from_iter(split(&message(length, own), [own as u64, 0], 100)));
            assert!(a.iter().all(|payload| payload.len() <= 100));
            let joined =
                a.iter().zip(&b).flat_map(<[_; 2]>::from).filter_map(|own| joiner.add(own));
            assert_eq!(Vec::from_iter(joined), [message(length, 1), message(length, 3)]);
        }
        let [a, b, c] =
            [1, 2, 3].map(|own| Vec::from_iter(split(&message(300, own), [1, own as u64], 100)));
        let joined = a[..2].iter().chain(&b[2..]).chain(&c).filter_map(|own| joiner.add(own));
        assert_eq!(Vec::from_iter(joined), [message(300, 3)]);
        assert_eq!((joiner.bytes, joiner.add(&[PART, 1, 2])), (0, None));
    }
}
