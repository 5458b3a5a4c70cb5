//! What every command has to hand.

use std::cell::OnceCell;

use rota_api::ops::{ListPlans, MAX_PAGE, PlansReply};
use rota_api::{Caller, Identity, Operation, Result, ask};
use rota_config::Config;
use rota_config::host::Host;
use rota_core::ports::Clock;
use rota_schedule::Zone;

use super::console;
use super::show::{Text, Times, dim};
use crate::daemon_client::DaemonClient;
use crate::process::SystemClock;

pub struct Session {
    pub host: Host,
    pub client: DaemonClient,
    pub json: bool,
    zone: OnceCell<Zone>,
}

/// A part of a list, and the cursor of what follows it.
pub type Page<T> = (Vec<T>, Option<String>);

impl Session {
    pub fn new(host: Host, json: bool) -> Self {
        let client = DaemonClient::new(host.clone(), console::note);
        Self { host, client, json, zone: OnceCell::new() }
    }

    /// Asks as the home's owner, from the present folder.
    pub async fn ask<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        let caller = Caller { folder: crate::process::folder(), ..Identity::Owner.into() };
        ask(&self.client, caller, operation).await
    }

    /// Every plan that matches, from all pages.
    pub async fn all_plans(&self, filter: &ListPlans) -> Result<PlansReply> {
        let mut all = PlansReply { plans: Vec::new(), warnings: Vec::new(), next_cursor: None };
        loop {
            let (cursor, limit) = (all.next_cursor.take(), Some(MAX_PAGE));
            let page = self.ask(ListPlans { cursor, limit, ..filter.clone() }).await?;
            all.plans.extend(page.plans);
            all.warnings.extend(page.warnings);
            all.next_cursor = page.next_cursor;
            if all.next_cursor.is_none() {
                return Ok(all);
            }
        }
    }

    /// Shows how a command is getting on, unless a program is reading.
    pub fn progress(&self, text: &Text) {
        if !self.json {
            console::eprint(text);
        }
    }

    /// As [`Self::progress`], on a line that the next write erases.
    pub fn status_line(&self, line: &str) {
        if !self.json {
            console::status_line(dim(line));
        }
    }

    /// Times in the instance's zone, from the present moment.
    pub fn times(&self) -> Times {
        let zone = self.zone.get_or_init(|| {
            let configured = Config::load(&self.host).ok().and_then(|it| it.setup.settings.zone);
            configured.or_else(|| self.host.zone()).unwrap_or_else(Zone::utc)
        });
        Times { zone: zone.clone(), now: SystemClock.now() }
    }
}

/// Up to `most` items from `cursor`, over as many pages as that takes.
pub async fn collect_pages<T>(
    most: u32,
    mut cursor: Option<String>,
    page: impl AsyncFn(Option<String>, Option<u32>) -> Result<Page<T>>,
) -> Result<Page<T>> {
    let (mut all, mut left) = (Vec::new(), most);
    loop {
        let (items, next) = page(cursor, Some(left.min(MAX_PAGE))).await?;
        left = left.saturating_sub(items.len().try_into().unwrap_or(u32::MAX));
        all.extend(items);
        cursor = next;
        if left == 0 || cursor.is_none() {
            return Ok((all, cursor));
        }
    }
}
