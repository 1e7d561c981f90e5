//! The style sheet, the script and the icon, which are part of the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::get;

use crate::serve::Server;

const STYLE: &str = concat!(
    include_str!("../../../../templates/page.css"),
    include_str!("../../../../templates/serve/site.css")
);
const SCRIPT: &str = include_str!("../../../../templates/serve/site.js");
const ICON: &str = include_str!("../../../../templates/serve/icon.svg");

pub fn routes() -> Router<Arc<Server>> {
    let file = |kind: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind)], text))
    };
    Router::new()
        .route("/assets/site.css", file("text/css; charset=utf-8", STYLE))
        .route(
            "/assets/site.js",
            file("text/javascript; charset=utf-8", SCRIPT),
        )
        .route("/assets/icon.svg", file("image/svg+xml", ICON))
}
