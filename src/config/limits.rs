//! `[limits]`: the bounds on each sandboxed job, and on each caller.

use rota_api::Result;
use rota_core::caller_limits::CallerLimits;
use rota_core::ports::Limits;
use rota_schedule::Period;

use super::setting::Setting;

pub fn read(table: &Setting) -> Result<(Limits, CallerLimits)> {
    table.only(&[
        "cpu",
        "memory_mb",
        "processes",
        "file_mb",
        "output_kb",
        "requests_per_minute",
        "plans_per_caller",
    ])?;
    Ok((of_jobs(table)?, of_callers(table)?))
}

fn of_callers(table: &Setting) -> Result<CallerLimits> {
    let (usual, count) = (CallerLimits::default(), |key| table.read(key, Setting::positive));
    Ok(CallerLimits {
        requests_per_minute: count("requests_per_minute")?.unwrap_or(usual.requests_per_minute),
        plans: count("plans_per_caller")?.unwrap_or(usual.plans),
    })
}

fn of_jobs(table: &Setting) -> Result<Limits> {
    let usual = Limits::default();
    let bytes = |key, unit: u64| table.read(key, |size| Ok(u64::from(size.positive()?) * unit));
    Ok(Limits {
        cpu: table.read("cpu", cpu)?.map_or(usual.cpu, Period::get),
        memory_bytes: bytes("memory_mb", 1 << 20)?.unwrap_or(usual.memory_bytes),
        processes: table.read("processes", Setting::positive)?.unwrap_or(usual.processes),
        file_bytes: bytes("file_mb", 1 << 20)?.unwrap_or(usual.file_bytes),
        output_bytes: bytes("output_kb", 1 << 10)?
            .map_or(usual.output_bytes, |bytes| bytes.try_into().unwrap_or(usize::MAX)),
    })
}

fn cpu(setting: &Setting) -> Result<Period> {
    let period: Period = setting.parsed()?;
    if period < Period::from_secs(1) {
        Err(setting.fault("must be at least 1s"))
    } else {
        Ok(period)
    }
}
