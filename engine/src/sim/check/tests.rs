//! Each test makes the record and the engine differ, as a fault in the engine would.

use std::time::Duration;

use super::*;
use crate::sim::{LinkConfig, Seat};
use crate::{Bandwidth, Client, ClientConfig, Config, Delivery, PlayerOptions, Schema, SyncTree};

#[derive(SyncTree, Clone, Default)]
#[sync(client_writable)]
#[sync(call(id = 1, name = HONK), call(id = 2, name = BLINK))]
#[sync(call(id = 3, name = PUSH, from = any_player), input(id = 4, name = REINS, args = u8))]
struct Cart {
    #[sync(id = 1)]
    load: u8,
    #[sync(id = 2, owner_only)]
    secret: u8,
}

/// One player who has one cart.
struct Scene {
    rig: Rig,
    checker: Checker,
    player: PlayerId,
    cart: ObjectId,
}

impl Scene {
    fn new() -> Self {
        let schema = Schema::builder().register::<Cart>(1).build().unwrap();
        let mut rig = Rig::new(schema, Config::default(), 1).unwrap();
        let mut checker = Checker::new(&rig);
        rig.join(LinkConfig::default()).unwrap();
        let cart = rig.server.spawn(Cart::default()).unwrap();
        checker.spawned(cart, &Cart::default(), SpawnOptions::default());
        checker.settle(&mut rig, 100).unwrap();
        Self { player: rig.seats[0].player, rig, checker, cart }
    }

    fn granted() -> Self {
        let mut scene = Self::new();
        scene.rig.server.grant_authority(scene.cart, scene.player).unwrap();
        scene.checker.settle(&mut scene.rig, 100).unwrap();
        scene
    }

    fn client(&mut self) -> &mut Client {
        &mut self.rig.seats[0].client
    }

    fn call(&mut self, call: Call<()>) {
        self.rig.server.call(self.cart, call, (), Recipients::All).unwrap();
    }

    fn record_call(&mut self, call: Call<()>) {
        self.checker.called(&self.rig, self.cart, call, &(), Recipients::All);
    }

    #[track_caller]
    fn breaks(mut self, promise: Promise, words: &str) {
        let violation = self.checker.settle(&mut self.rig, 100).expect_err(words);
        assert!(violation.promise == promise && violation.detail.contains(words), "{violation}");
    }

    /// The cart's load changes in every step.
    fn keep_moving(&mut self, seconds: usize) -> Result<(), Violation> {
        (0..=u8::MAX).cycle().take(30 * seconds).try_for_each(|load| {
            self.rig.server.set(self.cart, Cart::LOAD, load).unwrap();
            self.checker.wrote(self.cart, Cart::LOAD, &load);
            self.checker.step(&mut self.rig)
        })
    }

    fn spawn(&mut self, options: SpawnOptions) -> ObjectId {
        let object = self.rig.server.spawn_with(Cart::default(), options).unwrap();
        self.checker.spawned(object, &Cart::default(), options);
        object
    }

    /// The fault passes until waits are bounded, and is then found within two seconds.
    #[track_caller]
    fn hangs(mut self, words: &str) {
        self.keep_moving(5).unwrap();
        self.checker.bound_waits();
        let Violation { promise, detail } = self.keep_moving(2).expect_err(words);
        assert!(promise == Promise::Progress && detail.contains(words), "{detail}");
    }
}

#[test]
fn a_write_that_never_arrives_breaks_convergence() {
    let mut scene = Scene::new();
    scene.checker.wrote(scene.cart, Cart::LOAD, &1);
    scene.breaks(Promise::Convergence, "`load`");
}

#[test]
fn an_object_that_stays_or_never_comes_breaks_convergence() {
    let mut scene = Scene::new();
    scene.checker.note(Action::SetRelevance(scene.cart, Relevance::Listed));
    scene.breaks(Promise::Convergence, "keeps");

    let mut scene = Scene::new();
    let options = SpawnOptions::default().relevance(Relevance::Listed);
    let unseen = scene.rig.server.spawn_with(Cart::default(), options).unwrap();
    scene.checker.spawned(unseen, &Cart::default(), SpawnOptions::default());
    scene.breaks(Promise::Convergence, "lacks");
}

#[test]
fn traffic_that_goes_on_breaks_silence() {
    let mut scene = Scene::new();
    let slow = Bandwidth { bytes_per_second: Some(5000), ..Bandwidth::default() };
    scene.rig.server.set_bandwidth(scene.player, slow).unwrap();
    scene.rig.server.send(scene.player, &[0; 100_000], Delivery::RELIABLE).unwrap();
    scene.breaks(Promise::Silence, "is sent");
}

#[test]
fn a_value_that_the_server_never_had_is_no_whole_state() {
    let mut scene = Scene::new();
    scene.rig.seats[0].corrupt(scene.cart, Cart::LOAD.id());
    scene.breaks(Promise::WholeStates, "it was");
}

#[test]
fn a_success_with_a_stale_id_or_a_despawn_without_cause_is_caught() {
    let mut scene = Scene::new();
    scene.checker.note(Action::Despawn(scene.cart));
    scene.checker.wrote(scene.cart, Cart::LOAD, &1);
    scene.breaks(Promise::NoResurrection, "does not exist");

    let mut scene = Scene::new();
    scene.rig.server.despawn(scene.cart).unwrap();
    scene.breaks(Promise::NoResurrection, "has been in its scope");
}

#[test]
fn a_spawn_without_its_resource_or_sub_object_breaks_the_order() {
    let mut scene = Scene::new();
    let early = scene.rig.server.spawn(Cart::default()).unwrap();
    scene.checker.spawned(early, &Cart::default(), SpawnOptions::default().level("map"));
    scene.breaks(Promise::SpawnOrder, "without the resource");

    let mut scene = Scene::new();
    let [parent, child] = [(); 2].map(|()| scene.rig.server.spawn(Cart::default()).unwrap());
    scene.checker.spawned(parent, &Cart::default(), SpawnOptions::default());
    scene.checker.spawned(child, &Cart::default(), SpawnOptions::default().parent(parent));
    scene.breaks(Promise::SpawnOrder, "before");
}

#[test]
fn a_call_that_is_repeated_skipped_or_lost_is_caught() {
    let mut scene = Scene::new();
    scene.record_call(Cart::HONK);
    (0..2).for_each(|_| scene.call(Cart::HONK));
    scene.breaks(Promise::CallsFollowState, "twice");

    let mut scene = Scene::new();
    [Cart::HONK, Cart::BLINK].into_iter().for_each(|call| scene.record_call(call));
    scene.call(Cart::BLINK);
    scene.breaks(Promise::CallsFollowState, "before Some");

    let mut scene = Scene::new();
    scene.record_call(Cart::HONK);
    scene.breaks(Promise::CallsFollowState, "never ran");
}

#[test]
fn a_call_ahead_of_its_state_or_behind_the_despawn_is_caught() {
    let mut scene = Scene::new();
    scene.checker.wrote(scene.cart, Cart::LOAD, &1);
    scene.record_call(Cart::HONK);
    scene.call(Cart::HONK);
    scene.breaks(Promise::CallsFollowState, "before its change");

    let mut scene = Scene::new();
    scene.record_call(Cart::HONK);
    scene.rig.server.despawn(scene.cart).unwrap();
    scene.checker.note(Action::Despawn(scene.cart));
    scene.breaks(Promise::CallsFollowState, "despawned");
}

#[test]
fn a_players_call_that_is_invented_or_lost_is_caught() {
    let (mut scene, mut other) = (Scene::new(), Scene::new());
    let cart = scene.cart;
    scene.client().call(cart, Cart::PUSH, ()).unwrap();
    scene.breaks(Promise::CallsFollowState, "unasked");
    other.checker.player_called(other.player, cart, Cart::PUSH, &());
    other.breaks(Promise::CallsFollowState, "the server never ran");
}

#[test]
fn a_write_that_the_authority_did_not_make_or_that_is_lost_is_caught() {
    let (mut scene, mut other) = (Scene::granted(), Scene::granted());
    let cart = scene.cart;
    scene.client().set(cart, Cart::LOAD, 1).unwrap();
    scene.breaks(Promise::OneWriter, "`load`");
    other.checker.player_wrote(other.player, cart, Cart::LOAD, &1);
    other.client().release_authority(cart).unwrap();
    other.breaks(Promise::OneWriter, "is lost");
}

#[test]
fn a_value_outside_the_scope_or_the_audience_is_a_leak() {
    let mut scene = Scene::new();
    scene.checker.note(Action::SetVisibility(scene.player, scene.cart, Visibility::Hidden));
    scene.rig.server.set(scene.cart, Cart::LOAD, 1).unwrap();
    scene.breaks(Promise::NothingLeaks, "out of scope");

    let mut scene = Scene::new();
    scene.rig.server.set_owner(scene.cart, Some(scene.player)).unwrap();
    scene.breaks(Promise::NothingLeaks, "`secret`");
}

#[test]
fn a_spawn_a_despawn_or_an_owner_that_never_comes_breaks_progress() {
    let mut scene = Scene::new();
    let unseen = scene.spawn(SpawnOptions::default().relevance(Relevance::Listed));
    scene.checker.note(Action::SetRelevance(unseen, Relevance::Always));
    scene.hangs("the spawn of");

    let [mut undead, mut unsold] = [(); 2].map(|()| Scene::new());
    let [ghost, lot] = [&mut undead, &mut unsold].map(|scene| {
        let object = scene.spawn(SpawnOptions::default());
        scene.keep_moving(1).unwrap();
        object
    });
    undead.checker.note(Action::Despawn(ghost));
    undead.hangs("the despawn of");
    unsold.checker.note(Action::SetOwner(lot, Some(unsold.player)));
    unsold.hangs("the change of owner of");
}

#[test]
fn a_wait_is_not_timed_through_an_outage_or_a_stall() {
    for is_stall in [false, true] {
        let mut scene = Scene::new();
        scene.checker.bound_waits();
        let seat = &mut scene.rig.seats[0];
        seat.is_stalled = is_stall;
        seat.down.set_config(LinkConfig::default().loss(f64::from(!is_stall))).unwrap();
        let (start, late) = (scene.rig.now, scene.spawn(SpawnOptions::default()));
        scene.keep_moving(4).unwrap();
        assert_eq!(scene.checker.oldest_wait(), Some(start));

        scene.rig.seats[0].is_stalled = false;
        scene.rig.seats[0].set_link(LinkConfig::default()).unwrap();
        scene.keep_moving(2).unwrap();
        assert!(scene.client().contains(late) && scene.checker.oldest_wait().is_none());
    }
}

#[test]
fn a_bound_allows_for_the_bytes_ahead_and_the_round_trip() {
    for (bytes_per_second, delay, carts) in [(Some(1000), 0, 2000), (None, 2500, 1)] {
        let mut scene = Scene::new();
        scene.checker.bound_waits();
        let bandwidth = Bandwidth { bytes_per_second, ..Bandwidth::default() };
        scene.rig.server.set_bandwidth(scene.player, bandwidth).unwrap();
        let link = LinkConfig::default().delay(Duration::from_millis(delay));
        scene.rig.seats[0].set_link(link).unwrap();
        (0..carts).for_each(|_| _ = scene.spawn(SpawnOptions::default()));
        scene.keep_moving(2).unwrap();
        assert!(scene.checker.oldest_wait().is_some());
    }
}

#[test]
fn a_synced_that_is_missing_early_or_unasked_is_caught() {
    let [mut moving, mut still, mut early, mut unasked] = [(); 4].map(|()| Scene::new());
    for scene in [&mut moving, &mut still, &mut early, &mut unasked] {
        scene.checker.note(Action::RequestSync(scene.player));
    }
    moving.checker.bound_waits();
    let Violation { promise, detail } = moving.keep_moving(4).unwrap_err();
    assert!(promise == Promise::Progress && detail.contains("`Synced`"), "{detail}");
    still.breaks(Promise::Convergence, "never got `Synced`");

    early.checker.bound_waits();
    early.checker.note(Action::Despawn(early.cart));
    early.rig.seats[0].set_link(LinkConfig::default().delay(Duration::from_millis(50))).unwrap();
    early.rig.server.request_sync(early.player).unwrap();
    early.breaks(Promise::SpawnOrder, "ahead of the despawn");

    for _ in 0..2 {
        unasked.rig.server.request_sync(unasked.player).unwrap();
        unasked.keep_moving(1).unwrap();
    }
    unasked.breaks(Promise::SpawnOrder, "nobody asked for");
}

#[test]
fn a_remove_that_an_earlier_link_lost_has_the_bound_of_that_link() {
    let mut scene = Scene::new();
    let slow = LinkConfig::default().delay(Duration::from_millis(500));
    let play = |scene: &mut Scene, link: LinkConfig, steps| {
        scene.rig.seats[0].set_link(link).unwrap();
        (0..steps).for_each(|_| scene.checker.step(&mut scene.rig).unwrap());
    };
    play(&mut scene, slow, 1);
    scene.keep_moving(5).unwrap();
    play(&mut scene, LinkConfig::default(), 30);
    scene.checker.bound_waits();
    let cart = scene.spawn(SpawnOptions::default());
    play(&mut scene, LinkConfig::default().delay(Duration::from_millis(100)), 1);
    scene.rig.server.despawn(cart).unwrap();
    scene.checker.note(Action::Despawn(cart));
    play(&mut scene, LinkConfig::default().loss(0.99), 1);

    // The create comes when the link is good, and the server still waits for the remove's ACK.
    play(&mut scene, LinkConfig::default(), 5);
    assert!(scene.client().contains(cart));
    play(&mut scene, LinkConfig::default(), 90);
    assert!(!scene.client().contains(cart));
}

#[test]
fn last_calls_may_wait_for_the_reports_that_a_short_uplink_has_queued() {
    let mut scene = Scene::new();
    let config = ClientConfig { bytes_per_second: 300, ..ClientConfig::default() };
    let (schema, link) = (scene.rig.server.schema().clone(), LinkConfig::default());
    let seat = scene.rig.join_with(schema, PlayerOptions::default(), config, link).unwrap();
    scene.keep_moving(1).unwrap();
    for Seat { player, client, .. } in &mut scene.rig.seats {
        client.resource_ready("wheel");
        scene.checker.note(Action::SetResource(*player, "wheel", true));
    }
    scene.checker.bound_waits();
    let carts = [(); 400].map(|()| scene.spawn(SpawnOptions::default().resources(&["wheel"])));
    scene.keep_moving(1).unwrap();

    let last = carts[399];
    scene.rig.server.call(last, Cart::HONK, (), Recipients::All).unwrap();
    scene.checker.called(&scene.rig, last, Cart::HONK, &(), Recipients::All);
    scene.rig.server.despawn(last).unwrap();
    scene.checker.note(Action::Despawn(last));
    scene.keep_moving(4).unwrap();
    assert!(scene.rig.seats[seat].client.contains(last));
    scene.keep_moving(20).unwrap();
    assert!(!scene.rig.seats[seat].client.contains(last));
}

#[test]
fn an_input_that_was_not_set_or_is_not_the_owners_is_found() {
    for (sent, is_owner_noted, words) in
        [(5, true, ""), (6, true, "never set"), (5, false, "owner")]
    {
        let mut scene = Scene::new();
        let Scene { rig, checker, player, cart } = &mut scene;
        rig.server.set_owner(*cart, Some(*player)).unwrap();
        checker.note(Action::SetOwner(*cart, Some(*player)));
        checker.settle(rig, 100).unwrap();
        checker.steered(*player, *cart, Cart::REINS, &5);
        rig.seats[0].client.set_input(*cart, Cart::REINS, sent).unwrap();
        let outcome = (0..30).try_for_each(|tick| {
            while let Some(step) = rig.seats[0].client.next_tick(rig.now) {
                checker.simulated(&rig.seats[0].client, step);
            }
            if tick == 20 && !is_owner_noted {
                checker.note(Action::SetOwner(*cart, None));
            }
            checker.step(rig)
        });
        match outcome {
            Ok(()) => assert_eq!(words, ""),
            Err(Violation { promise, detail }) => {
                assert!(
                    promise == Promise::OneInput && !words.is_empty() && detail.contains(words),
                    "{detail}"
                )
            }
        }
    }
}

#[test]
fn an_input_that_the_server_has_in_another_tick_than_the_client_is_found() {
    let mut scene = Scene::new();
    let Scene { rig, checker, player, cart } = &mut scene;
    rig.server.set_owner(*cart, Some(*player)).unwrap();
    checker.note(Action::SetOwner(*cart, Some(*player)));
    checker.settle(rig, 100).unwrap();
    let outcome = (1..30).try_for_each(|value| {
        checker.steered(*player, *cart, Cart::REINS, &value);
        rig.seats[0].client.set_input(*cart, Cart::REINS, value).unwrap();
        while let Some(step) = rig.seats[0].client.next_tick(rig.now) {
            checker.simulated(&rig.seats[0].client, Step { tick: step.tick.back(1), ..step });
        }
        checker.step(rig)
    });
    assert!(outcome.is_err_and(|violation| violation.detail.contains("was given")));
}
