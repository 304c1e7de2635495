use syncgrove_bench::soak::{Situations, run_seed};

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
        "degraded object completed",
        "orderly hand-over between players",
        "placed object matched",
        "queue full",
        "run on threads",
        "spawn waited for resources",
        "stale id refused",
        "tick passed a multiple of 2^32",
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
