//! Opening a trace in the background, and noticing that it has grown.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use egui::{Context, Ui};
use rankline_analysis::drafts::write_whole;
use rankline_analysis::{Info, OpenOptions, Progress, Trace, pipeline, query};
use rankline_picture::palette::{Coverage, coverage_of_run};
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::job::{Job, Pace};
use super::notes::{SavedView, view_file};
use super::{Options, style};

const SAMPLE: &[u8] = include_bytes!("../../sample-traces/halo.rankline");

#[derive(Clone, Debug, PartialEq)]
pub enum TraceChoice {
    Path(PathBuf),
    Sample,
}

pub struct Opened {
    pub path: PathBuf,
    pub name: String,
    pub trace: Shared<Trace>,
    pub info: Info,
    pub warnings: Vec<String>,
    pub growth: Growth,
    pub coverage: Coverage,
    pub saved: Option<SavedView>,
}

/// Where a trace goes once it is open.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    Alone,
    Below,
    /// In place of its earlier self.
    Reload,
}

pub struct Opening {
    pub source: TraceChoice,
    pub placement: Placement,
    job: Job<(), Result<Opened, String>>,
}

impl Opening {
    pub fn new(source: TraceChoice, placement: Placement) -> Self {
        Self { source, placement, job: Job::default() }
    }

    pub fn poll(&mut self, context: &Context, options: &Options) -> Option<Result<Opened, String>> {
        let (source, options) = (self.source.clone(), options.clone());
        self.job.ask(context, Pace::File, (), move |(), worker| {
            Ok(open(source, &options, &worker.context, &worker.progress))
        });
        self.job.take().map(Result::flatten)
    }

    /// Shows how far it has come, and says whether the user gave up.
    pub fn show_progress(&self, ui: &mut Ui) -> bool {
        let name = match &self.source {
            TraceChoice::Path(path) => display_name(path),
            TraceChoice::Sample => "the sample".into(),
        };
        let (stage, done) = self.job.progress().and_then(Progress::current).unwrap_or(("Reading", 0.0));
        ui.label(style::bold(format!("Opening {name}")));
        style::progress_bar(ui, done);
        ui.weak(format!("{stage}: {:.0}%", done * 100.0));
        ui.request_repaint_after(Duration::from_millis(150));
        ui.button("Cancel").clicked() || ui.input(|input| input.key_pressed(egui::Key::Escape))
    }
}

/// The file's name; for an OTF2 anchor, which is nearly always `traces.otf2`, its folder's.
pub fn display_name(path: &Path) -> String {
    let named = if path.ends_with("traces.otf2") { path.parent() } else { Some(path) };
    words::one_line(&named.and_then(Path::file_name).unwrap_or(path.as_os_str()).to_string_lossy())
}

fn open(source: TraceChoice, options: &Options, context: &Context, progress: &Progress) -> Result<Opened, String> {
    let path = match source {
        TraceChoice::Path(path) => path.canonicalize().unwrap_or(path),
        TraceChoice::Sample => {
            unpack_sample().map_err(|error| format!("cannot put the sample in the cache: {error}"))?
        }
    };
    let resolved = (options.resolve)(&path, progress)?;
    let how = OpenOptions { raw_times: options.raw_times, only_glances: true, ..OpenOptions::default() };
    let trace: Shared<_> = pipeline::open(&resolved, how, progress).map_err(|error| error.to_string())?.into();
    let info = query::info(&trace);
    let growth = Growth::default();
    if !info.complete {
        growth.watch(trace.clone(), context.clone());
    }
    let saved = options
        .state_folder
        .as_ref()
        .and_then(|folder| rankline_picture::settings::load(&folder.join(view_file(&trace))));
    Ok(Opened {
        name: display_name(&path),
        path,
        warnings: rankline_report::warnings(&trace),
        coverage: coverage_of_run(&trace, progress).map_err(|error| error.to_string())?,
        trace,
        info,
        growth,
        saved,
    })
}

fn unpack_sample() -> std::io::Result<PathBuf> {
    let folder = rankline_analysis::cache_folder().ok_or(std::io::Error::other("set RANKLINE_CACHE to a folder"))?;
    let path = folder.join("halo.rankline");
    if std::fs::read(&path).ok().as_deref() != Some(SAMPLE) {
        std::fs::create_dir_all(folder)?;
        write_whole(&path, true, |file| file.write_all(SAMPLE))?;
    }
    Ok(path)
}

/// Whether a trace has grown since it was opened.
#[derive(Default)]
pub struct Growth(Arc<AtomicBool>);

impl Growth {
    pub fn is_seen(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Looks now and then without waking the window, until the trace has grown or is closed.
    fn watch(&self, trace: Shared<Trace>, context: Context) {
        let flag = Arc::downgrade(&self.0);
        // Each look costs a stat of every shard, on a file system that others share.
        let pause = Duration::from_secs(2) + Duration::from_millis(10) * trace.processes().len() as u32;
        let _ = std::thread::Builder::new().name("watch".into()).spawn(move || {
            loop {
                std::thread::sleep(pause);
                let Some(flag) = flag.upgrade() else { return };
                if trace.has_changed() {
                    flag.store(true, Relaxed);
                    return context.request_repaint();
                }
            }
        });
    }
}
