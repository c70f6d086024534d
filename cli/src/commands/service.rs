//! A systemd user unit, with lingering, so that it outlives logout and starts at boot.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context as _, Result, bail, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use sitrep_agent::Agent;
use sitrep_proto::{credentials::Credentials, files};

use super::{Cli, Context};
use crate::{
    home::{self, Home},
    output::{self, style::Text},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Write the unit, enable it and start it. Its settings come from FLAGS and the config file
    Install {
        /// The command that the unit runs
        service: Service,
        /// Only print the unit
        #[arg(long)]
        print: bool,
        /// For that command, such as --allow-control. Give paths in full
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Stop the unit and delete it
    Remove {
        /// The command that the unit runs
        service: Service,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Service {
    Agent,
    Hub,
    Up,
}

impl Service {
    fn command(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Hub => "hub",
            Self::Up => "up",
        }
    }

    fn unit_name(self) -> String {
        format!("sitrep-{}.service", self.command())
    }
}

pub fn run(args: Args, context: &Context) -> Result<()> {
    let directory = home::xdg_directory("XDG_CONFIG_HOME", ".config")?.join("systemd/user");
    match args.action {
        Action::Install { service, print, flags } => {
            check(service, &flags)?;
            let unit = unit(service, &flags)?;
            if print {
                return Ok(output::print(unit.lines().map(Text::plain))?);
            }
            install(service, &unit, &directory, &context.home)
        }
        Action::Remove { service } => remove(service, &directory),
    }
}

/// A unit with a wrong flag would fail for ever, and only in its log.
fn check(service: Service, flags: &[String]) -> Result<()> {
    let (command, flags) = (service.command(), flags.iter().map(String::as_str));
    let Err(error) = Cli::try_parse_from(["sitrep", command].into_iter().chain(flags)) else { return Ok(()) };
    let error = error.to_string();
    let cause = error.lines().next().and_then(|line| line.strip_prefix("error: ")).unwrap_or("it would not start");
    bail!("{cause}; `sitrep {command} --help` lists its flags")
}

fn install(service: Service, unit: &str, directory: &Path, home: &Home) -> Result<()> {
    let has_hub = Credentials::load(&home.identity())?.is_some() || home.admin().exists();
    ensure!(service != Service::Agent || has_hub, "this machine has not joined a hub; run `sitrep join TOKEN` first");
    let (name, path) = (service.unit_name(), directory.join(service.unit_name()));
    let is_run_by_hand = !path.exists()
        && ((service != Service::Hub && Agent::ensure_not_running(&home.agent()).is_err())
            || (service != Service::Agent && sitrep_hub::ensure_not_running(&home.hub()).is_err()));
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    files::write_atomically(&path, unit.as_bytes())?;

    // Lingering comes first, because it starts the user's systemd where no login has.
    let lingering = call("loginctl", &["enable-linger", &rustix::process::getuid().as_raw().to_string()]);
    let started = [&["daemon-reload"][..], &["enable", &name], &["restart", &name]].into_iter().try_for_each(systemctl);
    if let Err(error) = started {
        bail!(
            "wrote {} but could not start it ({error:#}); where systemd runs, use `systemctl --user enable --now {name}`, \
             and elsewhere run `sitrep {}` yourself",
            path.display(),
            service.command()
        );
    }
    output::say(&format!("Started {name}. Its log: journalctl --user -u {name}"));
    if is_run_by_hand {
        output::say("sitrep is running here already. Stop that one, and the service takes over.");
    }
    lingering.context("it will stop when you log out, until you run `sudo loginctl enable-linger $USER`")
}

fn remove(service: Service, directory: &Path) -> Result<()> {
    let (name, path) = (service.unit_name(), directory.join(service.unit_name()));
    if !path.exists() {
        output::say(&format!("{name} is not installed."));
        return Ok(());
    }
    let stopped = systemctl(&["disable", "--now", &name]);
    fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
    match stopped.and_then(|()| systemctl(&["daemon-reload"])) {
        Ok(()) => output::say(&format!("Stopped and removed {name}.")),
        Err(error) => output::say(&format!("Removed {name}, but could not tell systemd ({error:#}).")),
    }
    Ok(())
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    call("systemctl", &[&["--user"], arguments].concat())
}

fn call(program: &str, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(program);
    // `su` and `sudo` leave this unset, and systemctl finds the user's systemd by it.
    if env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", rustix::process::getuid().as_raw()));
    }
    let output = command.args(arguments).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

/// One word in a unit file, whatever it holds.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n"))
}

fn unit(service: Service, flags: &[String]) -> Result<String> {
    let program = env::current_exe().context("cannot tell where this program is")?;
    // PATH is how the agent tells which harnesses are installed.
    let inherited = ["PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME"].map(|name| (name, env::var_os(name)));
    let variables = inherited.into_iter().chain([(home::VARIABLE, Home::chosen()?.map(Into::into))]);
    let environment: String = variables
        .filter_map(|(name, value)| {
            Some(format!("Environment={}\n", quoted(&format!("{name}={}", value?.to_string_lossy()))))
        })
        .collect();
    Ok(format!(
        "[Unit]\n\
         Description=sitrep {command}\n\
         StartLimitIntervalSec=0\n\
         \n\
         [Service]\n\
         ExecStart={program} {command}{flags}\n\
         {environment}\
         # Sessions that the agent has launched outlive it.\n\
         KillMode=process\n\
         Restart=always\n\
         RestartSec=3\n\
         LimitNOFILE=65536\n\
         \n\
         [Install]\n\
         WantedBy=default.target\n",
        command = service.command(),
        flags = flags.iter().map(|flag| format!(" {}", quoted(&flag.replace('$', "$$")))).collect::<String>(),
        program = quoted(&program.to_string_lossy()),
    ))
}
