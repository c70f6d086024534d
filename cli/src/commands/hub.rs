use std::io;

use anyhow::{Result, anyhow};
use sitrep_hub::{Hub, Options, Tuning};
use sitrep_proto::names::Address;
use tokio::net::TcpListener;

use super::Context;
use crate::{config::Listen, output, signals};

#[derive(clap::Args)]
#[group(id = "hub")]
pub struct Args {
    /// Where to listen for gRPC [default: 0.0.0.0:7117]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
    /// An address at which other machines reach the hub [default: its hostname and addresses]
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Vec<Address>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    output::start_log();
    let stopping = signals::stop_signal()?;
    let hub = open(args, &context).await?;
    output::say("Add a VM with `sitrep token`, and see the sessions with `sitrep ls`.");
    Ok(hub.serve(stopping.cancelled()).await?)
}

/// Creates nothing until the port is bound.
pub async fn open(args: Args, Context { home, config, .. }: &Context) -> Result<Hub> {
    sitrep_hub::ensure_not_running(&home.hub())?;
    let Listen(address) = args.listen.or(config.listen).unwrap_or_default();
    let listener = TcpListener::bind(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is in use; stop what listens there, or choose another with --listen")
        }
        _ => anyhow!("cannot listen on {address} ({error}); choose another address with --listen"),
    })?;
    let bound = listener.local_addr()?;
    let defaults = Tuning::default();
    let options = Options {
        directory: home.hub(),
        advertise: if args.advertise.is_empty() { config.advertise.clone() } else { args.advertise },
        hostname: sitrep_agent::identity::hostname(),
        alerts: sitrep_hub::notify::Settings { channels: config.notify.clone(), policy: config.alerts.clone() },
        tuning: Tuning {
            lost_after: config.lost_after.map_or(defaults.lost_after, |span| span.0),
            certificate_lifetime: config.certificate_lifetime.map_or(defaults.certificate_lifetime, |span| span.0),
            ..defaults
        },
    };
    let hub = Hub::open(options, listener).await?;
    let advertised: Vec<_> = hub.advertised().iter().map(Address::to_string).collect();
    output::say(&format!("The hub is listening on {bound}; machines reach it at {}.", advertised.join(", ")));
    Ok(hub)
}
