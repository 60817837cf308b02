//! What `record` has to know when it stands around a launcher.
//!
//! Every launcher but Open MPI's and `mpirun_rsh` hands its environment to the ranks on other hosts unasked.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{library, programs};

const MPIRUN_RSH: &str = "mpirun_rsh";
const LAUNCHERS: [&str; 9] = ["mpirun", "mpiexec", MPIRUN_RSH, "orterun", "prterun", "srun", "aprun", "jsrun", "ibrun"];
/// Commands that run the rest of their line. After any other, `mpirun` may be a mere argument.
const PREFIXES: [&str; 8] = ["env", "time", "timeout", "nice", "nohup", "stdbuf", "numactl", "taskset"];
/// Open MPI 5 forwards the variables that match this list, even when a script starts it.
const PMIX_PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const ENV_LIST: &str = "mca_base_env_list";

/// Names such as `mpirun.mpich` and `mpiexec.hydra` count too.
fn is_one_of(names: &[&str], word: &OsStr) -> bool {
    Path::new(word).file_stem().is_some_and(|stem| names.iter().any(|name| stem == *name))
}

/// The launcher's place in `words`.
pub fn position(words: &[OsString]) -> Option<usize> {
    let found = words.iter().position(|word| is_one_of(&LAUNCHERS, word))?;
    (found == 0 || is_one_of(&PREFIXES, &words[0])).then_some(found)
}

/// Adds the tracer to each `LD_PRELOAD` that an option of the launcher, or `env`, would put in the place of ours.
pub fn keep_preloaded(words: &mut [OsString], tracer: &Path) {
    const ASSIGNMENT: &[u8] = b"LD_PRELOAD=";
    if position(words).is_none() && !is_one_of(&PREFIXES, &words[0]) {
        return;
    }
    for at in 1..words.len() {
        let word = words[at].as_bytes();
        let is_hydras =
            at > 1 && words[at - 1] == "LD_PRELOAD" && ["-env", "-genv"].iter().any(|it| words[at - 2] == *it);
        let starts_value = |&start: &usize| match word[..start].strip_suffix(ASSIGNMENT) {
            // Slurm's `--export` and Open MPI's `mca_base_env_list` hold several.
            Some(before) => before.last().is_none_or(|last| b",;=".contains(last)),
            None => is_hydras,
        };
        let Some(start) = (0..=word.len()).find(starts_value) else { continue };
        let end = word[start..].iter().position(|byte| b",;".contains(byte)).map_or(word.len(), |len| start + len);
        let list = library::preload_list(tracer, &word[start..end]);
        words[at] = OsString::from_vec([&word[..start], list.as_bytes(), &word[end..]].concat());
    }
}

/// The command of `words`, changed so that ranks on other hosts get `assignments`.
pub fn forwarding(words: &[OsString], assignments: &[(&str, OsString)]) -> Command {
    let variables: Vec<&str> = assignments.iter().map(|(name, _)| *name).collect();
    let mut words = words.to_vec();
    if let Some(at) = position(&words).filter(|&at| is_one_of(&[MPIRUN_RSH], &words[at])) {
        forward_through_mpirun_rsh(&mut words, at, assignments);
    }
    let mut command = Command::new(&words[0]);
    let patterns = std::env::var(PMIX_PATTERNS).unwrap_or_else(|_| "OMPI_*,OPAL_*".into());
    command.env(PMIX_PATTERNS, format!("{patterns},{}", variables.join(",")));

    if let Some((at, ompi_info)) = position(&words).and_then(|at| Some((at, open_mpi_info(&words[at])?))) {
        let described = Command::new(ompi_info).args(["--parsable", "--level", "9", "--param", "mca", "base"]).output();
        let described = described.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        let setting = |name: &str| match value_position(&words, name) {
            Some(at) => Some(words[at].to_string_lossy().into_owned()),
            None => described_value(described.as_deref().unwrap_or_default(), name),
        };
        // Open MPI 4 ends the job when it gets both `-x` and its own list, which may come from a site's file.
        if let Some(list) = setting(ENV_LIST) {
            let delimiter = setting(&format!("{ENV_LIST}_delimiter")).unwrap_or_else(|| ";".into());
            let list = format!("{list}{delimiter}{}", variables.join(&delimiter));
            match value_position(&words, ENV_LIST) {
                Some(at) => words[at] = list.into(),
                None => _ = command.env(format!("OMPI_MCA_{ENV_LIST}"), list),
            }
        } else {
            // Each program of `mpirun a : b` has options of its own.
            let starts: Vec<usize> = (at..words.len()).filter(|&word| word == at || words[word] == ":").collect();
            for start in starts.into_iter().rev() {
                words.splice(start + 1..start + 1, variables.iter().flat_map(|&name| ["-x".into(), name.into()]));
            }
        }
    }
    command.args(&words[1..]);
    command
}

/// It takes assignments before the program, and hands them to a remote shell as they are. Where that cannot work,
/// `-export` has it pass on every variable that the other host lacks.
fn forward_through_mpirun_rsh(words: &mut Vec<OsString>, at: usize, assignments: &[(&str, OsString)]) {
    const TAKE_VALUE: [&str; 9] =
        ["np", "n", "ppn", "hostfile", "machinefile", "sparehosts", "paramfile", "launcher", "sg"];
    let option = |word: &OsString| Some(word.to_str()?.strip_prefix('-')?.trim_start_matches('-').to_owned());
    let is_program_or_assignment = |&place: &usize| {
        let is_value = option(&words[place - 1]).is_some_and(|name| TAKE_VALUE.contains(&name.as_str()));
        let word = &words[place];
        !is_value && option(word).is_none() && (word.as_bytes().contains(&b'=') || programs::find(word).is_some())
    };
    let is_plain = |value: &OsString| {
        value.as_bytes().iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+,:=@".contains(byte))
    };
    let place = (at + 1..words.len()).find(is_program_or_assignment);
    let has_config =
        words[at..place.unwrap_or(words.len())].iter().any(|word| option(word).as_deref() == Some("config"));
    match place.filter(|_| !has_config && assignments.iter().all(|(_, value)| is_plain(value))) {
        Some(place) => {
            let assignment = |(name, value): &(&str, OsString)| {
                OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_os_str()])
            };
            words.splice(place..place, assignments.iter().map(assignment));
        }
        None if words[at..].iter().any(|word| word == "-export-all") => {}
        None => words.insert(at + 1, "-export".into()),
    }
}

/// The `ompi_info` that belongs to `launcher`, if that is Open MPI's.
fn open_mpi_info(launcher: &OsStr) -> Option<PathBuf> {
    let launcher = programs::find(launcher)?.canonicalize().ok()?;
    let (name, info) = (launcher.file_name()?, launcher.with_file_name("ompi_info"));
    (name == "orterun" || name == "prterun" || name == "mpirun" && info.exists()).then_some(info)
}

/// Where `--mca NAME VALUE` has its value.
fn value_position(words: &[OsString], name: &str) -> Option<usize> {
    words.windows(2).position(|pair| pair[0] == name).map(|at| at + 1)
}

fn described_value(description: &str, name: &str) -> Option<String> {
    let prefix = format!("mca:mca:base:param:{name}:value:");
    let value = description.lines().find_map(|line| line.strip_prefix(&prefix))?;
    // A value is in quotes if it holds a colon.
    let value = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
    (!value.is_empty()).then(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mpirun_rsh_gets_the_variables_before_the_program_or_is_told_to_export() {
        for (typed, value, run) in [
            ("mpirun_rsh -np 2 n1 n2 /bin/sh a=b", "/t", "-np 2 n1 n2 V=/t /bin/sh a=b"),
            ("mpirun_rsh -hostfile /bin/sh -np 2 A=1 app", "/t", "-hostfile /bin/sh -np 2 V=/t A=1 app"),
            ("mpirun_rsh -np 2 n1 n2 /bin/sh", "a b*", "-export -np 2 n1 n2 /bin/sh"),
            ("mpirun_rsh -config file -hostfile hosts", "/t", "-export -config file -hostfile hosts"),
        ] {
            let command = forwarding(&typed.split(' ').map(Into::into).collect::<Vec<_>>(), &[("V", value.into())]);
            assert_eq!(command.get_args().collect::<Vec<_>>().join(" ".as_ref()), run);
        }
    }

    #[test]
    fn the_tracer_joins_what_the_user_preloads() {
        for (typed, run) in [
            ("mpirun -x LD_PRELOAD=a.so app", "mpirun -x LD_PRELOAD=/t.so:a.so app"),
            ("mpiexec -genv LD_PRELOAD a.so app", "mpiexec -genv LD_PRELOAD /t.so:a.so app"),
            ("srun --export=ALL,LD_PRELOAD=a.so,B=1 app", "srun --export=ALL,LD_PRELOAD=/t.so:a.so,B=1 app"),
            ("env LD_PRELOAD= app", "env LD_PRELOAD=/t.so app"),
            ("mpirun -x LD_PRELOAD app MY_LD_PRELOAD=a", "mpirun -x LD_PRELOAD app MY_LD_PRELOAD=a"),
            ("echo LD_PRELOAD=a.so", "echo LD_PRELOAD=a.so"),
        ] {
            let mut words: Vec<OsString> = typed.split(' ').map(Into::into).collect();
            keep_preloaded(&mut words, "/t.so".as_ref());
            assert_eq!(words.join(" ".as_ref()), run);
        }
    }
}
