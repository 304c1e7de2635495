//! A stored feed: a header, a packet for each tick, and a mark at the end.

use std::fmt;
use std::io::{Read, Seek, SeekFrom};

use super::{FeedError, FeedHeader, Mirror};
use crate::ids::Tick;
use crate::limits::DEFAULT_MIRROR_BYTES;
use crate::schema::Schema;
use crate::server::feed::PacketHead;
use crate::server::{Config, Server};

/// The index and one packet may each take this part of the limit on memory.
const READER_SHARE: usize = 8;

/// A round of key frames, from which a mirror can start.
#[derive(Clone, Copy)]
struct Round {
    offset: u64,
    first: Tick,
    last: Tick,
}

/// A recording that is open for reading. `R` is a `File`, or a `Cursor` of bytes.
pub struct Recording<R> {
    reader: R,
    header: FeedHeader,
    max_bytes: usize,
    rounds: Vec<Round>,
    last_tick: Tick,
    is_cut_short: bool,
    /// The tick after the last, if its head is damaged.
    damaged: Option<Tick>,
    byte_len: u64,
    /// Where the next packet is, and its tick.
    position: (u64, Tick),
    packet: Vec<u8>,
}

impl<R: Read + Seek> Recording<R> {
    /// Reads the header, and finds the key frames. A damaged tick is an error when it is reached.
    pub fn open(reader: R) -> Result<Self, FeedError> {
        Self::open_with_limit(reader, DEFAULT_MIRROR_BYTES)
    }

    /// Like [`Self::open`], for a recording whose world may take about `max_bytes` of memory and not 2 GiB.
    pub fn open_with_limit(mut reader: R, max_bytes: usize) -> Result<Self, FeedError> {
        let header = FeedHeader::read(&mut reader)?;
        let (start, byte_len) = (reader.stream_position()?, reader.seek(SeekFrom::End(0))?);
        let (rounds, last_tick, packet) = Default::default();
        let position = (start, Tick(0));
        let mut own = Self {
            reader,
            header,
            max_bytes,
            rounds,
            last_tick,
            is_cut_short: true,
            damaged: None,
            byte_len,
            position,
            packet,
        };
        match own.index(start) {
            Err(FeedError::Damaged(tick)) => own.damaged = Some(tick),
            indexed => indexed?,
        }
        own.rounds.retain(|round| round.last <= own.last_tick);
        if own.rounds.is_empty() {
            Err(own.damaged.map_or(FeedError::Empty, FeedError::Damaged))
        } else {
            Ok(own)
        }
    }

    /// `None` at the end of the file, or where a crash has left only zeros.
    fn head_at(&mut self, offset: u64, expected: Tick) -> Result<Option<PacketHead>, FeedError> {
        let mut bytes = [0; PacketHead::BYTES];
        if self.byte_len.saturating_sub(offset) < bytes.len() as u64 {
            return Ok(None);
        }
        self.reader.seek(SeekFrom::Start(offset))?;
        self.reader.read_exact(&mut bytes)?;
        if let Some(head) = PacketHead::read(&bytes) {
            return Ok(Some(head));
        }
        let mut rest = std::io::BufReader::new(&mut self.reader).bytes();
        let is_blank = bytes.ends_with(&[0])
            && rest.find(|byte| !matches!(byte, Ok(0))).transpose()?.is_none();
        if is_blank { Ok(None) } else { Err(FeedError::Damaged(expected)) }
    }

    fn index(&mut self, mut offset: u64) -> Result<(), FeedError> {
        let (mut started, mut last) = (None, None::<(u64, Tick)>);
        let next = |last: Option<(u64, Tick)>| last.map(|own| Tick(own.1.0.saturating_add(1)));
        while let Some(head) = self.head_at(offset, next(last).unwrap_or_default())? {
            let end = offset + (PacketHead::BYTES as u64) + u64::from(head.body_bytes);
            self.is_cut_short = head.tick != Tick(0);
            if !self.is_cut_short || end > self.byte_len {
                break;
            }
            if next(last).is_some_and(|own| own != head.tick) || head.tick >= Server::LAST_TICK {
                return Err(FeedError::Damaged(next(last).unwrap_or_default()));
            }
            started = if head.starts_round { Some((offset, head.tick)) } else { started };
            let ended = started.take_if(|_| head.ends_round);
            self.rounds.extend(ended.map(|(offset, first)| Round {
                offset,
                first,
                last: head.tick,
            }));
            if size_of_val(&self.rounds[..]) > self.max_bytes / READER_SHARE {
                return Err(FeedError::TooLarge(self.max_bytes));
            }
            (last, offset, self.last_tick) = (Some((offset, head.tick)), end, head.tick);
        }
        let Some(last) = last else { return Ok(()) };
        self.position = last;
        // A crash can leave the last packet with its length, and without its end.
        if self.is_cut_short
            && !self
                .read_packet()?
                .is_some_and(|(head, own)| head.is_head_of(&own[PacketHead::BYTES..]))
        {
            self.last_tick = last.1.back(1);
        }
        Ok(())
    }

    /// The next tick's, up to the last.
    pub(super) fn read_packet(&mut self) -> Result<Option<(PacketHead, &[u8])>, FeedError> {
        let (offset, tick) = self.position;
        if tick > self.last_tick {
            return self.damaged.map_or(Ok(None), |tick| Err(FeedError::Damaged(tick)));
        }
        let head = self
            .head_at(offset, tick)?
            .filter(|head| head.tick == tick)
            .ok_or(FeedError::Damaged(tick))?;
        if head.body_bytes as usize > self.max_bytes / READER_SHARE {
            return Err(FeedError::TooLarge(self.max_bytes));
        }
        self.packet.resize(PacketHead::BYTES + head.body_bytes as usize, 0);
        self.packet[..PacketHead::BYTES].copy_from_slice(&head.to_bytes());
        self.reader.read_exact(&mut self.packet[PacketHead::BYTES..])?;
        self.position = (offset + self.packet.len() as u64, Tick(tick.0 + 1));
        Ok(Some((head, &self.packet)))
    }

    /// A mirror that has skimmed from the round that ends by `from`, up to `tick`.
    pub(super) fn skim(
        &mut self,
        header: &FeedHeader,
        config: Config,
        [from, tick]: [Tick; 2],
    ) -> Result<Mirror, FeedError> {
        let round = self.rounds[self.rounds.partition_point(|round| round.last <= from).max(1) - 1];
        let mut mirror = Mirror::with_limit(header, config, self.max_bytes)?;
        self.position = (round.offset, round.first);
        while self.position.1 <= tick.max(round.last)
            && let Some((_, packet)) = self.read_packet()?
        {
            mirror.skim(packet)?;
        }
        mirror.catch_up().map(|()| mirror)
    }

    /// The nearest tick that it has. It may have had this one, if it is damaged before it.
    pub(super) fn clamp(&self, tick: Tick) -> Result<Tick, FeedError> {
        match self.damaged {
            Some(damaged) if tick >= damaged => Err(FeedError::Damaged(damaged)),
            _ => Ok(tick.clamp(self.first_tick(), self.last_tick)),
        }
    }

    /// If `read` fails, the next packet stays the next.
    pub(super) fn try_reading<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, FeedError>,
    ) -> Result<T, FeedError> {
        let position = self.position;
        read(self).inspect_err(|_| self.position = position)
    }

    /// The same as [`Self::skim`], with nothing left to do.
    pub(super) fn skim_whole(
        &mut self,
        header: &FeedHeader,
        config: Config,
        ticks: [Tick; 2],
    ) -> Result<Mirror, FeedError> {
        self.try_reading(|own| {
            let mut mirror = own.skim(header, config, ticks)?;
            mirror.end_packet(false).map(|()| mirror)
        })
    }

    /// The world as it was after `tick`, or after the nearest that the recording has.
    pub fn mirror_at(&mut self, tick: Tick, config: Config) -> Result<Mirror, FeedError> {
        let tick = self.clamp(tick)?;
        self.skim_whole(&self.header.clone(), Config { first_tick: tick, ..config }, [tick; 2])
    }

    /// Applies the tick after the one that [`Self::mirror_at`] or this has last given the mirror. False at
    /// the end.
    pub fn advance(&mut self, mirror: &mut Mirror) -> Result<bool, FeedError> {
        self.try_reading(|own| {
            own.read_packet()?.map_or(Ok(false), |(_, packet)| mirror.apply(packet).map(|()| true))
        })
    }

    /// A server that goes on from the world as it was after `tick`, or after the nearest that the
    /// recording has: a warm restart. `schema` must be the one that was recorded, and the tick rate and
    /// the grid are the recorded ones.
    ///
    /// Objects, groups and archetypes keep their ids, and the ticks count on. There are no players, so
    /// nothing has an owner. No new id is one that the game had used by that tick.
    pub fn restore(
        &mut self,
        tick: Tick,
        schema: Schema,
        config: Config,
    ) -> Result<Server, FeedError> {
        let (tick, header) = (self.clamp(tick)?, self.header.clone().with_schema(schema)?);
        let config = Config { first_tick: Tick(tick.0 + 1), ..config };
        self.skim_whole(&header, config, [tick; 2]).map(Mirror::into_server)
    }
}

impl<R> Recording<R> {
    /// The origin's schema and tick rate.
    pub fn header(&self) -> &FeedHeader {
        &self.header
    }

    /// The first tick that it has the whole world of.
    pub fn first_tick(&self) -> Tick {
        self.rounds[0].last
    }

    /// The last whole tick.
    pub fn last_tick(&self) -> Tick {
        self.last_tick
    }

    /// Whether it ends without the mark of [`Recorder::finish`](super::Recorder::finish), as after a crash.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short && self.damaged.is_none()
    }

    /// Its size.
    pub fn byte_len(&self) -> u64 {
        self.byte_len
    }
}

impl<R> fmt::Debug for Recording<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("ticks", &(self.first_tick()..=self.last_tick))
            .finish_non_exhaustive()
    }
}
