//! Which of a coding agent's words are its result.

use rota_api::BearerText;
use rota_api::ops::CallTurnTool;
use rota_core::ports::TurnProgress;
use rota_core::run::{Reason, RunDetail, Status};
use rota_testkit::on_both_databases;
use rota_testkit::rig::{Act, Rig};
use serde_json::json;

use super::{says, shell, with_agents};

on_both_databases!(a_message_is_the_report_until_the_agent_says_or_does_more);

/// A run whose agent sends "Three are open." and then acts so.
async fn after_a_message(rig: &Rig, acts: impl IntoIterator<Item = Act>) -> RunDetail {
    rig.agent.will([Act::Work].into_iter().chain(acts));
    let run = rig.run_now(&rig.create(json!({"provider": "claude-code"})).await).await;
    rig.pass(1).await;
    let token = BearerText(rig.agent.openings().pop().unwrap().token);
    let arguments = json!({"message": "Three are open."});
    rig.ask(CallTurnTool { token, tool: "rota__notify".into(), arguments }).await.unwrap();
    rig.agent.go_on();
    rig.finished(&run).await
}

async fn a_message_is_the_report_until_the_agent_says_or_does_more(rig: &mut Rig) {
    with_agents(rig);
    let run = after_a_message(rig, []).await;
    assert_eq!(
        (run.run.status, run.output.unwrap()),
        (Status::Succeeded, "Three are open.".into())
    );
    after_a_message(rig, [says("<think>Hm.</think>One is urgent.")]).await;
    assert_eq!(rig.channel.texts("run.finished"), ["One is urgent."]);

    for act in [Act::Tell(TurnProgress::Called(shell())), says("<tool_call>{}</tool_call>")] {
        assert_eq!(after_a_message(rig, [act]).await.run.reason, Some(Reason::EmptyReply));
    }
}
