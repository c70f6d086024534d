//! TLS to the database, checking as much as `sslmode` asks for.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use sitrep_proto::tls;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{Checks, DatabaseUrl};

pub fn connector(url: &DatabaseUrl) -> Result<MakeRustlsConnect, Error> {
    let issuers: Option<Arc<dyn ServerCertVerifier>> = match &url.root_certificate {
        _ if url.checks == Checks::Nothing => None,
        None => Some(Arc::new(rustls_platform_verifier::Verifier::new(tls::provider())?)),
        Some(path) => {
            let unusable = |cause: String| Error::General(format!("sslrootcert {}: {cause}", path.display()));
            let roots = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let roots = tls::roots(&roots.map_err(|error| unusable(error.to_string()))?)?;
            let verifier = WebPkiServerVerifier::builder_with_provider(roots, tls::provider()).build();
            Some(verifier.map_err(|error| unusable(error.to_string()))?)
        }
    };
    let algorithms = tls::provider().signature_verification_algorithms;
    let config = ClientConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { issuers, checks: url.checks, algorithms }))
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Verifier {
    issuers: Option<Arc<dyn ServerCertVerifier>>,
    checks: Checks,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        match self.issuers.as_ref().map(|issuers| issuers.verify_server_cert(certificate, chain, name, ocsp, now)) {
            // The name is checked last, so the issuer was good.
            Some(Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if self.checks == Checks::Issuer =>
            {
                Ok(ServerCertVerified::assertion())
            }
            Some(outcome) => outcome,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
