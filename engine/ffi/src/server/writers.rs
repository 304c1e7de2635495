//! Writing from the game's own threads.

use std::ffi::c_void;
use std::ptr;

use syncgrove::Writer;

use super::SgServer;
use crate::binding::batch::{Batch, End};
use crate::binding::{SgBinding, Sort};
use crate::ids::SgObject;
use crate::memory::required;
use crate::status::{Fenced, SgStatus, change, guard};

/// Lets one thread write while others do. It lasts until the job that it was lent to returns.
pub struct SgWriter<'lent, 'store>(Fenced<&'lent mut Writer<'store>>);

/// Gets the writers of `sg_server_with_writers`.
pub type SgWriteJob =
    Option<unsafe extern "C" fn(context: *mut c_void, writers: *const *mut SgWriter, count: usize)>;

/// Lends `count` writers to `job`, which runs on this thread and may give each to a thread of its
/// own, and then applies their writes in the order of the writers. `job` gets the optional
/// `context`. It must not use the server, and must end by returning, after its threads are done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_with_writers(
    server: Option<&mut SgServer>,
    count: usize,
    job: SgWriteJob,
    context: *mut c_void,
) -> SgStatus {
    change(server, |server| {
        let job = required(job, "job")?;
        server.with_writers(count, |writers| {
            let mut lent: Vec<_> = writers.iter_mut().map(Fenced::new).map(SgWriter).collect();
            let pointers: Vec<_> = lent.iter_mut().map(ptr::from_mut).collect();
            // SAFETY: the contract covers the job, and the writers outlast it.
            unsafe { job(context, pointers.as_ptr(), count) };
            // A write that was half staged must not be applied.
            assert!(lent.iter().all(|writer| writer.0.get().is_ok()), "a writer panicked");
        })?;
        Ok(())
    })
}

/// Like `sg_server_set`, but the write takes effect when the job returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_writer_set(
    writer: Option<&mut SgWriter>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *const c_void,
) -> SgStatus {
    guard(|| {
        required(writer, "writer")?.0.change(|writer| {
            let (binding, object) = writer.target(binding, Sort::Node, object)?;
            // SAFETY: the contract covers the struct.
            let value = unsafe { binding.source(value) }?;
            Ok(writer.set(object, binding.node(), value)?)
        })
    })
}

/// Like `sg_server_set_many`, but on this thread, and the writes take effect when the job returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_writer_set_many(
    writer: Option<&mut SgWriter>,
    binding: Option<&SgBinding>,
    objects: *const SgObject,
    object_stride: usize,
    values: *const c_void,
    value_stride: usize,
    count: usize,
) -> SgStatus {
    guard(|| {
        required(writer, "writer")?.0.change(|writer| {
            // SAFETY: the contract covers the arrays.
            let batch = unsafe {
                Batch::new(binding, (objects, object_stride), (values, value_stride), count)
            }?;
            let results = (0..count).map(|index| batch.write_item(writer, index));
            Ok(results.fold(Ok(()), Result::and)?)
        })
    })
}
