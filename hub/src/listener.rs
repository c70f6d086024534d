//! Accepts connections and does their TLS handshakes.

use std::{
    convert::Infallible,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::Stream;
use rustls::{ServerConfig, server::WebPkiClientVerifier};
use sitrep_proto::{certificate::Identity, tls};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tonic::transport::server::Connected;

use crate::{
    addresses::Addresses,
    pki::{Authority, PkiError},
};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting fails when the process is out of files, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// Who is at the other end, if it showed a certificate from this hub's CA.
#[derive(Clone)]
pub struct Peer(pub Option<Arc<Identity>>);

pub struct Connection {
    stream: TlsStream<TcpStream>,
    peer: Peer,
}

/// A client may show no certificate, so that it can join. The layer in `auth` keeps it from anything else.
pub fn acceptor(authority: &Authority, addresses: Arc<Addresses>) -> Result<TlsAcceptor, PkiError> {
    let roots = tls::roots(std::slice::from_ref(&authority.certificate))?;
    let verifier = WebPkiClientVerifier::builder_with_provider(roots, tls::provider())
        .allow_unauthenticated()
        .build()
        .map_err(|error| rustls::Error::General(error.to_string()))?;
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(addresses);
    config.alpn_protocols = vec![tls::ALPN_H2.to_vec()];
    config.send_tls13_tickets = 0;
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// Connections whose handshakes are done. A slow handshake holds up no other.
pub fn incoming(listener: TcpListener, acceptor: TlsAcceptor) -> impl Stream<Item = Result<Connection, Infallible>> {
    let start = (listener, acceptor, JoinSet::new());
    futures_util::stream::unfold(start, |(listener, acceptor, mut handshakes)| async move {
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((socket, _)) => {
                        handshakes.spawn(time::timeout(HANDSHAKE_TIMEOUT, handshake(acceptor.clone(), socket)));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        time::sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(finished) = handshakes.join_next() => match finished {
                    Ok(Ok(Ok(connection))) => return Some((Ok(connection), (listener, acceptor, handshakes))),
                    Ok(Ok(Err(error))) => tracing::debug!("a handshake failed: {error}"),
                    _ => tracing::debug!("a handshake timed out"),
                },
            }
        }
    })
}

async fn handshake(acceptor: TlsAcceptor, socket: TcpStream) -> io::Result<Connection> {
    socket.set_nodelay(true)?;
    let stream = acceptor.accept(socket).await?;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let peer = Peer(certificate.and_then(|der| Identity::from_der(der)).map(Arc::new));
    Ok(Connection { stream, peer })
}

impl Connected for Connection {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
