//! The REST routes. Each reads its arguments into one operation, which is then sent.

mod apply;
mod arguments;
mod call;
mod channels;
mod events;
mod instance;
mod plans;
mod runs;
mod threads;
mod tokens;

pub(super) use self::arguments::{Arguments, Described};
pub(super) use self::call::Call;
use super::route::Route;

pub(super) fn routes() -> impl Iterator<Item = Route> {
    let groups = [
        plans::routes(),
        apply::routes(),
        runs::routes(),
        vec![events::route()],
        threads::routes(),
        channels::routes(),
        instance::routes(),
        tokens::routes(),
    ];
    groups.into_iter().flatten()
}
