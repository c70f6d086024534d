//! The dashboard's files. A release build carries them; a debug build reads them from `hub/web`.

use axum::{
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use sitrep_proto::text;

use super::Failure;

#[derive(rust_embed::Embed)]
#[folder = "web/"]
struct Files;

/// `None` for what is not served.
fn media_type(path: &str) -> Option<&'static str> {
    if path.ends_with(".d.ts") || path.split('/').any(|part| part.starts_with('.') || part.starts_with("tsconfig")) {
        return None;
    }
    Some(match path.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "json" => "application/json",
        "webmanifest" => "application/manifest+json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "ico" => "image/x-icon",
        "txt" => "text/plain; charset=utf-8",
        _ => "application/octet-stream",
    })
}

fn serve(path: &str, headers: &HeaderMap) -> Result<Response, Failure> {
    let media_type = media_type(path).ok_or_else(Failure::not_found)?;
    let file = Files::get(path).ok_or_else(Failure::not_found)?;
    let tag = format!("\"{}\"", text::hex(&file.metadata.sha256_hash()[..12]));
    let is_held =
        headers.get(header::IF_NONE_MATCH).and_then(|held| held.to_str().ok()).is_some_and(|it| it.contains(&tag));
    // Browsers ask each time, so that an upgraded hub never meets the pages of the one before.
    let caching = [(header::CACHE_CONTROL, "no-cache"), (header::ETAG, &tag)];
    Ok(if is_held {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(header::CONTENT_TYPE, media_type)], file.data).into_response()
    })
}

pub async fn page(headers: HeaderMap) -> Result<Response, Failure> {
    serve("index.html", &headers)
}

pub async fn file(uri: Uri, headers: HeaderMap) -> Result<Response, Failure> {
    serve(uri.path().trim_start_matches('/'), &headers)
}
