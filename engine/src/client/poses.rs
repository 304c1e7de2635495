//! The clock, and the poses to draw.

use std::time::Duration;

use super::{Client, Joined};
use crate::client::blend::{BlendConfig, BlendMode, Blender, Clock, Pose};
use crate::client::replica::Object;
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Time};
use crate::schema::{Key, Node, NodeLayout};

/// However fast the server says that it ticks, history for no more than this is kept.
const MAX_KEPT_TICKS: u64 = 1024;

impl Joined {
    /// The server's layout of a node that has a position, a velocity or a rotation.
    fn find_posed(&self, type_index: u16, key: Key) -> Option<&NodeLayout> {
        let (node, _) = self.find_node(type_index, key, false)?.remote?;
        node.position.or(node.velocity).or(node.rotation).map(|_| node)
    }

    #[inline]
    fn pose(
        &self,
        (object, node): (&Object, &NodeLayout),
        (blender, clock): (&mut Blender, &mut Clock),
        config: &BlendConfig,
    ) -> Option<Pose> {
        if let Some(words) = self.authored.words(&self.replica, object.id, node) {
            blender.restart(object.id, node);
            return Some(Pose::read(node, words));
        }
        let history = self.replica.history(object, node)?;
        // A large unit has one state, and no time.
        if config.mode == BlendMode::None || self.replica.layout().table(node.table).is_large {
            return Some(Pose::read(node, &history.newest()?.words()[node.words()]));
        }
        blender.pose((object.id, node, history), clock, config)
    }
}

impl Client {
    #[inline]
    fn advance_clock(&mut self, now: Time) -> Option<&Clock> {
        self.note_time(now);
        self.clock.advance(now, self.joined.as_ref()?.tick_rate, &self.config.blend);
        Some(&self.clock)
    }

    /// Advances the clock, and has the history reach back to the render time.
    #[inline]
    fn begin_blending(&mut self, now: Time) -> Option<()> {
        let ticks = self.advance_clock(now)?.delay_ticks().min(MAX_KEPT_TICKS);
        self.joined.as_mut()?.replica.keep_for_blending(ticks);
        Some(())
    }

    /// What the server's clock reads at the local time `now`. It never runs backwards. `None` before
    /// the handshake is done.
    pub fn server_time(&mut self, now: Time) -> Option<Time> {
        self.advance_clock(now).map(Clock::server_time)
    }

    /// The moment on the server's clock that `BlendMode::Interpolate` shows at `now`. It never runs
    /// backwards.
    pub fn render_time(&mut self, now: Time) -> Option<Time> {
        self.advance_clock(now).map(Clock::render_time)
    }

    /// How far the render time is behind the server's. It adapts to latency, jitter and the rate of
    /// updates.
    pub fn render_delay(&mut self, now: Time) -> Option<Duration> {
        self.advance_clock(now).map(|clock| clock.server_time().since(clock.render_time()))
    }

    /// Where to show a node with a position, a velocity or a rotation at `now`. Give every call of
    /// one frame the same time. What this client writes itself comes back as written.
    ///
    /// `None` if there is no such object or node, or this player does not get the node.
    pub fn blended<T>(&mut self, object: ObjectId, node: Node<T>, now: Time) -> Option<Pose> {
        self.begin_blending(now)?;
        let joined = self.joined.as_deref()?;
        let object = joined.replica.readable(object)?;
        let node = joined.find_posed(object.type_index, node.key)?;
        joined.pose((object, node), (&mut self.blender, &mut self.clock), &self.config.blend)
    }

    /// Replaces the content of `out` with what [`Self::blended`] gives for each object of a type.
    pub fn blend_all<T>(
        &mut self,
        object_type: ObjectType,
        node: Node<T>,
        now: Time,
        out: &mut Vec<(ObjectId, Pose)>,
    ) {
        out.clear();
        self.begin_blending(now);
        let Self { joined: Some(joined), blender, clock, config, .. } = self else { return };
        let Ok(type_index) = joined.replica.layout().type_by_id(object_type) else { return };
        let Some(node) = joined.find_posed(type_index, node.key) else { return };
        let objects = joined.replica.shown().filter(|object| object.type_index == type_index);
        out.extend(objects.filter_map(|object| {
            Some((object.id, joined.pose((object, node), (blender, clock), &config.blend)?))
        }));
    }

    /// Says whether the player can see an object, which decides how large an error is jumped. An
    /// object is on screen until this says otherwise.
    pub fn set_on_screen(&mut self, object: ObjectId, is_on_screen: bool) -> Result<(), Error> {
        self.object(object).ok_or(Error::NoSuchObject(object))?;
        self.blender.set_on_screen(object, is_on_screen);
        Ok(())
    }

    /// The blender's settings.
    pub fn blend_config(&self) -> BlendConfig {
        self.config.blend
    }

    /// Changes the blender's settings, unless one is out of its range. On a change of mode, poses
    /// jump to the new moment.
    pub fn set_blend_config(&mut self, config: BlendConfig) -> Result<(), Error> {
        config.validate()?;
        if std::mem::replace(&mut self.config.blend, config).mode != config.mode {
            self.blender.restart_all();
        }
        Ok(())
    }
}
