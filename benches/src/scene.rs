//! A run at one moment, whichever way it is driven.

use syncgrove::{Client, ObjectId, PlayerId, Server, Time};

use crate::{Source, Stage};

pub(crate) fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// One player of a [`Scene`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Viewer<'a> {
    /// Its id on the server.
    pub player: PlayerId,
    /// Its end.
    pub client: &'a Client,
    /// Where it looks from on the ground plane, if anywhere.
    pub eye: Option<[f64; 2]>,
    /// Whether it has been made to stop acknowledging.
    pub is_stalled: bool,
}

/// A run between two ticks: its server, its players and its true world.
pub trait Scene {
    /// The server.
    fn server(&self) -> &Server;

    /// The simulated time.
    fn now(&self) -> Time;

    /// The players, in the order in which they joined.
    fn viewers(&self) -> Vec<Viewer<'_>>;

    /// A player must have the objects this near. Without it, all of them.
    fn view_radius(&self) -> Option<f64>;

    /// Calls `visit` with each object and its true place on the ground plane.
    fn visit_objects(&self, visit: &mut dyn FnMut(ObjectId, [f64; 2]));
}

/// The scene of a source that is being played.
pub(crate) struct Staged<'a>(pub &'a Stage, pub &'a dyn Source);

impl Scene for Staged<'_> {
    fn server(&self) -> &Server {
        &self.0.server
    }

    fn now(&self) -> Time {
        self.0.now()
    }

    fn viewers(&self) -> Vec<Viewer<'_>> {
        let viewers = self.0.seats.iter().enumerate().map(|(index, seat)| Viewer {
            player: seat.player,
            client: &seat.client,
            eye: self.1.eye(index).map(|[x, y, _]| [x, y]),
            is_stalled: seat.is_stalled,
        });
        viewers.collect()
    }

    fn view_radius(&self) -> Option<f64> {
        self.1.plan().view_radius
    }

    fn visit_objects(&self, visit: &mut dyn FnMut(ObjectId, [f64; 2])) {
        for (slot, object) in (0..).zip(self.0.objects()) {
            if let Some(object) = *object {
                let [x, y, _] = self.1.position(slot);
                visit(object, [x, y]);
            }
        }
    }
}
