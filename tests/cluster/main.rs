//! Rankline as it is used on a cluster: under a scheduler, on several hosts and on a shared file system.

mod doctor;
mod file_system;
mod hosts;
mod job_scripts;
mod sessions;

use rankline_test_support::{Cluster, Mpi, Run, Scratch, project_path};

/// A folder with `app`, which was built from a C file of the checkout.
fn with_app(mpi: Mpi, source: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.command(mpi.tool("mpicc")).args(["-g", "-o", "app"]).arg(project_path(source)).succeed();
    scratch
}

/// The libraries to try on `cluster`: none, if it cannot be had.
fn libraries_on(cluster: Cluster) -> impl Iterator<Item = Mpi> {
    let is_available = cluster.is_available();
    Mpi::installed().filter(move |_| is_available)
}
