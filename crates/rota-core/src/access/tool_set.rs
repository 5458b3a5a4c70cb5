//! The tools that a run is offered, and what each may do unasked.

use serde_json::Value;

use crate::access::file_paths::within_output;
use crate::access::workspace::is_users_folder;
use crate::conversation::builtin::{Builtin, WRITE_ARGUMENT, fetched_url, reading_command};
use crate::conversation::{ToolCall, ToolSpec};
use crate::plan::{Permission, PlanSpec, TOOL_SEPARATOR, ToolFilter, glob_matches};
use crate::ports::ServerTool;
use crate::settings::{ServerRules, Settings};
use crate::string_enum;

string_enum! {
    pub enum ToolClass {
        /// Changes nothing.
        Read = "read",
        /// Safe to repeat.
        Idempotent = "idempotent",
        Unsafe = "unsafe",
    }
}

/// Who carries a tool out.
#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Builtin(Builtin),
    Server { server: String, tool: String },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolRules {
    pub route: Route,
    pub class: ToolClass,
    pub needs_approval: bool,
    /// Whether a call that changes no file could still change something on another host.
    pub has_network: bool,
    pub output_schema: Option<Value>,
}

/// A plan's rights over tools.
#[derive(Clone, Copy, Debug)]
pub struct ToolRights<'a> {
    pub permission: Permission,
    pub filter: &'a ToolFilter,
    /// Tools that a person approved for good.
    pub approved: &'a [String],
    /// Whether its runs work in a folder of the user's, where `ask` asks before any change.
    pub in_users_folder: bool,
    pub can_search: bool,
    /// Whether its commands can reach any host.
    pub has_hosts: bool,
}

impl<'a> ToolRights<'a> {
    /// Those of a plan that sets nothing but these.
    pub fn plain(permission: Permission, filter: &'a ToolFilter, approved: &'a [String]) -> Self {
        let (in_users_folder, can_search, has_hosts) = Default::default();
        Self { permission, filter, approved, in_users_folder, can_search, has_hosts }
    }

    pub fn of(spec: &'a PlanSpec, settings: &Settings, approved: &'a [String]) -> Self {
        let in_users_folder = is_users_folder(spec, settings);
        let (permission, can_search) = (spec.permission, settings.has_search_service);
        let has_hosts = spec.policy.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty());
        Self { permission, filter: spec.tools(), approved, in_users_folder, can_search, has_hosts }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ToolSet {
    specs: Vec<ToolSpec>,
    /// One for each of `specs`.
    rules: Vec<ToolRules>,
}

impl ToolSet {
    /// rota's own tools. `scheduling` describes `rota__cron_manage`.
    pub fn of_builtins(rights: ToolRights<'_>, scheduling: impl Fn() -> ToolSpec) -> Self {
        let mut tool_set = Self::default();
        for &builtin in Builtin::ALL.iter().filter(|tool| rights.filter.allows(tool.as_str())) {
            let class = match builtin {
                Builtin::WebSearch if !rights.can_search => continue,
                Builtin::Finish
                | Builtin::Fetch
                | Builtin::WebSearch
                | Builtin::ReadFile
                | Builtin::ListFiles
                | Builtin::SearchFiles => ToolClass::Read,
                // It changes only what the run will hand in.
                Builtin::AttachFile => ToolClass::Read,
                // A second edit could match the text that the first one wrote.
                Builtin::EditFile => ToolClass::Unsafe,
                // Every change that `rota__cron_manage` makes has a receipt.
                Builtin::Remember | Builtin::WriteFile | Builtin::CronManage => {
                    ToolClass::Idempotent
                }
                // Its message commits with its result.
                Builtin::Notify | Builtin::Ask => ToolClass::Idempotent,
                Builtin::RunCommand if rights.permission == Permission::ReadOnly => ToolClass::Read,
                Builtin::RunCommand => ToolClass::Unsafe,
            };
            let within_the_plan = class == ToolClass::Read
                || matches!(builtin, Builtin::Remember | Builtin::Notify | Builtin::Ask);
            if rights.permission == Permission::ReadOnly && !within_the_plan {
                continue;
            }
            let asks = rights.permission == Permission::Ask
                && (builtin == Builtin::CronManage
                    || builtin.changes_files() && rights.in_users_folder);
            let needs_approval = asks && !rights.approved.iter().any(|it| it == builtin.as_str());
            let renamed = || ToolSpec { name: builtin.as_str().into(), ..scheduling() };
            let mut spec = builtin.spec().unwrap_or_else(renamed);
            if builtin == Builtin::RunCommand && (asks || class == ToolClass::Read) {
                spec = reading_command(spec, asks);
            }
            tool_set.specs.push(spec);
            let route = Route::Builtin(builtin);
            let has_network = builtin == Builtin::RunCommand && rights.has_hosts;
            tool_set.rules.push(ToolRules {
                route,
                class,
                needs_approval,
                has_network,
                output_schema: None,
            });
        }
        tool_set
    }

    /// Adds those of a server's tools that `rights` allow, and returns how many.
    pub fn add_server(
        &mut self,
        rights: ToolRights<'_>,
        (server, rules): (&str, &ServerRules),
        tools: Vec<ServerTool>,
    ) -> usize {
        let before = self.specs.len();
        for tool in tools {
            let name = format!("{server}{TOOL_SEPARATOR}{}", tool.name);
            let listed = |globs: &[String]| globs.iter().any(|glob| glob_matches(glob, &tool.name));
            let is_trusted = rules.trust_annotations;
            let class = if listed(&rules.read_tools) || is_trusted && tool.read_only_hint {
                ToolClass::Read
            } else if listed(&rules.idempotent_tools) || is_trusted && tool.idempotent_hint {
                ToolClass::Idempotent
            } else {
                ToolClass::Unsafe
            };
            let permitted = class == ToolClass::Read || rights.permission > Permission::ReadOnly;
            if !permitted || !rights.filter.allows(&name) || self.find(&name).is_some() {
                continue;
            }
            // The operator's `approve_tools` always wait: no remembered approval lifts them.
            let needs_approval = listed(&rules.approve_tools)
                || rights.permission == Permission::Ask
                    && class != ToolClass::Read
                    && !rights.approved.contains(&name);
            let ServerTool { name: tool, description, input_schema, output_schema, .. } = tool;
            let route = Route::Server { server: server.to_owned(), tool };
            self.specs.push(ToolSpec { name, description, input_schema: input_schema.into() });
            self.rules.push(ToolRules {
                route,
                class,
                needs_approval,
                has_network: false,
                output_schema,
            });
        }
        self.specs.len() - before
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ToolSpec, &ToolRules)> {
        self.specs.iter().zip(&self.rules)
    }

    pub fn find(&self, name: &str) -> Option<(&ToolSpec, &ToolRules)> {
        self.iter().find(|(spec, _)| spec.name == name)
    }
}

impl ToolRules {
    /// Whether this very call changes nothing anywhere, so that a rehearsal may make it.
    pub fn has_no_effect(&self, call: &ToolCall) -> bool {
        self.only_reads(call) && !self.has_network
    }

    /// Whether this very call changes nothing on this machine.
    pub fn only_reads(&self, call: &ToolCall) -> bool {
        // A command that would wait for approval is instead run where it can change nothing.
        self.class == ToolClass::Read
            || only_reads_plans(call)
            || self.needs_approval && is_reading_command(call)
    }

    pub fn waits_for_a_person(&self, call: &ToolCall) -> bool {
        self.needs_approval && !is_always_allowed(call)
    }

    /// Whether rota may make this call again by itself.
    pub fn is_repeatable(&self, call: &ToolCall) -> bool {
        !self.has_network && (self.class != ToolClass::Unsafe || self.only_reads(call))
    }
}

/// The tools that approving `calls` for good covers. A call that only reads, and shares their
/// batch, must not win its tool the right to change things.
pub fn approved_for_good(calls: &[ToolCall]) -> impl Iterator<Item = String> {
    let changing = calls.iter().filter(|call| !is_always_allowed(call));
    let changing = changing.filter(|call| fetched_url(call).is_none());
    changing.map(crate::access::approval::approval_key)
}

/// Whether this call needs no approval, although others of its tool do.
fn is_always_allowed(call: &ToolCall) -> bool {
    only_reads_plans(call) || is_reading_command(call) || writes_a_result(call)
}

fn writes_a_result(call: &ToolCall) -> bool {
    matches!(call.tool.parse(), Ok(Builtin::WriteFile | Builtin::EditFile))
        && call.arguments["path"].as_str().and_then(within_output).is_some()
}

fn is_reading_command(call: &ToolCall) -> bool {
    call.tool == Builtin::RunCommand.as_str() && call.arguments[WRITE_ARGUMENT] != true
}

/// The modes of `cron_manage` that change nothing.
pub const READING_MODES: &[&str] =
    &["options", "list", "view", "runs", "view_run", "preview", "history"];

fn only_reads_plans(call: &ToolCall) -> bool {
    call.tool == Builtin::CronManage.as_str()
        && call.arguments["mode"].as_str().is_some_and(|mode| READING_MODES.contains(&mode))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(tool: Builtin, arguments: Value) -> ToolCall {
        let call = json!({"id": "1", "tool": tool.as_str(), "arguments": arguments});
        serde_json::from_value(call).unwrap()
    }

    #[test]
    fn a_command_that_reaches_hosts_is_neither_repeated_nor_rehearsed() {
        let (filter, call) = (&ToolFilter::default(), call(Builtin::RunCommand, json!({})));
        for permission in [Permission::ReadOnly, Permission::Ask] {
            for has_hosts in [false, true] {
                let plain = ToolRights::plain(permission, filter, &[]);
                let rights = ToolRights { has_hosts, in_users_folder: true, ..plain };
                let tool_set = ToolSet::of_builtins(rights, || unreachable!());
                let (_, rules) = tool_set.find(&call.tool).unwrap();
                assert!(rules.only_reads(&call));
                assert_eq!(
                    [rules.is_repeatable(&call), rules.has_no_effect(&call)],
                    [!has_hosts; 2]
                );
            }
        }
    }

    #[test]
    fn a_change_waits_only_at_ask_in_a_folder_of_the_users() {
        use Permission::{Ask, Auto, ReadOnly};
        let calls = [
            call(Builtin::RunCommand, json!({"command": "git log"})),
            call(Builtin::RunCommand, json!({"command": "make", "write": true})),
            call(Builtin::WriteFile, json!({})),
        ];
        let commands = [Builtin::RunCommand.to_string()];
        for (permission, in_users_folder, approved, expected) in [
            (Ask, true, &[][..], ["reads", "waits", "waits"]),
            (Ask, true, &commands[..], ["writes", "writes", "waits"]),
            (Ask, false, &[], ["writes", "writes", "writes"]),
            (Auto, true, &[], ["writes", "writes", "writes"]),
            (ReadOnly, true, &commands, ["reads", "reads", "absent"]),
        ] {
            let filter = &ToolFilter::default();
            let rights =
                ToolRights { in_users_folder, ..ToolRights::plain(permission, filter, approved) };
            let tool_set = ToolSet::of_builtins(rights, || unreachable!());
            let fates = calls.each_ref().map(|call| match tool_set.find(&call.tool) {
                None => "absent",
                Some((_, rules)) if rules.waits_for_a_person(call) => "waits",
                Some((_, rules)) if rules.only_reads(call) => "reads",
                Some(_) => "writes",
            });
            assert_eq!(fates, expected, "{permission} {in_users_folder} {approved:?}");
        }
        let batch = [calls[0].clone(), calls[2].clone()];
        assert_eq!(approved_for_good(&batch).collect::<Vec<_>>(), ["rota__write_file"]);
        let result = call(Builtin::WriteFile, json!({"path": "$ROTA_OUT/chart.svg"}));
        assert_eq!(approved_for_good(&[result]).count(), 0);
    }
}
