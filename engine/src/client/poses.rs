//! The clock, and the poses to draw.

use std::time::Duration;

use smallvec::SmallVec;

use super::{Client, Joined, Prediction};
use crate::client::blend::{BlendConfig, BlendDelay, BlendMode, Blender, Clock, Pose, Subject};
use crate::client::replica::Object;
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Tick, Time};
use crate::schema::{Key, Node, NodeLayout, SyncData};

/// However fast the server says that it ticks, history for no more than this is kept.
const MAX_KEPT_TICKS: u64 = 1024;

impl Joined {
    /// The server's layout of a node that has a position, a velocity or a rotation.
    fn find_posed(&self, type_index: u16, key: Key) -> Option<&NodeLayout> {
        let (node, _) = self.find_node(type_index, key, false)?.remote?;
        node.position.or(node.velocity).or(node.rotation).map(|_| node)
    }

    #[inline]
    fn subject<'a>(&'a self, object: &Object, node: &'a NodeLayout) -> Option<Subject<'a>> {
        let despawned = self.timeline.as_ref().and_then(|own| own.despawn_time(object.id));
        let history = self.replica.history(object, node)?;
        Some(Subject { object: object.id, node, history, despawned })
    }

    /// The objects that the game has, or will have once it has polled its events.
    #[inline]
    fn drawn(&self) -> impl Iterator<Item = &Object> {
        let timeline = self.timeline.as_deref();
        let going = timeline.into_iter().flat_map(|own| own.going());
        (self.replica.shown())
            .filter(move |object| timeline.is_none_or(|own| !own.is_coming(object.id)))
            .chain(going.filter_map(|object| self.replica.readable(object)))
    }

    #[inline]
    fn pose(
        &self,
        (object, node): (&Object, &NodeLayout),
        (blender, clock, prediction): (&mut Blender, &mut Clock, &mut Option<Box<Prediction>>),
        config: &BlendConfig,
    ) -> Option<Pose> {
        if let Some(words) = self.authored.words(&self.replica, object.id, node) {
            blender.restart(object.id, node);
            return Some(Pose::read(node, words));
        }
        if let Some(pose) =
            prediction.as_mut().and_then(|own| own.pose((object.id, node), clock, config))
        {
            blender.note_predicted((object.id, node), pose, clock);
            return Some(pose);
        }
        let subject = self.subject(object, node)?;
        // A large unit has one state, and no time.
        if self.replica.layout().table(node.table).is_large {
            return Some(Pose::read(node, subject.newest()?));
        }
        blender.pose(subject, clock, config)
    }
}

impl Client {
    #[inline]
    pub(super) fn advance_clock(&mut self, now: Time) -> Option<&Clock> {
        self.note_time(now);
        self.clock.advance(now, self.joined.as_ref()?.tick_rate, &self.config.blend);
        Some(&self.clock)
    }

    /// Advances the clock, and has the history reach back to the render time.
    #[inline]
    pub(super) fn begin_blending(&mut self, now: Time) -> Option<()> {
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

    /// The render time of one object, which differs if it has a [delay](Self::set_blend_delay) of its own.
    pub fn render_time_of(&mut self, object: ObjectId, now: Time) -> Option<Time> {
        self.advance_clock(now)?;
        Some(self.blender.render_time(object, &mut self.clock, &self.config.blend))
    }

    /// The time of a tick on the server's clock, counted from the newest packet at the tick rate.
    pub fn time_of(&self, tick: Tick) -> Option<Time> {
        let newest = self.contact?.counters;
        Some(tick.time_from((newest.tick, Time::from_millis(newest.millis)), self.tick_rate()?))
    }

    /// A node's value at the moment that [`Self::blended`] shows. Floats, vectors, angles, directions and
    /// rotations are blended between two states, and the other fields change when a state is reached.
    ///
    /// It is the newest value in every mode but `Interpolate`, and in a large unit.
    pub fn blended_value<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        now: Time,
    ) -> Option<T> {
        self.begin_blending(now)?;
        let (joined, prediction) = (self.joined.as_deref()?, self.prediction.as_deref());
        let spawn = prediction.and_then(|own| own.spawn(object));
        let own = spawn.map_or(Some(object), |(_, copy)| copy);
        let own = own.and_then(|own| joined.replica.readable(own));
        let type_index = spawn.map(|(own, _)| own).or(own.map(|own| own.type_index))?;
        let remote = joined.find_node(type_index, node.key, false)?.remote;
        let is_written = |node| joined.authored.words(&joined.replica, object, node).is_some();
        if let Some((node, fields)) = remote.filter(|&(node, _)| !is_written(node)) {
            if let Some(value) = prediction.and_then(|own| own.value(object, node)) {
                return value.read(&node.set, fields);
            }
            if !joined.replica.layout().table(node.table).is_large {
                let subject = joined.subject(own?, node)?;
                let value = self.blender.value(subject, &mut self.clock, &self.config.blend)?;
                return value.read(&node.set, fields);
            }
        }
        self.get(own?.id, node)
    }

    /// Where to show a node with a position, a velocity or a rotation at `now`. Give every call of
    /// one frame the same time. What this client writes itself comes back as written, and what it
    /// predicts is drawn between its last two ticks.
    ///
    /// `None` if there is no such object or node, or this player does not get the node.
    pub fn blended<T>(&mut self, object: ObjectId, node: Node<T>, now: Time) -> Option<Pose> {
        self.begin_blending(now)?;
        let joined = self.joined.as_deref()?;
        let Some(object) = joined.replica.readable(object) else {
            return self.spawn_pose(object, node.key);
        };
        let node = joined.find_posed(object.type_index, node.key)?;
        let Self { blender, clock, prediction, config, .. } = self;
        joined.pose((object, node), (blender, clock, prediction), &config.blend)
    }

    /// That of a predicted spawn, or of its copy while the game does not predict the node.
    fn spawn_pose(&mut self, object: ObjectId, key: Key) -> Option<Pose> {
        let Self { joined: Some(joined), blender, clock, prediction, config, .. } = self else {
            return None;
        };
        let (type_index, copy) = prediction.as_ref()?.spawn(object)?;
        let node = joined.find_posed(type_index, key)?;
        prediction.as_mut()?.pose((object, node), clock, &config.blend).or_else(|| {
            let copy = joined.replica.readable(copy?)?;
            joined.pose((copy, node), (blender, clock, prediction), &config.blend)
        })
    }

    /// Replaces the content of `out` with what [`Self::blended`] gives for each object of a type. A
    /// predicted spawn is there in the place of its copy.
    pub fn blend_all<T>(
        &mut self,
        object_type: ObjectType,
        node: Node<T>,
        now: Time,
        out: &mut Vec<(ObjectId, Pose)>,
    ) {
        out.clear();
        self.begin_blending(now);
        self.joined.iter_mut().for_each(|joined| joined.stamp_events(0, Time::ZERO));
        let Self { joined: Some(joined), blender, clock, prediction, config, .. } = self else {
            return;
        };
        let Ok(type_index) = joined.replica.layout().type_by_id(object_type) else { return };
        let (key, Some(node)) = (node.key, joined.find_posed(type_index, node.key)) else { return };
        let objects = joined.drawn().filter(|object| object.type_index == type_index);
        out.extend(objects.filter_map(|object| {
            if prediction.as_ref().is_some_and(|own| own.is_copy(object.id)) {
                return None;
            }
            Some((
                object.id,
                joined.pose((object, node), (blender, clock, prediction), &config.blend)?,
            ))
        }));
        let spawns = self.predicted_spawns().filter(|spawn| spawn.object_type == object_type);
        for object in spawns.map(|spawn| spawn.object).collect::<SmallVec<[_; 32]>>() {
            out.extend(self.spawn_pose(object, key).map(|pose| (object, pose)));
        }
    }

    /// Says whether the player can see an object, which decides how large an error is jumped. An
    /// object is on screen until this says otherwise.
    pub fn set_on_screen(&mut self, object: ObjectId, is_on_screen: bool) -> Result<(), Error> {
        self.object(object).ok_or(Error::NoSuchObject(object))?;
        self.blender.set_on_screen(object, is_on_screen);
        Ok(())
    }

    /// Gives an object a mode of its own, or with `None` that of the settings. Its poses jump to the
    /// new moment.
    pub fn set_blend_mode(
        &mut self,
        object: ObjectId,
        mode: Option<BlendMode>,
    ) -> Result<(), Error> {
        self.object(object).ok_or(Error::NoSuchObject(object))?;
        self.blender.set_mode(object, mode);
        Ok(())
    }

    /// Gives an object a delay of its own. Events and the view that inputs carry keep the shared one.
    pub fn set_blend_delay(&mut self, object: ObjectId, delay: BlendDelay) -> Result<(), Error> {
        self.object(object).ok_or(Error::NoSuchObject(object))?;
        self.blender.set_delay(object, delay);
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
