//! Follows Codex's daemon over its control socket: JSON-RPC over WebSocket. It only ever reads.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::UnixStream, sync::mpsc, time};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, protocol::WebSocketConfig},
};

use crate::{
    evidence::ProcessId,
    harness::codex::{ThreadInfo, ThreadStatus},
};

/// The name of Codex's own status probes. Under any other, the daemon would put sitrep's name in the User-Agent of
/// every session's requests to its model.
const PASSIVE_CLIENT: &str = "codex_app_server_daemon";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(5);
const BUFFER_BYTES: usize = 8 << 10;
const MESSAGE_BYTES: usize = 4 << 20;

pub enum News {
    Thread(Box<ThreadInfo>),
    Status(String, ThreadStatus),
    Name(String, Option<String>),
    /// Every thread that was loaded at connection has been told.
    Listed,
    Lost(String),
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    WebSocket(#[from] tungstenite::Error),
    #[error("it did not answer")]
    Silent(#[from] time::error::Elapsed),
    #[error("it closed the connection")]
    Closed,
    #[error("it refused: {0}")]
    Refused(Value),
}

/// Sends news of `daemon` until the receiver is dropped or the task is aborted.
pub async fn follow(daemon: ProcessId, socket: PathBuf, news: mpsc::Sender<(ProcessId, News)>) {
    loop {
        let Err(failure) = converse(daemon, &socket, &news).await;
        if news.send((daemon, News::Lost(failure.to_string()))).await.is_err() {
            return;
        }
        time::sleep(RETRY).await;
    }
}

struct Connection {
    socket: WebSocketStream<UnixStream>,
    /// Threads whose details have been asked for or told.
    known: HashSet<String>,
    unanswered_reads: usize,
}

async fn converse(
    daemon: ProcessId,
    path: &Path,
    news: &mpsc::Sender<(ProcessId, News)>,
) -> Result<std::convert::Infallible, Failure> {
    let connect = async {
        // The path is a link to one that is short enough for a socket.
        let stream = UnixStream::connect(std::fs::canonicalize(path)?).await?;
        let config = WebSocketConfig::default().read_buffer_size(BUFFER_BYTES).max_message_size(Some(MESSAGE_BYTES));
        let (socket, _) = tokio_tungstenite::client_async_with_config("ws://localhost/", stream, Some(config)).await?;
        Ok::<_, Failure>(socket)
    };
    let socket = time::timeout(CONNECT_TIMEOUT, connect).await??;
    let mut connection = Connection { socket, known: HashSet::new(), unanswered_reads: 0 };
    let client = json!({ "name": PASSIVE_CLIENT, "title": "sitrep", "version": env!("CARGO_PKG_VERSION") });
    connection.call("initialize", json!({ "clientInfo": client })).await?;
    let mut is_listed = false;
    loop {
        let next = connection.socket.next();
        let message = if is_listed { next.await } else { time::timeout(LISTING_TIMEOUT, next).await? };
        let Message::Text(text) = message.ok_or(Failure::Closed)?? else { continue };
        for item in connection.handle(serde_json::from_str(&text).unwrap_or_default()).await? {
            is_listed |= matches!(item, News::Listed);
            news.send((daemon, item)).await.map_err(|_| Failure::Closed)?;
        }
    }
}

impl Connection {
    /// Each call's id starts with its method, which is all that is needed to place the reply.
    async fn call(&mut self, method: &str, params: Value) -> Result<(), Failure> {
        self.send(json!({ "id": format!("{method} {}", fastrand::u32(..)), "method": method, "params": params })).await
    }

    async fn send(&mut self, message: Value) -> Result<(), Failure> {
        Ok(self.socket.send(Message::text(message.to_string())).await?)
    }

    async fn read_thread(&mut self, id: &str) -> Result<(), Failure> {
        if self.known.insert(id.to_owned()) {
            self.unanswered_reads += 1;
            self.call("thread/read", json!({ "threadId": id })).await?;
        }
        Ok(())
    }

    async fn handle(&mut self, message: Value) -> Result<Vec<News>, Failure> {
        let thread = |value: &Value| serde_json::from_value(value["thread"].clone()).ok().map(News::Thread);
        let (params, result) = (&message["params"], &message["result"]);
        let id = params["threadId"].as_str().unwrap_or_default().to_owned();
        let replied_to = message["id"].as_str().and_then(|id| id.split(' ').next());
        let mut news = Vec::new();
        match message["method"].as_str().or(replied_to).unwrap_or_default() {
            "initialize" | "thread/loaded/list" if result.is_null() => {
                return Err(Failure::Refused(message["error"].clone()));
            }
            "initialize" => {
                self.send(json!({ "method": "initialized" })).await?;
                self.call("thread/loaded/list", json!({})).await?;
            }
            "thread/loaded/list" => {
                for id in result["data"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                    self.read_thread(id).await?;
                }
                news.extend((self.unanswered_reads == 0).then_some(News::Listed));
            }
            "thread/read" => {
                self.unanswered_reads = self.unanswered_reads.saturating_sub(1);
                news.extend(thread(result).into_iter().chain((self.unanswered_reads == 0).then_some(News::Listed)));
            }
            "thread/started" => {
                self.known.extend(params["thread"]["id"].as_str().map(str::to_owned));
                news.extend(thread(params));
            }
            "thread/status/changed" => {
                let status: ThreadStatus = serde_json::from_value(params["status"].clone()).unwrap_or_default();
                if status.is_unloaded() {
                    self.known.remove(&id);
                } else {
                    // A resumed thread is not announced as started.
                    self.read_thread(&id).await?;
                }
                news.push(News::Status(id, status));
            }
            "thread/name/updated" => news.push(News::Name(id, params["threadName"].as_str().map(str::to_owned))),
            // Only a subscriber is told of turns, and a subscriber keeps a thread loaded.
            "turn/started" => self.call("thread/unsubscribe", json!({ "threadId": id })).await?,
            _ => {}
        }
        Ok(news)
    }
}
