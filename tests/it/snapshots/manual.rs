//! The manual's tables of policy fields, routes and configuration keys, made from their declarations.

use std::fs;
use std::path::Path;

use rota_core::plan::{POLICY_FIELDS, Policy, PolicyField, RunAs};
use rota_testkit::http::client;
use serde_json::{Value, json};

use super::check;
use crate::mcp_agent::Served;

/// Checks a page whose marked places hold these tables.
fn check_tables(page: &str, tables: &[(&str, String)]) {
    let mut text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    assert_eq!(text.matches("<!-- generated: ").count(), tables.len(), "{page}");
    for (name, table) in tables {
        let marker = format!("<!-- generated: {name} -->\n");
        let start = text.find(&marker).unwrap() + marker.len();
        let end = start + text[start..].find("<!-- end -->").unwrap();
        text.replace_range(start..end, &format!("\n{table}\n"));
    }
    check(page, &text);
}

fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |row: [String; N]| format!("| {} |\n", row.join(" | ")).replace("|  |", "| |");
    let rule = format!("{}|\n", "|---".repeat(N));
    line(headings.map(String::from)) + &rule + &String::from_iter(rows.into_iter().map(line))
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> + Clone {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().map(|word| word.as_str().unwrap())
}

#[test]
fn the_policy_fields() {
    let row = |field: &PolicyField| {
        let default = match field.value_in(&Policy::default()) {
            Value::String(word) => word,
            nothing if nothing.is_null() || nothing == json!([]) => "None".into(),
            other => other.to_string(),
        };
        let meaning = field.description().replace(&format!("; {default} by default"), "");
        let kinds = Vec::from_iter(RunAs::ALL.iter().filter(|kind| field.applies(**kind)));
        let kinds = match kinds.len() == RunAs::ALL.len() {
            true => "All".into(),
            false => quoted(kinds.iter().map(|kind| kind.as_str())),
        };
        [quoted([field.name]), default, kinds, meaning]
    };
    let policy = table(["Key", "Default", "Plans", "Meaning"], POLICY_FIELDS.iter().map(row));
    check_tables("docs/reference.md", &[("policy", policy)]);
}

#[tokio::test]
async fn the_routes() {
    let served = Served::start().await;
    let token = served.token(&["--scope", "plans.read"]).await;
    let request = client().get(format!("{}/openapi.json", served.url)).bearer_auth(token);
    let document: Value = request.send().await.unwrap().json().await.unwrap();
    let rows = members(&document["paths"]).flat_map(|(path, routes)| {
        members(routes).map(move |(verb, route)| {
            let scope = match &route["security"][0]["token"] {
                Value::Null => "No token".into(),
                scopes if scopes == &json!([]) => "Any".into(),
                scopes => quoted(words(scopes)),
            };
            let summary = route["summary"].as_str().unwrap().to_owned();
            [format!("`{} {path}`", verb.to_uppercase()), scope, summary, arguments(route)]
        })
    });
    let routes = table(["Route", "Scope", "Purpose", "Arguments"], rows);
    check_tables("docs/http.md", &[("routes", routes)]);
}

/// Leaves out `request_id`, which every change takes, and links to a plan's fields.
fn arguments(route: &Value) -> String {
    let in_query = route["parameters"].as_array().unwrap().iter().filter(|it| it["in"] == "query");
    let in_body =
        members(&route["requestBody"]["content"]["application/json"]["schema"]["properties"]);
    let names = in_query.map(|it| it["name"].as_str().unwrap()).chain(in_body.map(|it| it.0));
    let mut names = Vec::from_iter(names.filter(|name| *name != "request_id"));
    if !names.contains(&"instructions") {
        return quoted(names);
    }
    let plan = &rota_api::schema::plan_file()["definitions"]["plan"]["properties"];
    names.retain(|name| plan.get(name).is_none());
    format!("[Plan fields](reference.md#plan-fields), {}", quoted(names))
        .trim_end_matches(", ")
        .into()
}

#[test]
fn the_configuration_keys() {
    let schema = rota_config::schema();
    let entry = |section: &str| &schema["properties"][section]["additionalProperties"];
    let (sections, top_level): (Vec<_>, Vec<_>) =
        members(&schema["properties"]).partition(|(_, key)| key["type"] == "object");
    let with_own_table = ["providers", "channels", "mcp_servers", "projects"];
    let others = sections.into_iter().filter(|(name, _)| !with_own_table.contains(name));
    let others = others.flat_map(|(name, section)| match section.get("properties") {
        Some(_) => keys(&format!("{name}."), members(&section["properties"])),
        None => keys(&format!("{name}.NAME."), members(&entry(name)["properties"])),
    });
    let of = |rows| table(["Key", "Meaning"], rows);
    let model = &entry("providers")["oneOf"][0]["properties"]["models"]["additionalProperties"];
    let tables = [
        ("top-level keys", of(keys("", top_level))),
        ("providers", kinds(entry("providers"))),
        ("models", of(keys("", members(&model["properties"])))),
        ("mcp_servers", of(keys("", members(&entry("mcp_servers")["properties"])))),
        ("projects", of(keys("", members(&entry("projects")["properties"])))),
        ("other sections", of(others.collect())),
    ];
    check_tables("docs/configuration.md", &tables);
    check_tables("docs/channels.md", &[("channels", kinds(entry("channels")))]);
}

fn keys<'a>(
    prefix: &str,
    keys: impl IntoIterator<Item = (&'a str, &'a Value)>,
) -> Vec<[String; 2]> {
    let row = |(name, key): (&str, &Value)| {
        [format!("`{prefix}{name}`"), key["description"].as_str().unwrap().replace('\n', " ")]
    };
    keys.into_iter().map(row).collect()
}

/// The keys of a table that has a `kind`.
fn kinds(entry: &Value) -> String {
    let rows = entry["oneOf"].as_array().unwrap().iter().map(|kind| {
        let keys = members(&kind["properties"]).map(|it| it.0).filter(|key| *key != "kind");
        let (required, optional): (Vec<_>, Vec<_>) =
            keys.partition(|key| words(&kind["required"]).any(|it| it == *key));
        [quoted(words(&kind["properties"]["kind"]["enum"])), quoted(required), quoted(optional)]
    });
    table(["`kind`", "Required keys", "Optional keys"], rows)
}
