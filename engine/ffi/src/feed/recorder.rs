//! Keeping a server's ticks: all of them in a file, or the last seconds in memory.

use std::fs::File;
use std::mem::MaybeUninit;
use std::time::Duration;

use syncgrove::feed::{Recorder, Ring};

use super::file_error;
use crate::ids::SgMicros;
use crate::memory::{SgText, give, lend, required};
use crate::server::{ServerMark, SgServer};
use crate::status::SgStatus::{self, SG_INVALID};
use crate::status::{Failure, Fenced, change, free, guard, inspect};

/// Writes a server's ticks to a file. The file has all of the world, private nodes too.
pub struct SgRecorder(Fenced<Option<Recorder<File>>>, ServerMark);

/// Keeps a server's last seconds in memory, as for a kill-cam.
pub struct SgRing {
    ring: Fenced<Ring>,
    server: ServerMark,
    /// The last result of `sg_ring_to_recording`.
    bytes: Vec<u8>,
}

fn finished() -> Failure {
    SG_INVALID.because("the recorder has finished: free it")
}

/// Starts a recording with the next tick, in a new file. It fails if the file exists.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recorder_new(
    server: Option<&mut SgServer>,
    path: SgText,
    out: Option<&mut MaybeUninit<Box<SgRecorder>>>,
) -> SgStatus {
    let mark = ServerMark::of(server.as_deref());
    change(server, |server| {
        let path = path.get("path")?;
        give(out, || {
            let file = File::create_new(path).map_err(|cause| file_error("create", path, cause))?;
            Ok(Box::new(SgRecorder(Fenced::new(Some(Recorder::new(server, file)?)), mark)))
        })
    })
}

/// Writes the server's last tick, on this thread. Call it after every tick: one that was left out
/// is `SG_MISSED_TICK`. After a failure, the file opens up to the tick before.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recorder_record(
    recorder: Option<&mut SgRecorder>,
    server: Option<&SgServer>,
) -> SgStatus {
    let mark = ServerMark::of(server);
    inspect(server, |server| {
        let SgRecorder(recorder, own) = required(recorder, "recorder")?;
        own.check(&mark, "recorder")?;
        recorder.change(|own| Ok(own.as_mut().ok_or_else(finished)?.record(server)?))
    })
}

/// Marks the recording as whole, and closes its file. The recorder can then only be freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recorder_finish(recorder: Option<&mut SgRecorder>) -> SgStatus {
    guard(|| {
        let recorder = &mut required(recorder, "recorder")?.0;
        recorder.change(|own| Ok(own.take().ok_or_else(finished)?.finish().map(drop)?))
    })
}

/// Frees a recorder. A recording that was not finished opens as one that was cut short.
#[unsafe(no_mangle)]
pub extern "C" fn sg_recorder_free(recorder: Option<Box<SgRecorder>>) {
    free(recorder);
}

/// Makes a ring that holds at least the server's last `span`, and less than twice that.
#[unsafe(no_mangle)]
pub extern "C" fn sg_ring_new(
    server: Option<&mut SgServer>,
    span: SgMicros,
    out: Option<&mut MaybeUninit<Box<SgRing>>>,
) -> SgStatus {
    let mark = ServerMark::of(server.as_deref());
    change(server, |server| {
        give(out, || {
            let ring = Fenced::new(Ring::new(server, Duration::from_micros(span)));
            Ok(Box::new(SgRing { ring, server: mark, bytes: Vec::new() }))
        })
    })
}

/// Keeps the server's last tick. Call it after every tick: one that was left out is
/// `SG_MISSED_TICK`, and the ring then starts again.
#[unsafe(no_mangle)]
pub extern "C" fn sg_ring_record(ring: Option<&mut SgRing>, server: Option<&SgServer>) -> SgStatus {
    let mark = ServerMark::of(server);
    inspect(server, |server| {
        let ring = required(ring, "ring")?;
        ring.server.check(&mark, "ring")?;
        ring.ring.change(|ring| Ok(ring.record(server)?))
    })
}

/// Gives what the ring holds, for `sg_recording_from_bytes`. That is all of the world, private nodes
/// too. The bytes last until the next call, or until the ring is freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_ring_to_recording(
    ring: Option<&mut SgRing>,
    out: Option<&mut MaybeUninit<*const u8>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let SgRing { ring, bytes, .. } = required(ring, "ring")?;
        lend(out, count, || {
            *bytes = ring.get()?.to_recording();
            Ok(bytes)
        })
    })
}

/// Frees a ring.
#[unsafe(no_mangle)]
pub extern "C" fn sg_ring_free(ring: Option<Box<SgRing>>) {
    free(ring);
}
