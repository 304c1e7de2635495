//! The plug-in, and what a game registers with it.

use std::marker::PhantomData;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{InternedScheduleLabel, SingleThreadedExecutor};
use syncgrove::{Audience, Caller, SyncData};

use crate::codec::{Form, Itself, Parent, Presence, Through, name_of};
use crate::protocol::{Part, Protocol, Registered, Signal};
use crate::rule::Rule;
use crate::{Channel, SyncTick, client, events, input, server};

/// Add it to servers and clients alike. It needs Bevy's `TimePlugin`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncPlugin;

/// Where the plug-in's systems run.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SyncSystems {
    /// In `FixedFirst` on a server, and in `PreUpdate` on a client.
    Receive,
    /// In `FixedLast` on a server, and in `PostUpdate` on a client.
    Send,
}

impl Plugin for SyncPlugin {
    fn build(&self, app: &mut App) {
        app.init_resource::<SyncTick>();
        add_part::<Parent>(app, Rule::default());
        events::build(app);
        server::build(app);
        client::build(app);
    }
}

/// Registers what is sent. Do so on both ends, in any order, before a server or a client is made.
/// Making one reports any mistake.
///
/// # Panics
///
/// If the app has a server or a client already.
pub trait SyncAppExt {
    /// Sends this component of each [`Replicated`](crate::Replicated) entity.
    fn replicate<C: Component + SyncData>(&mut self) -> &mut Self {
        self.replicate_with::<C>(Rule::default())
    }

    /// Like [`Self::replicate`], by a rule.
    fn replicate_with<C: Component + SyncData>(&mut self, rule: Rule) -> &mut Self;

    /// Sends a component as another type: for one of another crate, or to send less of it.
    fn replicate_as<C, Wire>(&mut self, rule: Rule) -> &mut Self
    where
        C: Component + Clone + Into<Wire> + From<Wire>,
        Wire: SyncData + 'static;

    /// Lets the server send this event, which is then triggered on clients.
    fn add_server_event<E>(&mut self, channel: Channel) -> &mut Self
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData;

    /// Lets clients send this event, which is triggered on the server as a
    /// [`FromPlayer`](crate::FromPlayer).
    fn add_client_event<E: SyncData + Send + Sync + 'static>(
        &mut self,
        channel: Channel,
    ) -> &mut Self;

    /// Makes this component the input of each entity that has it and an [`Owner`](crate::Owner). The
    /// owner sets [`NextInput`](crate::NextInput), and both ends read the component in `FixedUpdate`.
    fn add_input<I: Component + SyncData + Default>(&mut self) -> &mut Self;
}

impl SyncAppExt for App {
    fn replicate_with<C: Component + SyncData>(&mut self, rule: Rule) -> &mut Self {
        add_part::<Itself<C>>(self, rule)
    }

    fn replicate_as<C, Wire>(&mut self, rule: Rule) -> &mut Self
    where
        C: Component + Clone + Into<Wire> + From<Wire>,
        Wire: SyncData + 'static,
    {
        add_part::<Through<C, Wire>>(self, rule)
    }

    fn add_server_event<E>(&mut self, channel: Channel) -> &mut Self
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData,
    {
        let trigger = Some(events::trigger_from_server::<E> as _);
        let signal = Signal::new::<Itself<E>>(Caller::Server, channel, trigger);
        Protocol::edit(self.world_mut()).add_signal(signal);
        self
    }

    fn add_client_event<E: SyncData + Send + Sync + 'static>(
        &mut self,
        channel: Channel,
    ) -> &mut Self {
        let trigger = Some(events::trigger_from_player::<E> as _);
        let signal = Signal::new::<Itself<E>>(Caller::AnyPlayer, channel, trigger);
        Protocol::edit(self.world_mut()).add_signal(signal);
        self
    }

    fn add_input<I: Component + SyncData + Default>(&mut self) -> &mut Self {
        let signal = Signal::new::<Itself<I>>(Caller::Input, Channel::Reliable, None);
        if let Some(signal) = Protocol::edit(self.world_mut()).add_signal(signal) {
            self.insert_resource(Registered::<Signal, I>(signal, PhantomData));
            // The owner's client learns from this which entities it steers.
            let rule = Rule::default().named(format!("takes {}", name_of::<I>()));
            add_part::<Presence<I>>(self, rule.audience(Audience::Owner).once());
            input::build::<I>(self);
        }
        self
    }
}

/// Makes schedules that run on the thread of the exclusive system that starts them.
pub(crate) fn add_inner_schedules(app: &mut App, labels: &[InternedScheduleLabel]) {
    for &label in labels {
        app.edit_schedule(label, |own| _ = own.set_executor(SingleThreadedExecutor::new()));
    }
}

fn add_part<F: Form<Value: Component>>(app: &mut App, rule: Rule) -> &mut App {
    if let Some(part) = Protocol::edit(app.world_mut()).add_part(Part::new::<F>(rule)) {
        server::build_part::<F>(app, &part);
        app.insert_resource(Registered::<Part, F::Value>(part, PhantomData));
    }
    app
}
