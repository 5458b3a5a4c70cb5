//! A batch of calls, their results, and `rota__finish`.

use rota_core::conversation::Message;
use rota_testkit::on_both_databases;
use rota_testkit::rig::says;

use super::*;

on_both_databases!(
    one_faulty_call_holds_back_its_whole_batch_for_the_model_to_correct,
    calls_run_one_by_one_in_the_models_order,
    a_tools_own_error_is_a_result,
    a_result_that_breaks_its_schema_stops_the_rest_of_the_batch,
    finish_reports_done_nothing_new_or_blocked,
    a_report_that_was_written_before_its_call_failed_does_not_stand,
    saving_warns_of_a_glob_that_matches_none_of_its_servers_tools,
);

fn finish(status: &str, message: &str) -> (&'static str, Value) {
    ("rota__finish", json!({"status": status, "message": message}))
}

async fn one_faulty_call_holds_back_its_whole_batch_for_the_model_to_correct(rig: &mut Rig) {
    for (faulty, fault) in [
        (("box__sned", json!({})), "no such tool"),
        (("box__send", json!({"to": 7})), "/to: "),
        (("box__send", json!({})), "\"to\" is a required"),
        (("box__send", json!("{\"to")), "one JSON object"),
        (("rota__cron_manage", json!({"mode": "list"})), "no such tool"),
        (finish("perhaps", ""), "/status: "),
    ] {
        rig.model.queue([calls([send("ann"), faulty]), one(send("bob"))]);
        assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), "succeeded");
        assert_says(&results(rig)[0], "Not run");
        assert_says(&results(rig)[1], fault);
    }
    let sent: Vec<_> = rig.tools.ledger().into_iter().map(|(_, with, _)| with).collect();
    assert_eq!(sent, vec![json!({"to": "bob"}); 6]);
}

async fn calls_run_one_by_one_in_the_models_order(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), read(), ("box__put", json!({}))])]);
    rig.tools.take_seconds(10);
    let run = rig.run_plan(json!({"permission": "auto"})).await;
    assert_eq!(rig.tools.called(), ["send", "read", "put"]);
    assert_eq!(seconds_taken(&run), 30);

    let answered = rig.model.seen().pop().unwrap().messages.into_iter().filter_map(|it| match it {
        Message::Tool { call_id, output } => Some(format!("{call_id} {}", output.to_text())),
        _ => None,
    });
    assert_eq!(answered.collect::<Vec<_>>(), ["c0 send done", "c1 read done", "c2 put done"]);
}

async fn a_tools_own_error_is_a_result(rig: &mut Rig) {
    rig.model.queue([calls([("box__count", json!({})), read()])]);
    rig.tools.queue([gives(ToolOutput::error("disk full"))]);
    assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), "succeeded");
    assert_eq!(results(rig), ["disk full", "read done"]);
}

async fn a_result_that_breaks_its_schema_stops_the_rest_of_the_batch(rig: &mut Rig) {
    for (structured, goes_on) in
        [(Some(json!({"n": "1"})), false), (None, false), (Some(json!({"n": 1})), true)]
    {
        rig.model.queue([calls([("box__count", json!({})), send("ann")])]);
        rig.tools.queue([gives(ToolOutput { structured, ..ToolOutput::text("counted") })]);
        rig.run_plan(json!({"permission": "auto"})).await;
        assert_says(&results(rig)[0], if goes_on { "counted" } else { "output schema" });
        assert_says(&results(rig)[1], if goes_on { "send done" } else { "Not run" });
    }
    assert_eq!(rig.tools.called(), ["count", "count", "count", "send"]);
}

async fn finish_reports_done_nothing_new_or_blocked(rig: &mut Rig) {
    for (answer, expected) in [
        (one(finish("done", "Sent.")), "succeeded"),
        (one(finish("nothing_new", "Quiet.")), "succeeded nothing_new"),
        (one(finish("blocked", "No login.")), "failed blocked"),
        (says("nothing_new"), "succeeded"),
    ] {
        rig.model.queue([answer]);
        assert_eq!(standing(&rig.run_plan(json!({})).await), expected);
    }
    let told = rig.channel.texts("run.finished");
    assert_eq!((told.len(), &*told[0], &*told[2]), (3, "Sent.", "nothing_new"));
    assert_says(&told[1], "No login.");
    assert_eq!(rig.model.seen().len(), 4);
}

async fn a_report_that_was_written_before_its_call_failed_does_not_stand(rig: &mut Rig) {
    let done = || finish("done", "Sent.");
    for batch in [[send("ann"), done()], [done(), send("ann")]] {
        rig.model.queue([calls(batch), one(finish("blocked", "No."))]);
        rig.tools.queue([gives(ToolOutput::error("no such person"))]);
        assert_eq!(standing(&rig.run_plan(json!({"permission": "auto"})).await), "failed blocked");
    }
}

async fn saving_warns_of_a_glob_that_matches_none_of_its_servers_tools(rig: &mut Rig) {
    let tools = ["box__read", "box__raed", "!box__sned", "!box__se*"];
    let saved = rig.ask(Rig::creation(json!({"tools": tools}))).await.unwrap();
    let said: Vec<_> = saved.warnings.iter().filter(|it| it.contains("matches none")).collect();
    assert_eq!(said.len(), 2, "{said:?}");
    assert_says(said[0], "Entry 2 of tools");
    assert_says(said[1], "Entry 3 of tools");
}
