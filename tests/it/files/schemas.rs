//! `schemas/*.json` against what the binary takes.
//!
//! A refusal lists the keys or words that would have done. Each test provokes one at every place in
//! its schema and compares the lists, so a key that only one side knows fails here.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rota_testkit::http::client;
use serde_json::json;

use super::*;

const STRANGE: &str = "zzzzzz";

fn source(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn schema(name: &str) -> Value {
    serde_json::from_str(&source(&format!("schemas/{name}.json"))).unwrap()
}

pub fn accepts(name: &str, toml: &str) -> bool {
    jsonschema::is_valid(&schema(name), &toml::from_str(toml).unwrap())
}

/// A document with one fault, and the list that its refusal must give, if it gives one.
struct Probe {
    document: Value,
    listed: Option<BTreeSet<String>>,
}

/// A value that fits, with only what it must have.
fn least(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten();
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        _ if schema["examples"].is_array() => schema["examples"][0].clone(),
        Some("string") => "http://127.0.0.1:1/".into(),
        Some("integer" | "number") => 1.into(),
        _ => required.map(|key| (text(key), least(&schema["properties"][text(key)]))).collect(),
    }
}

fn probes(schema: &Value) -> Vec<Probe> {
    let probe = |document, listed| Probe { document, listed };
    let names = |words: &Value| -> BTreeSet<_> {
        words.as_array().unwrap().iter().map(|word| text(word).to_owned()).collect()
    };
    let within = |schema, wrap: &dyn Fn(Value) -> Value| -> Vec<_> {
        probes(schema).into_iter().map(|it| probe(wrap(it.document), it.listed)).collect()
    };
    if let Some(kinds) = schema["oneOf"].as_array().filter(|_| schema["properties"].is_null()) {
        let all = kinds.iter().flat_map(|kind| names(&kind["properties"]["kind"]["enum"]));
        let each = kinds.iter().flat_map(probes).filter(|it| it.document["kind"] != STRANGE);
        return each.chain([probe(json!({"kind": STRANGE}), Some(all.collect()))]).collect();
    }
    if let Some(properties) = schema["properties"].as_object() {
        let with = |key: &str, value| {
            let mut table = least(schema);
            table[key] = value;
            table
        };
        let inner = properties.iter().flat_map(|(key, it)| within(it, &|value| with(key, value)));
        let keys = properties.keys().cloned().collect();
        return inner.chain([probe(with(STRANGE, 1.into()), Some(keys))]).collect();
    }
    match (&schema["additionalProperties"], &schema["items"]) {
        (entry @ Value::Object(_), _) => within(entry, &|value| json!({"x": value})),
        (_, item @ Value::Object(_)) => within(item, &|value| json!([value])),
        _ if schema["enum"].is_array() => vec![probe(STRANGE.into(), Some(names(&schema["enum"])))],
        _ if schema["maximum"].is_u64() => {
            vec![probe((schema["maximum"].as_u64().unwrap() + 2).into(), None)]
        }
        _ => Vec::new(),
    }
}

/// The words of the last list in a message.
fn listed(message: &str) -> BTreeSet<String> {
    let list = message.rsplit_once(": ").map_or(message, |(_, list)| list);
    let list = list.rsplit_once("must be ").map_or(list, |(_, list)| list);
    list.replace(" or ", ", ")
        .replace('"', "")
        .split(", ")
        .take_while(|word| !word.contains(' '))
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
async fn the_plan_schema_has_the_keys_words_and_bounds_of_the_engine() {
    let home = started().await;
    let url = format!("{}/v1/plans", home.start().await);
    let token = home.ok(&["token", "create", "t", "--scope", "all"]).await;
    let probes = probes(&schema("plan")["definitions"]["plan"]);
    assert!(probes.len() > 20);
    for Probe { mut document, listed: expected } in probes {
        let shown = document.to_string();
        document["instructions"] = "hi".into();
        document["run_as"] = document.get("run_as").cloned().unwrap_or("notify".into());
        match document.get_mut("schedule") {
            Some(rule) if rule.get("on").is_some() => {
                *rule = json!({"kind": "after", "plan_id": "x", "on": STRANGE})
            }
            Some(_) => {}
            None => document["when"] = "2090-01-01 09:00".into(),
        }
        let request = client().post(&url).bearer_auth(text(&token["token"])).json(&document);
        let reply: Value = request.send().await.unwrap().json().await.unwrap();
        let message = reply["error"]["fields"][0]["message"].as_str().expect(&shown);
        let Some(expected) = expected else {
            assert_says(message, "from ");
            continue;
        };
        let mut known = listed(message);
        // What only a request takes, and what only a file takes.
        if known.remove("clear") {
            known.extend(["plan_id", "instructions_file"].map(String::from));
        }
        assert_eq!(known, expected, "{shown}");
    }
}

#[test]
fn only_an_automatic_provider_may_leave_out_its_kind() {
    assert!(accepts("config", "providers.openai.models.m.context_tokens = 9"));
    assert!(accepts("config", "providers.openai = { kind = 'openai-chat', models.m = {} }"));
    assert!(!accepts("config", "providers.mine.models.m.context_tokens = 9"));
}

#[tokio::test]
async fn the_configuration_schema_has_the_keys_words_and_bounds_of_the_reader() {
    let home = crate::home();
    let probes = probes(&schema("config"));
    assert!(probes.len() > 20);
    for Probe { document, listed: expected } in probes {
        let toml = toml::to_string(&document).unwrap();
        assert!(!accepts("config", &toml), "{toml}");
        home.configure(&toml);
        let message = refusal(&home, &["reload"]).await;
        match expected {
            Some(expected) => assert_eq!(listed(&message), expected, "{toml}"),
            None => assert_says(&message, ": must be "),
        }
    }
}

#[tokio::test]
async fn the_schemas_accept_the_examples_and_the_template() {
    let home = crate::home();
    for name in ["plan", "config"] {
        assert_eq!(home.ok(&["schema", name]).await["schema"], schema(name));
    }
    let examples = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")).unwrap();
    for path in examples.map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|ending| ending == "toml") {
            let toml = fs::read_to_string(&path).unwrap();
            assert!(accepts("plan", &toml), "{path:?}");
            assert!(!accepts("plan", &format!("{STRANGE} = 1\n{toml}")), "{path:?}");
        }
    }
    let template = source("crates/rota-config/src/template.toml").replace("\n# ", "\n");
    assert!(template.contains("\n[providers.") && accepts("config", &template));
}
