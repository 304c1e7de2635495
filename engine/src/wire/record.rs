//! The state of one unit: guard bits down its tree, then the words of each node that changed.

use super::codebook::Codes;
use crate::bits::{BitReader, BitWriter, MAX_STEP_BITS, Malformed, golomb_code, unzigzag, zigzag};
use crate::ids::fingerprint;
use crate::limits::MAX_SMALL_UNIT_BYTES;
use crate::schema::{NodeLayout, NodeMask, Standing, UnitLayout, WordSpec};

/// Room for the words of any small unit.
pub(crate) type Scratch = [u32; MAX_SMALL_UNIT_BYTES / 4];

/// Calls `visit` for each step of the tree that needs a guard, with the step's nodes among
/// `carried` and its data node if it is one. `visit` says whether to go below.
#[inline(always)]
fn walk(
    unit: &UnitLayout,
    carried: NodeMask,
    mut visit: impl FnMut(NodeMask, Option<&NodeLayout>) -> bool,
) {
    let mut at = 0;
    while let Some(step) = unit.steps.get(at) {
        let nodes = step.nodes & carried;
        let node = || (step.below == 0).then(|| &unit.nodes[nodes.trailing_zeros() as usize]);
        at += if nodes != 0 && visit(nodes, node()) { 1 } else { 1 + usize::from(step.below) };
    }
}

/// Writes the guards of an update and lets `put_node` write each node that is in it. `count` learns
/// the bits of each.
#[inline(always)]
fn put_tree(
    out: &mut BitWriter,
    unit: &UnitLayout,
    (standing, changed): (Standing, NodeMask),
    mut count: impl FnMut(&NodeLayout, usize),
    mut put_node: impl FnMut(&mut BitWriter, &NodeLayout),
) {
    if unit.is_restricted {
        out.put(standing.0.into(), Standing::BITS);
    }
    let carried = unit.updated[usize::from(standing.0)];
    // The only node of a unit needs no guard.
    let is_guarded = !carried.is_power_of_two();
    walk(unit, carried, |nodes, node| {
        let is_in = nodes & changed != 0 || !is_guarded;
        out.put((is_in & is_guarded).into(), is_guarded.into());
        if let (true, Some(node)) = (is_in, node) {
            let start = out.bit_len();
            put_node(out, node);
            count(node, out.bit_len() - start);
        }
        is_in
    });
}

/// The counterpart of [`put_tree`]. `take_node` says whether the node's words are in range.
#[inline(always)]
fn take_tree(
    input: &mut BitReader,
    unit: &UnitLayout,
    mut take_node: impl FnMut(&mut BitReader, &NodeLayout) -> bool,
) -> Result<(Standing, NodeMask), Malformed> {
    let standing = Standing(if unit.is_restricted { input.take(Standing::BITS) as u8 } else { 0 });
    let carried = unit.updated[usize::from(standing.0)];
    let (mut present, mut is_valid) = (0, true);
    walk(unit, carried, |nodes, node| {
        let is_in = carried.is_power_of_two() || input.take_bit();
        if let (true, Some(node)) = (is_in, node) {
            is_valid &= take_node(input, node);
            present |= nodes;
        }
        is_in
    });
    input.check()?;
    if is_valid { Ok((standing, present)) } else { Err(Malformed) }
}

/// Gathers short codes in a register, so that the writer's memory is touched once for several.
struct Gather<'a> {
    out: &'a mut BitWriter,
    bits: u64,
    count: u32,
}

impl<'a> Gather<'a> {
    #[inline(always)]
    fn run(out: &'a mut BitWriter, write: impl FnOnce(&mut Self)) {
        let mut gather = Self { out, bits: 0, count: 0 };
        write(&mut gather);
        gather.out.put(gather.bits, gather.count);
    }

    #[inline(always)]
    fn put(&mut self, (code, length): (u64, u32)) {
        if self.count + length > MAX_STEP_BITS {
            self.out.put(self.bits, self.count);
            (self.bits, self.count) = (0, 0);
        }
        self.bits |= code << self.count;
        self.count += length;
    }
}

#[inline]
pub(super) fn put_words(out: &mut BitWriter, specs: &[WordSpec], words: &[u32]) {
    Gather::run(out, |out| {
        for (at, (spec, &word)) in specs.iter().zip(words).enumerate() {
            if spec.is_present(&words[..at]) {
                out.put((word.into(), spec.bits.into()));
            }
        }
    });
}

/// False if a word is out of its range.
#[inline]
pub(super) fn take_words(input: &mut BitReader, specs: &[WordSpec], words: &mut [u32]) -> bool {
    let mut is_valid = true;
    for (at, spec) in specs[..words.len()].iter().enumerate() {
        words[at] =
            if spec.is_present(&words[..at]) { input.take(spec.bits.into()) as u32 } else { 0 };
        is_valid &= words[at] <= spec.max;
    }
    is_valid
}

/// Writes the `changed` nodes in full.
pub(crate) fn put_absolute(
    out: &mut BitWriter,
    unit: &UnitLayout,
    standing_and_changed: (Standing, NodeMask),
    words: &[u32],
    count: impl FnMut(&NodeLayout, usize),
) {
    put_tree(out, unit, standing_and_changed, count, |out, node| {
        put_words(out, &node.set.specs, &words[node.words()])
    });
}

/// Overwrites the nodes that the record has, and returns them.
pub(crate) fn take_absolute(
    input: &mut BitReader,
    unit: &UnitLayout,
    words: &mut [u32],
) -> Result<(Standing, NodeMask), Malformed> {
    take_tree(input, unit, |input, node| {
        take_words(input, &node.set.specs, &mut words[node.words()])
    })
}

/// What is left of a node's change after prediction, as wrapping differences.
#[inline(always)]
pub(crate) fn residuals<'a>(
    node: &NodeLayout,
    codes: &Codes,
    old: &[u32],
    new: &[u32],
    scratch: &'a mut Scratch,
) -> &'a [u32] {
    let (old, new, residuals) = (&old[node.words()], &new[node.words()], &mut scratch[..node.len]);
    for ((residual, &old), &new) in residuals.iter_mut().zip(old).zip(new) {
        *residual = new.wrapping_sub(old);
    }
    if let Some(motion) = &node.kinematics {
        for (axis, &low) in motion.velocity_low.iter().enumerate().take(motion.axes) {
            let speed = |words: &[u32]| i64::from(words[motion.velocity + axis]) + low;
            let residual = &mut residuals[motion.position + axis];
            *residual =
                residual.wrapping_sub(codes.drift(node.ordinal, axis, speed(old), speed(new)));
        }
    }
    if let Some(smoothing) = node.smoothing {
        residuals[smoothing.clock] = new[smoothing.clock].wrapping_sub(codes.millis);
    }
    residuals
}

/// Writes the `changed` nodes of `new` as their difference from `old`.
#[inline(always)]
pub(crate) fn put_delta(
    out: &mut BitWriter,
    unit: &UnitLayout,
    standing_and_changed: (Standing, NodeMask),
    (old, new): (&[u32], &[u32]),
    (codes, scratch): (&Codes, &mut Scratch),
    count: impl FnMut(&NodeLayout, usize),
) {
    put_tree(out, unit, standing_and_changed, count, |out, node| {
        let shifts = &codes.shifts[unit.word_base + node.start..][..node.len];
        let coded = residuals(node, codes, old, new, scratch).iter().zip(shifts);
        let coded = coded.map(|(&residual, &shift)| golomb_code(zigzag(residual), shift.into()));
        Gather::run(out, |out| {
            if node.is_gated {
                let is_present =
                    |at: usize| node.set.specs[at].is_present(&new[node.start..][..at]);
                coded
                    .enumerate()
                    .filter(|&(at, _)| is_present(at))
                    .for_each(|(_, code)| out.put(code));
            } else {
                coded.for_each(|code| out.put(code));
            }
        });
    });
}

/// Turns the base state in `words` into the new one, and returns the nodes that the record has.
#[inline]
pub(crate) fn take_delta(
    input: &mut BitReader,
    unit: &UnitLayout,
    codes: &Codes,
    words: &mut [u32],
) -> Result<(Standing, NodeMask), Malformed> {
    take_tree(input, unit, |input, node| {
        let (words, specs) = (&mut words[node.words()], &node.set.specs[..node.len]);
        let shifts = &codes.shifts[unit.word_base + node.start..][..node.len];
        let mut old_speeds = [0; 4];
        if let Some(motion) = &node.kinematics {
            old_speeds
                .iter_mut()
                .zip(&words[motion.velocity..][..motion.axes])
                .for_each(|(old, &word)| *old = word);
        }
        if let Some(smoothing) = node.smoothing {
            words[smoothing.clock] = codes.millis;
        }
        for (at, &shift) in shifts.iter().enumerate() {
            let is_present = !node.is_gated || specs[at].is_present(&words[..at]);
            words[at] = if is_present {
                words[at].wrapping_add(unzigzag(input.take_golomb(shift.into())))
            } else {
                0
            };
        }
        if let Some(motion) = &node.kinematics {
            for (axis, &low) in motion.velocity_low.iter().enumerate().take(motion.axes) {
                let (old, new) = (
                    i64::from(old_speeds[axis]) + low,
                    i64::from(words[motion.velocity + axis]) + low,
                );
                let position = &mut words[motion.position + axis];
                *position = position.wrapping_add(codes.drift(node.ordinal, axis, old, new));
            }
        }
        words.iter().zip(specs).fold(true, |is_valid, (&word, spec)| is_valid & (word <= spec.max))
    })
}

/// A hash of a node's words, its long field and its elements.
pub(crate) fn node_checksum<'a>(
    words: &'a [u32],
    long: &[u8],
    elements: impl Iterator<Item = (u64, &'a [u32])>,
) -> u32 {
    let long =
        long.chunks(7).map(|chunk| chunk.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)));
    let elements = [(0, words)].into_iter().chain(elements);
    fingerprint(long.chain(
        elements.flat_map(|(key, words)| words.iter().map(|&word| word.into()).chain([key])),
    )) as u32
}
