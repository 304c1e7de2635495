//! What a client's events say of values: the old ones of changes, and the targets of references.

use std::collections::{BTreeMap, BTreeSet};

use super::record::Record;
use super::state::{Fields, State};
use super::{Promise, Violation, require};
use crate::{
    Audience, Change, Client, ClientEvent, Edit, ElementChange, Map, Node, NodeId, ObjectId,
    PlayerId,
};

/// What the events of one look have told so far.
#[derive(Default)]
pub(super) struct Told {
    /// The value of each node that has changed. `None` if the player does not get it.
    values: BTreeMap<(ObjectId, NodeId), Option<State>>,
    /// Holder, node, target, and whether the reference was resolved or broken.
    pub references: BTreeSet<(ObjectId, NodeId, ObjectId, bool)>,
}

impl Told {
    /// `seen` is the node's value at the last look.
    pub fn change(
        &mut self,
        record: &Record,
        (player, client): (PlayerId, &Client),
        (event, change): (&ClientEvent, &Change),
        seen: &Option<State>,
    ) -> Result<(), Violation> {
        let Change { object, node, tick, .. } = *change;
        let Some((layout, timeline)) = record.nodes(object).find(|(own, _)| own.id == node) else {
            return Ok(());
        };
        let new = record.is_in_audience(player, object, layout.audience, tick);
        let new = new.then(|| timeline.at(tick).clone());
        let is_gone = State::told(&new).is_none();
        let before = self.values.insert((object, node), new);
        let old = client.old_value(change, Node::new(node.0)).map(Fields).map(State::Data);
        let before = State::told(before.as_ref().unwrap_or(seen));
        let is_removable = layout.set.is_removable;
        require!(
            matches!(event, ClientEvent::NodeAdded(_)) == (is_removable && old.is_none())
                && matches!(event, ClientEvent::NodeRemoved(_)) == (is_removable && is_gone),
            SpawnOrder,
            "{player} got the wrong sort of event for `{}`: {event:?}",
            layout.name
        );
        require!(
            old.as_ref() == before,
            WholeStates,
            "{player} is told that `{}` of {object} was {old:?} before {tick}, and not {before:?}",
            layout.name
        );
        Ok(())
    }

    /// As [`Self::change`], for a collection that every player gets.
    pub fn edit(
        &mut self,
        record: &Record,
        (player, client): (PlayerId, &Client),
        change: &ElementChange,
        seen: &Option<State>,
    ) -> Result<(), Violation> {
        let ElementChange { object, node, edit, after, tick, .. } = *change;
        let mut nodes = record.nodes(object).filter(|(own, _)| own.audience == Audience::Everyone);
        let (Some((layout, State::Elements(new))), Some(State::Elements(copy)), map) = (
            nodes.find(|(own, _)| own.id == node).map(|(own, timeline)| (own, timeline.at(tick))),
            self.values.entry((object, node)).or_insert_with(|| seen.clone()),
            Map::new(node.0),
        ) else {
            return Ok(());
        };
        let is_list = layout.collection.as_ref().is_some_and(|own| own.is_list);
        let key = Fields(client.changed_key(change, map).unwrap_or_default());
        let (before, new) = (copy.get(&key).cloned(), new.get(&key));
        match new {
            Some(new) => copy.insert(is_list, key.clone(), new.clone()),
            None => _ = copy.remove(&key),
        }
        let is_placed = is_list && matches!(edit, Edit::Added | Edit::Moved);
        let old = client.old_entry(change, map).map(Fields);
        require!(
            if edit == Edit::Moved { before.as_ref() == new } else { old == before }
                && (edit == Edit::Added, edit == Edit::Removed)
                    == (before.is_none(), new.is_none())
                && (!is_placed || copy.move_after(&key, after.map(Into::into)).is_some()),
            WholeStates,
            "{player} is told {change:?} from {old:?}, but it went from {before:?} to {new:?}"
        );
        Ok(())
    }

    /// What a copy that is kept from the events alone has for a node that they have named.
    pub fn value(&self, object: ObjectId, node: NodeId) -> Option<&Option<State>> {
        self.values.get(&(object, node))
    }
}
