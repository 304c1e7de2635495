//! What the `tracing` and `metrics` features publish.

use std::sync::Arc;

use syncgrove::sim::Rig;

use crate::game::*;

fn about_to_send_a_car() -> Rig {
    let mut rig = rig(config(|_| {}), good_link(), 2, 1);
    park(&mut rig, 0.0, 0.0);
    rig
}

#[cfg(feature = "tracing")]
#[test]
fn each_phase_of_a_frame_has_a_span() {
    use tracing::span::{Attributes, Id, Record};
    use tracing::{Event, Metadata, Subscriber, field::Field};

    #[derive(Default)]
    struct Phases(std::sync::Mutex<Vec<String>>);

    impl Subscriber for Phases {
        fn enabled(&self, _: &Metadata) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes) -> Id {
            span.record(&mut |_: &Field, phase: &dyn std::fmt::Debug| {
                self.0.lock().unwrap().push(format!("{phase:?}").replace('"', ""))
            });
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &Event) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    // With a single dispatcher, `tracing` caches the interest of whichever thread asks first.
    let _second = tracing::Dispatch::new(Phases::default());
    let (mut rig, phases) = (about_to_send_a_car(), Arc::new(Phases::default()));
    tracing::subscriber::with_default(phases.clone(), || rig.step());
    assert_eq!(*phases.0.lock().unwrap(), ["seal", "encode", "pack", "finish", "ingest"]);
}

#[cfg(feature = "metrics")]
#[test]
fn a_ticks_figures_reach_the_recorder() {
    use std::cell::RefCell;
    use std::collections::HashMap;
    use std::sync::atomic::{AtomicU64, Ordering};

    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    /// By name and label.
    #[derive(Default)]
    struct Figures(RefCell<HashMap<String, Arc<AtomicU64>>>);

    impl Figures {
        fn entry(&self, key: &Key) -> Arc<AtomicU64> {
            let label = key.labels().next().map_or("", |label| label.value());
            self.0.borrow_mut().entry(format!("{}/{label}", key.name())).or_default().clone()
        }
    }

    impl metrics::Recorder for Figures {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
            Counter::from_arc(self.entry(key))
        }
        fn register_gauge(&self, key: &Key, _: &Metadata) -> Gauge {
            Gauge::from_arc(self.entry(key))
        }
        fn register_histogram(&self, key: &Key, _: &Metadata) -> Histogram {
            self.entry(key);
            Histogram::noop()
        }
    }

    let (mut rig, figures) = (about_to_send_a_car(), Figures::default());
    metrics::with_local_recorder(&figures, || rig.step());
    let figures = figures.0.into_inner();
    let figure = |name: &str| figures[name].load(Ordering::Relaxed);
    assert_eq!(figure("syncgrove_records_sent_total/create"), 2);
    assert_eq!(figure("syncgrove_bytes_total/"), rig.outbox.byte_len() as u64);
    assert!(figures.contains_key("syncgrove_phase_seconds/encode"));
}
