//! Who should have what at a tick, worked out from the record alone.

use super::record::{Record, Viewer};
use super::state::State;
use crate::{Audience, GroupKind, ObjectId, PlayerId, Relevance, Tick, Value, Visibility, WorldId};

/// The engine measures distances in `f32`.
const DISTANCE_TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Out,
    /// Within the hysteresis.
    Either,
    In,
}

impl Record {
    fn viewer_at(&self, player: PlayerId, tick: Tick) -> Option<&Viewer> {
        self.viewers.get(&player).map(|viewer| viewer.at(tick))
    }

    fn position(&self, id: ObjectId, tick: Tick) -> Option<[f64; 2]> {
        let (node, timeline) = self.nodes(id).find(|(node, _)| node.locates)?;
        let State::Data(fields) = timeline.at(tick) else { return None };
        let Value::Vector(axes) = &fields.0[node.position?] else { return None };
        let position: [f64; 3] = std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(0.0));
        Some(self.grid.plane.project(position))
    }

    fn nearness(&self, viewer: &Viewer, [x, y]: [f64; 2]) -> Scope {
        let scopes = viewer.viewpoints.iter().map(|viewpoint| {
            let [eye_x, eye_y] = self.grid.plane.project(viewpoint.position);
            let (distance, radius) = ((x - eye_x).hypot(y - eye_y), viewpoint.radius);
            let tolerance = DISTANCE_TOLERANCE * (radius + self.grid.cell_size);
            if distance < radius - tolerance {
                Scope::In
            } else if distance > radius * (1.0 + self.grid.hysteresis) + tolerance {
                Scope::Out
            } else {
                Scope::Either
            }
        });
        scopes.max().unwrap_or(Scope::Out)
    }

    /// As [`Self::scope`], for an object that may be despawned and kept for its calls.
    pub fn access(&self, player: PlayerId, id: ObjectId, tick: Tick) -> Scope {
        if self.objects[&id].born.is_none_or(|born| tick < born) {
            return Scope::Out;
        }
        let (top, newcomer) = (self.top_at(id, tick), Viewer::default());
        let rules = self.objects[&top].rules.at(tick);
        let viewer = self.viewer_at(player, tick).unwrap_or(&newcomer);
        let shares = |kind| {
            rules.groups.intersection(&viewer.groups).any(|id| self.groups.get(id) == Some(&kind))
        };
        let visibility = rules.overrides.get(&player).copied().unwrap_or_default();
        match rules.relevance {
            _ if visibility == Visibility::Hidden => Scope::Out,
            _ if rules.owner == Some(player) => Scope::In,
            Relevance::Owner => Scope::Out,
            _ if visibility == Visibility::Shown || shares(GroupKind::Anywhere) => Scope::In,
            _ if rules.world != viewer.world && rules.world != WorldId::ALL => Scope::Out,
            Relevance::Always => Scope::In,
            Relevance::Near => {
                self.position(top, tick).map_or(Scope::In, |place| self.nearness(viewer, place))
            }
            Relevance::Listed => (self.position(top, tick))
                .filter(|_| shares(GroupKind::Nearby))
                .map_or(Scope::Out, |place| self.nearness(viewer, place)),
        }
    }

    pub fn scope(&self, player: PlayerId, id: ObjectId, tick: Tick) -> Scope {
        match self.objects[&id].died {
            Some(died) if died <= tick => Scope::Out,
            _ => self.access(player, id, tick),
        }
    }

    pub fn is_in_audience(
        &self,
        player: PlayerId,
        id: ObjectId,
        audience: Audience,
        tick: Tick,
    ) -> bool {
        let rules = || self.objects[&id].rules.at(tick);
        match audience {
            Audience::Everyone => true,
            Audience::Owner => rules().owner == Some(player),
            Audience::Others => rules().owner != Some(player),
            Audience::Group => (self.audience_at(id, tick).zip(self.viewer_at(player, tick)))
                .is_some_and(|(group, viewer)| viewer.groups.contains(&group)),
        }
    }

    /// `first`, and each later tick at which anything may differ from the tick before.
    pub fn ticks_from(&self, first: Tick) -> impl Iterator<Item = Tick> {
        std::iter::once(first).chain(self.busy.range(first..).copied())
    }
}
