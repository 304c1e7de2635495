//! The records of the wire. Each has its writer and its reader in one file.

mod call;
mod codebook;
mod create;
mod delta;
mod elements;
mod groups;
mod handshake;
mod header;
mod heading;
mod inputs;
mod large;
mod message;
mod parallel;
mod record;
mod remove;
mod residuals;

pub(crate) use call::{decode_call, encode_args};
pub(crate) use codebook::{Class, Codebook, UnitCodes, VERSIONS, WordCode};
pub(crate) use create::{CreateHead, Rebind, put_created, put_table, take_created, take_table};
pub(crate) use delta::{Column, Deltas, HalfColumn, Past, States};
pub(crate) use elements::{put_all_elements, put_element_edits};
pub(crate) use groups::{GroupCoder, MAX_GROUP_HEAD_BITS, MAX_LANES_BITS, put_lanes, take_lanes};
pub(crate) use handshake::{Close, Hello};
pub(crate) use header::{Counters, Header, reorder_ticks, session_key};
pub(crate) use heading::{Address, Base, Basis, Heading};
pub(crate) use inputs::{InputCoder, InputId, InputSample, input_window};
pub(crate) use large::{LargeNode, put_args, put_large_node, put_nodes, take_large, take_nodes};
pub(crate) use message::{ControlMessage, Readiness, Verdict};

pub(crate) use parallel::{MAX_STREAMS, Piece, simd_levels};
pub(crate) use record::{SCRATCH_QUADS, Scratch, node_checksum, put_absolute, take_absolute};
pub(crate) use remove::Remove;
pub(crate) use residuals::{Bases, Decoder, DeltaReader};

use crate::bits::MAX_GOLOMB_BITS;
use crate::limits::{MAX_RESOURCES, MAX_SUB_OBJECTS};
use crate::schema::Layout;

/// The longest packet header, with the markers of empty sections and the head of one group.
const MAX_FRAMING_BYTES: usize = 64;
const MAX_ID_BYTES: usize = 10;
const MAX_PATH_ID_BYTES: usize = 4;

/// The smallest datagram that holds any one record of this schema.
pub(crate) fn min_datagram_bytes(layout: &Layout) -> usize {
    let origin = (MAX_SUB_OBJECTS + 3) * MAX_ID_BYTES + (MAX_RESOURCES + 3) * MAX_PATH_ID_BYTES;
    let records = layout.tables.iter().filter(|unit| !unit.is_large).map(|unit| {
        let created =
            unit.specs.iter().map(|spec| usize::from(spec.bits)).sum::<usize>() + origin * 8;
        let updated = unit.updated_words * MAX_GOLOMB_BITS as usize + MAX_ID_BYTES * 8;
        (created.max(updated) + unit.guards).div_ceil(8)
    });
    MAX_FRAMING_BYTES + records.max().unwrap_or(origin)
}
