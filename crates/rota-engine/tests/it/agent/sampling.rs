//! Servers that ask for a model's reply, or a person's, in mid-call.

use rota_api::Code;
use rota_core::conversation::{Message, ToolSpec};
use rota_core::ports::{Answer as Given, InputRequest, InputRequests, ToolChoice};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{says, usd};

use super::*;

on_both_databases!(
    a_sample_sees_only_what_its_server_sent_and_is_charged_to_the_run,
    a_server_that_never_stops_sampling_meets_the_runs_limits,
    a_crash_during_a_sample_does_not_start_the_call_again,
    a_question_waits_for_an_answer_that_fits,
    a_question_that_nobody_answers_is_declined,
);

fn needing(need: InputRequest) -> Result<CallOutcome, ToolFault> {
    Ok(CallOutcome::Needs(InputRequests {
        requests: [("k".into(), need)].into(),
        state: json!("mine"),
    }))
}

pub(super) fn sample(text: &str) -> Result<CallOutcome, ToolFault> {
    let tool =
        ToolSpec { name: "own".into(), description: String::new(), input_schema: json!({}).into() };
    needing(InputRequest::Sample {
        system: "Be brief.".into(),
        messages: vec![Message::user(text)],
        tools: vec![tool],
        tool_choice: ToolChoice::Auto,
        max_tokens: 50_000,
    })
}

pub(super) fn question(message: &str) -> Result<CallOutcome, ToolFault> {
    needing(InputRequest::Question {
        message: message.into(),
        schema: json!({"required": ["name"]}),
    })
}

fn last_answer(rig: &Rig) -> Given {
    let answers = rig.tools.ledger().pop().unwrap().2.unwrap();
    assert_eq!(answers.state, "mine");
    answers.answers["k"].clone()
}

async fn a_sample_sees_only_what_its_server_sent_and_is_charged_to_the_run(rig: &mut Rig) {
    rig.model.queue([one(read()), one(("own", json!({}))), says("Done.")]);
    rig.tools.queue([sample("Say hello")]);
    let run = rig.run_plan(json!({})).await;

    let seen = rig.model.seen();
    assert_eq!((&*seen[1].system, seen[1].max_output_tokens), ("Be brief.", 1000));
    assert_eq!(seen[1].messages, [Message::user("Say hello")]);
    assert_eq!(seen[1].tools, ["own"]);
    assert!(!seen[2].mentions("Say hello"));
    let Given::Sampled { reply, model, .. } = last_answer(rig) else { unreachable!() };
    assert_eq!((&*reply.calls[0].tool, &*model), ("own", "small"));
    assert_eq!(run.run.usage.cost_usd, Some(usd(3.0 * 0.0002)));
}

async fn a_server_that_never_stops_sampling_meets_the_runs_limits(rig: &mut Rig) {
    rig.tools.queue(std::iter::repeat_n(sample("Again"), 200));
    rig.model.take_seconds(10);
    for (policy, expected) in [
        (json!({"max_rounds": 3}), "failed limit"),
        (json!({"max_tool_calls": 3}), "failed limit"),
        (json!({"max_result_bytes": 500}), "failed limit"),
        (json!({"timeout": "35s"}), "failed timeout"),
        (json!({"run_usd": 0.02}), "failed budget"),
    ] {
        // This leaves room under the cap for a few samples.
        let tokens = Some(rota_core::base::Tokens { input: 13_500, ..<_>::default() });
        rig.model.queue([one(read()).map(|said| Completion { tokens, ..said })]);
        let run = rig.run_plan(json!({"tools": ["box__read"], "policy": policy})).await;
        assert_eq!(standing(&run), expected, "{policy}");
        assert!((20..=60).contains(&seconds_taken(&run)), "{policy}");
    }
}

async fn a_crash_during_a_sample_does_not_start_the_call_again(rig: &mut Rig) {
    rig.model.queue([one(send("ann"))]);
    rig.model.take_seconds(10);
    rig.tools.queue([sample("Say hello")]);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(15).await;
    rig.restart().await;
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    let has_answers: Vec<_> = rig.tools.ledger().iter().map(|call| call.2.is_some()).collect();
    assert_eq!(has_answers, [false, true]);
}

async fn a_question_waits_for_an_answer_that_fits(rig: &mut Rig) {
    rig.model.queue([one(read())]);
    rig.tools.queue([question("Who are you?")]);
    let run = start(rig, json!({"permission": "full"})).await;
    assert_eq!(standing(&rig.waiting(&run).await), "waiting approval");
    let told = &rig.channel.texts("run.waiting")[0];
    assert_says(told, "Who are you?\nIts answer must fit {\"required\":[\"name\"]}");
    rig.restart().await;

    assert_eq!(decide(rig, &run, APPROVE).await.unwrap_err().code, Code::InvalidRequest);
    decide(rig, &run, Decision::Answer { content: json!({"name": "Ann"}) }).await.unwrap();
    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!(last_answer(rig), Given::Accepted(json!({"name": "Ann"})));
}

async fn a_question_that_nobody_answers_is_declined(rig: &mut Rig) {
    rig.model.queue([one(read())]);
    rig.tools.queue([question("Who are you?")]);
    let run = start(rig, json!({})).await;
    rig.waiting(&run).await;
    rig.clock.jump(DAY);
    rig.finished(&run).await;
    assert_eq!(last_answer(rig), Given::Declined);
}
