//! How a figure is distributed.

use hdrhistogram::Histogram;

/// Many values of one figure, cut down to their percentiles.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spread {
    pub count: u64,
    /// From the least value to the greatest, or empty without values.
    pub percentiles: Vec<f64>,
}

impl Spread {
    /// `unit` is what one step of the histogram stands for.
    pub fn new(values: &Histogram<u64>, unit: f64) -> Self {
        let percents = (0..=100).filter(|_| !values.is_empty());
        let value = |percent| values.value_at_percentile(f64::from(percent)) as f64 * unit;
        Self { count: values.len(), percentiles: percents.map(value).collect() }
    }

    /// Of whole milliseconds, each with the number of times that it occurred.
    pub fn of_millis(counts: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut values = Histogram::new(4).expect("it takes up to 5 digits");
        for (millis, count) in counts {
            values.record_n(millis, count).expect("it grows as needed");
        }
        Self::new(&values, 1.0)
    }
}
