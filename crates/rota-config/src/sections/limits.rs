//! `[limits]`: the bounds on each sandboxed job, and on each caller.

use rota_api::Result;
use rota_core::ports::Limits;
use rota_core::settings::caller_limits::CallerLimits;
use rota_schedule::Period;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::Setting;

/// Bounds on each script or command, and on each caller.
#[derive(Default, Deserialize, JsonSchema)]
pub struct LimitsTable {
    /// The processor time of one script or command, such as `30m`.
    cpu: Option<String>,
    /// The memory of one script or command.
    memory_mb: Option<u32>,
    /// How many processes it may have at once.
    processes: Option<u32>,
    /// The largest file that it may write.
    file_mb: Option<u32>,
    /// How much of its output is kept.
    output_kb: Option<u32>,
    /// The rate limit for one token or agent.
    requests_per_minute: Option<u32>,
    /// How many plans one token or agent may have.
    plans_per_caller: Option<u32>,
}

impl LimitsTable {
    pub fn of_callers(&self) -> CallerLimits {
        let default = CallerLimits::default();
        CallerLimits {
            requests_per_minute: self.requests_per_minute.unwrap_or(default.requests_per_minute),
            plans: self.plans_per_caller.unwrap_or(default.plans),
        }
    }

    pub fn of_jobs(&self, at: &Setting) -> Result<Limits> {
        let default = Limits::default();
        let cpu = match self.cpu.as_deref().map(str::parse::<Period>) {
            None => default.cpu,
            Some(Ok(period)) if period >= Period::from_secs(1) => period.get(),
            Some(Ok(_)) => return Err(at.at("cpu").fault("must be at least 1s")),
            Some(Err(refusal)) => return Err(at.at("cpu").fault(refusal)),
        };
        let mebibytes = |size: u32| u64::from(size) << 20;
        let kibibytes = |size: u32| (size as usize).saturating_mul(1 << 10);
        Ok(Limits {
            cpu,
            memory_bytes: self.memory_mb.map_or(default.memory_bytes, mebibytes),
            processes: self.processes.unwrap_or(default.processes),
            file_bytes: self.file_mb.map_or(default.file_bytes, mebibytes),
            output_bytes: self.output_kb.map_or(default.output_bytes, kibibytes),
        })
    }
}
