use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use syncgrove::Delivery;
use syncgrove_net::{Fingerprint, Identity, JoinError, Trust};

use crate::game::*;
use crate::relay::Relay;

/// A root certificate, and an identity for `game.test` that it has signed.
pub fn signed_identity() -> (String, Identity) {
    let mut root = CertificateParams::default();
    root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    root.distinguished_name.push(DnType::CommonName, "a test's root");
    let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["game.test".into()]).unwrap().signed_by(&key, &root);
    (root.pem(), Identity::from_pem(&leaf.unwrap().pem(), &key.serialize_pem()).unwrap())
}

#[test]
fn a_wrong_fingerprint_names_both_and_the_token_stays_with_the_client() {
    let (mut game, expected) = (Game::new(), Identity::self_signed().unwrap().fingerprint());
    game.knock(game.server.address(), &Trust::pinned(expected), b"secret");
    let found = game.identity.fingerprint();
    assert_eq!(game.await_failure(), JoinError::WrongFingerprint { expected, found });
    game.join();
    assert_eq!(game.tokens, [TOKEN]);
}

#[test]
fn a_chain_is_trusted_only_under_its_own_root_and_name() {
    let ((root, identity), (other_root, _)) = (signed_identity(), signed_identity());
    let mut game = Game::of(listen(loopback(), &identity, |_, _| {}), identity);
    for (root, name) in [(&other_root, "game.test"), (&root, "other.test")] {
        game.knock(game.server.address(), &Trust::authority(root, name).unwrap(), b"secret");
        assert!(matches!(game.await_failure(), JoinError::Untrusted(_)), "{name}");
    }
    game.knock(game.server.address(), &Trust::authority(&root, "game.test").unwrap(), TOKEN);
    game.await_last();
    assert_eq!(game.tokens, [TOKEN]);
}

/// Linux takes its roots from a variable, which only a new process can be given safely.
#[cfg(target_os = "linux")]
#[test]
fn the_systems_roots_decide_who_is_trusted() {
    use std::{env, fs, process};

    let [Ok(chain), Ok(key)] = ["SERVER_CHAIN", "SERVER_KEY"].map(env::var) else {
        let (root, identity) = signed_identity();
        let file = format!("{}/root-{}.pem", env::temp_dir().display(), process::id());
        fs::write(&file, root).unwrap();
        let (chain, key) = identity.to_pem();
        let child = process::Command::new(env::current_exe().unwrap())
            .arg("the_systems_roots_decide_who_is_trusted")
            .envs([("SSL_CERT_FILE", &*file), ("SERVER_CHAIN", chain), ("SERVER_KEY", key)])
            .output();
        fs::remove_file(file).unwrap();
        let output = String::from_utf8(child.unwrap().stdout).unwrap();
        return assert!(output.contains("ok. 1 passed"), "{output}");
    };
    let (known, stranger) = (Identity::from_pem(&chain, &key).unwrap(), signed_identity().1);
    let knock = |identity: &Identity, name| {
        let mut game = Game::of(listen(loopback(), identity, |_, _| {}), identity.clone());
        game.knock(game.server.address(), &Trust::system_roots(name).unwrap(), TOKEN);
        game
    };
    assert!(matches!(knock(&stranger, "game.test").await_failure(), JoinError::Untrusted(_)));
    assert!(matches!(knock(&known, "other.test").await_failure(), JoinError::Untrusted(_)));
    knock(&known, "game.test").await_last();
}

#[test]
fn neither_token_nor_message_can_be_read_on_the_path() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    let player = game.join_at(relay.address);
    game.server.send(player, &TOKEN.repeat(20), Delivery::RELIABLE).unwrap();
    game.run_until(|game| game.server.player_stats(player).unwrap().queue_bytes == 0);
    let packets = relay.wires().seen.concat();
    assert!(packets.len() > 4);
    assert!(!packets.concat().windows(TOKEN.len()).any(|window| window == TOKEN));
}

#[test]
fn a_saved_identity_keeps_its_fingerprint_however_the_file_is_written() {
    let identity = Identity::self_signed().unwrap();
    let (chain, key) = identity.to_pem();
    let both = format!("{chain}{key}");
    for text in
        [format!("\u{feff}{both}"), both.replace('\n', "\r\n"), format!("Notes\n{key}{chain}")]
    {
        assert_eq!(Identity::from_pem(&text, &text).unwrap().fingerprint(), identity.fingerprint());
    }
}

#[test]
fn unusable_credentials_say_which_part_is_wrong() {
    let [one, other] = [(); 2].map(|()| Identity::self_signed().unwrap());
    let (chain, key) = one.to_pem();
    for (chain, key, cause) in [
        (key, key, "no PEM certificate"),
        (chain, chain, "private key"),
        (chain, other.to_pem().1, "does not suit the certificate"),
    ] {
        let error = Identity::from_pem(chain, key).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Trust::authority(chain, "game.test:7777").is_err());
}

#[test]
fn a_fingerprint_parses_as_it_prints_and_as_openssl_prints_it() {
    let fingerprint = Fingerprint(std::array::from_fn(|at| at as u8 * 8));
    let with_colons = fingerprint.0.map(|byte| format!("{byte:02X}")).join(":") + "\n";
    for text in [fingerprint.to_string(), with_colons] {
        assert_eq!(text.parse::<Fingerprint>().unwrap(), fingerprint);
    }
    for text in ["", &"a".repeat(63), &"a".repeat(66), &"é".repeat(32), &"g".repeat(64)] {
        assert!(text.parse::<Fingerprint>().is_err(), "{text}");
    }
}

#[test]
fn a_new_identity_is_for_new_clients_and_leaves_the_sessions_alone() {
    let (mut game, next) = (Game::new(), Identity::short_lived().unwrap());
    game.spawn(10);
    game.join();
    game.server.set_identity(&next);
    game.knock(game.server.address(), &game.trust(), TOKEN);
    let (expected, found) = (game.identity.fingerprint(), next.fingerprint());
    assert_eq!(game.await_failure(), JoinError::WrongFingerprint { expected, found });
    game.clients.pop();

    let life = next.expires().unwrap().duration_since(std::time::SystemTime::now()).unwrap();
    assert_eq!((life.as_secs() / 86_400, game.identity.expires()), (12, None));
    game.identity = next;
    game.join();
    game.play(5, |_| {});
    game.run_until(Game::is_in_sync);
}
