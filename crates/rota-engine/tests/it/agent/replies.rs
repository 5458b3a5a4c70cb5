//! Which of a model's words are the result, and what follows a reply that has none.

use rota_core::ports::Completion;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Rig, says};
use serde_json::json;

use super::{Answer, assert_says, one, read, standing};

on_both_databases!(
    a_message_on_the_way_does_not_hide_the_final_answer,
    a_run_that_has_reported_and_adds_nothing_succeeds_and_is_heard_once,
    a_report_beside_a_last_call_is_not_replaced_by_a_sign_off,
    words_before_more_work_are_no_report,
    an_empty_reply_is_asked_for_again_and_then_of_the_fallback,
    a_call_written_as_text_is_never_a_result,
    reasoning_is_never_delivered,
    a_result_from_part_of_an_event_says_so,
);

const CALL: &str = r#"<tool_call>{"name": "box__read", "arguments": {}}</tool_call>"#;

fn notifies(message: &str) -> Answer {
    one(("rota__notify", json!({"message": message})))
}

fn saying(text: &str, answer: Answer) -> Answer {
    answer.map(|mut completion: Completion| {
        completion.reply.text = text.into();
        completion
    })
}

/// The text of everything that the channel has been sent.
fn heard(rig: &Rig) -> Vec<String> {
    let bodies = rig.channel.attempts().into_iter();
    bodies.map(|(_, body)| body["text"].as_str().unwrap().to_owned()).collect()
}

async fn a_message_on_the_way_does_not_hide_the_final_answer(rig: &mut Rig) {
    rig.model.queue([notifies("Starting."), one(read()), says("Three are open.")]);
    rig.run_plan(json!({})).await;
    assert_eq!(heard(rig), ["Starting.", "Three are open."]);
}

async fn a_run_that_has_reported_and_adds_nothing_succeeds_and_is_heard_once(rig: &mut Rig) {
    const REPORT: &str = "Three are open.";
    let remembers = || one(("rota__remember", json!({"notes": "3"})));
    for answers in [
        vec![notifies(REPORT), says("")],
        vec![notifies(REPORT), says(REPORT)],
        vec![notifies(REPORT), remembers(), says(" \n")],
        vec![notifies(REPORT), one(("rota__finish", json!({"status": "done"})))],
        vec![saying(REPORT, remembers()), says("")],
    ] {
        let before = heard(rig).len();
        rig.model.queue(answers);
        let run = rig.run_plan(json!({})).await;
        assert_eq!((&*standing(&run), run.output.as_deref()), ("succeeded", Some(REPORT)));
        assert_eq!(heard(rig)[before..], [REPORT]);
    }
}

async fn a_report_beside_a_last_call_is_not_replaced_by_a_sign_off(rig: &mut Rig) {
    let remembers = || one(("rota__remember", json!({"notes": "3"})));
    let finishes = one(("rota__finish", json!({"status": "done", "message": "Sent."})));
    for (answers, result) in [
        (vec![saying("Three are open.", remembers()), says("Saved.")], "Three are open.\n\nSaved."),
        (vec![saying("Three are open.", finishes)], "Three are open.\n\nSent."),
        (vec![saying("One moment.", remembers()), says("Three are open.")], "Three are open."),
    ] {
        rig.model.queue(answers);
        rig.run_plan(json!({})).await;
        assert_eq!(heard(rig).pop().unwrap(), result);
    }
}

async fn words_before_more_work_are_no_report(rig: &mut Rig) {
    rig.model.queue([notifies("Starting."), saying("Let me look.", one(read()))]);
    rig.model.answer_by(|_| says(""));
    assert_eq!(standing(&rig.run_plan(json!({})).await), "failed empty_reply");
}

async fn an_empty_reply_is_asked_for_again_and_then_of_the_fallback(rig: &mut Rig) {
    rig.model.queue([says(""), says("Three are open.")]);
    assert_eq!(rig.run_plan(json!({})).await.output.unwrap(), "Three are open.");
    assert!(rig.model.seen()[1].mentions("Your reply was empty."));

    rig.model.answer_by(|seen| says(if seen.model == "large" { "Four." } else { "" }));
    let run = rig.run_plan(json!({"policy": {"fallbacks": ["mock/large"]}})).await;
    let asked: Vec<_> = rig.model.seen().into_iter().skip(2).map(|seen| seen.model).collect();
    assert_eq!(asked, ["small", "small", "large"]);
    assert_eq!(run.output.unwrap(), "Four.");
}

async fn a_call_written_as_text_is_never_a_result(rig: &mut Rig) {
    rig.model.queue([says(CALL), one(read()), says("Three are open.")]);
    rig.run_plan(json!({})).await;
    assert_eq!(heard(rig), ["Three are open."]);

    rig.model.answer_by(|_| says(CALL));
    let run = rig.run_plan(json!({})).await;
    assert_eq!((&*standing(&run), run.output), ("failed empty_reply", None));
    assert_says(&heard(rig)[1], "wrote a tool call as text");
    assert_eq!(rig.tools.called(), ["read"]);
}

async fn reasoning_is_never_delivered(rig: &mut Rig) {
    rig.model.queue([says("<think>Let me see"), says("They want a count.\n</think>\n\nThree.")]);
    rig.run_plan(json!({})).await;
    assert_eq!(heard(rig), ["Three."]);
}

async fn a_result_from_part_of_an_event_says_so(rig: &mut Rig) {
    let upstream = rig.create(json!({"run_as": "script", "instructions": "print 204800"})).await;
    rig.create(json!({"schedule": {"kind": "after", "plan_id": upstream}})).await;
    rig.run_now(&upstream).await;
    rig.pass(5).await;
    let note = "The event carried 200 KiB, and the model was shown only the start.";
    assert_eq!(heard(rig).pop().unwrap(), format!("Done.\n\n{note}"));
}
