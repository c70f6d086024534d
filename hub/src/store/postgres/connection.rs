//! Connections to the database, which come back by themselves, and the thread that drives them.

use std::{future::poll_fn, sync::Arc, time::Duration};

use sitrep_proto::error_chain;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::{Mutex, Notify},
    time::timeout,
};
use tokio_postgres::{AsyncMessage, Client, config::TargetSessionAttrs, error::SqlState};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{DatabaseUrl, tls};

pub const LOG_CHANNEL: &str = "sitrep_log";
pub const MAIL_CHANNEL: &str = "sitrep_mail";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A hub that freezes or vanishes while it holds the log's lock is cut off, so that the others go on.
/// And whatever the server's default, a commit waits for the disk.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '4s';
    SET tcp_user_timeout = '4s';
    SET tcp_keepalives_idle = 10;
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = error;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("cannot connect to the database at {place} ({cause}); {advice}")]
    Connect { place: String, cause: String, advice: &'static str },
    #[error("the database failed: {}", cause_of(.0))]
    Query(tokio_postgres::Error),
    #[error("the database did not answer in time")]
    Silent,
    #[error("the database has schema {found}, and this sitrep reads up to {known}; upgrade it")]
    Newer { found: usize, known: usize },
    #[error("cannot set up TLS to the database")]
    Tls(#[from] rustls::Error),
    #[error("cannot start a thread for the database")]
    Thread(#[from] std::io::Error),
}

impl From<tokio_postgres::Error> for DatabaseError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Query(error)
    }
}

/// Without the server's detail, which may quote a row.
fn cause_of(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| error_chain(error), |error| error.message().to_owned())
}

fn advice(error: &tokio_postgres::Error) -> &'static str {
    match error.code() {
        Some(&SqlState::INVALID_CATALOG_NAME) => "create it first",
        Some(&SqlState::INVALID_PASSWORD | &SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
            "check the user, the password and the server's pg_hba.conf"
        }
        _ if error.to_string().contains("TLS") => {
            "add ?sslrootcert=FILE for a private CA or, on a network that you trust, a weaker sslmode"
        }
        _ if error.to_string().contains("configuration") => "give the password in the URL or in PGPASSWORD",
        _ => "check that it is running and that its port is open",
    }
}

/// Woken when another hub has written, and when there is mail for this one.
#[derive(Default)]
pub struct Bells {
    pub log: Notify,
    pub mail: Notify,
}

pub struct Database {
    url: DatabaseUrl,
    tls: MakeRustlsConnect,
    pub hub_id: String,
    pub bells: Arc<Bells>,
    handle: Handle,
    /// One of its own, so that a hub which holds the log's lock never waits behind its agents' streams.
    runtime: Option<Runtime>,
}

impl Drop for Database {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Database {
    pub fn new(url: DatabaseUrl, hub_id: String) -> Result<Arc<Self>, DatabaseError> {
        let tls = tls::connector(&url)?;
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("database").enable_all().build()?;
        let handle = runtime.handle().clone();
        Ok(Arc::new(Self { url, tls, hub_id, bells: Arc::default(), handle, runtime: Some(runtime) }))
    }

    /// Only for threads that may block.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.handle.block_on(work)
    }

    async fn connect(&self, purpose: &str, greeting: &str) -> Result<Connection, DatabaseError> {
        let (mut config, tls) = (self.url.config.clone(), self.tls.clone());
        config.application_name(format!("sitrep {purpose} {}", self.hub_id));
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        let patience = CONNECT_TIMEOUT * (1 + u32::try_from(config.get_hosts().len()).unwrap_or(1));
        let connecting = AbortOnDropHandle::new(self.handle.spawn(async move { config.connect(tls).await }));
        let failure = |cause, advice| DatabaseError::Connect { place: self.url.to_string(), cause, advice };
        let Ok(Ok(connected)) = timeout(patience, connecting).await else {
            return Err(failure("it did not answer".to_owned(), "check that it is running and that its port is open"));
        };
        let (client, mut wire) = connected.map_err(|error| failure(cause_of(&error), advice(&error)))?;
        let (bells, hub_id) = (self.bells.clone(), self.hub_id.clone());
        let driver = self.handle.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| wire.poll_message(context)).await {
                let AsyncMessage::Notification(ring) = message else { continue };
                // The log's names the hub that wrote, and the mail's the hub that is to read.
                match (ring.channel(), ring.payload() == hub_id) {
                    (LOG_CHANNEL, false) => bells.log.notify_one(),
                    (MAIL_CHANNEL, true) => bells.mail.notify_one(),
                    _ => {}
                }
            }
        });
        let connection = Connection { client, _driver: AbortOnDropHandle::new(driver) };
        let greeted =
            timeout(CONNECT_TIMEOUT, connection.client.batch_execute(&format!("{SETTINGS}; {greeting}"))).await;
        greeted.map_err(|_| DatabaseError::Silent)??;
        Ok(connection)
    }
}

struct Connection {
    client: Client,
    _driver: AbortOnDropHandle<()>,
}

/// One connection for one purpose. Any failure closes it, which ends its transaction, and the next use opens another.
pub struct Line {
    database: Arc<Database>,
    purpose: &'static str,
    /// Run on each new connection.
    greeting: String,
    patience: Duration,
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Line {
    pub fn new(database: &Arc<Database>, purpose: &'static str, greeting: &str, patience: Duration) -> Self {
        let (database, greeting) = (database.clone(), greeting.to_owned());
        Self { database, purpose, greeting, patience, connection: Mutex::default() }
    }

    pub async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, DatabaseError> {
        let connection = {
            let mut slot = self.connection.lock().await;
            match slot.take().filter(|connection| !connection.client.is_closed()) {
                Some(open) => slot.insert(open).clone(),
                None => slot.insert(Arc::new(self.database.connect(self.purpose, &self.greeting).await?)).clone(),
            }
        };
        self.run_on(connection, work).await
    }

    /// For the rest of a transaction, which a new connection would not be in.
    pub async fn go_on<T>(
        &self,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, DatabaseError> {
        let connection = self.connection.lock().await.clone().ok_or(DatabaseError::Silent)?;
        self.run_on(connection, work).await
    }

    pub async fn hang_up(&self) {
        self.connection.lock().await.take();
    }

    async fn run_on<T>(
        &self,
        connection: Arc<Connection>,
        work: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, DatabaseError> {
        let outcome = timeout(self.patience, work(&connection.client)).await;
        let outcome = outcome.map_or(Err(DatabaseError::Silent), |outcome| Ok(outcome?));
        if outcome.is_err() {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        outcome
    }
}
