use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

/// Write the manual pages, the shell completions and the schemas of the JSON, for `make dist`
#[derive(clap::Args)]
pub struct Arguments {
    /// The `share` folder of the release
    folder: PathBuf,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let folder = |name: &str| {
        let path = arguments.folder.join(name);
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display())).map(|()| path)
    };
    // Completions would offer hidden subcommands too.
    let all = crate::Command::command();
    let mut command = clap::Command::new("rankline")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .disable_help_subcommand(true)
        .subcommands(all.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned());
    clap_mangen::generate_to(command.clone(), folder("man/man1")?)?;
    for (shell, place) in [
        (Shell::Bash, "bash-completion/completions"),
        (Shell::Zsh, "zsh/site-functions"),
        (Shell::Fish, "fish/vendor_completions.d"),
    ] {
        clap_complete::generate_to(shell, &mut command, "rankline", folder(place)?)?;
    }
    for (name, schema) in rankline_report::contract::schemas() {
        let path = folder("rankline/schemas")?.join(format!("{name}.schema.json"));
        fs::write(&path, serde_json::to_string_pretty(&schema)? + "\n")
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
