//! Change events, with their old values and ticks.

use syncgrove::ClientEvent;

use crate::game::*;

#[test]
fn each_change_names_the_value_before_it_and_the_tick_of_its_state() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let object = tank(&mut rig, options());
        rig.until(|rig| rig.has(0, object));
        rig.forget_events();
        // The health of each tick is that tick.
        for _ in 0..60 {
            rig.server
                .set(object, Tank::HEALTH, rig.server.current_tick().0 as u32 + 1000)
                .unwrap();
            rig.step();
        }
        let last = rig.server.get(object, Tank::HEALTH).unwrap();
        rig.settle();
        let (seat, mut shown) = (&rig.seats[0], 100);
        for event in &seat.events {
            let ClientEvent::Changed(change) = event else { panic!("{event:?}") };
            assert_eq!(seat.client.old_value(change, Tank::HEALTH), Some(shown), "seed {seed}");
            assert_eq!(seat.client.old_value(change, Tank::SCORE), None);
            shown = last.min(change.tick.0 as u32 + 1000);
        }
        assert_eq!(shown, last);
    }
}

#[test]
fn the_changes_of_one_state_come_in_the_order_of_the_schema() {
    let mut rig = rig(good_link(), 1, 1);
    let object = tank(&mut rig, options());
    rig.run(3);
    rig.forget_events();
    rig.server.set(object, Tank::MOTTO, "later".into()).unwrap();
    rig.server.set(object, Tank::HEALTH, 1).unwrap();
    rig.step();
    let [ClientEvent::Changed(first), ClientEvent::Changed(second)] = &rig.seats[0].events[..]
    else {
        panic!("{:?}", rig.seats[0].events)
    };
    assert_eq!([first.node, second.node], [Tank::HEALTH.id(), Tank::MOTTO.id()]);
    assert_eq!(rig.seats[0].client.old_value(second, Tank::MOTTO), Some(String::new()));
}

#[test]
fn an_equal_write_is_an_event_only_where_the_schema_asks_and_then_once() {
    let mut rig = rig(bad_link(), 1, 1);
    let object = tank(&mut rig, options());
    rig.settle();
    rig.forget_events();
    for _ in 0..8 {
        rig.server.set(object, Tank::HEALTH, 100).unwrap();
        rig.server.set(object, Tank::HORN, 0).unwrap();
        rig.run(3 * SECOND);
    }
    let is_horn = |event: &ClientEvent| matches!(event, ClientEvent::Changed(change) if change.node == Tank::HORN.id());
    assert!(rig.seats[0].events.iter().all(is_horn));
    assert_eq!(rig.seats[0].events.len(), 8);
}
