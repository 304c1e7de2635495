//! syncgrove, through its public API and its derives, on two threads and with default settings.

mod data;

use data::{Motion, Status};
use harness::{Mode, Options, Packet, TICK, ViewChange};
use syncgrove::{
    ClientConfig, Config, Datagrams, Inbox, ObjectId, ObjectType, Outbox, PlayerId, PlayerOptions,
    Relevance, Schema, SyncTree, Time, Viewpoint,
};
use workload::{Frame, Object};

#[derive(SyncTree)]
struct Thing {
    #[sync(id = 1, init_only)]
    kind: u16,
    #[sync(id = 2)]
    motion: Motion,
    #[sync(id = 3)]
    status: Status,
}

const THING: u16 = 1;

fn main() {
    let options = Options::from_args(&[Mode::Packed]);
    let schema = Schema::builder().register::<Thing>(THING).build().unwrap();
    let peer = ("syncgrove", env!("CARGO_PKG_VERSION"));
    // As the guide advises, the game's loop runs inside the pool.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.install(|| {
        harness::run(peer, &options, || Server::new(&schema, &options), |_| Client::new(&schema))
    });
}

struct Server {
    server: syncgrove::Server,
    players: Vec<(PlayerId, Inbox)>,
    /// By slot.
    objects: Vec<ObjectId>,
    view_radius: Option<f32>,
    outbox: Outbox,
    now: Time,
}

impl Server {
    fn new(schema: &Schema, options: &Options) -> Self {
        let view_radius = options.scenario.view_radius;
        let mut config = Config::default();

        config.relevance = view_radius.map_or(Relevance::Always, |_| Relevance::Near);
        let mut server = syncgrove::Server::new(schema.clone(), config).unwrap();
        let players = (0..options.scenario.players)
            .map(|_| server.connect(PlayerOptions::default()).unwrap())
            .collect();
        Self {
            server,
            players,
            objects: Vec::new(),
            view_radius,
            outbox: Outbox::default(),
            now: Time::ZERO,
        }
    }

    /// A player looks from the object in the slot with its number.
    fn look_from(&mut self, slot: u32, motion: &workload::Motion) {
        if let (Some(radius), Some(&(player, _))) =
            (self.view_radius, self.players.get(slot as usize))
        {
            self.server
                .set_viewpoints(player, &[Viewpoint::new(motion.position, radius.into())])
                .unwrap();
        }
    }
}

impl harness::Server for Server {
    fn receive(&mut self, player: usize, packet: &Packet) {
        self.players[player].1.receive(self.now, &packet.payload).unwrap();
    }

    /// The harness's views are not used: the engine finds its own.
    fn apply(&mut self, frame: &Frame, _: &[ViewChange]) {
        self.server.ingest(self.now);
        while self.server.poll_event().is_some() {}
        for &(slot, Object { kind, motion, status }) in &frame.replaced {
            if let Some(&old) = self.objects.get(slot as usize) {
                self.server.despawn(old).unwrap();
            }
            let new = self
                .server
                .spawn(Thing { kind, motion: motion.into(), status: status.into() })
                .unwrap();
            match self.objects.get_mut(slot as usize) {
                Some(object) => *object = new,
                None => self.objects.push(new),
            }
            self.look_from(slot, &motion);
        }
        let Self { server, objects, .. } = self;
        let id = |slot: u32| objects[slot as usize];
        server
            .set_each(Thing::MOTION, &frame.moved, |&(slot, motion)| (id(slot), motion.into()))
            .unwrap();
        server
            .set_each(Thing::STATUS, &frame.status, |&(slot, status)| (id(slot), status.into()))
            .unwrap();
        // The moves are sorted by slot, so the avatars come first.
        for (slot, motion) in frame.moved.iter().take(self.players.len()) {
            self.look_from(*slot, motion);
        }
    }

    fn update(&mut self) {
        self.server.tick(self.now, &mut self.outbox);
        self.now += TICK;
    }

    fn drain(&mut self, mut send: impl FnMut(usize, Packet<&[u8]>)) {
        for (index, &(player, _)) in self.players.iter().enumerate() {
            self.outbox
                .datagrams(player)
                .for_each(|datagram| send(index, Packet::datagram(datagram)));
        }
    }
}

struct Client {
    client: syncgrove::Client,
    datagrams: Datagrams,
    moves: Vec<(ObjectId, Motion)>,
    now: Time,
}

impl Client {
    fn new(schema: &Schema) -> Self {
        let mut client = syncgrove::Client::new(schema.clone(), ClientConfig::default()).unwrap();
        client.watch(ObjectType(THING), Thing::MOTION).unwrap();
        Self { client, datagrams: Datagrams::default(), moves: Vec::new(), now: Time::ZERO }
    }
}

impl harness::Client for Client {
    const FINDS_VIEWS: bool = true;

    fn update(&mut self, packets: &[Packet]) {
        for packet in packets {
            self.client.receive(self.now, &packet.payload).unwrap();
        }
        while self.client.poll_event().is_some() {}
        self.client.take_changes(ObjectType(THING), Thing::MOTION, &mut self.moves).unwrap();
        self.client.transmit(self.now, &mut self.datagrams);
        self.now += TICK;
    }

    fn drain(&mut self, send: impl FnMut(Packet<&[u8]>)) {
        self.datagrams.iter().map(Packet::datagram).for_each(send);
    }

    fn is_connected(&mut self) -> bool {
        self.client.is_connected()
    }

    fn objects(&mut self) -> Vec<Object> {
        let things = self.client.objects().filter_map(|object| self.client.read(object));
        let object = |Thing { kind, motion, status: Status { health, flags } }| Object {
            kind,
            motion: motion.into(),
            status: workload::Status { health, flags },
        };
        things.map(object).collect()
    }

    fn quantize(&self, motion: workload::Motion) -> workload::Motion {
        self.client
            .schema()
            .quantize(ObjectType(THING), Thing::MOTION, &motion.into())
            .unwrap()
            .into()
    }
}
