use rota_api::ops::{CancelRun, Say};
use rota_core::base::PlanId;
use rota_core::ports::{AgentFault, AgentFaultKind, Clock, TurnProgress};
use rota_core::run::coding::AFTER_A_LOST_CONVERSATION;
use rota_core::run::{Disposition, Reason, Status};
use rota_core::settings::Project;
use rota_store::Member;
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Act, Rig};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{inside, says, shell, told, with_agents};

on_both_databases!(
    input_steers_a_turn_or_else_follows_it,
    a_conversation_lends_its_agent_model_and_folder,
    a_conversation_is_continued_only_on_the_node_where_it_began,
    an_open_codex_thread_is_handed_only_the_input_of_a_plan_at_full,
    an_open_claude_conversation_is_waited_for_within_max_late,
    a_wait_for_a_conversation_goes_on_after_the_clock_has_gone_back,
    a_deleted_conversation_is_replaced_in_its_folder_and_that_is_told_once,
    a_run_that_has_begun_work_does_not_start_afresh,
);

async fn bound_from(rig: &mut Rig, client: &str, policy: Value) -> (PlanId, TempDir) {
    with_agents(rig);
    let dir = tempfile::tempdir().unwrap();
    let creation = Rig::creation(json!({"target_kind": "binding", "policy": policy}));
    let saved = rig.ask_as(inside(client, dir.path()), creation).await.unwrap();
    (saved.plan.summary.plan_id, dir)
}

async fn input_steers_a_turn_or_else_follows_it(rig: &mut Rig) {
    with_agents(rig);
    let ends = || Act::Tell(TurnProgress::Ended(Ok(())));
    for (provider, rest, resumed) in [
        ("codex", vec![says("Both.")], vec![None]),
        ("acp", vec![says("One."), ends(), says("Both.")], vec![None, Some("talk-1".to_owned())]),
    ] {
        let earlier = rig.agent.openings().len();
        rig.agent.will([Act::Work].into_iter().chain(rest));
        let run = rig.run_now(&rig.create(json!({"provider": provider})).await).await;
        rig.pass(1).await;
        let input = rig
            .ask(Say { thread: run.to_string(), text: "And this.".into(), request_id: None })
            .await
            .unwrap();
        rig.pass(1).await;
        rig.agent.go_on();
        assert_eq!(rig.finished(&run).await.output.as_deref(), Some("Both."));
        assert_eq!(rig.run(&input.run_id).await.run.disposition, Some(Disposition::Steered));
        assert_eq!(rig.agent.heard().last().unwrap(), "And this.");
        let openings = rig.agent.openings().into_iter().skip(earlier);
        assert_eq!(openings.map(|it| it.resume).collect::<Vec<_>>(), resumed);
    }
}

async fn a_conversation_is_continued_only_on_the_node_where_it_began(rig: &mut Rig) {
    async fn be(rig: &mut Rig, name: &str) {
        rig.configure(|settings| settings.node = Some(name.into()));
        rig.restart().await;
        let member =
            Member { name: name.into(), life: name.into(), capacity: 1, config: String::new() };
        let now = rig.clock.now();
        rig.store().write(move |tx| tx.join(&member, now)).await.unwrap();
    }
    be(rig, "ash").await;
    with_agents(rig);
    // Every node has a configured project, so only the conversation keeps the plan on one.
    let dir = tempfile::tempdir().unwrap();
    let project = Project { dir: Some(dir.path().canonicalize().unwrap()), ..Project::default() };
    rig.configure(|settings| _ = settings.projects.insert("shop".into(), project));
    let creation = Rig::creation(json!({"target_kind": "binding"}));
    let saved = rig.ask_as(inside("codex", dir.path()), creation).await.unwrap().plan.summary;
    assert_eq!(saved.project, "shop");

    be(rig, "birch").await;
    rig.agent.will([says("Done.")]);
    let run = rig.run_now(&saved.plan_id).await;
    rig.pass(60).await;
    assert_eq!(rig.run(&run).await.run.status, Status::Queued);
    be(rig, "ash").await;
    assert_eq!(rig.finished(&run).await.run.status, Status::Succeeded);
}

async fn a_conversation_lends_its_agent_model_and_folder(rig: &mut Rig) {
    let (bound, dir) = bound_from(rig, "codex", json!({})).await;
    let fresh = rig.ask_as(inside("codex", dir.path()), Rig::creation(json!({}))).await.unwrap();
    for (plan, resumed) in [(bound.clone(), Some("mine")), (fresh.plan.summary.plan_id, None)] {
        rig.agent.will([says("Done.")]);
        assert_eq!(rig.finished(&rig.run_now(&plan).await).await.run.status, Status::Succeeded);
        let opening = rig.agent.openings().pop().unwrap();
        assert_eq!(
            (opening.resume.as_deref(), opening.dir),
            (resumed, dir.path().canonicalize().unwrap())
        );
        assert_eq!(
            (&*opening.model.to_string(), opening.model.effort.as_deref()),
            ("codex/big", Some("high"))
        );
    }
    let capped = rig.update(&bound, json!({"policy": {"max_rounds": 1}})).await.unwrap_err();
    assert_eq!(capped.fields[0].field, "policy.max_rounds");
}

async fn an_open_codex_thread_is_handed_only_the_input_of_a_plan_at_full(rig: &mut Rig) {
    let (plan, _dir) = bound_from(rig, "codex", json!({})).await;
    rig.agent.refuse(Some(AgentFaultKind::Held));
    let run = rig.run_now(&plan).await;
    assert_eq!(rig.waiting(&run).await.run.reason, Some(Reason::ConversationOpen));
    assert!(rig.agent.heard().is_empty());
    rig.ask(CancelRun { run: run.to_string(), request_id: None }).await.unwrap();

    rig.update(&plan, json!({"permission": "full"})).await.unwrap();
    let run = rig.finished(&rig.run_now(&plan).await).await.run;
    assert_eq!((run.status, run.disposition), (Status::Succeeded, Some(Disposition::Steered)));
    assert!(matches!(&rig.agent.heard()[..], [only] if only.starts_with("queued in mine")));
}

async fn an_open_claude_conversation_is_waited_for_within_max_late(rig: &mut Rig) {
    let (plan, _dir) = bound_from(rig, "claude-code", json!({"max_late": "5m"})).await;
    rig.agent.refuse(Some(AgentFaultKind::Held));
    let late = rig.finished(&rig.run_now(&plan).await).await.run;
    assert_eq!((late.status, late.reason), (Status::Failed, Some(Reason::ConversationOpen)));
    assert_eq!(told(rig).await.iter().filter(|text| text.contains("Close it there")).count(), 1);

    let run = rig.run_now(&plan).await;
    assert_eq!(rig.waiting(&run).await.run.reason, Some(Reason::ConversationOpen));
    rig.pass(100).await;
    rig.agent.will([says("Done.")]);
    rig.agent.refuse(None);
    assert_eq!(rig.finished(&run).await.run.status, Status::Succeeded);
    assert_eq!(rig.agent.heard().len(), 1);
}

async fn a_wait_for_a_conversation_goes_on_after_the_clock_has_gone_back(rig: &mut Rig) {
    let (plan, _dir) = bound_from(rig, "claude-code", json!({})).await;
    rig.agent.refuse(Some(AgentFaultKind::Held));
    rig.clock.jump(86_400);
    rig.pass(2).await;
    let run = rig.run_now(&plan).await;
    assert_eq!(rig.waiting(&run).await.run.reason, Some(Reason::ConversationOpen));

    rig.agent.will([says("Done.")]);
    rig.agent.refuse(None);
    rig.clock.jump(-86_400);
    rig.pass(10).await;
    assert_eq!(rig.run(&run).await.run.status, Status::Succeeded);
}

fn used_up() -> Act {
    Act::Tell(TurnProgress::Ended(Err(AgentFault::new(AgentFaultKind::Quota, "limit"))))
}

async fn a_deleted_conversation_is_replaced_in_its_folder_and_that_is_told_once(rig: &mut Rig) {
    let (plan, dir) = bound_from(rig, "claude-code", json!({})).await;
    rig.agent.delete("mine");
    rig.agent.will([
        used_up(),
        says("Done."),
        Act::Tell(TurnProgress::Ended(Ok(()))),
        says("Again."),
    ]);
    let first = rig.run_now(&plan).await;
    rig.pass(301).await;
    assert_eq!(rig.run(&first).await.output.as_deref(), Some("Done."));
    assert_eq!(rig.finished(&rig.run_now(&plan).await).await.output.as_deref(), Some("Again."));

    let openings = rig.agent.openings();
    assert_eq!(
        Vec::from_iter(openings.iter().map(|it| it.resume.as_deref())),
        [None, None, Some("talk-1")]
    );
    assert!(openings.iter().all(|it| it.dir == dir.path().canonicalize().unwrap()));
    let warned = rig.agent.heard().into_iter().map(|it| it.starts_with(AFTER_A_LOST_CONVERSATION));
    assert_eq!(Vec::from_iter(warned), [true, true, false]);
    let told = told(rig).await;
    assert_eq!(
        told.iter().filter(|it| it.contains("no longer has the conversation mine")).count(),
        1
    );
}

async fn a_run_that_has_begun_work_does_not_start_afresh(rig: &mut Rig) {
    let (plan, _dir) = bound_from(rig, "claude-code", json!({})).await;
    rig.agent.will([Act::Tell(TurnProgress::Called(shell())), used_up(), says("Done.")]);
    let run = rig.run_now(&plan).await;
    rig.waiting(&run).await;
    rig.agent.delete("mine");
    rig.pass(301).await;
    assert_eq!((rig.run(&run).await.run.status, rig.agent.heard().len()), (Status::Failed, 1));
    assert_eq!(rig.finished(&rig.run_now(&plan).await).await.output.as_deref(), Some("Done."));
}
