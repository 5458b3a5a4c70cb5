use axum::extract::Path;
use axum::http::StatusCode;
use rota_api::arguments::{plan_fields, plan_filter};
use rota_api::ops::{CreatePlan, DeletePlan, Preview, UpdatePlan, ViewPlan};

use super::call::{Answer, Call};

pub(super) async fn list(mut call: Call) -> Answer {
    let mut filter = plan_filter(&mut call.fields);
    // A token works in no project of its own.
    filter.all = filter.project.is_none();
    call.send(filter).await
}

pub(super) async fn create(mut call: Call) -> Answer {
    let create = CreatePlan {
        request_id: call.request_id(),
        fields: plan_fields(&mut call.fields, &["request_id"]),
    };
    call.send_as(StatusCode::CREATED, create).await
}

pub(super) async fn view(Path(plan): Path<String>, call: Call) -> Answer {
    call.send(ViewPlan { plan }).await
}

pub(super) async fn update(Path(plan): Path<String>, mut call: Call) -> Answer {
    let update = UpdatePlan {
        plan,
        request_id: call.request_id(),
        expected_revision: call.expected_revision(),
        fields: plan_fields(&mut call.fields, &["request_id", "expected_revision"]),
    };
    call.send(update).await
}

pub(super) async fn delete(Path(plan): Path<String>, mut call: Call) -> Answer {
    let (request_id, expected_revision) = (call.request_id(), call.expected_revision());
    call.send(DeletePlan { plan, request_id, expected_revision }).await
}

pub(super) async fn preview(mut call: Call) -> Answer {
    let preview = Preview {
        after: call.fields.word("after"),
        count: call.fields.positive("count", 1000),
        fields: plan_fields(&mut call.fields, &["after", "count"]),
    };
    call.send(preview).await
}
