//! What the nodes are given to do, and the record of what they were asked.

use std::time::Duration;

use rota_testkit::home::eventually;
use rota_testkit::http::client;
use rota_testkit::model_server::{Answer, Gate};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{Cluster, PATIENCE, text};

/// The plan `thrifty` may spend this many cents in a day, and wants one each second.
pub const CENTS: usize = 12;

/// The plan `few` may run this often.
pub const FEW: u64 = 15;

pub struct Work<'a> {
    cluster: &'a Cluster,
    pub urls: Vec<String>,
    /// With every scope. The first may give any permission, and the second only `ask`.
    tokens: [String; 2],
    thread: String,
    /// Holds a call on each victim until the end.
    gate: Gate,
    asked: usize,
    /// The names of the plans that were asked for again and again.
    pub repeated: Vec<String>,
    /// The messages to the thread that a node accepted.
    pub said: Vec<String>,
    /// The name that `few` was last given.
    pub renamed: String,
    pub few: String,
}

/// The model: its task is the first word of the conversation.
fn answer(request: &Value, number: usize, hold: &Gate) -> Answer {
    let messages = request["messages"].as_array().unwrap();
    let opening = messages.iter().find(|message| message["role"] == "user").unwrap();
    let results = messages.iter().filter(|message| message["role"] == "tool").count();
    let write =
        |task: &str| Answer::call("box__write", json!({"text": format!("{task} {number}")}));
    let make = |permission: &str| {
        let fields = json!({"mode": "create", "request_id": number.to_string(), "run_as": "agent",
            "name": format!("child {permission}"), "instructions": format!("echo {number}"),
            "when": "2090-01-01 09:00", "permission": permission});
        ("rota__cron_manage", fields)
    };
    let task = text(&opening["content"]);
    let answer = match (task.split(' ').next().unwrap(), results) {
        ("hold", 0) => return Answer::text("Held.").held_by(hold),
        ("doubt", 0) => Answer::call("box__write", json!({"text": task, "hold": true})),
        (task @ ("write" | "unapproved"), 0) => write(task),
        ("write", 1) => Answer::call("box__read", json!({})),
        ("write", 2) => write("write"),
        ("breed", 0) => Answer::calls([make("full"), make("auto")]),
        _ => Answer::text("Done."),
    };
    let thinking = Gate::default();
    let done = thinking.clone();
    tokio::spawn(async move {
        sleep(Duration::from_millis(100 + number as u64 % 4 * 100)).await;
        done.open();
    });
    answer.held_by(&thinking)
}

impl<'a> Work<'a> {
    pub async fn begin(cluster: &'a Cluster) -> Self {
        let (gate, mut number) = (Gate::default(), 0);
        let hold = gate.clone();
        cluster.model.answer_with(move |request| {
            number += 1;
            answer(request, number, &hold)
        });
        let first = &cluster.nodes[0];
        let token = async |most: &str| {
            let args = ["token", "create", most, "--scope", "all", "--max-permission", most];
            text(&first.home.ok(&args).await["token"])
        };
        let opener = first.start_run("talk with me", &[]).await;
        let mut work = Self {
            cluster,
            urls: Vec::new(),
            tokens: [token("full").await, token("ask").await],
            thread: text(&first.run_when(&opener, "status", "succeeded").await["thread_id"]),
            gate,
            asked: 0,
            repeated: Vec::new(),
            said: Vec::new(),
            renamed: "few".into(),
            few: String::new(),
        };
        for node in &cluster.nodes {
            work.urls.push(node.home.start().await);
        }
        let allow = |more: Value| {
            let mut policy = json!({"overlap": "allow", "missed": "all"});
            policy.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            policy
        };
        let plans = [
            ("tick", 1, json!({"run_as": "notify", "policy": allow(json!({}))})),
            ("write", 1, json!({"permission": "auto", "policy": allow(json!({}))})),
            ("thrifty", 1, json!({"policy": allow(json!({"day_usd": CENTS as f64 / 100.0}))})),
            ("alone", 1, json!({"target_kind": "own_thread", "policy": {"overlap": "queue"}})),
            ("unapproved", 9, json!({"policy": allow(json!({}))})),
            ("breed", 9, json!({"permission": "auto", "tools": ["rota__cron_manage"]})),
            ("few", 2, json!({"run_as": "notify", "policy": allow(json!({"max_runs": FEW}))})),
        ];
        for (place, (name, seconds, mut fields)) in plans.into_iter().enumerate() {
            fields["schedule"] = json!({"kind": "interval", "every_seconds": seconds});
            work.few = text(&work.create(place % 3, name, fields).await["plan"]["plan_id"]);
        }
        work
    }

    /// `None` if the node gave no verdict, in which case it may or may not have acted.
    async fn try_to(&self, node: usize, token: usize, line: &str, body: &Value) -> Option<Value> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = client().request(method.parse().unwrap(), self.urls[node].clone() + path);
        let request = request.bearer_auth(&self.tokens[token]).timeout(Duration::from_millis(700));
        let reply: Value = request.json(body).send().await.ok()?.json().await.ok()?;
        Some(reply).filter(|reply| reply["error"]["code"] != "unavailable")
    }

    async fn insist(&self, node: usize, token: usize, line: &str, body: &Value) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(reply) = self.try_to(node, token, line, body).await {
                return reply;
            }
            assert!(Instant::now() < deadline, "no answer to {line}");
            sleep(Duration::from_millis(100)).await;
        }
    }

    fn plan(name: &str, mut fields: Value) -> Value {
        (fields["name"], fields["request_id"]) = (name.into(), name.into());
        (fields["instructions"], fields["deliver"]) =
            (format!("{name} now").into(), json!(["sink"]));
        fields
    }

    async fn create(&self, node: usize, name: &str, fields: Value) -> Value {
        let reply = self.insist(node, 0, "POST /v1/plans", &Self::plan(name, fields)).await;
        assert_eq!(reply["ok"], true, "{reply}");
        reply
    }

    /// Gives `victim` a model call and an unsafe tool call that do not end, by draining the others
    /// until those have begun.
    pub async fn keep_busy(&self, victim: usize) {
        let node = &self.cluster.nodes[victim];
        let is_done = |reply: &Value| reply["ok"] == true;
        for other in self.cluster.nodes.iter().filter(|other| other.name != node.name) {
            node.home.until(&["drain", "--node", other.name, "--no-wait"], is_done).await;
        }
        let name = format!("hold {}", node.name);
        self.create(victim, &name, json!({"when": "now"})).await;
        let started = format!("runs WHERE plan_name = '{name}' AND status = 'running'");
        self.cluster.until_count(&started, |count| count == 1).await;
        let name = format!("doubt {}", node.name);
        self.create(victim, &name, json!({"when": "now", "permission": "auto"})).await;
        let calls = || self.cluster.tools.calls().into_iter();
        let is_called = || calls().any(|call| text(&call.arguments["text"]).starts_with(&name));
        eventually("the call is under way", is_called).await;
        node.home.until(&["release"], is_done).await;
    }

    /// Returns once a delivery is under way that gets no answer until the gate opens.
    pub async fn hold_a_delivery(&self, node: usize) -> Gate {
        let (name, gate) = (format!("unanswered {node}"), Gate::default());
        self.cluster.sink.hold(&name, &gate);
        self.create(node, &name, json!({"run_as": "notify", "when": "now"})).await;
        let has_come = || self.cluster.sink.received().iter().any(|it| it.text.contains(&name));
        eventually("the delivery is under way", has_come).await;
        gate
    }

    /// One round of requests to the nodes in this order. `victim` is tried, and not waited for.
    pub async fn ask_something(&mut self, order: [usize; 3], victim: Option<usize>) {
        self.asked += 1;
        let well: Vec<_> = order.into_iter().filter(|node| Some(*node) != victim).collect();
        let (name, later) = (format!("once {}", self.asked), json!({"when": "2090-01-01 09:00"}));
        if let Some(victim) = victim {
            self.try_to(victim, 0, "POST /v1/plans", &Self::plan(&name, later.clone())).await;
        }
        tokio::join!(
            self.create(well[0], &name, later.clone()),
            self.create(well[1], &name, later)
        );
        self.repeated.push(name);

        let greedy = Self::plan("greedy", json!({"when": "now", "permission": "auto"}));
        let refusal = self.insist(well[0], 1, "POST /v1/plans", &greedy).await;
        assert_eq!(refusal["error"]["code"], "permission_denied", "promise 8");

        self.renamed = format!("few {}", self.asked);
        let (path, change) = (
            format!("/v1/plans/{}", self.few),
            json!({"name": self.renamed, "request_id": self.renamed}),
        );
        let changed = self.insist(well[0], 0, &format!("PATCH {path}"), &change).await;
        assert_eq!(changed["ok"], true, "{changed}");
        let refusal = self
            .insist(
                well[0],
                0,
                &format!("PATCH {path}"),
                &json!({"name": "no", "deliver": ["nowhere"]}),
            )
            .await;
        assert_eq!(refusal["error"]["code"], "invalid_request", "promise 9");
        let seen = self.insist(well[1], 0, &format!("GET {path}"), &json!({})).await;
        assert_eq!(seen["plan"]["name"], self.renamed, "promise 9");

        let message = format!("message {}", self.asked);
        if self.cluster.nodes[well[1]].home.json(&["say", &self.thread, &message]).await["ok"]
            == true
        {
            self.said.push(message);
        }
    }

    /// Stops the plans, lets every run go as far as it can alone, and waits for the deliveries.
    pub async fn end(&self) {
        for plan in ["tick", "write", "thrifty", "alone", "unapproved", "breed"] {
            self.cluster.nodes[0].home.until(&["pause", plan], |reply| reply["ok"] == true).await;
        }
        self.gate.open();
        self.cluster.tools.release();
        self.cluster.until_count("runs WHERE status IN ('queued', 'running')", |n| n == 0).await;
        self.cluster.until_count("deliveries WHERE status <> 'sent'", |n| n == 0).await;
    }
}
