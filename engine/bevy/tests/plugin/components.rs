use bevy_ecs::entity_disabling::Disabled;
use glam::{Quat, Vec3};
use syncgrove_bevy::StartError;

use crate::*;

#[derive(Component, SyncData, Clone, Debug, PartialEq)]
#[component(storage = "SparseSet")]
struct Stunned;

#[derive(Component, SyncData, Clone, Debug, PartialEq)]
#[component(immutable)]
struct Title(#[sync(max_len = 1000)] String);

fn app() -> App {
    let mut app = game();
    app.replicate::<Stunned>().replicate::<Title>();
    app
}

#[test]
fn an_entity_appears_changes_and_goes() {
    let (mut rig, _) = joined(app, Config::default(), &[lossy()]);
    let entity = spawn(&mut rig, 1, Health(9));
    rig.server.world_mut().spawn(Tag(2));
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [1]);
    assert_eq!(get(&mut rig.clients[0], 1), Some(Health(9)));
    assert_eq!(get::<Transform>(&mut rig.clients[0], 1), None);

    let transform = Transform::from_xyz(1.5, -70_000.0, 3.0).with_scale(Vec3::splat(0.3));
    edit(&mut rig, entity).insert((transform, Stunned, Title("a".repeat(900)))).remove::<Health>();
    settle(&mut rig);
    let client = &mut rig.clients[0];
    assert_eq!((get(client, 1), get(client, 1)), (Some(transform), Some(Stunned)));
    assert_eq!((get(client, 1), get::<Health>(client, 1)), (Some(Title("a".repeat(900))), None));

    edit(&mut rig, entity).insert(Title("b".into())).remove::<(Transform, Stunned)>();
    settle(&mut rig);
    let client = &mut rig.clients[0];
    assert_eq!((get::<Transform>(client, 1), get::<Stunned>(client, 1)), (None, None));
    assert_eq!(get(client, 1), Some(Title("b".into())));

    edit(&mut rig, entity).remove::<Replicated>();
    settle(&mut rig);
    assert_eq!(all::<Replica>(&mut rig.clients[0]), []);
}

#[test]
fn a_rotation_is_within_a_hundredth_of_a_degree() {
    let (mut rig, _) = joined(game, Config::default(), &[clean()]);
    let rotation = Quat::from_axis_angle(Vec3::new(1.0, 2.0, 3.0).normalize(), 0.7);
    spawn(&mut rig, 1, Transform::from_rotation(rotation));
    settle(&mut rig);
    let got = get::<Transform>(&mut rig.clients[0], 1).unwrap().rotation;
    assert!((got * Vec3::X - rotation * Vec3::X).length() < 0.01f32.to_radians());
}

#[test]
fn a_removal_in_a_frame_without_a_tick_is_sent() {
    let (mut rig, _) = joined(game, Config::default(), &[clean()]);
    let entity = spawn(&mut rig, 1, Health(9));
    settle(&mut rig);
    edit(&mut rig, entity).remove::<(Health, Replicated)>();
    for _ in 0..10 {
        rig.step_server(Duration::from_micros(100));
        rig.step_clients(Duration::from_micros(100));
    }
    edit(&mut rig, entity).insert(Replicated);
    settle(&mut rig);
    assert_eq!(get::<Health>(&mut rig.clients[0], 1), None);
}

#[test]
fn a_disabled_entity_is_still_sent() {
    let (mut rig, _) = joined(game, Config::default(), &[clean()]);
    let entity = spawn(&mut rig, 1, (Health(9), Disabled));
    settle(&mut rig);
    edit(&mut rig, entity).insert(Health(8));
    settle(&mut rig);
    assert_eq!(get(&mut rig.clients[0], 1), Some(Health(8)));
}

#[test]
fn an_observer_finds_the_whole_entity_and_a_resting_one_is_not_touched() {
    #[derive(Resource, Default)]
    struct Seen(Vec<Health>, usize);
    let mut rig = Rig::new(game(), Config::default(), 1).unwrap();
    let mut client = game();
    client.init_resource::<Seen>();
    client.add_observer(
        |on: On<Add<Tag>>,
         all: Query<&Health, With<Transform>>,
         _: Res<SyncClient>,
         mut seen: ResMut<Seen>| {
            seen.0.push(*all.get(on.entity).unwrap());
        },
    );
    client.add_systems(Update, |changed: Query<(), Changed<Transform>>, mut seen: ResMut<Seen>| {
        seen.1 += changed.count();
    });
    spawn(&mut rig, 1, (Health(9), Transform::default()));
    join(&mut rig, client, clean());
    settle(&mut rig);
    let Seen(found, changes) = rig.clients[0].world().resource();
    assert_eq!((&found[..], *changes), (&[Health(9)][..], 1));
}

#[test]
fn an_entity_in_a_component_follows_its_replica() {
    let (mut rig, players) = joined(game, Config::default(), &[lossy()]);
    let target = rig.server.world_mut().spawn(Tag(2)).id();
    spawn(&mut rig, 1, Target(Some(target)));
    let check = |rig: &mut Rig, is_there| {
        settle(rig);
        let replica = find(&mut rig.clients[0], 2);
        assert_eq!(
            (replica.is_some(), get(&mut rig.clients[0], 1)),
            (is_there, Some(Target(replica)))
        );
    };
    check(&mut rig, false);
    edit(&mut rig, target).insert(Replicated);
    check(&mut rig, true);
    edit(&mut rig, target).insert(Scope(Relevance::Owner));
    check(&mut rig, false);
    edit(&mut rig, target).insert(Owner(players[0]));
    check(&mut rig, true);
    edit(&mut rig, target).remove::<Replicated>();
    check(&mut rig, false);
    edit(&mut rig, target).insert(Replicated);
    check(&mut rig, true);
    edit(&mut rig, target).despawn();
    check(&mut rig, false);
}

#[test]
fn a_component_goes_once_or_as_another_type() {
    #[derive(Component, Clone, Debug, PartialEq)]
    struct Foreign(f64);
    #[derive(SyncData)]
    struct Wire(u8);
    impl From<Foreign> for Wire {
        fn from(own: Foreign) -> Self {
            Self(own.0 as u8)
        }
    }
    impl From<Wire> for Foreign {
        fn from(wire: Wire) -> Self {
            Self(wire.0.into())
        }
    }
    let app = || {
        let mut app = bare();
        app.replicate_with::<Health>(Rule::default().once());
        app.replicate_as::<Foreign, Wire>(Rule::default().level(3));
        app
    };
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    let entity = spawn(&mut rig, 1, (Health(9), Foreign(1.5)));
    settle(&mut rig);
    edit(&mut rig, entity).insert((Health(8), Foreign(2.5)));
    settle(&mut rig);
    let client = &mut rig.clients[0];
    assert_eq!((get(client, 1), get(client, 1)), (Some(Health(9)), Some(Foreign(2.0))));
}

#[test]
fn the_ends_can_register_different_components_in_any_order() {
    let (mut server, mut client) = (bare(), bare());
    server.replicate::<Stunned>().replicate::<Health>();
    client.replicate::<Health>().replicate::<Transform>().replicate::<Title>();
    let mut rig = Rig::new(server, Config::default(), 1).unwrap();
    join(&mut rig, client, clean());
    spawn(&mut rig, 1, (Health(9), Stunned, Transform::default()));
    settle(&mut rig);
    let client = &mut rig.clients[0];
    assert_eq!((get(client, 1), get::<Stunned>(client, 1)), (Some(Health(9)), None));
    assert_eq!((get::<Transform>(client, 1), get::<Title>(client, 1)), (None, None));
}

#[test]
fn seventy_components_fill_several_units() {
    #[derive(Component, SyncData, Clone, Debug, PartialEq)]
    struct Stat<const TENS: u8, const ONES: u8>([u32; 12]);
    macro_rules! register {
        ($app:ident: $($tens:literal)*) => {$(register!($app, $tens: 0 1 2 3 4 5 6 7 8 9);)*};
        ($app:ident, $tens:literal: $($ones:literal)*) => {$($app.replicate::<Stat<$tens, $ones>>();)*};
    }
    let app = || {
        let mut app = game();
        register!(app: 0 1 2 3 4 5 6);
        app
    };
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    spawn(&mut rig, 1, (Stat::<0, 0>([1; 12]), Stat::<6, 9>([4; 12])));
    run(&mut rig, 30);
    assert_eq!(get(&mut rig.clients[0], 1), Some(Stat::<0, 0>([1; 12])));
    assert_eq!(get(&mut rig.clients[0], 1), Some(Stat::<6, 9>([4; 12])));
    assert_eq!(get::<Stat<3, 9>>(&mut rig.clients[0], 1), None);
}

#[test]
fn a_write_that_fails_names_its_entity_and_spares_the_others() {
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    let long = spawn(&mut rig, 1, Title("a".repeat(1001)));
    spawn(&mut rig, 2, Title("b".into()));
    run(&mut rig, 50);
    let errors = Vec::from_iter(log::<SyncError>(&rig.server).iter().map(ToString::to_string));
    assert_eq!(errors, [format!("`Title` of {long}: bytes in a field: the limit is 1000")]);
    assert_eq!(get(&mut rig.clients[0], 2), Some(Title("b".into())));
}

#[test]
fn a_mistake_in_what_is_registered_is_named() {
    let fault = |register: fn(&mut App) -> &mut App| {
        SyncServer::new(register(&mut game()).world(), Config::default()).err().unwrap().to_string()
    };
    assert_eq!(fault(|app| app.replicate::<Health>()), "Health: it is registered twice");
    assert_eq!(
        fault(|app| app.replicate_with::<Stunned>(Rule::default().named("Health"))),
        "Health: another component has this name: give one its own with `Rule::named`"
    );
    assert_eq!(
        fault(|app| app.replicate_with::<Title>(Rule::default().predicted(true))),
        "Title: it is too large to be blended or predicted"
    );
    let without =
        SyncClient::new(App::new().add_plugins(SyncPlugin).world(), ClientConfig::default());
    assert!(matches!(without, Err(StartError::MissingPlugin)));
}

#[test]
#[should_panic = "before making a server or a client"]
fn registering_late_panics() {
    Rig::new(game(), Config::default(), 1).unwrap().server.replicate::<Stunned>();
}
