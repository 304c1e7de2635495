use crate::bits::{BitReader, BitWriter, Malformed};
use crate::ids::Time;

/// Numbers the packets of one direction of a session. It never wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sequence(pub u64);

/// Packets whose ACK bits share a word.
pub(crate) const PAGE_PACKETS: u64 = 32;
/// Pages in one frame: it covers 1,024 packets.
pub(crate) const MAX_ACK_PAGES: usize = 32;
const PAGE_COUNT_BITS: u32 = 5;

impl Sequence {
    pub fn page(self) -> u64 {
        self.0 / PAGE_PACKETS
    }

    pub fn bit(self) -> u32 {
        1 << (self.0 % PAGE_PACKETS)
    }
}

/// The low bits of a millisecond on the clock of a packet's receiver, which has its own zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PeerMillis(pub u16);

impl PeerMillis {
    pub fn of(time: Time) -> Self {
        Self(time.as_millis() as u16)
    }

    /// Of the times that the low bits allow, the one that is nearest to `about` seconds.
    #[inline]
    pub fn seconds_since(self, earlier: Self, about: f64) -> f64 {
        let expected = (about * 1e3) as i64;
        let surprise = self.0.wrapping_sub(earlier.0).wrapping_sub(expected as u16) as i16;
        (expected as f64 + f64::from(surprise)) * 1e-3
    }
}

/// Which of its recent packets the peer has kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AckFrame {
    pub newest: Sequence,
    /// When `newest` got there. It tells the delay of one direction from that of the other.
    pub arrived: PeerMillis,
    /// How long the peer held `newest` before it sent this frame.
    pub held_micros: u32,
    /// `pages[0]` is the page of `newest`; each next one is the page before.
    pub pages: [u32; MAX_ACK_PAGES],
    /// From 1 to [`MAX_ACK_PAGES`].
    pub page_count: usize,
}

impl AckFrame {
    /// Each page's number, with its bits.
    pub fn pages(&self) -> impl Iterator<Item = (u64, u32)> {
        (0..=self.newest.page()).rev().zip(self.pages[..self.page_count].iter().copied())
    }

    pub fn write(&self, out: &mut BitWriter) {
        out.put_var(self.newest.0);
        out.put(self.arrived.0.into(), u16::BITS);
        out.put_var(self.held_micros.into());
        out.put(self.page_count as u64 - 1, PAGE_COUNT_BITS);
        for (index, &page) in self.pages[..self.page_count].iter().enumerate() {
            let is_full = page == Self::full_page(self.newest, index);
            out.put_bit(is_full);
            if !is_full {
                out.put(page.into(), u32::BITS);
            }
        }
    }

    pub fn read(input: &mut BitReader) -> Result<Self, Malformed> {
        let newest = Sequence(input.take_var());
        let arrived = PeerMillis(input.take(u16::BITS) as u16);
        let held_micros = input.take_as()?;
        let page_count = input.take(PAGE_COUNT_BITS) as usize + 1;
        let mut pages = [0; MAX_ACK_PAGES];
        for (index, page) in pages[..page_count].iter_mut().enumerate() {
            let full = Self::full_page(newest, index);
            *page = if input.take_bit() { full } else { input.take(u32::BITS) as u32 & full };
        }
        input.check().map(|()| Self { newest, arrived, held_micros, pages, page_count })
    }

    /// Nothing after `newest` can be acknowledged.
    fn full_page(newest: Sequence, index: usize) -> u32 {
        if index == 0 { newest.bit() | (newest.bit() - 1) } else { u32::MAX }
    }
}
