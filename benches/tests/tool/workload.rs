//! Figures from different engines compare only while a seed means the same world.

// Other maths libraries round sines differently.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use syncgrove_bench::workload::{SCENARIOS, Scenario, World};

/// FNV-1a of the printed values, which show every bit of a float.
fn hash_of_run(scenario: Scenario) -> u64 {
    let mut world = World::new(scenario, 1);
    let mut text = format!("{scenario:?}");
    for _ in 0..20 {
        let frame = world.step();
        text += &format!("{:?}{:?}{:?}", frame.replaced, frame.moved, frame.status);
    }
    text += &format!("{:?}", world.objects());
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn a_seed_gives_the_same_worlds_as_ever() {
    let hashes = SCENARIOS.map(|full| {
        let [objects, players, moving] = [full.objects, full.players, full.moving].map(|n| n / 50);
        hash_of_run(Scenario { objects, players, moving, churn: full.churn / 10, ..full })
    });
    assert_eq!(
        hashes,
        [
            11186811120390051766,
            2474101358587365015,
            2102354924660978853,
            17745537765897995905,
            2978400800581674413,
            18058273271527843161
        ]
    );
}
