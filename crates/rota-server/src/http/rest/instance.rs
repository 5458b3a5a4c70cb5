use rota_api::ops::{ListThreads, MAX_PAGE, Options, ViewUsage};

use super::call::{Answer, Call};

pub(super) async fn options(mut call: Call) -> Answer {
    let binding_query = call.fields.word("binding_query");
    call.send(Options { binding_query, quick: false }).await
}

pub(super) async fn threads(mut call: Call) -> Answer {
    let list = ListThreads {
        query: call.fields.word("query"),
        archived: call.fields.flag("archived").unwrap_or(false),
        cursor: call.fields.word("cursor"),
        limit: call.fields.positive("limit", MAX_PAGE),
    };
    call.send(list).await
}

pub(super) async fn usage(mut call: Call) -> Answer {
    let days = call.fields.positive("days", 366);
    call.send(ViewUsage { days }).await
}
