//! The gRPC services.

mod alerts;
mod control;
mod fleet;
mod membership;
mod uplink;
mod watch;
mod web;

use std::sync::Arc;

use sitrep_proto::v1::{
    self, agent_service_server::AgentServiceServer, alert_service_server::AlertServiceServer,
    control_service_server::ControlServiceServer, fleet_service_server::FleetServiceServer,
    membership_service_server::MembershipServiceServer, web_service_server::WebServiceServer,
};
use tonic::service::Routes;
use tonic_health::server::HealthReporter;

use crate::shared::Shared;

/// Strangers may call `Join`, so its service reads little.
const MEMBERSHIP_MESSAGE_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Api(pub Arc<Shared>);

pub async fn routes(shared: Arc<Shared>) -> Result<Routes, tonic_reflection::server::Error> {
    let (health, health_service): (HealthReporter, _) = tonic_health::server::health_reporter();
    health.set_serving::<FleetServiceServer<Api>>().await;
    health.set_serving::<AgentServiceServer<Api>>().await;
    health.set_serving::<MembershipServiceServer<Api>>().await;
    health.set_serving::<ControlServiceServer<Api>>().await;
    health.set_serving::<AlertServiceServer<Api>>().await;
    health.set_serving::<WebServiceServer<Api>>().await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let api = Api(shared);
    Ok(Routes::new(FleetServiceServer::new(api.clone()))
        .add_service(AgentServiceServer::new(api.clone()))
        .add_service(ControlServiceServer::new(api.clone()))
        .add_service(AlertServiceServer::new(api.clone()))
        .add_service(WebServiceServer::new(api.clone()))
        .add_service(MembershipServiceServer::new(api).max_decoding_message_size(MEMBERSHIP_MESSAGE_BYTES))
        .add_service(health_service)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}
