//! Reading players' inputs, and the world as they saw it.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use syncgrove::{Error, Node, Tick, Time, WorldId};

use super::SgServer;
use crate::binding::batch::End;
use crate::binding::{SgBinding, Sort};
use crate::ids::{Number, SgMicros, SgObject, to_object};
use crate::memory::{array, fill, give, list};
use crate::status::{SgStatus, inspect};

/// What comes with an input.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct SgInput {
    /// The moment of the simulation that the player was looking at, for `sg_server_rewound`.
    seen: SgMicros,
    /// Nothing has arrived for this tick. The value is the last one without its one-off fields, or
    /// the default.
    is_guess: bool,
}

/// Reads an object's input for the tick that is being written, after that tick's last ingest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_input(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    value: *mut c_void,
    out: *mut SgInput,
    size: usize,
) -> SgStatus {
    inspect(server, |server| {
        let ((binding, object), mut info) =
            (server.target(binding, Sort::Input, object)?, SgInput::default());
        let read = || {
            let input = server.input(object, binding.input())?;
            info = SgInput { seen: input.seen.as_micros(), is_guess: input.is_guess };
            Some(input.value)
        };
        // SAFETY: the contract covers both structs.
        unsafe { binding.read_into(value, read).and_then(|()| fill(out, size, info)) }
    })
}

/// Reads the value that a `rewind` node had at `seen`, also if its object was despawned since.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_rewound(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    object: SgObject,
    seen: SgMicros,
    value: *mut c_void,
) -> SgStatus {
    inspect(server, |server| {
        let (binding, object) = (SgBinding::of(binding, Sort::Node)?, to_object(object));
        binding.check(object, server.rewound_type(object))?;
        let mut refusal = None::<Error>;
        let read = || {
            let value = server.rewound(object, binding.node(), Time::from_micros(seen));
            value.map_err(|error| refusal = Some(error)).ok()
        };
        // SAFETY: the contract covers the struct.
        let outcome = unsafe { binding.read_into(value, read) };
        refusal.map_or(outcome, |error| Err(error.into()))
    })
}

/// Lists the objects of the binding's type and of one world whose position in that node was within
/// `radius` metres of `centre`, which is three numbers, at `seen`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_server_rewound_near(
    server: Option<&SgServer>,
    binding: Option<&SgBinding>,
    seen: SgMicros,
    world: u32,
    centre: *const f64,
    radius: f64,
    out: *mut SgObject,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    inspect(server, |server| {
        // SAFETY: the contract covers the array.
        let centre = unsafe { array(centre, 3, "centre") }?;
        let (binding, centre) =
            (SgBinding::of(binding, Sort::Node)?, [0, 1, 2].map(|at| centre[at]));
        let (node, seen, mut near) = (<Node>::new(binding.id), Time::from_micros(seen), Vec::new());
        server.rewound_near(node, seen, WorldId(world), centre, radius, &mut near)?;
        near.retain(|&(object, _)| server.rewound_type(object) == Some(binding.object_type));
        // SAFETY: the contract covers the buffer.
        unsafe { list(out, capacity, count, near.iter().map(|(object, _)| object.number())) }
    })
}

/// Gives the simulation's time at a tick, counted from the last one at the tick rate.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_time_of(
    server: Option<&SgServer>,
    tick: u64,
    out: Option<&mut MaybeUninit<SgMicros>>,
) -> SgStatus {
    inspect(server, |server| give(out, || Ok(server.time_of(Tick(tick)).as_micros())))
}
