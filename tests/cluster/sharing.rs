//! Nodes that are all well.

use rota_testkit::http::client;
use rota_testkit::model_server::{Answer, Gate};
use serde_json::json;

use super::{Cluster, text};

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn three_nodes_on_postgres_run_three_times_as_much_at_once() {
    let (cluster, gate) = (Cluster::started(3, 2).await, Gate::default());
    let (ash, held) = (&cluster.nodes[0], gate.clone());
    cluster.model.answer_with(move |_| Answer::text("Done.").held_by(&held));
    for number in 0..7 {
        ash.start_run(&format!("Job {number}."), &[]).await;
    }
    cluster.model.wait_for(6).await;
    let status = cluster.nodes[2].sees(&["ash up", "birch up", "cedar up"]).await;
    assert_eq!(status["runs"], json!({"queued": 1, "running": 6, "waiting": 0}));
    let column = |name: &str| json!([0_usize, 1, 2].map(|n| &status["nodes"][n][name]));
    assert_eq!(column("running"), json!([2, 2, 2]));
    assert_eq!(column("delivers"), json!([true, false, false]));
    let shown = cluster.nodes[1].home.run(&["status"]).await.stdout;
    assert!(shown.contains("birch (this one)") && shown.contains("2 of 2"), "{shown}");

    gate.open();
    assert_eq!(cluster.sink.wait_for(7).await.len(), 7);
    ash.home.ok(&["stop"]).await;
    cluster.nodes[2].sees(&["ash stopped", "birch up", "cedar up"]).await;
    cluster.nodes[2].start_run("After ash.", &[]).await;
    cluster.sink.wait_for(8).await;
    cluster.check_promises().await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres_a_run_is_followed_steered_approved_and_cancelled_from_another_node() {
    let (cluster, gate) = (Cluster::started(2, 4).await, Gate::default());
    let ash = &cluster.nodes[0];
    cluster.nodes[1].declare("birchs", "instructions = 'Write.'").await;
    cluster.model.script([
        Answer::call("box__write", json!({})),
        Answer::text("First.").held_by(&gate),
        Answer::text("Steered."),
        Answer::text("Never.").held_by(&Gate::default()),
    ]);
    let run = ash.run("birchs").await;
    let thread = text(&ash.run_when(&run, "reason", "approval").await["thread_id"]);
    ash.home.ok(&["approve", &run]).await;
    cluster.model.wait_for(2).await;
    let follower = ash.home.spawn(&["log", &run, "-f"]);
    let said = text(&ash.home.ok(&["say", &thread, "And this."]).await["run_id"]);
    gate.open();
    let followed = follower.finish().await;
    assert!((followed.stdout + &followed.stderr).contains("Steered."));
    ash.run_when(&said, "disposition", "steered").await;

    let run = ash.run("birchs").await;
    cluster.model.wait_for(4).await;
    ash.home.ok(&["cancel", &run]).await;
    ash.run_when(&run, "status", "cancelled").await;
    assert_eq!(cluster.count("runs WHERE epoch > 0 AND node <> 'birch'").await, 0);
    cluster.check_promises().await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn one_node_on_postgres_is_drained_alone() {
    let (cluster, gate) = (Cluster::of(2, 4).await, Gate::default());
    let [ash, birch] = [0, 1].map(|n| &cluster.nodes[n]);
    cluster.model.script([Answer::call("box__read", json!({})).held_by(&gate)]);
    cluster.model.answer_with(|_| Answer::text("Done."));
    let moved = ash.start_run("Read.", &[]).await;
    cluster.model.wait_for(1).await;
    birch.start().await;
    let refusal = birch.home.json(&["drain", "--node", "elm"]).await;
    assert_eq!(refusal["error"]["code"], "invalid_request");
    assert_eq!(birch.home.ok(&["drain", "--node", "ash", "--no-wait"]).await["running"], 1);
    // Ash has heard of the drain by the time that a run which it was asked for has ended.
    let other = ash.start_run("Meanwhile.", &[]).await;
    ash.run_when(&other, "status", "succeeded").await;
    gate.open();
    assert_eq!(birch.home.ok(&["drain", "--node", "ash"]).await["running"], 0);
    ash.run_when(&moved, "status", "succeeded").await;
    assert_eq!(cluster.count("runs WHERE node = 'birch'").await, 2);
    assert_eq!(cluster.model.received().len(), 3);

    ash.home.ok(&["drain", "--node", "birch"]).await;
    let shown = ash.home.run(&["status"]).await.stdout;
    assert!(shown.lines().any(|it| it.starts_with("birch") && it.contains("drained")), "{shown}");
    let last = birch.start_run("Later.", &[]).await;
    assert_eq!(birch.home.ok(&["release", "--node", "ash"]).await["released"][0]["node"], "ash");
    ash.run_when(&last, "status", "succeeded").await;
    assert_eq!(cluster.node_of(&last).await, "ash");
    assert_eq!(cluster.count("drains WHERE node = 'birch'").await, 1);
    cluster.check_promises().await;
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres_a_plan_in_one_nodes_folder_runs_there_and_says_so() {
    let cluster = Cluster::started(2, 4).await;
    let [ash, birch] = [0, 1].map(|n| &cluster.nodes[n]);
    std::fs::create_dir(birch.home.work_dir().join(".git")).unwrap();
    birch.home.ok(&["add", "2090-01-01 09:00", "pwd", "--script", "--name", "here"]).await;
    let edited = ash.home.ok(&["edit", "here", "--name", "there"]).await;
    assert!(edited["warnings"].to_string().contains("folder of node birch"), "{edited}");
    birch.home.ok(&["drain", "--node", "birch"]).await;
    let run = ash.run("there").await;
    let is_kept = "runs WHERE status = 'queued' AND node = 'birch' AND tie = 'files'";
    cluster.until_count(is_kept, |count| count == 1).await;
    birch.home.ok(&["release"]).await;
    ash.run_when(&run, "status", "succeeded").await;
    assert_eq!(cluster.node_of(&run).await, "birch");

    birch.home.ok(&["stop"]).await;
    let stuck = ash.run("there").await;
    cluster.until_count(is_kept, |count| count == 1).await;
    let folder = birch.home.work_dir().display().to_string();
    let moved = ash.home.ok(&["edit", "there", "--project", &folder]).await;
    assert!(moved["warnings"].to_string().contains("folder of node ash"), "{moved}");
    ash.run_when(&stuck, "status", "succeeded").await;
    let freed = ash.home.ok(&["edit", "there", "--project", "default"]).await;
    assert!(!freed["warnings"].to_string().contains("folder of node"), "{freed}");
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres_a_browser_is_signed_in_and_out_on_every_node() {
    let cluster = Cluster::started(2, 4).await;
    let [ash, birch] = [0, 1].map(|n| &cluster.nodes[n].home);
    let (at_ash, at_birch) = (ash.start().await, birch.start().await);
    // As behind one load balancer.
    let get = |url: &str| client().get(url).header("host", "localhost");
    let link = text(&ash.ok(&["web"]).await["url"]).replace(&at_ash, &at_birch);
    let signed_in = get(&link).send().await.unwrap();
    let cookie = signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let home_page = signed_in.headers()["location"].to_str().unwrap();
    let status = async |origin| {
        get(&format!("{origin}{home_page}")).header("cookie", cookie).send().await.unwrap().status()
    };
    assert_eq!([status(&at_ash).await, status(&at_birch).await], [200, 200]);
    birch.ok(&["web", "--sign-out"]).await;
    assert_eq!([status(&at_ash).await, status(&at_birch).await], [401, 401]);
}

#[tokio::test]
#[ignore = "needs scripts/with-postgres"]
async fn on_postgres_a_plan_that_is_bound_from_elsewhere_runs_where_its_threads_folder_is() {
    let cluster = Cluster::started(2, 4).await;
    let [ash, birch] = [0, 1].map(|n| &cluster.nodes[n]);
    cluster.model.answer_with(|_| Answer::text("Done."));
    std::fs::create_dir(birch.home.work_dir().join(".git")).unwrap();
    let opener = birch.start_run("Look around.", &[]).await;
    let thread = text(&birch.run_when(&opener, "status", "succeeded").await["thread_id"]);
    birch.home.ok(&["drain", "--node", "birch"]).await;
    ash.home.ok(&["add", "now", "Look again.", "--thread", &thread]).await;
    let is_kept = "runs WHERE status = 'queued' AND node = 'birch' AND tie = 'files'";
    cluster.until_count(is_kept, |count| count == 1).await;
}
