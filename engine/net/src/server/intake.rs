//! How jobs and packets reach a worker, and how it waits for them.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use crossbeam::sync::{Parker, Unparker, WaitGroup};
use mio::{Events, Poll, Token, Waker};
use syncgrove::Outbox;

use super::steering::Steering;
use crate::error::NetError;
use crate::socket::{Packet, Reader, Socket};
use crate::stats::NetStats;

/// The packets from other workers' sockets that can wait for one worker. More are dropped.
const MAX_FORWARDED: usize = 4096;
/// QUIC tells clients to send no longer packets, so this bounds the bytes that wait.
const MAX_FORWARDED_BYTES: usize = 1472;

pub(super) enum Job {
    /// The group is left when the outbox has been let go.
    Send(Arc<Outbox>, WaitGroup),
    /// Closes every connection, and waits until this time for the clients to confirm it.
    Close(Instant, WaitGroup),
    /// Ends the thread. Until then it may read packets for the others.
    Stop,
}

/// The other threads' end of a worker's intake.
pub(super) struct Post {
    jobs: Sender<Job>,
    packets: Sender<Packet>,
    /// One ends a wait, and the other a rest.
    waker: Waker,
    unparker: Unparker,
}

impl Post {
    /// Returns false if the worker is gone.
    pub fn give(&self, job: Job) -> bool {
        self.jobs.send(job).map(|()| self.unparker.unpark()).is_ok() && self.waker.wake().is_ok()
    }
}

pub(super) struct Intake {
    index: usize,
    steering: Steering,
    /// By worker.
    posts: Arc<[Post]>,
    poll: Poll,
    events: Events,
    /// Never waited on. Waking a receiver would give the game's thread a handle that is never freed,
    /// which valgrind reports in a C program.
    jobs: Receiver<Job>,
    parker: Parker,
    forwarded: Receiver<Packet>,
    /// `None` if another worker reads the only socket.
    reader: Option<Reader>,
    /// Scratch space: the workers that were given packets.
    to_wake: Vec<usize>,
}

impl Intake {
    /// One for each worker, and their posts.
    pub fn group(steering: &Steering) -> io::Result<(Vec<Self>, Arc<[Post]>)> {
        let (mut ends, mut posts) = (Vec::new(), Vec::new());
        for _ in 0..steering.workers() {
            let poll = Poll::new()?;
            // No more than two jobs wait, as the game's thread waits for each group. Only this kind
            // of channel drops them if the worker panics, which ends that wait.
            let (give, jobs) = unbounded();
            let (packets, forwarded) = bounded(MAX_FORWARDED);
            let (waker, parker) = (Waker::new(poll.registry(), Token(0))?, Parker::new());
            posts.push(Post { jobs: give, packets, waker, unparker: parker.unparker().clone() });
            ends.push((poll, jobs, parker, forwarded));
        }
        let posts: Arc<[_]> = posts.into();
        let intakes =
            ends.into_iter().enumerate().map(|(index, (poll, jobs, parker, forwarded))| Self {
                index,
                steering: steering.clone(),
                posts: posts.clone(),
                poll,
                events: Events::with_capacity(2),
                jobs,
                parker,
                forwarded,
                reader: None,
                to_wake: Vec::new(),
            });
        Ok((intakes.collect(), posts))
    }

    /// Makes this the reader of `socket`.
    pub fn adopt(&mut self, mut socket: Socket) -> Result<Arc<Socket>, NetError> {
        socket.watch(self.poll.registry(), Token(1))?;
        let socket = Arc::new(socket);
        self.reader = Some(Reader::new(socket.clone(), quinn_udp::BATCH_SIZE));
        Ok(socket)
    }

    /// Waits for a job alone, while packets collect.
    pub fn rest(&self, until: Instant) -> Option<Job> {
        if self.jobs.is_empty() {
            self.parker.park_deadline(until);
        }
        self.jobs.try_recv().ok()
    }

    /// Waits for a job, or for a packet that came after [`Self::read`] took the last.
    pub fn wait(&mut self, until: Instant) -> Option<Job> {
        if self.jobs.is_empty() {
            // A signal only ends the wait early.
            let timeout = until.saturating_duration_since(Instant::now());
            _ = self.poll.poll(&mut self.events, Some(timeout));
        }
        self.jobs.try_recv().ok()
    }

    /// Takes about `limit` packets from the socket and as many from other workers, and forwards
    /// those that are not this worker's. Returns whether more may wait.
    pub fn read(&mut self, limit: usize, counts: &mut NetStats, own: &mut Vec<Packet>) -> bool {
        let (steering, posts) = (&self.steering, &self.posts);
        own.extend(self.forwarded.try_iter().take(limit));
        let sort = |packet: Packet| {
            counts.packets_received += 1;
            counts.bytes_received += packet.bytes.len() as u64;
            match steering.worker_for(&packet, self.index) {
                worker if worker == self.index => own.push(packet),
                _ if packet.bytes.len() > MAX_FORWARDED_BYTES => counts.strays += 1,
                worker => match posts[worker].packets.try_send(packet) {
                    Ok(()) => self.to_wake.push(worker),
                    Err(_) => counts.overflowed += 1,
                },
            }
        };
        let has_more = self.reader.as_mut().is_some_and(|reader| reader.read(limit, sort));
        self.to_wake.sort_unstable();
        self.to_wake.dedup();
        self.to_wake.drain(..).for_each(|worker| _ = posts[worker].waker.wake());
        has_more || !self.forwarded.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::time::Duration;

    use super::*;

    #[test]
    fn what_waits_for_a_stalled_worker_is_bounded_and_the_rest_is_counted() {
        let steering = Steering::new(2, 2);
        let (mut intakes, _) = Intake::group(&steering).unwrap();
        let address = intakes[0].adopt(Socket::on_loopback()).unwrap().address;
        let (sender, mut counts) = (UdpSocket::bind("127.0.0.1:0").unwrap(), NetStats::default());
        let mut packet = [&[0x40], &steering.ids_of(1).generate_cid()[..]].concat();
        let (mut own, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(60));
        let lengths = [MAX_FORWARDED_BYTES + 1].into_iter().chain([100; MAX_FORWARDED + 3]);
        for (earlier, length) in lengths.enumerate() {
            packet.resize(length, 0);
            sender.send_to(&packet, address).unwrap();
            while counts.packets_received == earlier as u64 {
                intakes[0].wait(deadline);
                assert!(Instant::now() < deadline, "the packet woke nobody");
                intakes[0].read(usize::MAX, &mut counts, &mut own);
            }
        }
        assert_eq!((own.len(), counts.strays, counts.overflowed), (0, 1, 3));

        intakes[1].wait(deadline);
        assert!(Instant::now() < deadline, "the forwarded packets woke nobody");
        assert!(intakes[1].read(MAX_FORWARDED - 1, &mut counts, &mut own));
        assert!(!intakes[1].read(MAX_FORWARDED, &mut counts, &mut own));
        assert_eq!(own.len(), MAX_FORWARDED);
    }
}
