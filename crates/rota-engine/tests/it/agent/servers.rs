//! Which tools a run is offered, as servers come and go.

use rota_api::ops::{Health, ListTools};
use rota_core::run::journal::Event;
use rota_core::settings::ServerRules;
use rota_testkit::on_both_databases;

use super::*;

on_both_databases!(
    a_run_waits_20_seconds_for_its_servers_and_records_the_missing,
    a_run_waits_for_a_server_that_is_starting_without_using_up_its_time,
    a_server_delays_no_run_that_does_not_use_it,
    a_required_server_without_tools_fails_the_run_before_any_model_call,
    the_list_of_tools_is_what_a_run_is_offered,
    a_removed_server_finishes_its_call_in_flight_and_takes_no_other,
    a_tool_that_comes_to_need_approval_in_mid_batch_waits,
    a_removed_provider_is_not_called_again,
    a_broken_configuration_keeps_the_last_good_one_and_says_so,
);

fn add_servers(rig: &mut Rig, names: &[&str]) {
    let servers = names.iter().map(|name| ((*name).to_owned(), ServerRules::default()));
    rig.configure(|settings| settings.servers.extend(servers));
}

async fn a_run_waits_20_seconds_for_its_servers_and_records_the_missing(rig: &mut Rig) {
    add_servers(rig, &["down", "slow"]);
    let run = rig.run_plan(json!({})).await;
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 20));

    let Event::Briefed { missing_servers, .. } = &rig.events(&run.run.run_id).await[0] else {
        unreachable!()
    };
    let missing: Vec<_> = missing_servers.iter().map(|it| (&*it.server, &*it.error)).collect();
    assert_eq!(missing, [("down", "it would not start"), ("slow", "no answer within 20 s")]);
    assert_says(&rig.model.seen()[0].system, "down, slow");
}

async fn a_run_waits_for_a_server_that_is_starting_without_using_up_its_time(rig: &mut Rig) {
    add_servers(rig, &["cold"]);
    assert_eq!(seconds_taken(&rig.run_plan(json!({"tools": ["box__*"]})).await), 0);
    rig.tools.take_seconds(40);
    rig.model.queue([calls([("cold__read", json!({}))])]);
    let fields = json!({"permission": "auto", "policy": {"timeout": "80s"}});
    let run = rig.run_plan(fields).await;
    // Saving the plan began the start, and waited two seconds for it.
    assert_eq!((standing(&run), seconds_taken(&run)), ("succeeded".into(), 43 + 40));
    assert_eq!(rig.tools.called(), ["read"]);
}

async fn a_server_delays_no_run_that_does_not_use_it(rig: &mut Rig) {
    add_servers(rig, &["slow"]);
    for tools in [json!(["box__*"]), json!(["!slow__*"]), json!([])] {
        assert_eq!(seconds_taken(&rig.run_plan(json!({"tools": tools})).await), 0);
    }
}

async fn a_required_server_without_tools_fails_the_run_before_any_model_call(rig: &mut Rig) {
    add_servers(rig, &["down", "slow", "gone"]);
    let mut plans = Vec::new();
    for tools in ["down__*", "box__nothing", "gone__*"] {
        plans.push(rig.create(json!({"tools": [tools]})).await);
    }
    plans.push(rig.create(json!({"tools": ["slow__read"], "policy": {"retries": 0}})).await);
    plans.push(rig.create(json!({"tools": ["box__send"], "permission": "read-only"})).await);
    rig.configure(|settings| drop(settings.servers.remove("gone")));
    for plan in plans {
        let run = rig.finished(&rig.run_now(&plan).await).await;
        assert_eq!(standing(&run), "failed tools_unavailable");
    }
    assert_eq!(rig.model.seen().len(), 0);
}

async fn the_list_of_tools_is_what_a_run_is_offered(rig: &mut Rig) {
    for (fields, has_send) in [
        (json!({}), true),
        (json!({"permission": "read-only"}), false),
        (json!({"tools": ["!box__send"]}), false),
        (json!({"tools": ["box__s*", "rota__cron_manage"]}), true),
    ] {
        let plan = rig.create(fields).await;
        let listed = rig.ask(ListTools { plan: Some(plan.to_string()) }).await.unwrap().tools;
        let listed: Vec<_> = listed.into_iter().map(|tool| tool.name).collect();
        rig.finished(&rig.run_now(&plan).await).await;
        assert_eq!(rig.model.seen().pop().unwrap().tools, listed);
        assert_eq!(listed.contains(&"box__send".into()), has_send);
    }
}

async fn a_removed_server_finishes_its_call_in_flight_and_takes_no_other(rig: &mut Rig) {
    rig.model.queue([calls([send("ann"), send("bob")])]);
    rig.tools.take_seconds(10);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(5).await;
    rig.configure(|settings| settings.servers.clear());

    assert_eq!(standing(&rig.finished(&run).await), "succeeded");
    assert_eq!((rig.tools.called().len(), &*results(rig)[0]), (1, "send done"));
    assert_says(&results(rig)[1], "no such tool");
    assert!(rig.model.seen()[1].tools.iter().all(|tool| tool.starts_with("rota__")));
}

async fn a_tool_that_comes_to_need_approval_in_mid_batch_waits(rig: &mut Rig) {
    rig.model.queue([calls([read(), send("ann")])]);
    rig.tools.take_seconds(10);
    let run = start(rig, json!({"permission": "auto"})).await;
    rig.pass(5).await;
    rig.configure(|it| it.servers.get_mut("box").unwrap().approve_tools = vec!["send".into()]);
    assert_eq!(standing(&rig.waiting(&run).await), "waiting approval");
    assert_eq!(rig.tools.called(), ["read"]);
}

async fn a_removed_provider_is_not_called_again(rig: &mut Rig) {
    rig.model.queue([one(read())]);
    rig.model.take_seconds(10);
    let run = start(rig, json!({})).await;
    rig.pass(5).await;
    rig.configure(|settings| settings.providers.clear());
    assert_eq!(standing(&rig.finished(&run).await), "failed configuration");
    assert_eq!(rig.model.seen().len(), 1);
}

async fn a_broken_configuration_keeps_the_last_good_one_and_says_so(rig: &mut Rig) {
    rig.engine().reconfigure(Err("line 3: unknown key".into()));
    rig.model.queue([one(read())]);
    assert_eq!(standing(&rig.run_plan(json!({})).await), "succeeded");
    assert_eq!(rig.tools.called(), ["read"]);
    assert_says(rig.ask(Health {}).await.unwrap().config_error.unwrap(), "line 3");
    rig.configure(|_| {});
    assert_eq!(rig.ask(Health {}).await.unwrap().config_error, None);
}
