//! Where the database is. Its password is in no message and no debug output.

use std::{env, fmt, net::IpAddr, path::PathBuf, str::FromStr};

use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

const DEFAULT_PORT: u16 = 5432;

/// What of the server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Checks {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Clone)]
pub struct DatabaseUrl {
    pub(super) config: Box<Config>,
    pub(super) checks: Checks,
    /// Without it, the system's CAs.
    pub(super) root_certificate: Option<PathBuf>,
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

impl FromStr for DatabaseUrl {
    type Err = String;

    /// No error quotes the URL, or any part of it that may be a misplaced password.
    fn from_str(url: &str) -> Result<Self, String> {
        const SHAPE: &str = "postgres://USER:PASSWORD@HOST:5432/DATABASE";
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(format!("a store is a URL such as {SHAPE}; leave it out to keep the store on this machine"));
        }
        // The driver knows only some of libpq's TLS options, so those are taken out first.
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => root = Some(percent_decode_str(value).decode_utf8_lossy()),
                _ => others.push(pair),
            }
        }
        let rest = if others.is_empty() { place.to_owned() } else { format!("{place}?{}", others.join("&")) };
        let parsed = rest.parse::<Config>().ok().filter(|it| !it.get_hosts().is_empty());
        let mut config = parsed.filter(|_| place.matches('@').count() <= 1).ok_or(format!(
            "the store's URL is not of the form {SHAPE}, or has an option that sitrep does not know; write a \
             password's @, /, ? and % as %40, %2F, %3F and %25"
        ))?;
        if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
            config.password(password);
        }
        // The database holds the CA's key, so across a network the default is the strictest.
        let is_lenient = root.is_none() && config.get_hosts().iter().all(is_local);
        let (mode, checks) = match mode.unwrap_or(if is_lenient { "prefer" } else { "verify-full" }) {
            "disable" => (SslMode::Disable, Checks::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Checks::Nothing),
            "require" if root.is_none() => (SslMode::Require, Checks::Nothing),
            "require" | "verify-ca" => (SslMode::Require, Checks::Issuer),
            "verify-full" => (SslMode::Require, Checks::IssuerAndName),
            _ => return Err("sslmode is one of disable, prefer, require, verify-ca and verify-full".to_owned()),
        };
        config.ssl_mode(mode);
        let root_certificate = root.filter(|root| root != "system").map(|root| PathBuf::from(&*root));
        Ok(Self { config: Box::new(config), checks, root_certificate })
    }
}

/// Its hosts and its name.
impl fmt::Display for DatabaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(index, host)| match host {
            Host::Tcp(name) => format!("{name}:{}", ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT)),
            #[cfg(unix)]
            Host::Unix(directory) => directory.display().to_string(),
        });
        let name = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(formatter, "{}/{name}", hosts.collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_strict_across_a_network_unless_the_url_says_otherwise() {
        for (rest, mode, checks) in [
            ("db.example/fleet", SslMode::Require, Checks::IssuerAndName),
            ("127.0.0.1/fleet", SslMode::Prefer, Checks::Nothing),
            ("localhost,db.example/fleet", SslMode::Require, Checks::IssuerAndName),
            ("localhost/fleet?sslrootcert=ca.pem", SslMode::Require, Checks::IssuerAndName),
            ("/fleet?host=/run/postgresql", SslMode::Prefer, Checks::Nothing),
            ("db.example/fleet?sslmode=require&connect_timeout=3", SslMode::Require, Checks::Nothing),
            ("db.example/fleet?sslmode=require&sslrootcert=ca.pem", SslMode::Require, Checks::Issuer),
            ("db.example/fleet?sslmode=disable", SslMode::Disable, Checks::Nothing),
        ] {
            let url: DatabaseUrl = format!("postgres://me@{rest}").parse().unwrap();
            assert_eq!((url.config.get_ssl_mode(), url.checks), (mode, checks), "{rest}");
        }
    }

    #[test]
    fn a_password_is_never_shown_however_it_is_misplaced() {
        for url in [
            "postgres://me:s3cret@db/fleet",
            "postgres://me@db/fleet?password=s3cret",
            "postgres://me:a@s3cret@db/fleet",
            "postgres://me:a?s3cret@db/fleet",
            "postgres://me:a/s3cret@db/fleet",
            "postgres://me:s3cret/fleet",
            "postgres://me:s3cret@db/fleet?sslmode=s3cret",
            "mysql://me:s3cret@db/fleet",
        ] {
            let shown = format!("{:?}", url.parse::<DatabaseUrl>());
            assert!(!shown.contains("s3cret"), "{shown}");
        }
    }
}
