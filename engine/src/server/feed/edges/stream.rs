//! Records that arrive once and in order, over a link that seldom loses a message and then loses many.

use std::collections::VecDeque;
use std::time::Duration;

use super::messages::Batch;
use crate::ids::Time;
use crate::server::feed::format::{Stored, Writer};

/// After this long without progress, it goes back to the oldest record that is not acknowledged.
const PATIENCE: Duration = Duration::from_millis(300);
const MAX_BATCH_BYTES: usize = 4 << 20;
const RECORD_OVERHEAD_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct Stream {
    /// Those that are not acknowledged, the number of the first, and how many of them are sent.
    records: VecDeque<Vec<u8>>,
    first: u64,
    sent: usize,
    bytes: usize,
    progressed: Time,
    /// The count of the other end's records that were taken.
    received: u64,
}

impl Stream {
    pub fn queued_bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, record: &impl Stored) {
        let record = Writer::build(|out| out.put(record));
        self.bytes += record.len() + RECORD_OVERHEAD_BYTES;
        self.records.push_back(record);
    }

    /// The other end has missed a message.
    pub fn rewind(&mut self) {
        self.sent = 0;
    }

    pub fn next_batch(&mut self, now: Time) -> Batch {
        if self.sent == 0 || now > self.progressed + PATIENCE {
            (self.sent, self.progressed) = (0, now);
        }
        let mut bytes = 0;
        let fits = |record: &&Vec<u8>| {
            let before = bytes;
            bytes += record.len();
            before < MAX_BATCH_BYTES
        };
        let records = Vec::from_iter(self.records.range(self.sent..).take_while(fits).cloned());
        let first = self.first + self.sent as u64;
        self.sent += records.len();
        Batch { first, records, received: self.received }
    }

    /// Takes the batch's acknowledgement, and returns its new records. Those that the caller does not
    /// take will come again.
    pub fn receive(&mut self, batch: Batch, now: Time) -> impl Iterator<Item = Vec<u8>> {
        while self.first < batch.received
            && let Some(record) = self.records.pop_front()
        {
            self.bytes -= record.len() + RECORD_OVERHEAD_BYTES;
            (self.first, self.sent, self.progressed) =
                (self.first + 1, self.sent.saturating_sub(1), now);
        }
        let known =
            self.received.checked_sub(batch.first).map_or(usize::MAX, |known| known as usize);
        batch.records.into_iter().skip(known).inspect(|_| self.received += 1)
    }
}
