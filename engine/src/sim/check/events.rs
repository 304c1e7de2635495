//! What a client's events say of values: the old ones of changes, and the targets of references.

use std::collections::{BTreeMap, BTreeSet};

use super::record::{Fields, Record, State};
use super::{Promise, Violation, require};
use crate::{
    Audience, Change, Client, Collection, Edit, ElementChange, Node, NodeId, ObjectId, PlayerId,
    Value,
};

/// What the events of one look have told so far.
#[derive(Default)]
pub(super) struct Told {
    /// The value of each node that has changed. `None` if the player does not get it.
    values: BTreeMap<(ObjectId, NodeId), Option<State>>,
    /// Holder, node, target, and whether the reference was resolved or broken.
    pub references: BTreeSet<(ObjectId, NodeId, ObjectId, bool)>,
}

/// The objects that a node names.
pub(super) fn targets(state: &State) -> Vec<ObjectId> {
    let all: Vec<&Fields> = match state {
        State::Data(fields) => vec![fields],
        State::Elements(elements) => elements.values().collect(),
    };
    let target = |value: &Value| if let Value::Reference(id) = *value { Some(id) } else { None };
    all.into_iter().flat_map(|fields| &fields.0).filter_map(target).collect()
}

impl Told {
    /// `seen` is the node's value at the last look.
    pub fn change(
        &mut self,
        record: &Record,
        (player, client): (PlayerId, &Client),
        change: &Change,
        seen: &Option<State>,
    ) -> Result<(), Violation> {
        let Change { object, node, tick, .. } = *change;
        let Some((layout, timeline)) = record.nodes(object).find(|(own, _)| own.id == node) else {
            return Ok(());
        };
        let new = record.is_in_audience(player, object, layout.audience, tick);
        let new = new.then(|| timeline.at(tick).clone());
        let before = self.values.insert((object, node), new);
        let old = client.old_value(change, Node::new(node.0)).map(Fields).map(State::Data);
        let before = before.as_ref().unwrap_or(seen);
        require!(
            old == *before,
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
        let ElementChange { object, node, key, edit, tick, .. } = *change;
        let mut nodes = record.nodes(object).filter(|(own, _)| own.audience == Audience::Everyone);
        let (Some(State::Elements(new)), Some(State::Elements(elements))) = (
            nodes.find(|(own, _)| own.id == node).map(|(_, timeline)| timeline.at(tick)),
            self.values.entry((object, node)).or_insert_with(|| seen.clone()),
        ) else {
            return Ok(());
        };
        let (before, new) = (elements.remove(&key), new.get(&key));
        elements.extend(new.map(|fields| (key, fields.clone())));
        let old = client.old_element(change, Collection::new(node.0)).map(Fields);
        require!(
            old == before
                && (edit == Edit::Added, edit == Edit::Removed) == (old.is_none(), new.is_none()),
            WholeStates,
            "{player} is told {change:?} from {old:?}, but it went from {before:?} to {new:?}"
        );
        Ok(())
    }
}
