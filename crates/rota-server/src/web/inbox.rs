//! What people have been told.

use askama::Template;
use axum::response::Response;
use rota_api::Error;
use rota_api::ops::{Inbox, MarkRead};
use rota_core::notice::InboxItem;

use super::frame::Frame;
use super::markdown::SafeHtml;
use super::problem::{Page, render};
use super::request::{Submission, WebRequest};

/// The run's page has the whole of a longer text.
const SHOWN_BYTES: usize = 1500;

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage {
    frame: Frame,
    items: Vec<(InboxItem, SafeHtml)>,
    only_unread: bool,
    next_cursor: Option<String>,
}

pub async fn show(request: WebRequest) -> Page {
    let only_unread = request.query.get("show") != Some("all");
    let cursor = request.query.owned("cursor");
    let reply = request.ask(Inbox { unread: only_unread, cursor, ..Inbox::default() }).await?;
    let items = reply.items.into_iter().map(|item| {
        let more = if item.text.len() > SHOWN_BYTES { "…" } else { "" };
        let html = SafeHtml::new(&format!("{}{more}", item.to_markdown(SHOWN_BYTES)));
        (item, html)
    });
    Ok(render(&InboxPage {
        frame: request.frame("inbox", "Inbox"),
        items: items.collect(),
        only_unread,
        next_cursor: reply.next_cursor,
    }))
}

pub async fn mark_read(sent: Submission) -> Response {
    let outcome = match (sent.form.parsed("from"), sent.form.parsed("through")) {
        (Ok(Some(from)), Ok(Some(through))) => {
            sent.request.ask(MarkRead { from, through }).await.map(drop)
        }
        _ => Err(Error::invalid("through", "must be the id of an item")),
    };
    sent.redirect_after(outcome.map(|()| None))
}
