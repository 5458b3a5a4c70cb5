//! Creating and editing a plan.

mod fields;
mod values;

use askama::Template;
use axum::extract::Path;
use axum::response::IntoResponse;
use rota_api::ops::{CreatePlan, Options, OptionsReply, PlanView, Preview, UpdatePlan, ViewPlan};
use rota_api::{Code, Error};
use rota_core::base::{Object, random};
use rota_core::display;
use rota_core::plan::RunAs;
use serde_json::json;

use self::fields::{Control, FIELDS, Field};
use self::values::{COMMA, FormValues};
use super::frame::{Frame, capital, sentence};
use super::problem::{Page, render};
use super::request::{PathId, Submission, WebRequest};
use crate::failure::status_of;

/// Before the name of a field as it was first shown.
const WAS: &str = "was.";

#[derive(Template)]
#[template(path = "form.html")]
struct FormPage {
    frame: Frame,
    /// `None` for a new plan.
    plan: Option<PlanView>,
    /// Makes a second click on the button harmless.
    request_id: String,
    /// The stored rule, as JSON.
    rule: String,
    inputs: Vec<Input>,
    is_refused: bool,
    /// The errors that belong beside no field.
    faults: Vec<String>,
    preview: NextTimes,
}

impl FormPage {
    fn group(&self, group: &str) -> Vec<&Input> {
        self.inputs.iter().filter(|input| input.field.group == group).collect()
    }

    fn has_more_to_show(&self) -> bool {
        self.group("more").iter().any(|input| input.error.is_some() || input.value != input.was)
    }
}

struct Input {
    field: &'static Field,
    value: String,
    was: String,
    error: Option<String>,
    /// The kinds of run that it applies to, with spaces.
    kinds: String,
    /// Each a value, its label and whether it is chosen. For a line, they are only suggestions.
    choices: Vec<(String, String, bool)>,
}

#[derive(Default, Template)]
#[template(path = "preview.html")]
struct NextTimes {
    schedule: String,
    /// Each on the plan's clock, and from now.
    slots: Vec<(String, String)>,
    error: Option<String>,
}

/// A form as it stands.
struct FormState {
    values: FormValues,
    was: FormValues,
    plan: Option<PlanView>,
    error: Option<Error>,
}

pub async fn blank(request: WebRequest) -> Page {
    let options = request.ask(Options::default()).await?;
    let values = FormValues::blank(&options);
    show(&request, &options, FormState { was: values.clone(), values, plan: None, error: None })
        .await
}

pub async fn filled(Path(PathId { id: plan }): Path<PathId>, request: WebRequest) -> Page {
    let plan = request.ask(ViewPlan { plan }).await?.plan;
    let values = FormValues::of_plan(&plan);
    let state = FormState { was: values.clone(), values, plan: Some(plan), error: None };
    show(&request, &request.ask(Options::default()).await?, state).await
}

pub async fn create(sent: Submission) -> Page {
    save(None, sent).await
}

pub async fn update(Path(PathId { id: plan }): Path<PathId>, sent: Submission) -> Page {
    save(Some(plan), sent).await
}

async fn save(id: Option<String>, Submission { request, form }: Submission) -> Page {
    let (mut values, mut was) = (FormValues::sent(&form, ""), FormValues::sent(&form, WAS));
    let (request_id, expected_revision) = (form.owned("request_id"), form.parsed("revision")?);
    let saved = match (values.changes(&was, id.is_none()), id.clone()) {
        (Ok(fields), None) => request.ask(CreatePlan { request_id, fields }).await,
        (Ok(fields), Some(plan)) if fields.is_empty() => request.ask(ViewPlan { plan }).await,
        (Ok(fields), Some(plan)) => {
            request.ask(UpdatePlan { plan, request_id, expected_revision, fields }).await
        }
        (Err(error), _) => Err(error),
    };
    let mut error = match saved {
        Ok(reply) => {
            let plan = reply.plan.summary;
            request.flash("good", &format!("“{}” is saved", plan.name));
            reply.warnings.iter().for_each(|warning| request.flash("caution", warning));
            return Ok(request.redirect(&format!("/plans/{}", plan.plan_id)));
        }
        Err(error) => error,
    };
    let plan = match id {
        Some(plan) => Some(request.ask(ViewPlan { plan }).await?.plan),
        None => None,
    };
    // The form that is shown next carries the plan's present revision, so it must start from that.
    if let Some(plan) = plan.as_ref().filter(|it| Some(it.summary.revision) != expected_revision) {
        let stored = FormValues::of_plan(plan);
        let clashes = values.rebase(&was, &stored);
        error = Error { fields: clashes, ..Error::revision_conflict(plan.summary.revision) };
        was = stored;
    }
    let (status, options) = (status_of(error.code), request.ask(Options::default()).await?);
    let page =
        show(&request, &options, FormState { values, was, plan, error: Some(error) }).await?;
    Ok((status, page).into_response())
}

async fn show(request: &WebRequest, options: &OptionsReply, state: FormState) -> Page {
    let is_new = state.plan.is_none();
    let rule = state.plan.as_ref().map(|plan| json!(plan.schedule).to_string()).unwrap_or_default();
    let shown = FIELDS.iter().filter(|field| is_new || field.name != "target_kind");
    let inputs: Vec<_> = shown.map(|field| input(field, &state, options)).collect();
    Ok(render(&FormPage {
        frame: request.frame("plans", if is_new { "New plan" } else { "Edit plan" }),
        request_id: random::text::<16>(),
        preview: next_times(request, &state.values, &state.was, &rule).await,
        is_refused: state.error.is_some(),
        faults: state.error.map(|error| errors_without_field(&error, &inputs)).unwrap_or_default(),
        plan: state.plan,
        rule,
        inputs,
    }))
}

fn input(field: &'static Field, state: &FormState, options: &OptionsReply) -> Input {
    let (value, was) = (state.values.get(field.name), state.was.get(field.name));
    let mut offered: Vec<String> = match field.name {
        "project" => options.projects.clone(),
        "deliver" => options.channels.iter().map(|channel| channel.name.clone()).collect(),
        "model" => (options.providers.iter())
            .flat_map(|by| by.models.iter().map(|model| format!("{}/{}", by.name, model.name)))
            .collect(),
        _ => Vec::new(),
    };
    if field.control == Control::Channels {
        // One that has left the configuration stays until it is unticked.
        let gone = was.split(COMMA).filter(|it| !it.is_empty() && !offered.iter().any(|o| o == it));
        let gone: Vec<_> = gone.map(str::to_owned).collect();
        offered.extend(gone);
    }
    let choice = |choice: &str, label: &str| {
        (choice.to_owned(), label.to_owned(), value.split(COMMA).any(|it| it == choice))
    };
    let mut faults = state.error.iter().flat_map(|error| &error.fields);
    let kinds = RunAs::ALL.iter().filter(|kind| field.applies(**kind));
    Input {
        field,
        value: value.to_owned(),
        was: was.to_owned(),
        error: faults.find(|it| field.shows_errors_of(&it.field)).map(|it| sentence(&it.message)),
        kinds: kinds.map(|kind| kind.as_str()).collect::<Vec<_>>().join(" "),
        choices: match field.control {
            Control::Select(all) | Control::Radios(all) => {
                all.iter().map(|(value, label)| choice(value, label)).collect()
            }
            _ => offered.iter().map(|it| choice(it, it)).collect(),
        },
    }
}

fn errors_without_field(error: &Error, inputs: &[Input]) -> Vec<String> {
    if error.code == Code::RevisionConflict {
        let advice = "The plan was changed after you opened this form, which now shows your \
                      changes on top of that. Check it, and save again.";
        return vec![advice.into()];
    }
    if error.fields.is_empty() {
        return vec![sentence(&error.message)];
    }
    let has_field = |path: &str| inputs.iter().any(|input| input.field.shows_errors_of(path));
    let others = error.fields.iter().filter(|fault| !has_field(&fault.field));
    others.map(|fault| format!("{}: {}", fault.field, fault.message)).collect()
}

/// The part of the form that follows what is typed.
pub async fn preview(Submission { request, form }: Submission) -> Page {
    let (values, was) = (FormValues::sent(&form, ""), FormValues::sent(&form, WAS));
    Ok(render(&next_times(&request, &values, &was, &form.text("rule")).await))
}

async fn next_times(
    request: &WebRequest,
    values: &FormValues,
    was: &FormValues,
    rule: &str,
) -> NextTimes {
    // The words for a stored rule need not read back as that rule.
    let schedule = match values.get("when") {
        "" => return NextTimes::default(),
        when if when == was.get("when") => rule,
        when => when,
    };
    let fields = [("schedule", schedule), ("timezone", values.get("timezone"))];
    let fields: Object = fields.into_iter().map(|(name, it)| (name.into(), it.into())).collect();
    match request.ask(Preview { fields, ..Preview::default() }).await {
        Ok(reply) => {
            let times = request.times().in_zone(&reply.timezone);
            let slots =
                reply.preview.iter().map(|it| (times.zoned(it.utc), times.relative(it.utc)));
            NextTimes {
                schedule: capital(&display::schedule(&reply.schedule_text, &reply.timezone)),
                slots: slots.collect(),
                error: None,
            }
        }
        Err(error) => {
            let message = error.fields.first().map_or(&error.message, |fault| &fault.message);
            NextTimes { error: Some(sentence(message)), ..NextTimes::default() }
        }
    }
}
