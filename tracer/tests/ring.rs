//! Runs the tracer's own ring on loom's memory, which tries every interleaving and reports any word that one thread
//! touches without having been handed it.

#[allow(dead_code)]
#[path = "../src/core/ring.rs"]
mod ring;

#[allow(unsafe_code)]
mod ring_memory {
    pub use loom::sync::atomic::AtomicU64;

    /// Small, so that a few entries wrap and run into the spare words.
    pub const CAPACITY: usize = 16;

    #[derive(Clone, Copy)]
    pub struct Words {
        values: &'static [std::cell::UnsafeCell<u64>],
        accesses: &'static [loom::cell::UnsafeCell<()>],
    }

    // SAFETY: loom runs one thread at a time, and `accesses` reports what would be a race.
    unsafe impl Send for Words {}

    impl Words {
        pub fn new(len: usize) -> Self {
            let (values, accesses) =
                (0..len).map(|_| (std::cell::UnsafeCell::new(0), loom::cell::UnsafeCell::new(()))).unzip();
            Self { values: Vec::leak(values), accesses: Vec::leak(accesses) }
        }

        pub fn prepare_beyond(&self, _index: usize) {}

        pub unsafe fn write(&self, index: usize, word: u64) {
            // SAFETY: see `Send`.
            self.accesses[index].with_mut(|_| unsafe { *self.values[index].get() = word });
        }

        pub unsafe fn read(&self, index: usize, len: usize) -> &[u64] {
            self.accesses[index..index + len].iter().for_each(|access| access.with(|_| ()));
            // SAFETY: see `Send`; the line above checked the bounds.
            unsafe { std::slice::from_raw_parts(self.values[index..].as_ptr().cast(), len) }
        }
    }
}

use rankline_trace_format::Ticks;

#[test]
fn every_entry_arrives_whole_once_and_in_order() {
    let record = |number: u64, len: u64| [vec![len << 8], vec![number; len as usize - 1]].concat();
    let entries: Vec<_> =
        (1..).zip([2, 3, 8, 8, 1, 8]).map(|(number, len)| (Ticks(number), record(number, len))).collect();
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        // SAFETY: the words are new.
        #[allow(unsafe_code)]
        let (mut producer, mut consumer) =
            unsafe { ring::new(Box::leak(Box::default()), ring_memory::Words::new(ring::WORDS)) };
        let sent = entries.clone();
        let thread = loom::thread::spawn(move || {
            for (tick, record) in sent {
                while !producer.try_push(tick, 0, &record) {
                    if !producer.allow_up_to(producer.position() + 5, 0) {
                        loom::thread::yield_now();
                    }
                }
            }
            producer.revoke();
            assert!(!producer.try_push(Ticks(0), 0, &[1 << 8]));
        });
        let mut received = Vec::new();
        while received.len() < entries.len() {
            let keep = |words: &[u64]| {
                let (tick, record) = ring::first_entry(words);
                received.push((tick, record.to_vec()));
                Some(1 + record.len())
            };
            consumer.consume(consumer.position() + 6, keep);
            consumer.release();
            loom::thread::yield_now();
        }
        thread.join().unwrap();
        assert_eq!(received, entries);
    });
}
