//! The tools on offer as one API takes them, and the way back from its names to rota's.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use rota_core::conversation::ToolSpec;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::endpoint::Api;
use super::names::{NameRules, Renames};
use super::schema;

pub(super) struct WireTools {
    pub(super) tools: Vec<WireTool>,
    names: Renames,
}

pub(super) struct WireTool {
    pub(super) name: String,
    pub(super) description: String,
    /// As text, which each request then only copies.
    pub(super) schema: Box<RawValue>,
    parameters: Renames,
}

/// A run offers the same tools in every round, and most runs offer the same as others.
#[derive(Default)]
pub(super) struct WireToolsCache(Mutex<Option<(Vec<ToolSpec>, Arc<WireTools>)>>);

impl WireToolsCache {
    pub(super) fn of(&self, api: Api, specs: &[ToolSpec]) -> Arc<WireTools> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(its_specs, _)| its_specs != specs);
        last.get_or_insert_with(|| (specs.to_vec(), Arc::new(WireTools::new(api, specs)))).1.clone()
    }
}

impl WireTools {
    pub(super) fn new(api: Api, specs: &[ToolSpec]) -> Self {
        let names = Renames::new(NameRules::TOOL, specs.iter().map(|spec| spec.name.as_str()));
        let tools = specs.iter().map(|spec| WireTool::new(api, spec, names.to_wire(&spec.name)));
        Self { tools: tools.collect(), names }
    }

    /// A past call's name and arguments on the wire. The tool need not be on offer any more.
    pub(super) fn to_wire<'a>(&self, tool: &str, arguments: &'a Value) -> (String, Cow<'a, Value>) {
        let name = NameRules::TOOL.conform(self.names.to_wire(tool));
        // Servers parse past arguments, and refuse the whole request if they are not an object.
        let mut arguments = if arguments.is_object() {
            Cow::Borrowed(arguments)
        } else {
            Cow::Owned(Map::new().into())
        };
        if let Some(wire_tool) = self.find(&name).filter(|tool| !tool.parameters.is_empty()) {
            rename_keys(arguments.to_mut(), |key| wire_tool.parameters.to_wire(key).into());
        }
        (name, arguments)
    }

    /// A new call's name and arguments as rota knows them.
    pub(super) fn to_own(&self, name: &str, mut arguments: Value) -> (String, Value) {
        if let Some(wire_tool) = self.find(name) {
            rename_keys(&mut arguments, |key| wire_tool.parameters.to_own(key).into());
        }
        (self.names.to_own(name).into(), arguments)
    }

    fn find(&self, name: &str) -> Option<&WireTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

impl WireTool {
    fn new(api: Api, spec: &ToolSpec, name: &str) -> Self {
        let mut schema = schema::adapt(&spec.input_schema);
        let parameters = match api {
            Api::Anthropic => rename_parameters(&mut schema, NameRules::ANTHROPIC_PARAMETER),
            Api::OpenaiChat | Api::OpenaiResponses => Renames::default(),
        };
        // A plan's instructions know the tool by its own name.
        let description = if name == spec.name {
            spec.description.clone()
        } else {
            format!("Also called {}. {}", spec.name, spec.description)
        };
        // A tree always has a text.
        let schema = to_raw_value(&schema).unwrap_or_default();
        Self { name: name.into(), description, schema, parameters }
    }
}

fn rename_parameters(schema: &mut Value, rules: NameRules) -> Renames {
    let keys = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let renames = Renames::new(rules, keys.map(String::as_str));
    for (key, property) in schema["properties"].as_object_mut().into_iter().flatten() {
        if let (true, Value::Object(property)) = (renames.to_wire(key) != key, property) {
            property.insert("title".into(), key.as_str().into());
        }
    }
    rename_keys(&mut schema["properties"], |key| renames.to_wire(key).into());
    for required in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(key) = required {
            *key = renames.to_wire(key).into();
        }
    }
    renames
}

fn rename_keys(object: &mut Value, rename: impl Fn(&str) -> String) {
    if let Value::Object(map) = object {
        *map = std::mem::take(map).into_iter().map(|(key, value)| (rename(&key), value)).collect();
    }
}
