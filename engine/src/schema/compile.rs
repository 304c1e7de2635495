//! Checks a type's definition and lays it out.

use rustc_hash::FxHashSet;
use std::collections::BinaryHeap;

use super::codec::{Codec, FieldSet};
use super::collection::CollectionLayout;
use super::def::{Audience, CallDef, Caller, Content, Modes, NodeDef, TypeDef, UnitDef};
use super::field::{FieldDef, FieldKind, Role};
use super::layout::*;
use super::quantize::Axis;
use super::{SchemaError, check_name};
use crate::ids::NodeId;
use crate::limits::*;

/// The derive itself sees equal ids within one struct.
const SHIFT_ADVICE: &str = ": give a `parent` member an `id_offset`";

fn ensure(holds: bool, cause: impl FnOnce() -> String) -> Result<(), SchemaError> {
    if holds { Ok(()) } else { Err(SchemaError::new(cause())) }
}

fn at_most(what: &str, count: usize, limit: usize) -> Result<(), SchemaError> {
    ensure(count <= limit, || format!("{count} {what} are more than the limit of {limit}"))
}

/// What all the types so far add up to. It is checked as it grows, before much is allocated.
#[derive(Default)]
pub(super) struct SchemaSize {
    parts: usize,
    words: usize,
}

impl SchemaSize {
    fn add_parts(&mut self, parts: usize) -> Result<(), SchemaError> {
        self.parts += parts;
        at_most("nodes, fields and calls in the schema", self.parts, MAX_SCHEMA_PARTS)
    }

    fn add_fields(&mut self, set: &FieldSet) -> Result<(), SchemaError> {
        self.add_parts(set.fields.len())?;
        self.words += set.specs.len();
        at_most("bytes of state in the schema", self.words * 4, MAX_SCHEMA_STATE_BYTES)
    }
}

/// A unit while its tree is walked. The masks of its steps count nodes in tree order.
#[derive(Default)]
struct Draft {
    def: UnitDef,
    nodes: Vec<NodeLayout>,
    steps: Vec<Step>,
}

/// What a node takes from those above it.
#[derive(Clone, Copy)]
struct Above {
    draft: usize,
    depth: usize,
    modes: Modes,
    audience: Audience,
}

struct Walk<'a> {
    size: &'a mut SchemaSize,
    drafts: Vec<Draft>,
    ids: FxHashSet<NodeId>,
    is_located: bool,
}

impl Layout {
    pub(super) fn add_type(
        &mut self,
        def: &TypeDef,
        size: &mut SchemaSize,
    ) -> Result<(), SchemaError> {
        check_name(&def.name).map_err(SchemaError::new)?;
        let type_index = self.types.len() as u16;
        at_most("types", self.types.len() + 1, MAX_TYPES)?;
        ensure(self.by_id.insert(def.id, type_index).is_none(), || {
            format!("another type has id {}", def.id.0)
        })?;

        let mut walk =
            Walk { size, drafts: Vec::new(), ids: FxHashSet::default(), is_located: false };
        let root = walk.open_unit(def.unit)?;
        let above =
            Above { draft: root, depth: 0, modes: Modes::DEFAULT, audience: Audience::Everyone };
        def.nodes.iter().try_for_each(|node| {
            walk.visit(node, above).map_err(|error| error.within(&node.name))
        })?;
        if walk.drafts[0].is_large() {
            // The leading lane changes as the object moves, and each change would restart a transfer.
            walk.drafts.insert(0, Draft::default());
        }
        at_most("units", walk.drafts.len(), MAX_UNITS_PER_TYPE)?;
        walk.drafts.iter_mut().try_for_each(|draft| draft.inline_collections(walk.size))?;

        let first_table = self.tables.len() as u16;
        let ids = walk.drafts.iter().flat_map(|draft| &draft.nodes).map(|node| node.id);
        // A heap sorts with a tenth of the code, which a browser downloads.
        let ids = BinaryHeap::from_iter(ids).into_sorted_vec();
        for (index, draft) in (0..).zip(walk.drafts) {
            self.add_unit(draft, type_index, index, &ids)?;
        }
        let units = &self.tables[usize::from(first_table)..];
        let nodes = || units.iter().flat_map(|unit| &unit.nodes);
        let place = |node: &NodeLayout| NodePlace { id: node.id, table: node.table, bit: node.bit };
        let mut places: Vec<_> = nodes().map(place).collect();
        nodes().for_each(|node| places[usize::from(node.index)] = place(node));
        self.has_inputs |= def.calls.iter().any(|call| call.caller == Caller::Input);
        self.has_rewinds |= nodes().any(|node| node.is_rewound);
        self.types.push(TypeLayout {
            id: def.id,
            tables: first_table..self.tables.len() as u16,
            nodes: places,
            calls: lay_out_calls(&def.calls, size)?,
            locator: nodes().find(|node| node.locates).map(place),
            importance: def.importance,
            resources: def.resources,
            has_references: nodes().any(NodeLayout::has_references),
            is_writable: units.iter().any(|unit| unit.def.client_writable),
        });
        Ok(())
    }

    fn add_unit(
        &mut self,
        draft: Draft,
        type_index: u16,
        index: u8,
        ids: &[NodeId],
    ) -> Result<(), SchemaError> {
        let is_large = draft.is_large();
        at_most("bytes in a unit", draft.bytes(CollectionLayout::max_bytes), MAX_LARGE_UNIT_BYTES)?;
        ensure(!(is_large && draft.def.client_writable), || {
            format!(
                "a client-writable unit holds at most {MAX_SMALL_UNIT_BYTES} bytes and no long field: split the rest off"
            )
        })?;
        let Draft { def, nodes, mut steps } = draft;
        let (mut nodes, fixed): (Vec<_>, Vec<_>) =
            nodes.into_iter().partition(|node| node.modes.contains(Modes::UPDATE));
        nodes.extend(fixed);
        for step in &mut steps {
            let inside = nodes.iter().enumerate().filter(|(_, node)| step.nodes & node.mask() != 0);
            step.nodes = inside.fold(0, |mask, (bit, _)| mask | 1 << bit);
        }
        let (mut specs, mut defaults, mut cells) = (Vec::<super::WordSpec>::new(), Vec::new(), 0);
        for (bit, node) in (0..).zip(&mut nodes) {
            ensure(!(is_large && node.smoothing.is_some()), || {
                format!(
                    "the smooth node `{}` shares a unit with large ones: give either a unit of its own (a small unit has at most {MAX_SMALL_UNIT_BYTES} bytes, with `same_unit` collections at `max_len`)",
                    node.name
                )
            })?;
            ensure(!(is_large && node.is_rewound), || {
                format!(
                    "the `rewind` node `{}` is in a large unit: give it one of its own",
                    node.name
                )
            })?;
            (node.table, node.bit, node.start) = (self.tables.len() as u16, bit, specs.len());
            node.index = ids.partition_point(|&id| id < node.id) as u16;
            node.ordinal = self.node_count as u32;
            self.node_count += 1;
            let first = node.start;
            let mask_of = |len| {
                (first..first + len).fold(0, |mask, at| mask | 1u128.unbounded_shl(at as u32))
            };
            node.word_mask = mask_of(node.len);
            node.value_mask = mask_of(node.smoothing.map_or(node.len, |smoothing| smoothing.clock));
            specs.extend(&node.set.specs);
            defaults.extend(&node.set.defaults);
            node.cell =
                (node.collection.is_some() || node.set.long_bytes.is_some()).then_some(cells);
            cells += usize::from(node.cell.is_some());
        }
        let updated_nodes = nodes.partition_point(|node| node.modes.contains(Modes::UPDATE));
        let carried = |mode| {
            std::array::from_fn(|audience_bits| {
                let gets = |node: &&NodeLayout| {
                    node.modes.contains(mode)
                        && AudienceBits(audience_bits as u8).gets(node.audience)
                };
                nodes.iter().filter(gets).fold(0, |mask, node| mask | node.mask())
            })
        };
        let history = if is_large { Vec::new() } else { history_of(&nodes[..updated_nodes]) };
        let small_specs = if is_large { &[][..] } else { &specs[..] };
        let maxima = small_specs
            .chunks(4)
            .map(|specs| std::array::from_fn(|at| specs.get(at).map_or(u32::MAX, |spec| spec.max)));
        let predicted =
            nodes.iter().filter(|node| node.kinematics.is_some() || node.smoothing.is_some());
        let word_base = self.word_count;
        self.word_count += specs.len();
        self.tables.push(UnitLayout {
            table: self.tables.len() as u16,
            type_index,
            index,
            def,
            maxima: maxima.collect(),
            predicted_nodes: predicted.fold(0, |mask, node| mask | node.mask()),
            updated_nodes,
            updated_words: nodes.get(updated_nodes).map_or(specs.len(), |node| node.start),
            history_halves: history.iter().map(|word| 1 + usize::from(word.is_wide)).sum(),
            history,
            word_base,
            cells,
            created: carried(Modes::CREATE),
            updated: carried(Modes::UPDATE),
            is_restricted: nodes.iter().any(|node| node.audience != Audience::Everyone),
            is_gated: nodes[..updated_nodes].iter().any(|node| node.is_gated),
            is_large,
            smooth_nodes: (nodes.iter().filter(|node| node.smoothing.is_some()))
                .fold(0, |mask, node| mask | node.mask()),
            rewound_nodes: (nodes.iter().filter(|node| node.is_rewound))
                .fold(0, |mask, node| mask | node.mask()),
            walks: carried(Modes::UPDATE).map(|carried| walk_of(&steps, carried)),
            guards: steps.len(),
            nodes,
            specs,
            defaults,
        });
        Ok(())
    }
}

fn history_of(nodes: &[NodeLayout]) -> Vec<WordHistory> {
    let (mut history, mut half) = (Vec::new(), 0);
    for node in nodes {
        for (at, spec) in node.set.specs.iter().enumerate() {
            let axis = node.kinematics.as_ref().and_then(|motion| {
                let axis = at.checked_sub(motion.position)?;
                (*motion.steps_ratio.get(axis)? != 0.0).then_some(axis as u8)
            });
            let prediction = match (axis, node.smoothing) {
                (Some(axis), _) => Prediction::Drift { axis },
                (_, Some(smoothing)) if smoothing.clock == at => Prediction::Clock,
                _ => Prediction::Base,
            };
            let is_wide = spec.max > u16::MAX.into();
            history.push(WordHistory { half, is_wide, prediction });
            half += 1 + u32::from(is_wide);
        }
    }
    history
}

/// The steps that have some of the `carried` nodes.
fn walk_of(steps: &[Step], carried: NodeMask) -> Vec<Step> {
    let is_kept = |step: &&Step| step.nodes & carried != 0;
    let kept = steps.iter().enumerate().filter(|(_, step)| is_kept(step));
    kept.map(|(at, step)| Step {
        nodes: step.nodes & carried,
        parent: (steps[..at].iter().rfind(|above| above.nodes & step.nodes != 0))
            .map_or(0, |above| above.nodes & carried),
        below: steps[at + 1..][..step.below.into()].iter().filter(is_kept).count() as u16,
    })
    .collect()
}

impl Draft {
    fn bytes(&self, of_collection: fn(&CollectionLayout) -> usize) -> usize {
        let bytes = |node: &NodeLayout| {
            node.collection.as_deref().map_or(node.set.max_bytes(), of_collection)
        };
        self.nodes.iter().map(bytes).fold(0, usize::saturating_add)
    }

    fn is_large(&self) -> bool {
        let is_outside = |node: &NodeLayout| {
            node.set.long_bytes.is_some()
                || node.collection.as_ref().is_some_and(|collection| !collection.shares_unit)
        };
        self.bytes(CollectionLayout::inline_bytes) > MAX_SMALL_UNIT_BYTES
            || self.nodes.iter().any(is_outside)
    }

    /// Gives words to the collections of a small unit.
    fn inline_collections(&mut self, size: &mut SchemaSize) -> Result<(), SchemaError> {
        let is_small = !self.is_large();
        for node in self.nodes.iter_mut().filter(|_| is_small) {
            if let Some(collection) = &node.collection {
                node.set = FieldSet::inline(collection);
                (node.len, node.is_gated) = (node.set.specs.len(), true);
                size.add_fields(&node.set)?;
            }
        }
        Ok(())
    }
}

impl Walk<'_> {
    fn open_unit(&mut self, def: UnitDef) -> Result<usize, SchemaError> {
        ensure(def.level <= MAX_UPDATE_LEVEL, || {
            format!("the level is {}, but the slowest is {MAX_UPDATE_LEVEL}", def.level)
        })?;
        self.drafts.push(Draft { def, ..Draft::default() });
        at_most("units", self.drafts.len(), MAX_UNITS_PER_TYPE).map(|()| self.drafts.len() - 1)
    }

    fn visit(&mut self, def: &NodeDef, above: Above) -> Result<(), SchemaError> {
        check_name(&def.name).map_err(SchemaError::new)?;
        self.size.add_parts(1)?;
        ensure(self.ids.insert(def.id), || {
            let advice = if def.declared_by.is_some() { SHIFT_ADVICE } else { "" };
            format!("another node of this type has id {}{advice}", def.id.0)
        })?;
        let inherits_audience = def.audience == Audience::Everyone;
        ensure(
            inherits_audience || [Audience::Everyone, def.audience].contains(&above.audience),
            || "its audience differs from its parent's: move it out of the parent".into(),
        )?;
        let is_collection = matches!(def.content, Content::List { .. } | Content::Map { .. });
        let here = Above {
            draft: match def.unit.or((is_collection && !def.same_unit).then(UnitDef::default)) {
                Some(unit) => self.open_unit(unit)?,
                None => above.draft,
            },
            depth: above.depth + 1,
            modes: if def.modes == Modes::DEFAULT { above.modes } else { def.modes },
            audience: if inherits_audience { above.audience } else { def.audience },
        };
        check_flags(def)?;
        match def.content {
            Content::Parent(ref children) => self.visit_parent(children, here),
            Content::Data(ref fields) => self.add_leaf(def, fields, here),
            Content::List { .. } | Content::Map { .. } => self.add_leaf(def, &[], here),
        }
    }

    fn visit_parent(&mut self, children: &[NodeDef], here: Above) -> Result<(), SchemaError> {
        at_most("levels of parents", here.depth, MAX_TREE_DEPTH)?;
        let first = self.drafts[here.draft].steps.len();
        children.iter().try_for_each(|child| {
            self.visit(child, here).map_err(|error| error.within(&child.name))
        })?;
        let steps = &mut self.drafts[here.draft].steps;
        let nodes = steps[first..].iter().fold(0, |mask, step| mask | step.nodes);
        // A guard over a single child would only repeat the child's.
        if steps.get(first).is_some_and(|child| child.nodes != nodes) {
            steps.insert(first, Step { nodes, parent: 0, below: (steps.len() - first) as u16 });
        }
        Ok(())
    }

    fn add_leaf(
        &mut self,
        def: &NodeDef,
        fields: &[FieldDef],
        here: Above,
    ) -> Result<(), SchemaError> {
        let (draft, modes) = (&mut self.drafts[here.draft], here.modes);
        at_most("data nodes in one unit", draft.nodes.len() + 1, MAX_NODES_PER_UNIT)?;
        check_modes(modes, draft.def)?;
        let mut set =
            if def.removable { FieldSet::removable(fields) } else { FieldSet::new(fields) }?;
        let collection = CollectionLayout::new(def)?.map(Box::new);
        check_no_one_off(collection.as_ref().map_or(fields, |own| &own.element.defs))?;
        ensure(!def.rewind || modes.contains(Modes::CREATE), || {
            "no player sees a migrate-only node: remove `rewind`".into()
        })?;
        if let Some(collection) = &collection {
            ensure(!draft.def.client_writable, || {
                "only the server edits a collection: keep it out of a client-writable unit".into()
            })?;
            self.size.add_fields(&collection.element)?;
            def.key.iter().try_for_each(|_| self.size.add_fields(&collection.key))?;
        }
        ensure(!def.removable || fields.iter().all(|field| field.role.is_none()), || {
            "a position or a velocity must always be present: move it out of the removable node"
                .into()
        })?;
        let find = |wanted: &dyn Fn(&FieldDef) -> bool| {
            fields.iter().position(wanted).filter(|_| !def.removable)
        };
        let position = find(&|field| field.role == Some(Role::Position));
        let velocity = find(&|field| field.role == Some(Role::Velocity));
        let rotation = find(&|field| {
            matches!(field.kind, FieldKind::Rotation { .. })
                && !field.optional
                && field.when.is_none()
        });
        let is_blended =
            position.or(velocity).or(rotation).is_some() && modes.contains(Modes::UPDATE);
        ensure(is_blended || !def.smooth, || {
            "a smooth node is updated, and has a position, a velocity or a rotation".into()
        })?;
        let is_smooth = def.smooth || is_blended && (draft.def.client_writable || def.rewind);
        let counter = def.every_write.then(|| set.push_hidden(u16::MAX.into()) as usize);
        let smoothing = is_smooth.then(|| Smoothing {
            clock: set.push_hidden(u32::MAX) as usize,
            cut: set.push_hidden(Smoothing::MAX_CUT) as usize,
        });
        self.size.add_fields(&set)?;
        let locates = position.is_some() && !std::mem::replace(&mut self.is_located, true);
        let bit = draft.nodes.len() as u8;
        draft.steps.push(Step { nodes: 1 << bit, parent: 0, below: 0 });
        draft.nodes.push(NodeLayout {
            id: def.id,
            declared_by: def.declared_by,
            index: 0,
            ordinal: 0,
            table: 0,
            bit,
            start: 0,
            word_mask: 0,
            value_mask: 0,
            len: set.specs.len(),
            is_gated: set.is_gated(),
            collection,
            cell: None,
            modes,
            audience: here.audience,
            counter,
            smoothing,
            kinematics: position
                .zip(velocity)
                .and_then(|(position, velocity)| kinematics(&set, position, velocity)),
            position,
            velocity,
            rotation,
            locates,
            is_rewound: def.rewind,
            name: def.name.clone(),
            set,
        });
        Ok(())
    }
}

/// Some settings are for one sort of node.
fn check_flags(def: &NodeDef) -> Result<(), SchemaError> {
    let is_map = matches!(def.content, Content::Map { .. });
    let is_collection = is_map || matches!(def.content, Content::List { .. });
    let is_data = matches!(def.content, Content::Data(_));
    let cause = if !is_data && (def.smooth || def.every_write) {
        "only a data node can be `smooth` or `every_write`"
    } else if !is_data && def.rewind {
        "only a data node can be `rewind`"
    } else if def.removable && (!is_data || def.smooth) {
        "only a data node that is not `smooth` can be `removable`"
    } else if def.same_unit && (!is_collection || def.unit.is_some()) {
        "`same_unit` is for a collection that has no `unit` or `level`"
    } else if def.key.is_some() && !is_map {
        "only a map or a set has a `key`"
    } else {
        return Ok(());
    };
    Err(SchemaError::new(cause))
}

fn check_no_one_off(fields: &[FieldDef]) -> Result<(), SchemaError> {
    fields.iter().find(|field| field.one_off).map_or(Ok(()), |field| {
        Err(SchemaError::new("only the field of an input can be `one_off`").within(&field.name))
    })
}

fn check_modes(modes: Modes, unit: UnitDef) -> Result<(), SchemaError> {
    if modes.contains(Modes::MIGRATE) {
        ensure(modes == Modes::MIGRATE, || "a migrate-only node has no other mode".into())?;
        return ensure(unit.client_writable, || {
            "a migrate-only node must be in a client-writable unit".into()
        });
    }
    ensure(modes.contains(Modes::CREATE), || {
        "every node but a migrate-only one needs the create mode".into()
    })?;
    ensure(modes.contains(Modes::UPDATE) || !modes.contains(Modes::CRITICAL), || {
        "an init-only node cannot be critical".into()
    })
}

/// `None` unless both are quantized into one word for each axis.
fn kinematics(set: &FieldSet, position: usize, velocity: usize) -> Option<Kinematics> {
    let (position, velocity) = (&set.fields[position], &set.fields[velocity]);
    let (Codec::Reals { axes: places, .. }, Codec::Reals { axes: speeds, .. }) =
        (&position.codec, &velocity.codec)
    else {
        return None;
    };
    let mut kinematics = Kinematics {
        position: position.start as usize,
        velocity: velocity.start as usize,

        velocity_low: [0; 4],
        steps_ratio: [0.0; 4],
    };
    for (axis, pair) in places.iter().zip(speeds).enumerate() {
        let (&Axis::Steps { step: metres, .. }, &Axis::Steps { low, step: speed, .. }) = pair
        else {
            return None;
        };
        (kinematics.velocity_low[axis], kinematics.steps_ratio[axis]) =
            (low as i32, speed / metres);
    }
    places.iter().chain(speeds).all(|axis| axis.span() <= u32::MAX.into()).then_some(kinematics)
}

fn lay_out_calls(defs: &[CallDef], size: &mut SchemaSize) -> Result<Vec<CallLayout>, SchemaError> {
    at_most("calls", defs.len(), MAX_CALLS_PER_TYPE)?;
    let mut ids = FxHashSet::default();
    let mut lay_out = |def: &CallDef| {
        check_name(&def.name).map_err(SchemaError::new)?;
        ensure(ids.insert(def.id), || format!("another call of this type has id {}", def.id))?;
        let set = FieldSet::new(&def.args)?;
        at_most("bytes of arguments", set.max_bytes(), MAX_UNRELIABLE_BYTES)?;
        match def.caller {
            Caller::Input => at_most("bytes in an input", set.max_bytes(), MAX_INPUT_BYTES)?,
            _ => check_no_one_off(&def.args)?,
        }
        size.add_parts(1)?;
        size.add_fields(&set)?;
        let CallDef { id, caller, reliable, declared_by, .. } = *def;
        Ok(CallLayout { id, declared_by, caller, reliable, set, name: def.name.clone() })
    };
    defs.iter()
        .map(|def| lay_out(def).map_err(|error: SchemaError| error.within(&def.name)))
        .collect()
}
