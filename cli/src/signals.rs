use anyhow::Result;
use tokio_util::sync::CancellationToken;

/// A token that is cancelled at SIGINT or SIGTERM. The handlers are in place when this returns.
pub fn stop_signal() -> Result<CancellationToken> {
    let stopping = CancellationToken::new();
    #[cfg(unix)]
    let signalled = {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        async move {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        }
    };
    #[cfg(not(unix))]
    let signalled = async { drop(tokio::signal::ctrl_c().await) };
    let token = stopping.clone();
    tokio::spawn(async move {
        signalled.await;
        token.cancel();
    });
    Ok(stopping)
}
