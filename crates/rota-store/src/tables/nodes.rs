use jiff::Timestamp;
use rota_core::base::{Result, later};
use rota_core::run::node::{Node, NodeState, SILENCE};

use crate::{Tx, params};

/// One process's claim to a node's name.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub life: String,
    pub capacity: usize,
}

impl Tx<'_> {
    /// By name. There are none on SQLite.
    pub fn nodes(&mut self, now: Timestamp) -> Result<Vec<Node>> {
        const OPEN: &str = "SELECT COUNT(*) FROM runs WHERE finished_at IS NULL AND node = name";
        let sql = format!(
            "SELECT name, state, version, beat_at, ({OPEN} AND status = 'running'), capacity,
               ({OPEN} AND status <> 'running' AND tie IS NOT NULL),
               (SELECT COUNT(*) FROM nodes elder WHERE elder.state = 'up' AND elder.seq < nodes.seq)
             FROM nodes ORDER BY name"
        );
        self.all(&sql, &[], |row| {
            let mut node = Node {
                name: row.take()?,
                state: row.take()?,
                version: row.take()?,
                last_seen_at: row.take()?,
                running: row.take()?,
                max_concurrent_runs: row.take()?,
                held: row.take()?,
                delivers: row.take::<u64>()? == 0,
            };
            // The last node to die has nobody to say so.
            if node.state == NodeState::Up && later(node.last_seen_at, SILENCE) < now {
                node.state = NodeState::Away;
            }
            node.delivers &= node.state == NodeState::Up;
            Ok(node)
        })
    }

    /// Makes a node the youngest member, and gives it back the runs that waited for it.
    pub fn join(&mut self, member: &Member, now: Timestamp) -> Result<()> {
        let (seq, version) = (self.next_seq("nodes")?, env!("CARGO_PKG_VERSION"));
        self.execute("DELETE FROM nodes WHERE name = $1", params![member.name])?;
        self.execute(
            "INSERT INTO nodes (name, seq, life, state, version, capacity, beat_at, steady_since)
             VALUES ($1, $2, $3, 'up', $4, $5, $6, $6)",
            params![member.name, seq, member.life, version, member.capacity, now],
        )?;
        self.wakeups.runs.add(Some(now));
        self.wakeups.run_changed = true;
        let sql = "UPDATE runs SET error = NULL WHERE finished_at IS NULL AND node = $1";
        self.execute(sql, params![member.name]).map(drop)
    }

    pub fn leave(&mut self, member: &Member) -> Result<()> {
        let sql = "UPDATE nodes SET state = 'stopped' WHERE name = $1 AND life = $2";
        self.execute(sql, params![member.name, member.life]).map(drop)
    }
}
