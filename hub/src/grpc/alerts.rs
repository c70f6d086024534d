//! `AlertService`.

use sitrep_proto::v1::{alert_service_server::AlertService, *};
use tonic::{Request, Response, Status};

use super::Api;

#[tonic::async_trait]
impl AlertService for Api {
    async fn test_channels(&self, _: Request<TestChannelsRequest>) -> Result<Response<TestChannelsResponse>, Status> {
        Err(Status::unimplemented(""))
    }
}
