//! What players have steered with, against what the server is given in each tick.

use std::collections::BTreeMap;
use std::time::Duration;

use super::record::Record;
use super::state::Fields;
use super::{Promise, Violation, require};
use crate::{Client, Input, ObjectId, PlayerId, Server, SyncData, Tick, TickInput, Time};

/// One player's use of one input.
#[derive(Debug, Default)]
struct Stream {
    /// All that it has set, without the one-off fields.
    held: Vec<Fields>,
    /// What it has set with one-off fields, less the ticks that have had such an input.
    actions: u64,
    /// Each tick's input, from whichever end came to that tick first.
    first: BTreeMap<Tick, Fields>,
    /// The last tick for which one has arrived, with its view.
    last: Option<(Tick, Time)>,
}

#[derive(Debug)]
struct Steered {
    default: Fields,
    streams: BTreeMap<PlayerId, Stream>,
}

#[derive(Debug, Default)]
pub(super) struct Inputs {
    steered: BTreeMap<(ObjectId, u16), Steered>,
    /// The first tick that the two ends have run with different inputs.
    conflict: Option<String>,
}

impl Stream {
    /// Returns what the other end has had for that tick, if that differs.
    fn meet(&mut self, tick: Tick, value: Fields) -> Option<String> {
        match self.first.remove(&tick) {
            Some(other) => (other != value).then(|| format!("{other:?} and {value:?} in {tick}")),
            None => self.first.insert(tick, value).and(None),
        }
    }
}

impl Inputs {
    pub fn set<T: SyncData>(
        &mut self,
        record: &Record,
        (player, id): (PlayerId, ObjectId),
        (input, value): (Input<T>, &T),
    ) -> Option<()> {
        let object_type = record.schema.layout().object_type(record.objects.get(&id)?.type_index);
        let (_, layout) = object_type.call(input.key)?;
        let read = |words: &[u32]| layout.set.read(&layout.set.fields, words, &[]).map(Fields);
        let mut words = layout.set.defaults.clone();
        let new = Steered { default: read(&words)?, streams: BTreeMap::new() };
        layout.set.write(&mut words, &mut Vec::new(), |out| value.write(out)).ok()?;
        let whole = read(&words)?;
        layout.set.clear_one_offs(&mut words);
        let (held, steered) = (read(&words)?, self.steered.entry((id, layout.id)).or_insert(new));
        let stream = steered.streams.entry(player).or_default();
        stream.actions += u64::from(held != whole);
        stream.held.extend(Some(held).filter(|held| !stream.held.contains(held)));
        Some(())
    }

    pub fn simulate(&mut self, client: &Client, tick: Tick) {
        for (&(id, input), Steered { default, streams }) in &mut self.steered {
            let stream = client.player().and_then(|player| streams.get_mut(&player));
            // A client that has lost the object for a moment has forgotten what it sent.
            let value =
                client.input(id, Input::new(input)).map(Fields).filter(|own| own != default);
            if let Some(both) = stream.zip(value).and_then(|(own, value)| own.meet(tick, value)) {
                self.conflict.get_or_insert(format!("{id} was given {both}"));
            }
        }
    }

    /// Reads the inputs of the tick that is about to be sent.
    pub fn check(&mut self, record: &Record, server: &Server) -> Result<(), Violation> {
        self.steered.retain(|&(id, _), _| record.living(id).is_some());
        let (tick, newest) = (record.tick, server.time_of(record.tick.back(1)));
        for (&(id, input), Steered { default, streams }) in &mut self.steered {
            let input = server.input(id, Input::new(input));
            require!(input.is_some(), OneInput, "{id} has no input in {tick}");
            let Some(TickInput { value, is_guess, seen }) = input else { continue };
            let (value, owner) = (Fields(value), record.objects[&id].rules.newest().owner);
            let age = newest.since(seen);
            require!(
                seen <= newest && age <= server.config().max_rewind + Duration::from_millis(2),
                OneInput,
                "the input of {id} in {tick} has the view {seen:?}, at {newest:?}"
            );
            let Some(stream) = owner.and_then(|owner| streams.get_mut(&owner)) else {
                let is_blank = is_guess && value == *default;
                require!(
                    is_blank,
                    OneInput,
                    "{id} has {value:?} in {tick}, but not from its owner"
                );
                continue;
            };
            if value != *default && !stream.held.contains(&value) {
                require!(
                    !is_guess && stream.actions > 0,
                    OneInput,
                    "{id} has {value:?} in {tick}, which repeats an action or was never set"
                );
                stream.actions -= 1;
            }
            if is_guess {
                continue;
            }
            let before = stream.last.replace((tick, seen)).filter(|last| last.0 == tick.back(1));
            require!(
                before.is_none_or(|(_, before)| before <= seen),
                OneInput,
                "the view of {id} goes back in {tick}"
            );
            if let Some(both) = stream.meet(tick, value) {
                self.conflict.get_or_insert(format!("{id} was given {both}"));
            }
        }
        let conflict = self.conflict.take();
        require!(conflict.is_none(), OneInput, "{}", conflict.unwrap_or_default());
        Ok(())
    }
}
