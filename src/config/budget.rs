//! `[budget]`.

use rota_api::Result;
use rota_core::settings::{Budget, Grant};

use super::setting::Setting;

pub fn read(table: &Setting) -> Result<Budget> {
    table.only(&["day_usd", "month_usd", "grants"])?;
    Ok(Budget {
        day_usd: table.read("day_usd", Setting::usd)?,
        month_usd: table.read("month_usd", Setting::usd)?,
        grants: table.read("grants", |grants| grants.list(grant))?.unwrap_or_default(),
    })
}

fn grant(table: &Setting) -> Result<Grant> {
    table.only(&["usd", "starts", "expires"])?;
    let grant = Grant {
        usd: table.require("usd")?.usd()?,
        starts: table.require("starts")?.date()?,
        expires: table.require("expires")?.date()?,
    };
    if grant.expires < grant.starts {
        return Err(table.require("expires")?.fault("must not be before starts"));
    }
    Ok(grant)
}
