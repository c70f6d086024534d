//! Starting, serving and stopping.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use rcgen::PublicKeyData;
use sitrep_proto::{
    certificate::fingerprint,
    credentials::{Credentials, CredentialsError, Issued, Staging},
    enrol::generate_key,
    files::{DirectoryLock, FileError},
    names::Address,
    refusal::CallError,
    time,
    v1::{Audience, CreateLoginRequest, Role},
};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    addresses::Addresses,
    auth::GateLayer,
    fleet::LOCAL_ADMIN,
    grpc,
    http::{self, Website},
    links::Links,
    listener,
    notify::{self, Notifier},
    options::Options,
    pki::{self, Authority, PkiError},
    retention,
    shared::Shared,
    store::{Store, StoreError},
    writer::Writer,
};

/// How long clients get to finish once the hub is stopping.
const DRAIN: Duration = Duration::from_secs(2);
const ADDRESS_REFRESH: Duration = Duration::from_secs(30);
/// Finds watchers that have vanished. Agents are judged by their heartbeats well before this.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("a hub is already running in {}; stop it, or give this one its own SITREP_HOME", .0.display())]
    AlreadyRunning(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Pki(#[from] PkiError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    #[error("the hub cannot serve")]
    Serve(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl HubError {
    fn serve(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Serve(Box::new(cause))
    }
}

/// Where a hub in `directory` keeps the credentials that make its machine its admin.
pub fn admin_directory(directory: &Path) -> PathBuf {
    directory.join("admin")
}

pub fn store_directory(directory: &Path) -> PathBuf {
    directory.join("store")
}

fn lock(directory: &Path) -> Result<DirectoryLock, HubError> {
    DirectoryLock::acquire(directory)?.ok_or_else(|| HubError::AlreadyRunning(directory.to_owned()))
}

/// Fails if a hub runs in `directory`. It creates nothing, so it can go before binding the port.
pub fn ensure_not_running(directory: &Path) -> Result<(), HubError> {
    if directory.exists() { lock(directory).map(drop) } else { Ok(()) }
}

pub struct Hub {
    shared: Arc<Shared>,
    listener: TcpListener,
    advertised: Vec<Address>,
    admin_directory: PathBuf,
    website: Option<Website>,
    writer: JoinHandle<Result<(), StoreError>>,
    lock: DirectoryLock,
}

impl Hub {
    /// Opens the CA and the store, making them on first start. Call [`Hub::serve`] next.
    pub async fn open(options: Options, listener: TcpListener) -> Result<Self, HubError> {
        let lock = lock(&options.directory)?;
        let store_path = store_directory(&options.directory);
        let authority = Authority::open(&options.directory, !store_path.exists())?;
        let bound = listener.local_addr().map_err(HubError::serve)?;
        let addresses = Arc::new(Addresses::new(bound, options.hostname, options.advertise));
        let advertised = addresses.refresh(&authority)?;
        let (writer, ledger) =
            Writer::recover(Store::open(&store_path, u64::from_be_bytes(pki::random()?))?, &options.tuning)?;
        let audience = watch::Sender::new(Audience { is_away: ledger.fleet().is_away(), ..Audience::default() });
        let shared = Arc::new(Shared {
            audience,
            notifier: Notifier::new(options.alerts),
            ledger: Arc::new(ledger),
            authority,
            addresses,
            links: Links::default(),
            audited: Default::default(),
            tuning: options.tuning,
            streams: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        let writer = tokio::task::spawn_blocking(move || writer.run());
        let admin_directory = admin_directory(&options.directory);
        if let Err(error) = prepare(&shared, &admin_directory).await {
            shared.ledger.close().await;
            writer.await.map_err(HubError::serve)??;
            return Err(error);
        }
        Ok(Self { shared, listener, advertised, admin_directory, website: None, writer, lock })
    }

    /// Has it serve the dashboard and the HTTP API too.
    pub fn with_website(self, website: Website) -> Self {
        self.shared.audience.send_modify(|audience| audience.web_url = website.url().to_string());
        Self { website: Some(website), ..self }
    }

    /// A one-time link that logs a browser in as this machine's admin. `None` without a website.
    pub async fn admin_link(&self) -> Result<Option<String>, HubError> {
        let (Some(_), Some(admin)) = (&self.website, Credentials::load(&self.admin_directory)?) else {
            return Ok(None);
        };
        let link = http::logins::create(&self.shared, &admin.identity, CreateLoginRequest::default()).await;
        Ok(Some(link.map_err(|status| HubError::serve(CallError(status)))?.url))
    }

    /// The addresses that tokens carry.
    pub fn advertised(&self) -> &[Address] {
        &self.advertised
    }

    /// Serves until `shutdown` resolves or the store fails.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) -> Result<(), HubError> {
        let Self { shared, listener, website, mut writer, lock: _lock, .. } = self;
        shared.streams.spawn(notify::run(shared.clone()));
        shared.streams.spawn(http::logins::sweep(shared.clone()));
        shared.streams.spawn(retention::run(shared.clone()));
        if let Some(website) = website {
            shared.streams.spawn(website.serve(shared.clone()));
        }
        let mut serving = pin!(serve_grpc(shared.clone(), listener));
        let (mut served, mut written) = (None, None);
        tokio::select! {
            () = shutdown => {}
            () = follow_addresses(&shared) => {}
            outcome = &mut serving => served = Some(outcome),
            outcome = &mut writer => written = Some(outcome),
        }
        shared.stopping.cancel();
        if served.is_none() {
            served = timeout(DRAIN, serving).await.ok();
        }
        shared.streams.close();
        shared.streams.wait().await;
        shared.ledger.close().await;
        let written = match written {
            Some(written) => written,
            None => writer.await,
        };
        written.map_err(HubError::serve)??;
        served.unwrap_or(Ok(()))
    }
}

async fn prepare(shared: &Shared, admin_directory: &Path) -> Result<(), HubError> {
    shared.ledger.write(|draft| draft.doubt_every_host()).await.map_err(HubError::serve)?;
    let addresses = vec![shared.addresses.local()];
    if let Ok(Some(mut admin)) = Credentials::load(admin_directory)
        && admin.authorities.contains(&shared.authority.certificate)
        && shared.ledger.fleet().authenticate(&admin.identity, time::now_ms()).is_ok()
    {
        return Ok(admin.store_addresses(addresses)?);
    }
    let (key, id) = (generate_key().map_err(PkiError::from)?, pki::new_member_id()?);
    let public_key = key.subject_public_key_info();
    let certificate_pem = shared.authority.issue_member(&id, LOCAL_ADMIN, &public_key, pki::AUTHORITY_LIFETIME)?;
    let install = shared.ledger.write(move |draft| {
        draft.install_local_admin(id, fingerprint(&public_key));
        Ok(())
    });
    install.await.map_err(HubError::serve)?;
    let (ca_pem, key_pem) = (shared.authority.certificate_pem.clone(), key.serialize_pem());
    Staging::new(admin_directory)?.commit(Issued {
        addresses,
        roles: vec![Role::Admin],
        ca_pem,
        certificate_pem,
        key_pem,
    })?;
    Ok(())
}

async fn serve_grpc(shared: Arc<Shared>, listener: TcpListener) -> Result<(), HubError> {
    let incoming = listener::incoming(listener, listener::acceptor(&shared.authority, shared.addresses.clone())?);
    tonic::transport::Server::builder()
        .http2_keepalive_interval(Some(KEEPALIVE))
        .layer(GateLayer(shared.ledger.clone()))
        .add_routes(grpc::routes(shared.clone()).await.map_err(HubError::serve)?)
        .serve_with_incoming_shutdown(incoming, shared.stopping.cancelled())
        .await
        .map_err(HubError::serve)
}

/// A hub that starts at boot may get its address later. This never returns.
async fn follow_addresses(shared: &Shared) {
    loop {
        tokio::time::sleep(ADDRESS_REFRESH).await;
        if let Err(error) = shared.addresses.refresh(&shared.authority) {
            tracing::warn!("{}", sitrep_proto::error_chain(&error));
        }
    }
}
