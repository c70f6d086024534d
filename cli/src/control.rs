//! Acting through the hub. A lost connection is tried again under the same id, so nothing is done twice.

use std::time::Duration;

use sitrep_proto::{
    backoff::Backoff,
    error_chain,
    refusal::{self, CallError, Refused},
    time,
    v1::{ActRequest, ActResponse},
};
use tokio::time::{Instant, sleep, timeout};

use crate::{client::Client, home::Home};

/// For the hub to answer once its own deadlines have passed.
const MARGIN: Duration = Duration::from_secs(5);

/// A refusal's reason is the hub's in lower case, or `hub_unreachable`, or `unconfirmed` when the outcome is not known.
pub async fn through_hub(home: &Home, mut request: ActRequest) -> Result<ActResponse, Refused> {
    let connected = Client::connect(home).await;
    let mut client = Ok(connected.map_err(|error| Refused::new("hub_unreachable", error_chain(error.as_ref())))?);
    let expiry = Instant::now() + request.ttl();
    let longest = request.action.clone().unwrap_or_default().longest() + MARGIN;
    let mut backoff = Backoff::default();
    loop {
        let ttl = expiry.saturating_duration_since(Instant::now());
        request.ttl_ms = time::millis(ttl).max(1);
        if let Ok(client) = client {
            match timeout(ttl + longest, client.control().act(request.clone())).await {
                Ok(Ok(response)) => return Ok(response.into_inner()),
                Ok(Err(status)) if !refusal::is_transient(&status) => {
                    let reason = refusal::reason(&status).unwrap_or_else(|| "hub_too_old".to_owned());
                    return Err(Refused::new(&reason.to_lowercase(), CallError(status).to_string()));
                }
                _ => {}
            }
        }
        if ttl.is_zero() {
            let message =
                "lost the hub before it answered, so this may or may not have been done; look before repeating it";
            return Err(Refused::new("unconfirmed", message));
        }
        sleep(backoff.next_delay()).await;
        client = Client::connect(home).await;
    }
}
