//! Compares a replica with the truth. It never asks the server.

use syncgrove::Client;

use crate::sight::{LEAVE_FACTOR, Truth};

/// One item for each object that the player lacks, has without right, or has with a wrong value.
pub(crate) fn mismatches(truth: Truth, player: usize, client: &Client) -> impl Iterator<Item = ()> {
    let Truth { source, ledger, sight } = truth;
    let reach = source.plan().view_radius.map(|radius| radius * LEAVE_FACTOR);
    let missing = sight.required(player, ledger).filter(|&slot| {
        !ledger.objects[slot as usize].is_some_and(|object| client.contains(object))
    });
    let surplus_or_wrong = client.objects().filter(move |&object| {
        !ledger.slot(object).is_some_and(|slot| {
            reach.is_none_or(|reach| truth.distance(player, slot) <= reach)
                && source.is_right(client, object, slot)
        })
    });
    missing.map(drop).chain(surplus_or_wrong.map(drop))
}
