//! What requests may do to a plan that a file owns: pause it, resume it and run it.

use rota_api::Result;
use rota_core::base::PlanId;
use rota_store::Tx;

/// Refuses any change but that of `enabled`, and remembers that one. Returns a warning, if any.
pub fn update(
    tx: &mut Tx,
    plan: &PlanId,
    changed: &[String],
    enabled: Option<bool>,
) -> Result<Option<String>> {
    let Some(mut declaration) = tx.declaration(plan)? else { return Ok(None) };
    if changed.iter().any(|field| field != "enabled") {
        return Err(declaration.edit_refusal());
    }
    if let Some(enabled) = enabled {
        declaration.switch(enabled)?;
        tx.put_declaration(&declaration)?;
    }
    let why = declaration.why_suspended().filter(|_| enabled == Some(true));
    Ok(why.map(|why| format!("The plan stays suspended, because {why}.")))
}

pub fn check_delete(tx: &mut Tx, plan: &PlanId) -> Result<()> {
    tx.declaration(plan)?.map_or(Ok(()), |declaration| declaration.check_delete())
}

/// The outer error is the store's own.
pub fn check_run(tx: &mut Tx, plan: &PlanId) -> Result<Result<()>> {
    Ok(tx.declaration(plan)?.map_or(Ok(()), |declaration| declaration.check_run()))
}
