use std::{env, fs, str::FromStr};

use anyhow::Result;
use serde_json::json;
use sitrep_agent::{harness::Catalogue, identity};
use sitrep_proto::{
    credentials::{CA_FILE, CERTIFICATE_FILE, Credentials, KEY_FILE},
    json,
    names::Color,
    time,
    v1::Host,
};

use super::Context;
use crate::{
    client,
    config::Config,
    home::Home,
    output::{
        self,
        style::{self, Text},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Print only the name, for a prompt or a status bar
    #[arg(long)]
    short: bool,
    /// Print only the colour, as #rrggbb
    #[arg(long, conflicts_with = "short")]
    color: bool,
}

impl Args {
    pub fn is_brief(&self) -> bool {
        self.short || self.color
    }
}

/// This machine's name and colour.
pub struct Badge {
    pub name: String,
    color: Color,
}

impl Badge {
    /// Once the machine has joined, its certificate names it.
    fn of(joined: Option<Credentials>, config: &Config) -> Self {
        let name = joined.map_or_else(|| config.default_name().to_string(), |joined| joined.identity.name);
        Self { color: config.color.unwrap_or_else(|| Color::of(&name)), name }
    }

    /// For prompts and status lines, which must show the name whatever else is wrong.
    pub fn read() -> Self {
        let home = Home::locate().ok();
        let joined = home.as_ref().and_then(|home| Credentials::load(&home.identity()).ok()?);
        let config = home.as_ref().and_then(|home| Config::load(&home.config_file).ok()).unwrap_or_else(|| {
            let bytes = home.and_then(|home| fs::read(home.config_file).ok()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let mut config = Config::default();
            (config.name, config.color) = (salvage(&text, "name"), salvage(&text, "color"));
            config
        });
        Self::of(joined, &config)
    }

    pub fn paint(&self, words: &str) -> Text {
        Text::styled(words, style::host(&self.name, &self.color.to_string()))
    }
}

/// A setting from its variable, or from its own line of a config that cannot be read as a whole.
fn salvage<T: FromStr>(config: &str, key: &str) -> Option<T> {
    let from_variable = env::var(format!("SITREP_{}", key.to_uppercase())).ok().and_then(|value| value.parse().ok());
    let mut top_level = config.lines().take_while(|line| !line.trim_start().starts_with('['));
    from_variable
        .or_else(|| top_level.find_map(|line| line.parse::<toml::Table>().ok()?.get(key)?.as_str()?.parse().ok()))
}

pub fn run_briefly(args: &Args, as_json: bool) -> Result<()> {
    let badge = Badge::read();
    let color = badge.color.to_string();
    if as_json {
        return Ok(output::print_json(&json!({ "name": badge.name, "color": color }))?);
    }
    Ok(output::print([if args.color { Text::plain(&color) } else { badge.paint(&badge.name) }])?)
}

/// This machine as its agent describes it.
pub fn this_host(Context { home, config, .. }: &Context, catalogue: &Catalogue) -> Result<Host> {
    let Badge { name, color } = Badge::of(Credentials::load(&home.identity())?, config);
    Ok(Host {
        color: color.to_string(),
        name,
        hostname: identity::hostname(),
        labels: config.labels.clone(),
        ssh: config.ssh.clone().unwrap_or_else(identity::ssh_destination),
        descriptor: Some(identity::descriptor(catalogue)),
        ..Host::default()
    })
}

/// It reads only this machine's files, so it works with the hub down.
pub fn run(_: &Args, context: &Context) -> Result<()> {
    let mut host = this_host(context, &context.catalogue()?)?;
    host.tame();
    let credentials = client::credentials(&context.home)?;
    let credentials = credentials.as_ref();
    let hub = credentials.and_then(|it| it.addresses.first()).map(ToString::to_string);
    let roles = credentials.map(|it| it.roles.clone()).unwrap_or_default();
    let expires_at = credentials.map(|it| time::rfc3339(it.identity.expires_at_ms));
    if context.json {
        let path = |file: &str| credentials.map(|it| it.directory.join(file).to_string_lossy().into_owned());
        return Ok(output::print_json(&json!({
            "name": host.name,
            "color": host.color,
            "hostname": host.hostname,
            "labels": host.labels,
            "descriptor": host.descriptor.as_ref().map(json::descriptor),
            "hub": hub,
            "roles": roles,
            "ca": path(CA_FILE),
            "cert": path(CERTIFICATE_FILE),
            "key": path(KEY_FILE),
            "expires_at": expires_at,
        }))?);
    }
    Ok(output::print(output::fields([
        ("name", output::hosts::name(&host)),
        ("hostname", Text::plain(&host.hostname)),
        ("machine", host.descriptor.as_ref().map(output::hosts::machine).unwrap_or_default()),
        ("labels", output::hosts::labels(&host.labels)),
        ("hub", Text::plain(hub.as_deref().unwrap_or("none yet; run `sitrep up` or `sitrep join`"))),
        ("roles", Text::joined(roles.iter().map(|role| Text::plain(role.word())), ", ")),
        ("config", Text::plain(&context.home.config_file.to_string_lossy())),
    ]))?)
}
