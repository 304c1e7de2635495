//! The same writes through `sg_server_set_many` and through `Server::write_each` with a derived
//! type. A batch is one call, so it does not matter that this caller is not compiled from C.

#![allow(unsafe_code, missing_docs)]

use std::ffi::CStr;
use std::mem::{MaybeUninit, offset_of};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use syncgrove::{Config, ObjectId, Schema, Server, SyncData, SyncTree, Threads};
use syncgrove_ffi::binding::members::{SgAs, SgMember};
use syncgrove_ffi::binding::{SgBinding, sg_bind_node};
use syncgrove_ffi::server::SgServer;
use syncgrove_ffi::server::values::sg_server_set_many;
use syncgrove_ffi::status::SgStatus::SG_OK;

#[derive(SyncData, Clone, Copy, Default)]
#[repr(C)]
struct Motion {
    #[sync(position, range = -4096..=4096, step = 0.01)]
    position: [f32; 3],
    #[sync(rotation)]
    rotation: [f32; 4],
    #[sync(velocity, range = -64..=64, step = 0.02)]
    velocity: [f32; 3],
}

#[derive(SyncTree, Default)]
struct Car {
    #[sync(id = 1)]
    motion: Motion,
}

#[repr(C)]
struct Entity {
    id: u64,
    motion: Motion,
}

/// A server, and two frames of writes that differ for every car.
fn world(cars: usize) -> (Server, [Vec<Entity>; 2]) {
    let mut config = Config::default();
    config.threads = Threads::Inline;
    let schema = Schema::builder().register::<Car>(1).build().unwrap();
    let mut server = Server::new(schema, config).unwrap();
    let ids: Vec<_> = (0..cars).map(|_| server.spawn(Car::default()).unwrap()).collect();
    let frame = |time: f32| {
        let entity = |(index, id): (usize, &ObjectId)| {
            let (sin, cos) = (index as f32 + time).sin_cos();
            let motion = Motion {
                position: [900.0 * cos, 900.0 * sin, 0.0],
                rotation: [0.0, 0.0, sin, cos],
                velocity: [-20.0 * sin, 20.0 * cos, 0.0],
            };
            Entity { id: id.to_bits().get(), motion }
        };
        ids.iter().enumerate().map(entity).collect()
    };
    (server, [0.0, 0.01].map(frame))
}

fn bind(schema: &Schema) -> Box<SgBinding> {
    let member = |field: &'static CStr, offset, floats: usize| SgMember {
        size: size_of::<SgMember>(),
        field: field.into(),
        offset,
        bytes: floats * size_of::<f32>(),
        c_type: SgAs::FLOAT,
        reserved: 0,
    };
    let members = [
        member(c"position", offset_of!(Entity, motion.position), 3),
        member(c"rotation", offset_of!(Entity, motion.rotation), 4),
        member(c"velocity", offset_of!(Entity, motion.velocity), 3),
    ];
    let (schema, mut binding) = (schema.clone().into(), MaybeUninit::uninit());
    // SAFETY: the array has that many members, and success sets the binding.
    unsafe {
        let out = Some(&mut binding);
        assert_eq!(sg_bind_node(Some(&schema), 1, 1, members.as_ptr(), members.len(), out), SG_OK);
        binding.assume_init()
    }
}

#[inline(never)]
fn write_from_rust(server: &mut Server, entities: &[Entity]) {
    let written = server.write_each(entities, |writer, entity| {
        writer.set(ObjectId::from_bits(entity.id.try_into().unwrap()), Car::MOTION, entity.motion)
    });
    written.unwrap();
}

#[inline(never)]
fn write_from_c(server: &mut SgServer, binding: &SgBinding, entities: &[Entity]) {
    let (first, stride, count) = (entities.as_ptr(), size_of::<Entity>(), entities.len());
    // SAFETY: each entity starts with its id, and is the struct that was bound.
    let status = unsafe {
        let (ids, values) = (first.cast(), first.cast());
        sg_server_set_many(Some(server), Some(binding), ids, stride, values, stride, count)
    };
    assert_eq!(status, SG_OK);
}

fn batched_writes(criterion: &mut Criterion) {
    for cars in [1_000, 100_000] {
        let mut group = criterion.benchmark_group(format!("write {cars} cars"));
        group.throughput(Throughput::Elements(2 * cars as u64));

        let (mut server, frames) = world(cars);
        group.bench_function("rust", |bencher| {
            bencher.iter(|| frames.iter().for_each(|frame| write_from_rust(&mut server, frame)));
        });

        let (server, frames) = world(cars);
        let (binding, mut server) = (bind(server.schema()), server.into());
        group.bench_function("c", |bencher| {
            bencher.iter(|| frames.iter().for_each(|own| write_from_c(&mut server, &binding, own)));
        });
    }
}

criterion_group!(benches, batched_writes);
criterion_main!(benches);
