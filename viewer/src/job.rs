//! Queries off the window's thread. A panel asks on every frame for what it wants, and shows the last answer.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, TryRecvError};
use egui::{Context, Id};
use rankline_analysis::{Effort, Error, Progress, Result};
use rayon::ThreadPoolBuilder;

/// A stale first picture is still worth having in a long drag, unless it takes longer than this.
const DRAFT_PATIENCE: Duration = Duration::from_millis(250);
/// Charts wait for the view to rest this long.
const SETTLING_TIME: Duration = Duration::from_millis(120);

/// Each query has threads of its own, and the scheduler shares the cores out by their niceness. In a common pool a long
/// count would hold up the next picture. Without a GPU, frames are painted by the same cores, and they come first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Timeline,
    /// Answers to the pointer and the keys.
    Prompt,
    Chart,
    /// What nobody has asked for yet.
    Background,
    /// Opening and saving.
    File,
}

/// Runs `query` on threads that are `niceness` nicer than this one.
#[allow(unsafe_code)]
fn yielding<T: Send>(niceness: i32, query: impl FnOnce() -> T + Send) -> T {
    const MOST_THREADS: usize = 16;
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    // SAFETY: `nice` takes no pointer. On Linux it affects the calling thread only.
    let step_back = move |_| _ = unsafe { libc::nice(niceness) };
    match ThreadPoolBuilder::new().num_threads(MOST_THREADS.min(*CORES)).start_handler(step_back).build() {
        Ok(pool) => pool.install(query),
        Err(_) => query(),
    }
}

enum Reply<T> {
    Draft(T),
    Final(Result<T>),
}

pub struct Worker<T> {
    pub context: Context,
    pub progress: Arc<Progress>,
    replies: Sender<Reply<T>>,
}

impl<T: Send> Worker<T> {
    /// Hands over something to show while the work goes on.
    pub fn draft(&self, answer: T) {
        let _ = self.replies.send(Reply::Draft(answer));
        self.context.request_repaint();
    }

    /// Runs `query` quickly, and again exactly if it says that its answer was coarse.
    pub fn refine(&self, query: impl Fn(Effort) -> Result<(T, bool)> + Sync) -> Result<T> {
        let (answer, coarse) = query(Effort::Quick)?;
        if !coarse {
            return Ok(answer);
        }
        self.draft(answer);
        // The view may still be moving, and the next draft matters more.
        self.settle()?;
        Ok(yielding(6, || query(Effort::Exact))?.0)
    }

    pub fn settle(&self) -> Result<()> {
        const STEPS: u32 = 24;
        for _ in 0..STEPS {
            self.progress.check()?;
            std::thread::sleep(SETTLING_TIME / STEPS);
        }
        Ok(())
    }
}

impl<T> Drop for Worker<T> {
    /// Also after a panic, so that the panel learns of it.
    fn drop(&mut self) {
        self.context.request_repaint();
    }
}

struct Running<K, T> {
    question: K,
    progress: Arc<Progress>,
    replies: Receiver<Reply<T>>,
    started: Instant,
    drafted: bool,
}

pub struct Job<K, T> {
    running: Option<Running<K, T>>,
    answer: Option<(K, T)>,
    /// The last question that was answered in full, or failed.
    settled: Option<K>,
    failure: Option<String>,
    is_stale: bool,
}

impl<K, T> Default for Job<K, T> {
    fn default() -> Self {
        Self { running: None, answer: None, settled: None, failure: None, is_stale: false }
    }
}

impl<K: Clone + PartialEq + Send + Sync + 'static, T: Send + 'static> Job<K, T> {
    /// Sees to it that `question` is answered, and says whether a new answer has come. Work that is not asked for
    /// again in the next frame is cancelled.
    pub fn ask(
        &mut self,
        context: &Context,
        pace: Pace,
        question: K,
        work: impl FnOnce(&K, &Worker<T>) -> Result<T> + Send + 'static,
    ) -> bool {
        let is_new = self.collect();
        match &self.running {
            Some(running) if running.question == question => {}
            Some(running)
                if pace == Pace::Timeline && !running.drafted && running.started.elapsed() < DRAFT_PATIENCE =>
            {
                context.request_repaint_after(DRAFT_PATIENCE);
            }
            Some(running) => {
                running.progress.cancel();
                // Others wait for the old query to end, which bounds their threads however fast the questions come.
                if pace == Pace::Timeline {
                    self.start(context, pace, question.clone(), work);
                }
            }
            None if self.settled.as_ref() == Some(&question) => {}
            None => self.start(context, pace, question.clone(), work),
        }
        if let Some(running) = &self.running {
            context
                .data_mut(|data| data.get_temp_mut_or_default::<Wanted>(Id::NULL).now.push(running.progress.clone()));
        }
        self.is_stale = self.answer.as_ref().is_none_or(|(answered, _)| *answered != question);
        is_new
    }

    fn start(
        &mut self,
        context: &Context,
        pace: Pace,
        question: K,
        work: impl FnOnce(&K, &Worker<T>) -> Result<T> + Send + 'static,
    ) {
        let (sender, replies) = crossbeam_channel::unbounded();
        let progress = Arc::new(Progress::default());
        let worker = Worker { context: context.clone(), progress: progress.clone(), replies: sender };
        let (asked, waits) = (question.clone(), pace == Pace::Chart && self.answer.is_some());
        let run = move || {
            let answer = if waits { worker.settle() } else { Ok(()) }.and_then(|()| match pace {
                Pace::Timeline | Pace::Prompt => yielding(8, || work(&asked, &worker)),
                Pace::Chart => yielding(12, || work(&asked, &worker)),
                Pace::Background => yielding(19, || work(&asked, &worker)),
                Pace::File => work(&asked, &worker),
            });
            let _ = worker.replies.send(Reply::Final(answer));
        };
        // If no thread can be had, the sender is dropped and `collect` reports that.
        let _ = std::thread::Builder::new().name("query".into()).spawn(run);
        (self.settled, self.failure) = (None, None);
        self.running = Some(Running { question, progress, replies, started: Instant::now(), drafted: false });
    }

    fn collect(&mut self) -> bool {
        let Some(running) = &mut self.running else { return false };
        let mut is_new = false;
        let outcome = loop {
            match running.replies.try_recv() {
                Ok(Reply::Draft(draft)) => {
                    (self.answer, running.drafted, is_new) = (Some((running.question.clone(), draft)), true, true);
                }
                Ok(Reply::Final(Err(Error::Cancelled))) => {
                    self.running = None;
                    return is_new;
                }
                Ok(Reply::Final(outcome)) => break outcome.map_err(|error| error.to_string()),
                Err(TryRecvError::Disconnected) => break Err("the query stopped unexpectedly".into()),
                Err(TryRecvError::Empty) => return is_new,
            }
        };
        self.settled = Some(running.question.clone());
        (self.answer, self.failure) = match outcome {
            Ok(answer) => (Some((running.question.clone(), answer)), None),
            Err(failure) => (None, Some(failure)),
        };
        self.running = None;
        true
    }

    /// The last answer, which may be to an earlier question.
    pub fn answer(&self) -> Option<&T> {
        self.answer.as_ref().map(|(_, answer)| answer)
    }

    pub fn answered(&self) -> Option<(&K, &T)> {
        self.answer.as_ref().map(|(question, answer)| (question, answer))
    }

    /// The answer to the last question, a draft included.
    pub fn fresh(&self) -> Option<&T> {
        self.answer().filter(|_| !self.is_stale)
    }

    /// The final answer, for a job that is done with once it has one.
    pub fn take(&mut self) -> Option<Result<T, String>> {
        self.settled.as_ref()?;
        self.failure.take().map(Err).or(self.answer.take().map(|(_, answer)| Ok(answer)))
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub fn progress(&self) -> Option<&Progress> {
        self.running.as_ref().map(|running| &*running.progress)
    }

    pub fn is_busy(&self) -> bool {
        self.running.is_some()
    }
}

/// The work asked for in this frame and in the one before.
#[derive(Clone, Default)]
struct Wanted {
    now: Vec<Arc<Progress>>,
    before: Vec<Arc<Progress>>,
}

/// Cancels the work of panels that are no longer shown, and says whether any other is under way.
pub fn end_frame(context: &Context) -> bool {
    context.data_mut(|data| {
        let Wanted { now, before } = data.get_temp_mut_or_default(Id::NULL);
        before.iter().filter(|old| !now.iter().any(|new| Arc::ptr_eq(old, new))).for_each(|old| old.cancel());
        *before = std::mem::take(now);
        !before.is_empty()
    })
}
