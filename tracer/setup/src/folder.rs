//! How the processes of a run agree on a trace folder without a message, and keep out of another run's.
//!
//! The first to create the hidden file `.run` owns the folder for its run. Any other run moves on to a name made from
//! its own id, as all of its processes do.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::shared_hash;

const CLAIM_FILE: &str = ".run";
const EXTENSION: &str = ".rankline";
/// Bounds the search where a launcher gives every launch the same id.
const MAX_ATTEMPTS: u32 = 1000;

/// A folder that a run owns, and what the process has made there.
pub struct Claim<T> {
    pub folder: PathBuf,
    pub run: u64,
    pub shard: T,
    /// This process took the folder, so it is the one to tell the user.
    pub is_first: bool,
}

/// Has `enter` create a shard in `wanted`, or in a folder near it if that holds something else. `enter` gives `None`
/// where it finds an earlier run with the same id.
pub fn claim<T>(
    wanted: &Path,
    mut run: u64,
    record_id: Option<u64>,
    enter: impl Fn(&Path) -> io::Result<Option<T>>,
) -> io::Result<Claim<T>> {
    for attempt in 0..MAX_ATTEMPTS {
        let folder = if attempt == 0 { wanted.into() } else { near(wanted, run) };
        match take(&folder, &format!("{run:016x} {:016x}\n", record_id.unwrap_or(0)))? {
            None if attempt == 0 => continue,
            None => {}
            Some(is_first) => {
                if let Some(shard) = enter(&folder)? {
                    return Ok(Claim { shard, folder, run, is_first });
                }
            }
        }
        // An earlier run had the same id. Every rank of this one finds that out and derives the same new id.
        run = shared_hash(run);
    }
    Err(io::Error::other("every name that was tried beside it is taken"))
}

/// `None` if it exists.
pub fn create_shard(folder: &Path, shard: &Path) -> io::Result<Option<File>> {
    if let Some(group) = shard.parent().filter(|group| *group != Path::new("")) {
        fs::create_dir_all(folder.join(group))?;
    }
    match File::create_new(folder.join(shard)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
        shard => shard.map(Some),
    }
}

/// `wanted`'s name without the extension.
fn stem(wanted: &Path) -> String {
    let name = wanted.file_name().unwrap_or("run".as_ref()).to_string_lossy();
    name.strip_suffix(EXTENSION).unwrap_or(&name).to_owned()
}

/// A folder of the user's, such as `$SCRATCH`, whose parent may well be read-only. The trace goes inside it.
fn inside(wanted: &Path) -> Option<PathBuf> {
    let is_trace =
        wanted.to_string_lossy().trim_end_matches('/').ends_with(EXTENSION) || wanted.join(CLAIM_FILE).exists();
    (!is_trace && wanted.is_dir()).then(|| wanted.join("run"))
}

fn near(wanted: &Path, run: u64) -> PathBuf {
    let wanted = &inside(wanted).unwrap_or_else(|| wanted.into());
    wanted.with_file_name(format!("{}-{:08x}{EXTENSION}", stem(wanted), run as u32))
}

/// `None` if the folder holds something else, or else whether this call was the one that took it.
fn take(folder: &Path, claim: &str) -> io::Result<Option<bool>> {
    let path = folder.join(CLAIM_FILE);
    let made = fs::create_dir(folder).or_else(|error| match (error.kind(), folder.parent()) {
        (ErrorKind::NotFound, Some(parent)) => fs::create_dir_all(parent).and_then(|()| fs::create_dir(folder)),
        _ => Err(error),
    });
    // Whoever made the folder claims it next. Waiting for that spares the file system a listing by every rank.
    let is_claimed = || {
        let after = |milliseconds| std::thread::sleep(Duration::from_millis(milliseconds));
        [0, 4, 16, 64].into_iter().map(after).any(|()| path.exists())
    };
    let is_free = match made {
        Ok(()) => true,
        Err(_) if folder.is_dir() => {
            // An empty folder is free: users make one to set its striping. The claim comes before any other entry.
            !is_claimed() && fs::read_dir(folder)?.next().is_none()
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
        Err(error) => return Err(error),
    };
    if is_free {
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => {
                let written = file?.write_all(claim.as_bytes());
                return written.inspect_err(|_| drop(fs::remove_file(&path))).map(|()| Some(true));
            }
        }
    }
    // Its maker may not have filled it yet.
    for _ in 0..500 {
        // Not `fs::read`, which asks the metadata server for the size.
        let mut found = Vec::new();
        match File::open(&path).and_then(|file| file.take(u64::MAX).read_to_end(&mut found)).map(|_| found) {
            Ok(found) if found.is_empty() => std::thread::sleep(Duration::from_millis(10)),
            found => return Ok(found.is_ok_and(|found| found == claim.as_bytes()).then_some(false)),
        }
    }
    Ok(None)
}

/// The traces that the processes under one `record` wrote, oldest first.
pub fn recorded_by(wanted: &Path, record_id: u64) -> Vec<PathBuf> {
    let namesake = &inside(wanted).unwrap_or_else(|| wanted.into());
    let prefix = format!("{}-", stem(namesake));
    let neighbours = namesake.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    let others = neighbours.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    let ending = format!(" {record_id:016x}\n");
    let mut traces: Vec<_> = std::iter::once(wanted.to_owned()).chain(others.map(|entry| entry.path())).collect();
    traces.retain(|trace| fs::read_to_string(trace.join(CLAIM_FILE)).is_ok_and(|claim| claim.ends_with(&ending)));
    traces.sort_by_cached_key(|trace| fs::metadata(trace.join(CLAIM_FILE)).and_then(|claim| claim.modified()).ok());
    traces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(wanted: &Path, run: u64, record_id: Option<u64>, shard: &Path) -> io::Result<Claim<File>> {
        super::claim(wanted, run, record_id, |folder| create_shard(folder, shard))
    }

    #[test]
    fn runs_that_start_together_get_a_folder_each() {
        let scratch = tempfile::tempdir().unwrap();
        let wanted = &scratch.path().join("new/t.rankline");
        let claims: Vec<_> = std::thread::scope(|scope| {
            let start = |n: u64| scope.spawn(move || claim(wanted, n % 3, Some(5), n.to_string().as_ref()).unwrap());
            (0..24).map(start).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for (a, b) in claims.iter().flat_map(|a| claims.iter().map(move |b| (a, b))) {
            assert_eq!(a.run == b.run, a.folder == b.folder);
        }
        assert_eq!(claims.iter().filter(|claim| claim.is_first).count(), 3);
        assert_eq!((recorded_by(wanted, 5).len(), recorded_by(wanted, 6).len()), (3, 0));
    }

    #[test]
    fn launches_with_equal_ids_are_told_apart_by_their_shards() {
        let scratch = tempfile::tempdir().unwrap();
        let wanted = scratch.path().join("t.rankline");
        let launch =
            || ["0", "group/1"].map(|rank| claim(&wanted, 7, None, rank.as_ref()).unwrap()).map(|c| (c.run, c.folder));
        let launches = [launch(), launch(), launch()];
        assert!(launches.iter().all(|[a, b]| a == b));
        assert_eq!(launches.iter().map(|[(run, _), _]| run).collect::<std::collections::HashSet<_>>().len(), 3);
    }

    #[test]
    fn only_an_empty_folder_is_adopted() {
        let scratch = tempfile::tempdir().unwrap();
        let [empty, used, file] = ["empty", "used", "used/file"].map(|name| scratch.path().join(name));
        fs::create_dir(&empty).and(fs::create_dir(&used)).and(fs::write(&file, "data")).unwrap();
        let kept = [&empty, &used, &file].map(|wanted| claim(wanted, 1, None, "0".as_ref()).unwrap().folder == *wanted);
        assert_eq!(kept, [true, false, false]);
        let within = claim(&used, 2, Some(9), "0".as_ref()).unwrap().folder;
        assert_eq!(within, used.join("run-00000002.rankline"));
        assert_eq!(recorded_by(&used, 9), [within]);
    }
}
