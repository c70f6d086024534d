//! The agent's local socket: one line of JSON each way. Only its user can reach it.

use std::{
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    clock,
    evidence::{ExitStatus, Moment, ProcessId, Report},
    harness::hook::HookEvent,
    source::process::Process,
};

const SOCKET: &str = "agent.sock";
const MESSAGE_BYTES: u64 = 64 << 10;
/// Longer than the agent takes over its first look at the machine.
const TIMEOUT: Duration = Duration::from_secs(5);
/// A hook is its harness's child or grandchild, behind a wrapper or two at most.
const HOOK_ANCESTORS: usize = 5;
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// From `sitrep run`, about its child. It may be repeated.
    Run(Run),
    /// The one request whose sender does not wait for the reply.
    Hook(Box<Hook>),
    /// The reply is the agent's version.
    Ping,
    Report {
        report: Report,
        /// The caller's `CODEX_THREAD_ID`. Under Codex's daemon, ancestry does not tell the threads apart.
        thread: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub command: Vec<String>,
    pub pid: i32,
    pub cwd: String,
    pub task: Option<String>,
    /// Set once it has exited. It is not waited for until the agent has answered.
    pub status: Option<ExitStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hook {
    pub harness: String,
    /// Nearest first. The hook lists them itself, because it will have exited before the agent can look.
    pub ancestors: Vec<ProcessId>,
    pub at: Moment,
    pub event: HookEvent,
}

/// The session's short id, or why there is none.
pub type Reply = Result<String, String>;

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("no agent is running here; start one with `sitrep agent` or `sitrep up`")]
    NoAgent,
    #[error("the agent did not answer")]
    Silent(#[source] io::Error),
    #[error("{0}")]
    Refused(String),
}

/// A path to the socket that fits in a socket address, however deep its directory is.
fn short_path(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd()).into()
}

async fn send(stream: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes()).await
}

async fn receive<T: DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(stream.take(MESSAGE_BYTES)).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

/// Asks the agent whose files are in `directory`. Returns the session's short id.
pub async fn ask(directory: &Path, request: &Request) -> Result<String, LocalError> {
    let exchange = async {
        let mut stream = UnixStream::connect(short_path(&File::open(directory)?)).await?;
        send(&mut stream, request).await?;
        receive::<Reply>(&mut stream).await
    };
    match timeout(TIMEOUT, exchange).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
        Ok(reply) => reply.map_err(LocalError::Refused),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
            Err(LocalError::NoAgent)
        }
        Err(error) => Err(LocalError::Silent(error)),
    }
}

/// Tells the agent of a hook's event, with no runtime and no waiting, so that the harness is not held up.
pub fn tell_hook(directory: &Path, harness: &str, event: HookEvent) -> io::Result<()> {
    let mut stream = std::os::unix::net::UnixStream::connect(short_path(&File::open(directory)?))?;
    let own = Process::get(rustix::process::getpid().as_raw_nonzero().get()).ok_or(io::ErrorKind::NotFound)?;
    let ancestors = own.ancestors().take(HOOK_ANCESTORS).map(|process| process.id).collect();
    let hook = Hook { harness: harness.to_owned(), ancestors, at: clock::now(), event };
    io::Write::write_all(
        &mut stream,
        format!("{}\n", serde_json::to_string(&Request::Hook(Box::new(hook)))?).as_bytes(),
    )
}

pub(crate) struct Call {
    pub caller_pid: i32,
    pub request: Request,
    pub reply: oneshot::Sender<Reply>,
}

/// Call it with the directory's lock held, since it replaces any socket that is there.
pub(crate) fn bind(directory: &Path) -> io::Result<UnixListener> {
    let directory = File::open(directory)?;
    let path = short_path(&directory);
    drop(fs::remove_file(&path));
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

/// Hands each request to `calls`. It never returns.
pub(crate) async fn serve(listener: UnixListener, calls: mpsc::Sender<Call>) {
    let mut exchanges = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(exchanges.spawn(timeout(TIMEOUT, answer(stream, calls.clone())))),
                Err(_) => sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = exchanges.join_next() => {}
        }
    }
}

async fn answer(mut stream: UnixStream, calls: mpsc::Sender<Call>) -> io::Result<()> {
    let caller_pid = stream.peer_cred()?.pid().unwrap_or(0);
    let reply: Reply = match receive(&mut stream).await {
        Ok(request) => {
            let (reply, replied) = oneshot::channel();
            drop(calls.send(Call { caller_pid, request, reply }).await);
            replied.await.unwrap_or_else(|_| Err("the agent is stopping".to_owned()))
        }
        Err(error) => Err(format!("the agent cannot read this request ({error}); restart it if sitrep was upgraded")),
    };
    send(&mut stream, &reply).await
}
