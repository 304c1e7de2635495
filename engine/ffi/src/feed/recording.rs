//! Opening a recording, and going on from one.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::Arc;

use syncgrove::feed::Recording;
use syncgrove::limits::DEFAULT_MIRROR_BYTES;
use syncgrove::{Schema, Tick};

use super::file_error;
use crate::ids::given;
use crate::memory::{SgText, array, fill, give, required};
use crate::schema::SgSchema;
use crate::server::SgServer;
use crate::status::SgStatus::{self, SG_INVALID};
use crate::status::{Outcome, change, free, guard};

pub(crate) trait ReadAndSeek: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> ReadAndSeek for T {}

pub(crate) type Reader = Box<dyn ReadAndSeek>;

enum Source {
    File(PathBuf),
    Bytes(Arc<[u8]>),
}

impl Source {
    fn open(&self, max_bytes: usize) -> Outcome<Recording<Reader>> {
        let reader: Reader = match self {
            Self::File(path) => Box::new(
                File::open(path)
                    .map_err(|cause| file_error("open", &path.to_string_lossy(), cause))?,
            ),
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
        };
        Ok(Recording::open_with_limit(reader, max_bytes)?)
    }
}

/// A recording, for any number of replays and restores. Each opens its file again. It never changes.
pub struct SgRecording {
    source: Source,
    max_bytes: usize,
    schema: Schema,
    info: SgRecordingInfo,
}

impl SgRecording {
    fn new(source: Source, max_bytes: usize) -> Outcome<Box<Self>> {
        let max_bytes = given(max_bytes).unwrap_or(DEFAULT_MIRROR_BYTES);
        let recording = source.open(max_bytes)?;
        let info = SgRecordingInfo {
            first_tick: recording.first_tick().0,
            last_tick: recording.last_tick().0,
            bytes: recording.byte_len(),
            tick_rate: recording.header().tick_rate(),
            is_cut_short: recording.is_cut_short(),
        };
        Ok(Box::new(Self { source, max_bytes, schema: recording.header().schema().clone(), info }))
    }

    /// A reader of its own, as a replay keeps one and this handle stays the caller's.
    pub(super) fn reopen(&self) -> Outcome<Recording<Reader>> {
        self.source.open(self.max_bytes)
    }
}

/// A recording as it was when it was opened.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgRecordingInfo {
    /// The first tick that it has the whole world of.
    first_tick: u64,
    last_tick: u64,
    /// Its size.
    bytes: u64,
    /// Ticks per second.
    tick_rate: f32,
    /// It ends without the mark of `sg_recorder_finish`, as after a crash.
    is_cut_short: bool,
}

/// Opens a recording's file. Its world may take about `max_bytes` of memory, or with 0 2 GiB. A
/// damaged tick is an error when it is reached.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recording_open(
    path: SgText,
    max_bytes: usize,
    out: Option<&mut MaybeUninit<Box<SgRecording>>>,
) -> SgStatus {
    guard(|| {
        // Replays open it again, perhaps from another working directory.
        let path = path.get("path")?;
        let whole = std::path::absolute(path).map_err(|cause| file_error("open", path, cause))?;
        give(out, || SgRecording::new(Source::File(whole), max_bytes))
    })
}

/// Like `sg_recording_open`, with a copy of these bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_recording_from_bytes(
    bytes: *const u8,
    len: usize,
    max_bytes: usize,
    out: Option<&mut MaybeUninit<Box<SgRecording>>>,
) -> SgStatus {
    guard(|| {
        // SAFETY: the contract covers the bytes.
        let bytes = unsafe { array(bytes, len, "bytes") }?;
        give(out, || SgRecording::new(Source::Bytes(bytes.into()), max_bytes))
    })
}

/// Describes a recording.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_recording_info(
    recording: Option<&SgRecording>,
    out: *mut SgRecordingInfo,
    size: usize,
) -> SgStatus {
    // SAFETY: the contract covers the struct.
    guard(|| unsafe { fill(out, size, required(recording, "recording")?.info) })
}

/// Makes the schema that was recorded, for a viewer that has none of its own.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recording_schema(
    recording: Option<&SgRecording>,
    out: Option<&mut MaybeUninit<Box<SgSchema>>>,
) -> SgStatus {
    guard(|| give(out, || Ok(Box::new(required(recording, "recording")?.schema.clone().into()))))
}

/// A warm restart: gives a new server the world as it was after `tick`, or after the nearest that
/// the recording has. Ids stay and the ticks count on. There are no players, so nothing has an owner.
/// The server must have the recorded schema, and takes the recorded tick rate and grid.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recording_restore(
    recording: Option<&SgRecording>,
    tick: u64,
    server: Option<&mut SgServer>,
) -> SgStatus {
    change(server, |server| {
        let recording = required(recording, "recording")?;
        if server.object_count() > 0 || server.players().next().is_some() {
            return Err(SG_INVALID.because("a restore would end the server's objects and players"));
        }
        let (schema, config) = (server.schema().clone(), server.config().clone());
        *server = recording.reopen()?.restore(Tick(tick), schema, config)?;
        Ok(())
    })
}

/// Frees a recording. Its replays go on working.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recording_free(recording: Option<Box<SgRecording>>) {
    free(recording);
}
