//! Keeps a reused buffer about twice as large as it has lately needed to be.

/// Plain doubling can leave a buffer all but full, so that a steady load allocates now and then, and
/// it never gives back what a join took.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Headroom {
    peak: usize,
    /// As of the last review.
    wanted: usize,
    capacity: usize,
    /// The last review saw growth, and the load may not have reached its top yet.
    is_settling: bool,
}

impl Headroom {
    #[inline]
    pub fn note(&mut self, used: usize) {
        self.peak = self.peak.max(used);
    }

    /// The capacity to change to, if the buffer has grown or has been far too large since the last
    /// review. `least` is not worth shrinking below.
    #[inline]
    pub fn review(&mut self, capacity: usize, least: usize) -> Option<usize> {
        let wanted = (2 * std::mem::take(&mut self.peak)).max(least);
        let (has_grown, has_fallen) = (capacity != self.capacity, 2 * wanted < self.wanted);
        // Only a change of load moves the capacity, so a steady one cannot hover at a threshold.
        let is_tight = (has_grown || self.is_settling) && capacity * 8 < wanted * 7;
        let is_loose = capacity > wanted * if has_fallen { 2 } else { 16 };
        let change = (is_tight || is_loose).then_some(wanted);
        self.wanted = wanted;
        self.is_settling = has_grown || change.is_some();
        self.capacity = change.unwrap_or(capacity);
        change
    }
}

/// Reviews a `Vec` or a `VecDeque`.
macro_rules! fit {
    ($buffer:expr, $headroom:expr, $least:expr) => {
        if let Some(capacity) = $headroom.review($buffer.capacity(), $least) {
            $buffer.shrink_to(capacity);
            $buffer.reserve_exact(capacity.saturating_sub($buffer.len()));
        }
    };
}
pub(crate) use fit;
