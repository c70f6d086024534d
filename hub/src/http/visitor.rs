//! Who is asking: a login, and the member behind it as that member is now.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::Response,
};
use sitrep_proto::{text, time, v1::LoginKind};

use super::{Failure, Web, guard};
use crate::{
    auth::Caller,
    fleet::{LoginEntry, login_key},
};

#[derive(Clone)]
pub struct Visitor {
    pub key: String,
    pub login: LoginEntry,
    pub caller: Caller,
}

pub async fn admit(State(web): State<Web>, mut request: Request, next: Next) -> Result<Response, Failure> {
    let headers = request.headers();
    // A browser sends no Origin with an image or a link, but says here whose page it is on.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none") {
        return Err(guard::foreign_origin());
    }
    web.api.0.ledger.catch_up().await;
    let visitor = Visitor::with_token(&web, headers).or_else(|| Visitor::with_cookie(&web, headers));
    request.extensions_mut().insert(visitor.ok_or_else(Failure::no_login)?);
    Ok(next.run(request).await)
}

impl Web {
    /// Cookies ignore ports, so each hub's has a name of its own.
    fn cookie_name(&self) -> String {
        let prefix = if self.site.url.is_https() { "__Host-" } else { "" };
        format!("{prefix}sitrep_{}", text::hex(&self.api.0.authority.pin[..4]))
    }

    pub(super) fn cookie(&self, secret: &str, lifetime_ms: u64) -> String {
        let (name, secure) = (self.cookie_name(), if self.site.url.is_https() { "; Secure" } else { "" });
        format!("{name}={secret}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lifetime_ms / 1000)
    }

    pub(super) fn secret_in_cookie<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let name = format!("{}=", self.cookie_name());
        // As bytes, since another program on this host may have set a cookie that is not text.
        let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|it| *it == b';'));
        cookies.filter_map(|cookie| str::from_utf8(cookie).ok()).find_map(|cookie| cookie.trim().strip_prefix(&name))
    }
}

impl Visitor {
    fn with_token(web: &Web, headers: &HeaderMap) -> Option<Self> {
        let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        Self::find(web, token.trim(), LoginKind::ApiToken).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
    }

    pub(super) fn with_cookie(web: &Web, headers: &HeaderMap) -> Option<Self> {
        Self::find(web, web.secret_in_cookie(headers)?, LoginKind::Browser)
    }

    fn find(web: &Web, secret: &str, kind: LoginKind) -> Option<Self> {
        let (key, ledger) = (login_key(secret), &web.api.0.ledger);
        let login = ledger.fleet().login(&key, time::now_ms()).filter(|login| login.kind() == kind)?;
        let caller = Caller::authenticate(ledger, Arc::new(login.identity())).ok()?;
        Some(Self { key, login, caller })
    }

    /// A request for a method of `FleetService` that only reads.
    pub fn reading<T>(&self, method: &str, message: T) -> Result<tonic::Request<T>, Failure> {
        self.request(&format!("FleetService/{method}"), message)
    }

    /// A request for any other method, such as `ControlService/Act`.
    pub fn acting<T>(&self, method: &str, message: T) -> Result<tonic::Request<T>, Failure> {
        if self.login.is_read_only {
            let message = "this login is read-only; make one without `--read-only`";
            return Err(Failure::new(StatusCode::FORBIDDEN, "read_only", message));
        }
        self.request(method, message)
    }

    fn request<T>(&self, method: &str, message: T) -> Result<tonic::Request<T>, Failure> {
        self.caller.authorize(&format!("/sitrep.v1.{method}"))?;
        let mut request = tonic::Request::new(message);
        request.extensions_mut().insert(self.caller.clone());
        Ok(request)
    }
}
