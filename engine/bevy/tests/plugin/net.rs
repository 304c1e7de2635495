use std::time::Instant;

use crate::*;

#[test]
fn a_token_decides_a_join_over_udp() {
    let (mut server, identity) = (game(), Identity::self_signed().unwrap());
    let (any_port, config) = ("127.0.0.1:0".parse().unwrap(), Config::default());
    let listener =
        SyncServer::listen(server.world(), any_port, &identity, config, NetConfig::default())
            .unwrap()
            .screen_joins(|join| if join.token() == b"ann" { Ok(()) } else { Err("who?".into()) });
    let address = listener.net().unwrap().address();
    server.insert_resource(listener).world_mut().spawn((Replicated, Tag(1)));
    let [mut ann, mut bo] = [&b"ann"[..], b"bo"].map(|token| {
        let (mut app, trust) = (game(), Trust::pinned(identity.fingerprint()));
        keep::<Disconnected>(&mut app);
        let client =
            SyncClient::connect(app.world(), address, &trust, token, ClientConfig::default());
        app.insert_resource(client.unwrap());
        app
    });
    let deadline = Instant::now() + Duration::from_secs(60);
    while tags(&mut ann).is_empty() || log::<Disconnected>(&bo).is_empty() {
        assert!(Instant::now() < deadline);
        [&mut server, &mut ann, &mut bo].into_iter().for_each(App::update);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(log::<Disconnected>(&bo)[0].reason.to_string().contains("who?"));
    let [player] = all::<Player>(&mut server)[..] else { panic!("one player") };
    assert_eq!(server.world().get::<Player>(player).unwrap().token(), b"ann");

    server.world_mut().remove_resource::<SyncServer>().unwrap().shutdown("closing time");
    while log::<Disconnected>(&ann).is_empty() {
        assert!(Instant::now() < deadline);
        ann.update();
    }
    assert!(log::<Disconnected>(&ann)[0].reason.to_string().contains("closing time"));
}
