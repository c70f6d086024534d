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
    output::{self, style::Text},
};

#[derive(clap::Args)]
pub struct Args {}

/// This machine as its agent describes it. Once it has joined, its certificate names it.
pub fn this_host(Context { home, config, .. }: &Context, catalogue: &Catalogue) -> Result<Host> {
    let name = match Credentials::load(&home.identity())? {
        Some(joined) => joined.identity.name,
        None => config.default_name().to_string(),
    };
    Ok(Host {
        color: config.color.unwrap_or_else(|| Color::of(&name)).to_string(),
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
