//! Puts the peer's fragments back together.

use std::collections::{BTreeMap, VecDeque};

use super::fragment::{Channel, Fragment};
use super::partial::Partial;
use super::stream::{MESSAGE_OVERHEAD_BYTES, WINDOW_BYTES, WINDOW_MESSAGES};
use crate::bits::BitReader;
use crate::error::ReceiveError;
use crate::limits::MAX_UNRELIABLE_BYTES;

/// Unreliable messages that can be incomplete at once. The oldest gives way.
const UNRELIABLE_PARTIALS: usize = 8;
/// Whole ones past this are dropped until some are taken.
const MAX_WAITING_UNRELIABLE: usize = 4096;
/// Room for a message's head on top of the limit on its body.
const HEAD_BYTES: usize = 1024;

#[derive(Default)]
struct Reassembly {
    messages: BTreeMap<u64, Partial>,
    next: u64,
    weight: usize,
}

pub(crate) struct Incoming {
    reliable: [Reassembly; Channel::RELIABLE.len()],
    partials: VecDeque<(u64, Partial)>,
    unreliable: VecDeque<Vec<u8>>,
    /// Of `unreliable`. More are dropped once it reaches `max_message_bytes`.
    unreliable_bytes: usize,
    max_message_bytes: usize,
}

impl Incoming {
    pub(super) fn new(max_body_bytes: usize) -> Self {
        let (partials, unreliable) = Default::default();
        Self {
            reliable: Default::default(),
            partials,
            unreliable,
            unreliable_bytes: 0,
            max_message_bytes: max_body_bytes + HEAD_BYTES,
        }
    }

    /// Moves `input` past a section of fragments.
    pub fn skip(input: &mut BitReader) -> Result<(), ReceiveError> {
        while Fragment::read(input)?.is_some() {}
        Ok(())
    }

    /// Takes a section of fragments. If it fails the packet must not be acknowledged; what was kept
    /// of it by then is reliable, and harmless to get again.
    pub fn accept(&mut self, section: &BitReader) -> Result<(), ReceiveError> {
        let input = &mut section.clone();
        while let Some(fragment) = Fragment::read(input)? {
            match fragment.channel {
                Channel::Unreliable if fragment.total > MAX_UNRELIABLE_BYTES + HEAD_BYTES => {
                    return Err(ReceiveError::Malformed);
                }
                Channel::Unreliable => {}
                _ => self.accept_reliable(&fragment)?,
            }
        }
        let input = &mut section.clone();
        while let Some(fragment) = Fragment::read(input)? {
            if fragment.channel == Channel::Unreliable {
                self.accept_unreliable(&fragment);
            }
        }
        Ok(())
    }

    fn accept_reliable(&mut self, fragment: &Fragment) -> Result<(), ReceiveError> {
        let stream = &mut self.reliable[fragment.channel as usize];
        let Some(ahead) = fragment.id.checked_sub(stream.next) else { return Ok(()) };
        if fragment.total > self.max_message_bytes {
            return Err(ReceiveError::Malformed);
        }
        if let Some(partial) = stream.messages.get_mut(&fragment.id) {
            if fragment.total == 0 && partial.missing > 0 {
                stream.weight -= std::mem::replace(partial, Partial::new(0)).total;
            }
            partial.fill(fragment);
            return Ok(());
        }
        let weight = stream.weight + fragment.total + MESSAGE_OVERHEAD_BYTES;
        if ahead >= WINDOW_MESSAGES
            || weight > WINDOW_BYTES + self.max_message_bytes + MESSAGE_OVERHEAD_BYTES
        {
            return Err(ReceiveError::Full);
        }
        stream.weight = weight;
        stream
            .messages
            .entry(fragment.id)
            .or_insert_with(|| Partial::new(fragment.total))
            .fill(fragment);
        Ok(())
    }

    fn accept_unreliable(&mut self, fragment: &Fragment) {
        if self.unreliable.len() >= MAX_WAITING_UNRELIABLE
            || self.unreliable_bytes >= self.max_message_bytes
        {
            return;
        }
        if fragment.bytes.len() == fragment.total {
            self.unreliable_bytes += fragment.total;
            return self.unreliable.push_back(fragment.bytes.to_vec());
        }
        let index =
            self.partials.iter().position(|(id, _)| *id == fragment.id).unwrap_or_else(|| {
                if self.partials.len() == UNRELIABLE_PARTIALS {
                    self.partials.pop_front();
                }
                self.partials.push_back((fragment.id, Partial::new(fragment.total)));
                self.partials.len() - 1
            });
        self.partials[index].1.fill(fragment);
        if self.partials[index].1.missing == 0 {
            self.unreliable_bytes += self.partials[index].1.total;
            self.unreliable.extend(self.partials.remove(index).map(|(_, partial)| partial.bytes));
        }
    }

    /// Whether no message, whole or in part, waits to be taken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.unreliable.is_empty() && self.reliable.iter().all(|stream| stream.weight == 0)
    }

    /// The channel's next whole message.
    pub fn peek(&mut self, channel: Channel) -> Option<&[u8]> {
        if channel == Channel::Unreliable {
            return self.unreliable.front().map(Vec::as_slice);
        }
        let stream = &mut self.reliable[channel as usize];
        while stream.front()?.is_empty() {
            stream.advance();
        }
        stream.front()
    }

    pub fn pop(&mut self, channel: Channel) -> Option<Vec<u8>> {
        self.peek(channel)?;
        if channel == Channel::Unreliable {
            self.unreliable.pop_front().inspect(|bytes| self.unreliable_bytes -= bytes.len())
        } else {
            self.reliable[channel as usize].advance()
        }
    }
}

impl Reassembly {
    /// Empty for a message that was withdrawn.
    fn front(&self) -> Option<&[u8]> {
        self.messages
            .get(&self.next)
            .filter(|partial| partial.missing == 0)
            .map(|partial| &partial.bytes[..])
    }

    fn advance(&mut self) -> Option<Vec<u8>> {
        let bytes = self.messages.remove(&self.next)?.bytes;
        self.next += 1;
        self.weight -= bytes.len() + MESSAGE_OVERHEAD_BYTES;
        Some(bytes)
    }
}
