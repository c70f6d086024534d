//! `ControlService`.

use sitrep_proto::v1::{control_service_server::ControlService, *};
use tonic::{Request, Response, Status};

use super::Api;

#[tonic::async_trait]
impl ControlService for Api {
    async fn act(&self, _: Request<ActRequest>) -> Result<Response<ActResponse>, Status> {
        Err(Status::unimplemented(""))
    }
}
