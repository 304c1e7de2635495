//! What a mirror must know before its first frame, and what can be wrong with a feed.

use std::io;

use super::format::{Fault, Reader, Stored, Writer, stored_enum, stored_struct};
use crate::error::Error;
use crate::ids::Tick;
use crate::limits::{FEED_VERSION, MAX_SCHEMA_FILE_BYTES};
use crate::schema::Schema;
use crate::server::world::{Grid, Plane};
use crate::server::{Config, Server};

const MAGIC: &[u8; 14] = b"syncgrove feed";

stored_enum!(Plane { 0 Xy, 1 Xz });
stored_struct!(Grid { cell_size, plane, hysteresis, near_distance, slow_distance });

/// Why a feed or a recording cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FeedError {
    /// The bytes are something else.
    #[error("this is not a syncgrove recording")]
    Foreign,
    /// A later release has made it.
    #[error("the recording has format version {0}, and this release reads up to {FEED_VERSION}")]
    Version(u16),
    /// It ends before its first whole tick.
    #[error("the recording has no whole tick")]
    Empty,
    /// The header has been changed.
    #[error("the recording's header is damaged")]
    DamagedHeader,
    /// The bytes of this tick have been changed. The ticks before it can be read.
    #[error("the recording is damaged at {0}")]
    Damaged(Tick),
    /// Reading it would take more memory than this many bytes.
    #[error("the recording needs more memory than the limit of {0} bytes")]
    TooLarge(usize),
    /// A tick was left out, or came twice.
    #[error("the feed went on with {found} in the place of {expected}: it needs every tick once")]
    Gap {
        /// The tick that was due.
        expected: Tick,
        /// The one that came.
        found: Tick,
    },
    /// The recording's schema does not suit the one that was given. The text says how.
    #[error("the schemas do not match: {0}")]
    Schema(String),
    /// A setting is out of its range.
    #[error(transparent)]
    Invalid(#[from] Error),
    /// The reader or the writer has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FeedError {
    pub(crate) fn of(fault: Fault, tick: Tick, max_bytes: usize) -> Self {
        match fault {
            Fault::Malformed => Self::Damaged(tick),
            Fault::TooLarge => Self::TooLarge(max_bytes),
            Fault::TooMany(limit) => Error::Limit { what: "objects on the server", limit }.into(),
        }
    }
}

/// What a mirror must know before its first frame: the origin's schema, tick rate and grid.
#[derive(Clone, Debug)]
pub struct FeedHeader {
    schema: Schema,
    tick_rate: f32,
    grid: Grid,
}

impl FeedHeader {
    /// That of a server's feed.
    pub fn of(server: &Server) -> Self {
        let &Config { tick_rate, grid, .. } = server.config();
        Self { schema: server.schema().clone(), tick_rate, grid }
    }

    /// The origin's schema. One that was read from bytes knows no Rust types.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Ticks in a second.
    pub fn tick_rate(&self) -> f32 {
        self.tick_rate
    }

    /// Takes the game's own schema in the place of the stored one, so that its handles work on a mirror.
    /// Fails unless the two are the same.
    pub fn with_schema(self, schema: Schema) -> Result<Self, FeedError> {
        if schema.layout().description != self.schema.layout().description {
            let cause = "a server can only go on with the very schema that it recorded with";
            return Err(FeedError::Schema(cause.into()));
        }
        Ok(Self { schema, ..self })
    }

    /// `config` with the origin's tick rate and grid.
    pub fn configure(&self, config: Config) -> Config {
        Config { tick_rate: self.tick_rate, grid: self.grid, ..config }
    }

    /// The bytes with which a recording starts.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = Writer::build(|out| {
            out.put(&(f64::from(self.tick_rate), self.grid));
            out.put(&self.schema.to_toml());
        });
        let numbers = [body.len() as u32, crc32fast::hash(&body)].map(u32::to_le_bytes);
        [MAGIC, &FEED_VERSION.to_le_bytes()[..], numbers.as_flattened(), &body].concat()
    }

    /// Reads what [`Self::to_bytes`] gave, and no more.
    pub fn read(mut reader: impl io::Read) -> Result<Self, FeedError> {
        let mut take = |count: usize| {
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut io::Read::take(&mut reader, count as u64), &mut bytes)?;
            Ok::<_, FeedError>(bytes)
        };
        if !MAGIC.starts_with(&take(MAGIC.len())?) {
            return Err(FeedError::Foreign);
        }
        let version = u16::from_le_bytes(take(2)?.try_into().map_err(|_| FeedError::Empty)?);
        if !(1..=FEED_VERSION).contains(&version) {
            return Err(FeedError::Version(version));
        }
        let mut number =
            || take(4)?.try_into().map(u32::from_le_bytes).map_err(|_| FeedError::Empty);
        let (length, checksum) = (number()? as usize, number()?);
        if length > 2 * MAX_SCHEMA_FILE_BYTES {
            return Err(FeedError::DamagedHeader);
        }
        match take(length)? {
            body if body.len() < length => Err(FeedError::Empty),
            body if crc32fast::hash(&body) != checksum => Err(FeedError::DamagedHeader),
            body => Self::parse(&body).ok_or(FeedError::DamagedHeader),
        }
    }

    fn parse(body: &[u8]) -> Option<Self> {
        let ((tick_rate, grid), text): ((f64, _), String) =
            Reader::new(body, body.len()).take().ok()?;
        let header =
            Self { schema: Schema::from_toml(&text).ok()?, tick_rate: tick_rate as f32, grid };
        header.configure(Config::default()).validate().ok().map(|()| header)
    }
}
