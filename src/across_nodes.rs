//! `index --mpi`: this process as one of many that analyse a trace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{anyhow, bail};
use rankline_analysis::{Error, Exchange, Progress, Trace, pipeline};
use rankline_mpi_abi::{Library, World};

use crate::{opening, otf2_input, terminal};

/// In which launchers say how many processes they started, the innermost launcher first.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

struct Workers(World);

impl Exchange for Workers {
    fn place(&self) -> (usize, usize) {
        (self.0.rank, self.0.size)
    }

    fn swap(&self, parcels: &[&[u8]]) -> Vec<Vec<u8>> {
        self.0.swap(parcels)
    }
}

/// The first process gives the trace to `describe`. A failure is told once, and all end with it.
pub fn index(path: &Path, rebuild: bool, describe: fn(&Trace) -> anyhow::Result<()>) -> anyhow::Result<ExitCode> {
    let (library, name) = Library::load().map_err(|cause| anyhow!(cause))?;
    let Some(workers) = World::start(&library).map(Workers) else {
        bail!("{} does not start; try an MPI program of your own with the same launcher", name.display());
    };
    let launched = SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok());
    let outcome = match launched {
        Some(launched) if launched > 1 && workers.0.size == 1 => Err(anyhow!(
            "{} does not suit the launcher: each of the {launched} processes is alone; set RANKLINE_MPI_LIBRARY to the \
             launcher's own library, or give srun the right --mpi",
            name.display()
        )),
        _ => open(path, rebuild, &workers),
    };
    // A launcher may end all processes as soon as one has exited with a failure, so the message comes first.
    let status = match outcome.and_then(|trace| trace.as_ref().map(describe).transpose()) {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) if matches!(error.downcast_ref(), Some(Error::AnotherWorkerFailed)) => ExitCode::FAILURE,
        Err(error) => terminal::report_failure(&error),
    };
    workers.swap(&vec![&[][..]; workers.0.size]);
    workers.0.finish();
    Ok(status)
}

fn open(path: &Path, rebuild: bool, workers: &Workers) -> anyhow::Result<Option<Trace>> {
    let progress = Progress::default();
    // The first process imports an OTF2 archive, and tells the others where the trace is.
    let resolved = (workers.0.rank == 0).then(|| otf2_input::resolve(path, &progress));
    let name = if let Some(Ok(resolved)) = &resolved { resolved.as_os_str().as_bytes() } else { &[] };
    let name = workers.swap(&vec![name; workers.0.size]).swap_remove(0);
    if resolved.transpose()?.is_none() && name.is_empty() {
        bail!(Error::AnotherWorkerFailed);
    }
    let trace = pipeline::open_distributed(Path::new(OsStr::from_bytes(&name)), rebuild, workers, &progress)?;
    trace.iter().for_each(|trace| opening::warn_of(trace, path));
    Ok(trace)
}
