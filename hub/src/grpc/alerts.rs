//! `AlertService`.

use sitrep_proto::v1::{alert_service_server::AlertService, *};
use tonic::{Request, Response, Status};

use super::Api;
use crate::{auth::Caller, notify};

#[tonic::async_trait]
impl AlertService for Api {
    async fn test_channels(
        &self,
        request: Request<TestChannelsRequest>,
    ) -> Result<Response<TestChannelsResponse>, Status> {
        let outcomes = notify::test(&self.0, Caller::of(&request)?.name()).await?;
        Ok(Response::new(TestChannelsResponse { outcomes }))
    }
}
