//! A connection to NATS for a thread that is not async. One thread of its own does the I/O.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Subscriber};
use futures_util::{FutureExt, StreamExt};
use syncgrove::feed::Subject;
use tokio::runtime::{Builder, Runtime};

use crate::parts::{Joiner, split};
use crate::{NatsConfig, NatsError};

const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Subscription {
    subscriber: Subscriber,
    joiner: Joiner,
}

impl Subscription {
    /// The next message that has arrived.
    pub fn poll(&mut self) -> Option<Vec<u8>> {
        let mut payloads = std::iter::from_fn(|| self.subscriber.next().now_or_never().flatten());
        payloads.find_map(|own| self.joiner.add(&own.payload))
    }
}

pub(crate) struct Bus {
    client: Client,
    runtime: Runtime,
    prefix: String,
    /// No other process has it.
    pub id: u64,
    serial: u64,
}

impl Bus {
    pub fn connect(config: &NatsConfig) -> Result<Self, NatsError> {
        let prefix = config.prefix()?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("syncgrove-nats")
            .enable_all()
            .build();
        let runtime = runtime.map_err(|cause| NatsError::Connect(cause.to_string()))?;
        let client = runtime.block_on(config.connect())?;
        Ok(Self { client, runtime, id: RandomState::new().hash_one(&prefix), prefix, serial: 0 })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// `None` while the queue towards NATS is full.
    pub fn subscribe(&self, subject: Subject) -> Option<Subscription> {
        let subscriber =
            self.client.subscribe(format!("{}{subject}", self.prefix)).now_or_never()?.ok()?;
        Some(Subscription { subscriber, joiner: Joiner::default() })
    }

    /// It never waits. What cannot be sent is dropped, since a queue of old state is of no use, and both
    /// ends mend a loss.
    pub fn publish(&mut self, subject: Subject, message: &[u8]) {
        if !self.is_connected() {
            return;
        }
        self.serial += 1;
        for payload in split(message, [self.id, self.serial], self.client.max_payload()) {
            _ = self
                .client
                .publish(format!("{}{subject}", self.prefix), payload.into())
                .now_or_never();
        }
    }

    /// Like [`Subscription::poll`], but it waits for up to `patience`.
    pub fn wait(&self, subscription: &mut Subscription, patience: Duration) -> Option<Vec<u8>> {
        let next = async {
            loop {
                if let Some(message) =
                    subscription.joiner.add(&subscription.subscriber.next().await?.payload)
                {
                    return Some(message);
                }
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(patience, next).await.ok()? })
    }

    /// Waits for up to a second until all that was published is written.
    pub fn flush(&self) {
        self.runtime.block_on(async {
            _ = tokio::time::timeout(FLUSH_PATIENCE, self.client.flush()).await
        });
    }
}
