//! `[limits]`: the bounds on each sandboxed job.

use rota_api::Result;
use rota_core::ports::Limits;
use rota_schedule::Period;

use super::setting::Setting;

pub fn read(table: &Setting) -> Result<Limits> {
    table.only(&["cpu", "memory_mb", "processes", "file_mb", "output_kb"])?;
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
