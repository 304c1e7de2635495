//! What an app has registered, and the schema that follows from it.
//!
//! Every entity is an object of one type, with a removable node for each component. One more object,
//! the bus, is in every player's scope and carries the events that are about no entity.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use rustc_hash::FxHashMap;
use syncgrove::limits::MAX_UNITS_PER_TYPE;
use syncgrove::{
    CallDef, Caller, Error, Importance, Node, NodeDef, NodeId, ObjectId, ObjectType, Role, Schema,
    SchemaError, Time, TypeDef, UnitDef, Value,
};

use crate::client::Reader;
use crate::codec::{Codec, Form, id_of};
use crate::error::StartError;
use crate::rule::Rule;
use crate::{Channel, SyncServer};

pub const ENTITY: ObjectType = ObjectType(1);
pub const BUS: ObjectType = ObjectType(2);

/// A replicated type of component.
pub struct Part {
    pub codec: Codec,
    pub rule: Rule,
    pub is_blended: bool,
    pub is_predicted: bool,
    /// Which of its fields is a position.
    pub position: Option<usize>,
    /// A node with a position or a velocity cannot be removable, so this one says that it is there.
    pub marker: Option<Node<()>>,
    pub type_id: TypeId,
    pub reader: Reader,
    pub rewound: fn(&SyncServer, &Part, ObjectId, Time) -> Option<Box<dyn Any>>,
}

impl Part {
    pub fn new<F: Form<Value: Component>>(rule: Rule) -> Result<Self, SchemaError> {
        let (codec, type_id) = (Codec::new::<F>(rule.name.clone())?, TypeId::of::<F::Value>());
        let is_transform = type_id == TypeId::of::<Transform>() && !rule.is_once;
        let has_role = codec.defs.iter().any(|field| field.role.is_some());
        Ok(Self {
            is_blended: rule.is_blended.unwrap_or(is_transform),
            is_predicted: rule.is_predicted.unwrap_or(is_transform),
            position: codec.defs.iter().position(|field| field.role == Some(Role::Position)),
            marker: has_role.then(|| Node::new(id_of(&marker_name(&codec)))),
            reader: Reader::of::<F>(),
            rewound: crate::server::rewound::<F>,
            codec,
            rule,
            type_id,
        })
    }

    pub fn node<T>(&self) -> Node<T> {
        Node::new(self.codec.id)
    }

    /// The node that an object has exactly when its entity has the component.
    pub fn presence(&self) -> Node<()> {
        self.marker.unwrap_or(self.node())
    }

    fn nodes(&self) -> Vec<NodeDef> {
        let mut node = NodeDef::data(self.codec.id, &self.codec.name, self.codec.defs.clone());
        node.removable = self.marker.is_none();
        node.smooth = self.is_blended && self.marker.is_some();
        node.rewind = self.rule.is_rewound;
        let marker = self
            .marker
            .map(|marker| NodeDef::data(marker.id().0, marker_name(&self.codec), []).removable());
        [node].into_iter().chain(marker).map(|node| node.audience(self.rule.audience)).collect()
    }

    /// It needs a unit that fits a datagram, and is best kept with the others of its kind.
    fn is_hot(&self) -> bool {
        self.marker.is_some() || self.is_predicted || self.is_blended || self.rule.is_rewound
    }
}

fn marker_name(codec: &Codec) -> String {
    format!("has {}", codec.name)
}

/// Triggers an event, with the player that it is from if it came to the server.
pub type Trigger = fn(&mut World, &Codec, &Vec<Value>, Option<Entity>) -> Result<(), Error>;

/// A type of event or of input.
pub struct Signal {
    pub codec: Codec,
    pub caller: Caller,
    pub channel: Channel,
    pub type_id: TypeId,
    pub trigger: Option<Trigger>,
}

impl Signal {
    pub fn new<F: Form>(
        caller: Caller,
        channel: Channel,
        trigger: Option<Trigger>,
    ) -> Result<Self, SchemaError> {
        let mut codec = Codec::new::<F>(None)?;
        // One type can go both ways.
        if caller == Caller::AnyPlayer {
            codec.id = id_of(&format!("from player {}", codec.name));
        }
        Ok(Self { codec, caller, channel, type_id: TypeId::of::<F::Value>(), trigger })
    }

    fn def(&self) -> CallDef {
        let Codec { id, name, defs, .. } = &self.codec;
        let def = CallDef::new(*id, name, self.caller, defs.clone());
        if self.channel == Channel::Reliable { def } else { def.unreliable() }
    }
}

/// Gives a generic system the [`Part`] or the [`Signal`] of its type.
#[derive(Resource)]
pub struct Registered<T: Send + Sync + 'static, Of: Send + Sync + 'static>(
    pub Arc<T>,
    pub PhantomData<Of>,
);

#[derive(Default)]
pub struct Protocol {
    pub parts: Vec<Arc<Part>>,
    pub signals: Vec<Arc<Signal>>,
    /// Where in `parts` the component of each node and marker is.
    pub by_node: FxHashMap<NodeId, usize>,
    /// The first mistake, which is reported when a server or a client is made.
    fault: Option<SchemaError>,
}

/// The app's [`Protocol`], which its server or client shares.
#[derive(Resource, Default)]
pub struct Registry(pub Arc<Protocol>);

impl Protocol {
    pub fn edit(world: &mut World) -> &mut Self {
        Arc::get_mut(&mut world.get_resource_or_init::<Registry>().into_inner().0)
            .expect("register components, events and inputs before making a server or a client")
    }

    pub fn of(world: &World) -> Result<(Arc<Self>, Schema), StartError> {
        let has_plugins = world.contains_resource::<crate::SyncTick>()
            && world.contains_resource::<bevy_time::Time>();
        let registry = world.get_resource::<Registry>().filter(|_| has_plugins);
        let protocol = &registry.ok_or(StartError::MissingPlugin)?.0;
        Ok((protocol.clone(), protocol.schema()?))
    }

    pub fn add_part(&mut self, part: Result<Part, SchemaError>) -> Option<Arc<Part>> {
        let part = part.and_then(|part| {
            if self.parts.iter().any(|own| own.type_id == part.type_id) {
                return Err(SchemaError::new("it is registered twice").within(&part.codec.name));
            }
            for node in part.nodes() {
                if let Some(other) = self.by_node.insert(node.id, self.parts.len()) {
                    let other = self.parts.get(other).map_or(&part.codec, |other| &other.codec);
                    return Err(clash(
                        &part.codec,
                        other,
                        "component",
                        "give one its own with `Rule::named`",
                    ));
                }
            }
            Ok(Arc::new(part))
        });
        let part = self.keep_fault(part)?;
        self.parts.push(part.clone());
        Some(part)
    }

    pub fn add_signal(&mut self, signal: Result<Signal, SchemaError>) -> Option<Arc<Signal>> {
        let signal = signal.and_then(|signal| match self.signal(signal.codec.id) {
            Some(other) => Err(clash(
                &signal.codec,
                &other.codec,
                "event or input",
                "register it once, or rename one",
            )),
            None => Ok(Arc::new(signal)),
        });
        let signal = self.keep_fault(signal)?;
        self.signals.push(signal.clone());
        Some(signal)
    }

    fn keep_fault<T>(&mut self, result: Result<T, SchemaError>) -> Option<T> {
        result.map_err(|error| _ = self.fault.get_or_insert(error)).ok()
    }

    pub fn signal(&self, id: u16) -> Option<&Arc<Signal>> {
        self.signals.iter().find(|signal| signal.codec.id == id)
    }

    pub fn signal_of<E: 'static>(&self, caller: Caller) -> Option<&Arc<Signal>> {
        self.signals.iter().find(|own| own.type_id == TypeId::of::<E>() && own.caller == caller)
    }

    /// Whether an event or an input that goes this way can name entities.
    pub fn names_entities(&self, goes: impl Fn(Caller) -> bool) -> bool {
        self.signals.iter().any(|signal| goes(signal.caller) && signal.codec.has_entities)
    }

    /// The component whose position is where an entity is.
    pub fn locator(&self) -> Option<&Arc<Part>> {
        self.parts.iter().find(|part| part.position.is_some())
    }

    fn schema(&self) -> Result<Schema, SchemaError> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let mut entity = TypeDef::new(ENTITY.0, "Entity", []);
        for (index, (unit, mut nodes)) in (0..).zip(self.units()?) {
            // One bit then says that none but the first has changed, however many there are.
            let rest = nodes.split_off(1);
            nodes.push(NodeDef::parent(2 * index + 1, "others", rest));
            let mut parent = NodeDef::parent(2 * index, format!("unit {index}"), nodes);
            match index {
                0 => entity.unit = unit,
                _ => parent.unit = Some(unit),
            }
            entity.nodes.push(parent);
        }
        let mut bus = TypeDef::new(BUS.0, "Bus", []).importance(Importance::Highest);
        entity.calls = self.signals.iter().map(|signal| signal.def()).collect();
        bus.calls =
            entity.calls.iter().filter(|def| def.caller != Caller::Input).cloned().collect();
        Schema::builder().define(entity).define(bus).build()
    }

    /// Puts each component into the first unit of its level that still fits a datagram with it. One
    /// unit is fastest, and its components arrive together.
    fn units(&self) -> Result<Vec<(UnitDef, Vec<NodeDef>)>, SchemaError> {
        let mut parts: Vec<_> = self.parts.iter().collect();
        parts.sort_by_key(|part| (part.position.is_none(), !part.is_hot()));
        let mut units = Vec::<(UnitDef, Vec<NodeDef>)>::new();
        for part in parts {
            let nodes = part.nodes();
            if part.is_hot() && !is_small(nodes.clone()) {
                // Any other mistake in it has a message of its own.
                Schema::builder().define(TypeDef::new(1, "Entity", nodes)).build()?;
                let cause = "it is too large to be blended or predicted";
                return Err(SchemaError::new(cause).within(&part.codec.name));
            }
            let fitting = units.iter_mut().find(|(unit, own)| {
                *unit == part.rule.unit && is_small([&own[..], &nodes].concat())
            });
            match fitting {
                Some((_, own)) => own.extend(nodes),
                None => units.push((part.rule.unit, nodes)),
            }
        }
        if units.len() >= MAX_UNITS_PER_TYPE {
            let (needed, limit) = (units.len(), MAX_UNITS_PER_TYPE - 1);
            return Err(SchemaError::new(format!(
                "the components need {needed} units, and the limit is {limit}: use fewer levels, \
                 or lower a `max_len`"
            )));
        }
        Ok(units)
    }
}

/// Asks the engine, which lets a client write no unit but a small one.
fn is_small(nodes: Vec<NodeDef>) -> bool {
    let trial = TypeDef::new(1, "trial", nodes).unit(UnitDef::default().client_writable());
    Schema::builder().define(trial).build().is_ok()
}

fn clash(one: &Codec, other: &Codec, kind: &str, advice: &str) -> SchemaError {
    let cause = match one.name == other.name {
        true => format!("another {kind} has this name: {advice}"),
        false => format!("its name gives the same id as `{}` does: {advice}", other.name),
    };
    SchemaError::new(cause).within(&one.name)
}
