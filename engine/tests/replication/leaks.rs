//! No packet built after a player leaves an audience has anything of the secret in it.
//!
//! Markers are searched for at every bit offset. Deltas and checksums hide a marker, so two worlds
//! that differ only in the secret must also send the very same bytes.

use syncgrove::sim::Rig;
use syncgrove::{
    GroupId, GroupKind, ObjectId, Recipients, Schema, SpawnOptions, SyncTree, Visibility,
};

use crate::support::*;

type Marker = [u8; 12];
const MARKERS: [Marker; 2] = [*b"swordfish-42", *b"OPEN+SESAME!"];

#[derive(SyncTree, Default, Clone)]
#[sync(call(id = 1, name = WHISPER, args = Words))]
struct Safe {
    #[sync(id = 1)]
    counter: u32,
    #[sync(id = 2, max_len = 12)]
    public: Vec<u8>,
    #[sync(id = 3, owner_only, max_len = 12)]
    owners: Vec<u8>,
    #[sync(id = 4, group_only, max_len = 12)]
    members: Vec<u8>,
    #[sync(id = 5, except_owner, max_len = 12)]
    others: Vec<u8>,
    #[sync(id = 6, unit, owner_only, max_len = 20_000)]
    large: Vec<u8>,
    #[sync(id = 7, list, owner_only, max_len = 4, element_max_len = 12)]
    list: Vec<Vec<u8>>,
}

#[derive(syncgrove::SyncData)]
struct Words(#[sync(max_len = 12)] Vec<u8>);

/// Where the secret is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Secret {
    Public,
    Owners,
    Members,
    Others,
    Large,
    List,
    OwnersCall,
    Multicast,
    Template,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Hide,
    Disown,
    Own,
    LeaveGroup,
}

struct Scene {
    rig: Rig,
    safe: ObjectId,
    group: GroupId,
}

impl Scene {
    /// The player is in the audience of `secret`, and has the safe without it.
    fn new(secret: Secret, checksums: u32) -> Self {
        let schema = Schema::builder().register::<Safe>(1).build().unwrap();
        let config = config(|c| (c.checksums_per_tick, c.backs_off) = (checksums, false));
        let mut rig = connected(schema, config, good_link().delay(ms(40)), 1, 1);
        let safe = rig.server.spawn(Safe::default()).unwrap();
        let group = rig.server.create_group(GroupKind::Anywhere).unwrap();
        rig.server.join_group(group, rig.player(0)).unwrap();
        rig.server.set_audience(safe, Some(group)).unwrap();
        rig.server.set_owner(safe, (secret != Secret::Others).then(|| rig.player(0))).unwrap();
        rig.run(SECOND);
        Self { rig, safe, group }
    }

    fn write(&mut self, secret: Secret, marker: Marker) {
        let (server, safe, value) = (&mut self.rig.server, self.safe, marker.to_vec());
        match secret {
            Secret::Public => server.set(safe, Safe::PUBLIC, value),
            Secret::Owners => server.set(safe, Safe::OWNERS, value),
            Secret::Members => server.set(safe, Safe::MEMBERS, value),
            Secret::Others => server.set(safe, Safe::OTHERS, value),
            Secret::Large => server.set(safe, Safe::LARGE, value.repeat(500)),
            Secret::List => server.push(safe, Safe::LIST, value).map(drop),
            Secret::OwnersCall => server.call(safe, Safe::WHISPER, Words(value), Recipients::Owner),
            Secret::Multicast => server.call(safe, Safe::WHISPER, Words(value), Recipients::All),
            Secret::Template => {
                let template = Safe { public: value, ..Safe::default() };
                server.define_archetype("vault", template.clone()).unwrap();
                let options = SpawnOptions::default().archetype("vault");
                server.spawn_with(template, options).map(|safe| self.safe = safe)
            }
        }
        .unwrap();
    }

    fn exit(&mut self, exit: Exit) {
        let (player, server) = (self.rig.player(0), &mut self.rig.server);
        match exit {
            Exit::Hide => server.set_visibility(player, self.safe, Visibility::Hidden),
            Exit::Disown => server.set_owner(self.safe, None),
            Exit::Own => server.set_owner(self.safe, Some(player)),
            Exit::LeaveGroup => server.leave_group(self.group, player),
        }
        .unwrap();
    }

    /// The datagrams of some ticks, in which a public node may keep changing.
    fn record(&mut self, ticks: u32, is_busy: bool) -> Packet {
        let sent = (0..ticks).flat_map(|tick| {
            self.rig.server.set(self.safe, Safe::COUNTER, tick * u32::from(is_busy)).unwrap();
            self.rig.step();
            self.rig.sent(0)
        });
        sent.collect()
    }
}

const CASES: [(Secret, &[Exit]); 8] = [
    (Secret::Public, &[Exit::Hide]),
    (Secret::Owners, &[Exit::Hide, Exit::Disown]),
    (Secret::Members, &[Exit::Hide, Exit::LeaveGroup]),
    (Secret::Others, &[Exit::Hide, Exit::Own]),
    (Secret::Large, &[Exit::Hide, Exit::Disown]),
    (Secret::List, &[Exit::Hide, Exit::Disown]),
    (Secret::OwnersCall, &[Exit::Hide, Exit::Disown]),
    (Secret::Multicast, &[Exit::Hide]),
];

fn cases() -> impl Iterator<Item = (Secret, Exit)> {
    CASES.into_iter().flat_map(|(secret, exits)| exits.iter().map(move |&exit| (secret, exit)))
}

/// What is sent once the link heals, when all before was lost and so is due again.
fn after_a_blackout(secret: Secret, marker: Marker, exit: Option<Exit>) -> Packet {
    let mut scene = Scene::new(secret, 4);
    scene.rig.seats[0].set_link(dead_link()).unwrap();
    scene.write(secret, marker);
    scene.record(25, true);
    exit.into_iter().for_each(|exit| scene.exit(exit));
    scene.rig.seats[0].set_link(bad_link()).unwrap();
    scene.record(120, true)
}

#[test]
fn nothing_that_was_lost_is_sent_again_after_the_exit() {
    for (secret, exit) in cases() {
        let control = after_a_blackout(secret, MARKERS[0], None);
        assert!(carries(&control, &MARKERS[0]), "{secret:?} is found while it is allowed");
        let [one, other] = MARKERS.map(|marker| after_a_blackout(secret, marker, Some(exit)));
        assert!(!carries(&one, &MARKERS[0]), "{secret:?} after {exit:?}");
        assert!(one == other, "{secret:?} shapes the bytes after {exit:?}");
    }
}

#[test]
fn a_write_or_call_in_the_tick_of_the_exit_is_never_sent() {
    for (secret, exit) in cases() {
        let [one, other] = MARKERS.map(|marker| {
            let mut scene = Scene::new(secret, 4);
            scene.write(secret, marker);
            scene.exit(exit);
            scene.record(40, true)
        });
        assert!(!carries(&one, &MARKERS[0]) && one == other, "{secret:?} after {exit:?}");
    }
}

#[test]
fn checksums_stop_covering_a_node_at_the_exit() {
    let is_state = |secret: Secret| !matches!(secret, Secret::OwnersCall | Secret::Multicast);
    for (secret, exit) in cases().filter(|&(secret, _)| is_state(secret)) {
        let [one, other] = MARKERS.map(|marker| {
            let mut scene = Scene::new(secret, 4);
            scene.write(secret, marker);
            scene.record(60, false);
            let allowed = scene.record(5, false);
            scene.exit(exit);
            (allowed, scene.record(40, false))
        });
        assert!(one.0 != other.0, "checksums cover {secret:?} while it is allowed");
        assert!(one.1 == other.1, "checksums cover {secret:?} after {exit:?}");
    }
}

#[test]
fn a_template_goes_only_to_players_who_get_one_of_its_objects() {
    let sent = |exit: Option<Exit>| {
        let mut scene = Scene::new(Secret::Template, 0);
        scene.write(Secret::Template, MARKERS[0]);
        exit.into_iter().for_each(|exit| scene.exit(exit));
        scene.record(40, false)
    };
    assert!(carries(&sent(None), &MARKERS[0]));
    assert!(!carries(&sent(Some(Exit::Hide)), &MARKERS[0]));
}

#[test]
fn a_template_has_no_private_values() {
    let sent = |is_owner: bool| {
        let Scene { mut rig, .. } = Scene::new(Secret::Template, 0);
        let secret = MARKERS[0].to_vec();
        let template = Safe { owners: secret.clone(), list: vec![secret], ..Safe::default() };
        rig.server.define_archetype("vault", template.clone()).unwrap();
        let safe = rig.server.spawn_with(template, SpawnOptions::default().archetype("vault"));
        let safe = safe.unwrap();
        rig.server.set_owner(safe, is_owner.then(|| rig.player(0))).unwrap();
        rig.client(0).resource_ready("vault");
        let sent: Packet = (0..40).flat_map(|_| (rig.step(), rig.sent(0)).1).collect();
        let expected = is_owner.then(|| MARKERS[0].to_vec());
        assert!(rig.has(0, safe) && rig.client(0).get(safe, Safe::OWNERS) == expected);
        carries(&sent, &MARKERS[0])
    };
    assert_eq!([true, false].map(sent), [true, false]);
}
