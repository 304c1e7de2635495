//! The first seeds, with debug assertions and overflow checks.

use syncgrove_soak::{Situations, run_seed};

#[test]
fn the_first_seeds_keep_the_contract_and_reach_the_rare_situations() {
    let mut situations = Situations::default();
    for seed in 0..300 {
        assert_eq!(run_seed(seed, &mut situations, None), Ok(()), "seed {seed}");
    }
    for situation in [
        "absolute update",
        "authority disconnected",
        "authority out of scope",
        "authority released",
        "authority timed out",
        "call outlived its object",
        "damaged replica repaired",
        "degraded object completed",
        "derived archetype defined",
        "derived type spawned",
        "element moved",
        "input guessed",
        "input in time",
        "list sorted",
        "link with a deep buffer",
        "link with a mobile trace",
        "link with a narrow uplink",
        "link with jitter in order",
        "moving world: cell crossed",
        "moving world: change of owner",
        "moving world: despawn behind a backlog",
        "moving world: every wait ended",
        "moving world: spawn of a growing parent",
        "moving world: synced",
        "node added",
        "node predicted",
        "node removed",
        "node rewound",
        "object attached",
        "object detached",
        "object moved to another parent",
        "orderly hand-over between players",
        "placed object matched",
        "predicted spawn confirmed",
        "predicted spawn refused",
        "prediction rolled back",
        "queue full",
        "reference broken",
        "reference resolved",
        "round trip stepped",
        "link whose delay wanders",
        "run on threads",
        "simulation with a time of its own",
        "spawn waited for resources",
        "stale id refused",
        "sync requested",
        "tick passed a multiple of 2^32",
        "tick rate of 128 Hz",
        "whole list set",
        "whole map set",
        "write overruled",
    ] {
        assert!(situations.0.get(situation) > Some(&0), "never reached: {situation}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let [first, second] = [(); 2].map(|()| {
        let mut trace = Vec::new();
        run_seed(1, &mut Situations::default(), Some(&mut trace)).unwrap();
        trace
    });
    assert!(first.len() > 100 && first == second);
}

/// In this seed a sub-object of a type that the client lacks arrives without its leading unit, while
/// a call waits on its despawned parent.
#[test]
fn a_parent_is_not_taken_as_shown_before_its_unknown_sub_object_has_named_it() {
    assert_eq!(run_seed(72_487, &mut Situations::default(), None), Ok(()));
}
