//! Datagrams on their way out.

use std::mem::MaybeUninit;

use syncgrove::{Client, Datagrams, Outbox, Time};

use crate::ids::{Number, SgPlayer};
use crate::memory::{give, lend, required};
use crate::status::{Fenced, Outcome, SgStatus, free, guard};

/// One datagram to send. This struct never grows.
#[repr(C)]
pub struct SgDatagram {
    /// Who is to get it. 0 is the server.
    pub player: SgPlayer,
    /// Its content.
    pub bytes: *const u8,
    /// The count of bytes.
    pub len: usize,
}

#[derive(Default)]
struct Contents {
    of_server: Outbox,
    of_client: Datagrams,
    /// Points into one of the two.
    index: Vec<SgDatagram>,
}

/// The datagrams of one tick or one transmit. It does not depend on the server or the client, so
/// other threads can send them meanwhile. Reusing it reuses its memory.
pub struct SgOutbox(Fenced<Contents>);

fn index(player: SgPlayer, datagrams: &Datagrams) -> impl Iterator<Item = SgDatagram> {
    datagrams.iter().map(move |bytes| SgDatagram {
        player,
        bytes: bytes.as_ptr(),
        len: bytes.len(),
    })
}

impl SgOutbox {
    pub(crate) fn tick(&mut self, tick: impl FnOnce(&mut Outbox)) -> Outcome {
        self.0.change(|own| {
            own.index.clear();
            tick(&mut own.of_server);
            let players = own.of_server.iter();
            own.index.extend(players.flat_map(|(player, own)| index(player.number(), own)));
            Ok(())
        })
    }

    pub(crate) fn transmit(&mut self, client: &mut Client, now: Time) -> Outcome {
        self.0.change(|own| {
            own.index.clear();
            client.transmit(now, &mut own.of_client);
            own.index.extend(index(0, &own.of_client));
            Ok(())
        })
    }
}

/// Makes an empty outbox.
#[unsafe(no_mangle)]
pub extern "C" fn sg_outbox_new(out: Option<&mut MaybeUninit<Box<SgOutbox>>>) -> SgStatus {
    guard(|| give(out, || Ok(Box::new(SgOutbox(Fenced::new(Contents::default()))))))
}

/// Gives the datagrams, with each player's together and in the order in which to send them. The
/// array and the bytes last until the outbox is filled again or freed.
#[unsafe(no_mangle)]
pub extern "C" fn sg_outbox_datagrams(
    outbox: Option<&SgOutbox>,
    out: Option<&mut MaybeUninit<*const SgDatagram>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let index = &required(outbox, "outbox")?.0.get()?.index;
        lend(out, count, || Ok(index))
    })
}

/// Frees an outbox.
#[unsafe(no_mangle)]
pub extern "C" fn sg_outbox_free(outbox: Option<Box<SgOutbox>>) {
    free(outbox);
}
