//! Statements that write a row, so that its columns, parameters and values cannot get out of step.

use rota_core::base::Result;

use crate::Tx;
use crate::sql::{Values, places};

impl Tx {
    pub(crate) fn insert(&mut self, table: &str, values: Values) -> Result<()> {
        self.insert_or(table, values, "")
    }

    /// Inserts a row with the table's next `seq`, so that those are in the order of their commits.
    pub(crate) fn append(&mut self, table: &str, values: Values) -> Result<()> {
        let (names, params): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let (names, places) = (names.join(", "), places(0, params.len()));
        let (places, seq) = (places.trim_end_matches(')'), "COALESCE(MAX(seq), 0) + 1");
        let sql = format!(
            "INSERT INTO {table} ({names}, seq) VALUES {places}, (SELECT {seq} FROM {table}))"
        );
        self.submit_shared(&sql, &params)
    }

    /// Inserts a row, or gives `values` to the one that has this `key`.
    pub(crate) fn upsert(&mut self, table: &str, key: Values, values: Values) -> Result<()> {
        let names = Vec::from_iter(key.iter().map(|(name, _)| *name)).join(", ");
        let update = format!(" ON CONFLICT ({names}) DO UPDATE SET {}", pairs(&values, 0, ", "));
        self.insert_or(table, values.into_iter().chain(key).collect(), &update)
    }

    pub(crate) fn update(&mut self, table: &str, key: Values, values: Values) -> Result<()> {
        let (set, matches) = (pairs(&values, 0, ", "), pairs(&key, values.len(), " AND "));
        let params = Vec::from_iter(values.into_iter().chain(key).map(|(_, value)| value));
        self.submit(&format!("UPDATE {table} SET {set} WHERE {matches}"), &params)
    }

    fn insert_or(&mut self, table: &str, values: Values, on_conflict: &str) -> Result<()> {
        let (names, params): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let (names, places) = (names.join(", "), places(0, params.len()));
        self.submit(&format!("INSERT INTO {table} ({names}) VALUES {places}{on_conflict}"), &params)
    }
}

/// `a = $1, b = $2`, counting on from `before`.
fn pairs(values: &Values, before: usize, separator: &str) -> String {
    let mut text = String::with_capacity(24 * values.len());
    for (place, (name, _)) in values.iter().enumerate() {
        let separator = if place == 0 { "" } else { separator };
        text.extend([separator, name, " = $", itoa::Buffer::new().format(before + place + 1)]);
    }
    text
}
