//! A piece of a message inside a packet.

use crate::bits::{BitReader, BitWriter, Malformed};

const CHANNEL_BITS: u32 = 3;
/// The most that a fragment takes besides its bytes.
pub(super) const MAX_HEAD_BYTES: usize = 22;

/// Messages keep their order within a reliable channel, and do not wait for those of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    /// What the engine must say before it can say anything else.
    Control,
    /// Calls and authority.
    Calls,
    Messages,
    /// Transfers that are short, so that they do not queue behind the long ones.
    ShortTransfers,
    LongTransfers,
    Unreliable,
}

impl Channel {
    pub const RELIABLE: [Self; 5] =
        [Self::Control, Self::Calls, Self::Messages, Self::ShortTransfers, Self::LongTransfers];
}

/// A fragment whose `total` is zero withdraws its message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fragment<'a> {
    pub channel: Channel,
    pub id: u64,
    pub total: usize,
    pub offset: usize,
    pub bytes: &'a [u8],
}

impl<'a> Fragment<'a> {
    /// Writes all but the `len` bytes, which the caller appends.
    pub(super) fn write_head(
        out: &mut BitWriter,
        channel: Channel,
        id: u64,
        total: usize,
        (offset, len): (usize, usize),
    ) {
        out.put(1 | (channel as u64) << 1, 1 + CHANNEL_BITS);
        out.put_var(id);
        out.put_var(total as u64);
        out.put_bit(len == total);
        if len != total {
            out.put_var(offset as u64);
            out.put_var(len as u64);
        }
        out.align();
    }

    /// `None` at the end of the section.
    pub fn read(input: &mut BitReader<'a>) -> Result<Option<Self>, Malformed> {
        if !input.take_bit() {
            return input.check().map(|()| None);
        }
        let channel = match input.take(CHANNEL_BITS) as usize {
            code if code == Channel::Unreliable as usize => Channel::Unreliable,
            code => *Channel::RELIABLE.get(code).ok_or(Malformed)?,
        };
        let (id, total) = (input.take_var(), input.take_at_most(u32::MAX as usize)?);
        let (offset, len) = if input.take_bit() {
            (0, total)
        } else {
            let offset = input.take_at_most(total)?;
            (offset, input.take_at_most(total - offset)?)
        };
        Ok(Some(Self { channel, id, total, offset, bytes: input.take_bytes(len)? }))
    }
}
