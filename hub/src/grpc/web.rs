//! `WebService`.

use sitrep_proto::v1::{web_service_server::WebService, *};
use tonic::{Request, Response, Status};

use super::Api;

#[tonic::async_trait]
impl WebService for Api {
    async fn create_login(&self, _: Request<CreateLoginRequest>) -> Result<Response<CreateLoginResponse>, Status> {
        Err(Status::unimplemented(""))
    }
    async fn list_logins(&self, _: Request<ListLoginsRequest>) -> Result<Response<ListLoginsResponse>, Status> {
        Err(Status::unimplemented(""))
    }
    async fn revoke_login(&self, _: Request<RevokeLoginRequest>) -> Result<Response<RevokeLoginResponse>, Status> {
        Err(Status::unimplemented(""))
    }
}
