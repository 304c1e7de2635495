//! The arguments of a remote call.

use super::large::{put_args, take_args};
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::error::Error;
use crate::ids::{ObjectId, Tick};
use crate::schema::{CallLayout, FieldLayout, Invocation, Layout, SyncData};

/// The body of a call. A client gives its own `fields`, placed as in `call`.
pub(crate) fn encode_args<T: SyncData>(
    call: &CallLayout,
    fields: Option<&[FieldLayout]>,
    args: &T,
) -> Result<Vec<u8>, Error> {
    let (mut words, mut long) = (call.set.defaults.clone(), Vec::new());
    match fields {
        Some(fields) => call.set.write_known(fields, &mut words, &mut long, |out| args.write(out)),
        None => call.set.write(&mut words, &mut long, |out| args.write(out)),
    }?;
    Ok(BitWriter::build(|out| put_args(out, &call.set, &words, &long)))
}

/// The call that a message names, and its arguments.
pub(crate) fn decode_call<'a>(
    layout: &'a Layout,
    (object, tick): (ObjectId, Tick),
    (type_index, id): (u16, u16),
    body: &[u8],
) -> Result<(&'a CallLayout, Invocation), Malformed> {
    let call = layout
        .types
        .get(usize::from(type_index))
        .and_then(|own| own.calls.iter().find(|call| call.id == id))
        .ok_or(Malformed)?;
    let (words, long) = take_args(&mut BitReader::new(body), &call.set)?;
    Ok((call, Invocation { object, id, tick, type_index, words, long }))
}
