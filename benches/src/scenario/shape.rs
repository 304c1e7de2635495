//! What the generator needs to know of a type.

use syncgrove::{
    Audience, Content, FieldDef, FieldKind, Modes, NodeDef, ObjectType, Plane, Real,
    ResourcePolicy, Role, TypeDef, Value,
};

/// What the tool's own copy of a field takes, besides its text.
const VALUE_BYTES: f64 = 64.0;

#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub id: ObjectType,
    pub name: String,
    pub resources: ResourcePolicy,
    pub leaves: Vec<Leaf>,
    /// The components of the position that places its objects.
    pub position: Option<Vec<Real>>,
    /// What its velocity holds in any direction along the ground.
    pub top_speed: f64,
    pub slowest_level: u8,
}

/// A field that follows the object's motion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aspect {
    Position,
    Velocity,
    Rotation,
}

/// A data node or a collection.
#[derive(Clone, Debug)]
pub(super) struct Leaf {
    /// With the modes and the audience that it inherits.
    pub def: NodeDef,
    /// Its parents' names, outermost first.
    parents: Vec<String>,
    /// By field.
    pub aspects: Vec<Option<Aspect>>,
}

impl Leaf {
    pub fn fields(&self) -> &[FieldDef] {
        match &self.def.content {
            Content::Data(fields) => fields,
            Content::List { element, .. } | Content::Map { element, .. } => element,
            _ => &[],
        }
    }

    /// `None` for a data node.
    pub fn max_len(&self) -> Option<usize> {
        match self.def.content {
            Content::List { max_len, .. } | Content::Map { max_len, .. } => Some(max_len as usize),
            _ => None,
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.def.content, Content::List { .. })
    }

    /// The key that a number stands for. For a reference it is a birth number.
    pub fn key(&self, number: u64) -> Value {
        match self.def.key {
            Some(FieldKind::Int { min, .. }) => (min + i128::from(number)).into(),
            Some(FieldKind::Text { .. }) => number.to_string().into(),
            _ => number.into(),
        }
    }

    /// Its own, and then its parents' from the inside.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parents.iter().chain([&self.def.name]).rev().map(String::as_str)
    }

    fn is_writable(&self) -> bool {
        self.def.modes.contains(Modes::UPDATE) || self.def.modes == Modes::MIGRATE
    }

    /// Whether it has something to change besides the motion.
    pub fn can_change(&self) -> bool {
        self.is_writable()
            && (self.max_len().is_some() || self.def.removable || self.aspects.contains(&None))
    }

    pub fn follows_motion(&self) -> bool {
        self.is_writable() && self.aspects.iter().any(Option::is_some)
    }

    /// Whether every player who has the object gets it.
    pub fn is_public(&self) -> bool {
        self.def.audience == Audience::Everyone && self.def.modes != Modes::MIGRATE
    }
}

/// The ends of a number's range.
pub(super) fn ends(real: Real) -> (f64, f64) {
    match real {
        Real::Quantized { min, max, .. } => (min, max),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    }
}

/// Turns a vector whose last part is the height into the game's axes, and back.
pub(crate) fn oriented<T>([x, y, z]: [T; 3], plane: Plane) -> [T; 3] {
    if plane == Plane::Xz { [x, z, y] } else { [x, y, z] }
}

impl Shape {
    pub fn of(def: &TypeDef) -> Self {
        let mut shape = Self {
            id: def.id,
            name: def.name.clone(),
            resources: def.resources,
            leaves: Vec::new(),
            position: None,
            top_speed: f64::INFINITY,
            slowest_level: def.unit.level,
        };
        shape.add(&def.nodes, &[], (Modes::DEFAULT, Audience::Everyone));
        shape.position = shape.mark(Aspect::Position, |field| field.role == Some(Role::Position));
        if shape.position.is_some() {
            shape.mark(Aspect::Rotation, |field| {
                matches!(field.kind, FieldKind::Rotation { .. }) && field.when.is_none()
            });
            let axes = shape.mark(Aspect::Velocity, |field| field.role == Some(Role::Velocity));
            // The first component lies along the ground, whichever is up.
            if let Some((min, max)) = axes.map(|axes| ends(axes[0])) {
                shape.top_speed = max.min(-min).max(0.0);
            }
        }
        shape
    }

    fn add(&mut self, nodes: &[NodeDef], parents: &[String], above: (Modes, Audience)) {
        for node in nodes {
            let modes = if node.modes == Modes::DEFAULT { above.0 } else { node.modes };
            let audience =
                if node.audience == Audience::Everyone { above.1 } else { node.audience };
            self.slowest_level = self.slowest_level.max(node.unit.unwrap_or_default().level);
            if let Content::Parent(children) = &node.content {
                let parents = [parents, std::slice::from_ref(&node.name)].concat();
                self.add(children, &parents, (modes, audience));
            } else {
                let def = node.clone().modes(modes).audience(audience);
                let mut leaf = Leaf { def, parents: parents.into(), aspects: Vec::new() };
                leaf.aspects = vec![None; leaf.fields().len()];
                self.leaves.push(leaf);
            }
        }
    }

    /// Gives the aspect to the first such field of a data node, and returns a vector's components.
    fn mark(&mut self, aspect: Aspect, is_it: fn(&FieldDef) -> bool) -> Option<Vec<Real>> {
        let mut nodes =
            self.leaves.iter_mut().filter(|leaf| leaf.max_len().is_none() && !leaf.def.removable);
        let (index, leaf) =
            nodes.find_map(|leaf| Some((leaf.fields().iter().position(is_it)?, leaf)))?;
        leaf.aspects[index] = Some(aspect);
        match &leaf.fields()[index].kind {
            FieldKind::Vector(axes) => Some(axes.clone()),
            _ => None,
        }
    }

    pub fn can_move(&self) -> bool {
        let places = |leaf: &Leaf| leaf.aspects.contains(&Some(Aspect::Position));
        self.leaves.iter().any(|leaf| leaf.is_writable() && places(leaf))
    }

    /// The position's components, with the height last. A flat position's height is not stored.
    pub fn axes(&self, plane: Plane) -> Option<[Real; 3]> {
        let axes = self.position.as_ref()?;
        Some(oriented([0, 1, 2].map(|axis| axes.get(axis).copied().unwrap_or(Real::F64)), plane))
    }

    pub fn ranges(&self, plane: Plane) -> Option<[(f64, f64); 3]> {
        Some(self.axes(plane)?.map(ends))
    }

    /// About the most that an object takes: in the tool's truth, and on a client.
    pub fn bytes(&self) -> [f64; 2] {
        let stored = |kind: &FieldKind| match kind {
            FieldKind::Text { max_len } | FieldKind::Bytes { max_len } => f64::from(*max_len),
            FieldKind::Vector(_) | FieldKind::Rotation { .. } | FieldKind::Direction { .. } => 12.0,
            _ => 4.0,
        };
        self.leaves.iter().fold([0.0; 2], |[truth, copy], leaf| {
            let (elements, overhead) =
                leaf.max_len().map_or((1.0, 0.0), |most| (most as f64, 32.0));
            let own = overhead
                + leaf
                    .fields()
                    .iter()
                    .map(|field| &field.kind)
                    .chain(&leaf.def.key)
                    .map(stored)
                    .sum::<f64>();
            let values = VALUE_BYTES * (1 + leaf.fields().len()) as f64;
            [truth + elements * (own + values), copy + elements * own]
        })
    }
}
