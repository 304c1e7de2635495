//! What players do, and what befalls them.

use syncgrove::sim::{Action, LinkConfig};
use syncgrove::{Call, Content, Node, NodeDef, ObjectId, PlayerOptions, WorldId};

use crate::game::{Game, LEVELS, Outcome, Player, RESOURCES};
use crate::schemas::{self, leaves};
use crate::settings;

const MOST_CONNECTED: usize = 4;

impl Game<'_> {
    pub fn join(&mut self) -> Outcome {
        if (0..self.players.len()).filter(|&seat| self.is_connected(seat)).count() >= MOST_CONNECTED
        {
            return Ok(());
        }
        let (dice, server) = (&mut self.dice, &self.rig.server);
        let is_older = dice.one_in(8);
        let schema =
            if is_older { schemas::older(dice, &self.schema) } else { self.schema.clone() };
        let mut options = PlayerOptions::default();
        options.bandwidth =
            settings::bandwidth(dice, server.min_datagram_bytes(), self.is_restless);
        options.world = WorldId(dice.one_in(10).into());
        let config = settings::client(dice, server.config().timeout, self.is_restless);
        let seat = self.rig.join_with(schema, options, config.clone(), LinkConfig::default())?;
        let player = self.rig.seats[seat].player;
        self.log(format_args!(
            "seat {seat} is {player}, older: {is_older}, {options:?} {config:?}"
        ));
        self.situations.count("client with another schema", is_older);
        self.checker.note(Action::SetPlayerWorld(player, options.world));
        self.players.push(Player::default());
        self.draw_links(seat)?;
        for path in RESOURCES.into_iter().chain(LEVELS) {
            if self.dice.one_in(2) {
                self.set_resource(seat, path, true);
            }
        }
        self.look_from(seat)
    }

    pub fn leave(&mut self) -> Outcome {
        let seat = self.seat();
        if self.dice.one_in(2) {
            self.log(format_args!("seat {seat} leaves"));
            self.rig.seats[seat].client.disconnect("bye");
        } else {
            let player = self.player_at(seat);
            let result = self.rig.server.disconnect(player, "bye");
            self.judge(format_args!("disconnect {player}"), &result)?;
        }
        self.join()
    }

    pub fn change_budget(&mut self) -> Outcome {
        let (player, least) = (self.player(), self.rig.server.min_datagram_bytes());
        let bandwidth = settings::bandwidth(&mut self.dice, least, self.is_restless);
        if self.dice.one_in(4) {
            let per_tick = self.dice.of(&[0, 100, 1500]);
            let result =
                self.rig.server.set_path_limits(player, bandwidth.datagram_bytes, per_tick);
            self.judge(
                format_args!("set_path_limits {player} {} {per_tick}", bandwidth.datagram_bytes),
                &result,
            )?;
            let seat = self.rig.seats.iter().position(|seat| seat.player == player);
            seat.into_iter().for_each(|seat| self.players[seat].has_suffered = true);
        } else {
            let result = self.rig.server.set_bandwidth(player, bandwidth);
            self.judge(format_args!("set_bandwidth {player} {bandwidth:?}"), &result)?;
        }
        Ok(())
    }

    pub fn set_resource(&mut self, seat: usize, path: &str, is_ready: bool) {
        let own = &mut self.rig.seats[seat];
        match is_ready {
            true => own.client.resource_ready(path),
            false if LEVELS.contains(&path) => own.client.unload_level(path),
            false => own.client.resource_unloaded(path),
        }
        let action = Action::SetResource(own.player, path, is_ready);
        self.log(format_args!("{action:?}"));
        self.checker.note(action);
    }

    pub fn load(&mut self) -> Outcome {
        let seat = self.seat();
        let path = self.players[seat].wanted.pop();
        path.into_iter().for_each(|path| self.set_resource(seat, &path, true));
        Ok(())
    }

    pub fn unload(&mut self) -> Outcome {
        let seat = self.seat();
        match (self.dice.below(4), self.had_by(seat)) {
            (0, Some(object)) => {
                self.log(format_args!("seat {seat} cancels {object}"));
                self.rig.seats[seat].client.cancel_spawn(object);
            }
            (1, _) => self.rig.seats[seat].client.place(self.dice.of(&LEVELS), "door", 7),
            _ => {
                let path = self.dice.of(&[&RESOURCES[..], &LEVELS].concat());
                self.set_resource(seat, path, false);
            }
        }
        Ok(())
    }

    /// Mostly an object that the client has, and one that it writes if there is any.
    pub fn had_by(&mut self, seat: usize) -> Option<ObjectId> {
        let client = &self.rig.seats[seat].client;
        let mut objects: Vec<_> = client.objects().collect();
        if objects.iter().any(|&object| client.has_authority(object)) && !self.dice.one_in(4) {
            objects.retain(|&object| client.has_authority(object));
        }
        let among = if self.dice.one_in(20) { &self.objects } else { &objects };
        self.dice.pick(among)
    }

    /// Blending has its own tests. Here it meets odd values and every stage of an object's life.
    pub fn blend(&mut self) -> Outcome {
        let (seat, mut poses) = (self.seat(), Vec::new());
        let client = &mut self.rig.seats[seat].client;
        for def in self.schema.types() {
            client.blend_all(def.id, <Node>::new(1), self.rig.now, &mut poses);
            if let Some((object, _)) =
                poses.iter().find(|own| client.object_type(own.0) != Some(def.id))
            {
                return Err(format!("seat {seat} has a pose for {object}, which it lacks").into());
            }
        }
        Ok(())
    }

    pub fn play(&mut self) -> Outcome {
        let seat = self.seat();
        self.play_as(seat)
    }

    pub fn play_as(&mut self, seat: usize) -> Outcome {
        let (player, schema) =
            (self.rig.seats[seat].player, self.rig.seats[seat].client.schema().clone());
        let Some(object) = self.had_by(seat) else { return Ok(()) };
        let Some(def) = self.type_of(&schema, object) else { return Ok(()) };
        let had = self.rig.seats[seat].client.contains(object);
        let result = match (self.dice.below(24), self.dice.pick(&leaves(&def.nodes))) {
            (0, _) => {
                self.rig.seats[seat].client.release_authority(object).map(|()| "releases".into())
            }
            (1..4, _) => {
                self.rig.seats[seat].client.request_authority(object).map(|()| "requests".into())
            }
            (10..14, Some(&NodeDef { id, removable: true, .. })) => {
                self.rig.seats[seat].client.remove_node(object, <Node>::new(id.0)).map(|()| {
                    self.checker.player_removed(player, object, id);
                    format!("removes {id:?}")
                })
            }
            (10.., Some(NodeDef { id, content: Content::Data(fields), .. })) => {
                let (node, value) = (Node::new(id.0), self.values(object, fields));
                let client = &mut self.rig.seats[seat].client;
                let result = match self.dice.one_in(10) {
                    true => client.teleport(object, node, value.clone()),
                    false => client.set(object, node, value.clone()),
                };
                result.map(|()| {
                    self.checker.player_wrote(player, object, node, &value);
                    format!("sets {node:?} {value:?}")
                })
            }
            _ => {
                let def = &def.calls[self.dice.of(&[1, 2, 2, 4, 5])];
                let (call, args) = (Call::new(def.id), self.args(object, &def.args));
                self.rig.seats[seat].client.call(object, call, args.clone()).map(|()| {
                    self.checker.player_called(player, object, call, &args);
                    format!("calls {} {args:?}", def.name)
                })
            }
        };
        self.log(format_args!("{player} on {object}: {result:?}"));
        match result {
            Ok(what) if !had => Err(format!("{player} {what} on {object}, which it lacks").into()),
            _ => Ok(()),
        }
    }
}
