//! An allocator that counts what the server takes.

#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize};

use mimalloc::MiMalloc;

/// Threads are dealt out over these, so that they seldom share a cache line.
static SHARDS: [Shard; 64] =
    [const { Shard { bytes: AtomicI64::new(0), allocations: AtomicU64::new(0) } }; 64];
static NEXT_SHARD: AtomicUsize = AtomicUsize::new(0);
static IS_COUNTING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SHARD: &'static Shard = &SHARDS[NEXT_SHARD.fetch_add(1, Relaxed) % SHARDS.len()];
}

#[repr(align(128))]
struct Shard {
    bytes: AtomicI64,
    allocations: AtomicU64,
}

/// mimalloc, with counters. Unless it is the global allocator, every [`Usage`] is zero.
pub struct Counting;

/// What all threads did to the heap during a section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Requested, less freed.
    pub bytes: i64,
    /// Allocations and reallocations.
    pub allocations: u64,
}

/// Runs `section` and counts what it uses. Nothing else in the process should run meanwhile.
pub fn counted<T>(section: impl FnOnce() -> T) -> (T, Usage) {
    IS_COUNTING.store(true, Relaxed);
    let result = section();
    IS_COUNTING.store(false, Relaxed);
    let usage = Usage {
        bytes: SHARDS.iter().map(|shard| shard.bytes.swap(0, Relaxed)).sum(),
        allocations: SHARDS.iter().map(|shard| shard.allocations.swap(0, Relaxed)).sum(),
    };
    (result, usage)
}

#[inline]
fn note(taken: usize, freed: usize) {
    if IS_COUNTING.load(Relaxed) {
        SHARD.with(|shard| {
            shard.bytes.fetch_add(taken as i64 - freed as i64, Relaxed);
            shard.allocations.fetch_add(u64::from(taken > 0), Relaxed);
        });
    }
}

// SAFETY: mimalloc gets each call with the caller's arguments, and `note` never allocates.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout.size(), 0);
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(layout.size(), 0);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        note(new_size, layout.size());
        unsafe { MiMalloc.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note(0, layout.size());
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
