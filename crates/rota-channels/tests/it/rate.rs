//! Each channel's pace against its service's rate limit, on a clock that the test moves.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::Response;
use rota_core::ports::{Channel, ChatAddress};

use crate::service::{Service, deliver, result};

#[derive(Default)]
struct Window {
    now: Duration,
    taken: Vec<Duration>,
}

/// Has `service` answer with `refusal` beyond `most` messages in any `seconds`. A channel that keeps
/// its pace must never get that answer, and one that does not must be told to try later.
pub async fn keeps_to(
    channel: &dyn Channel,
    (service, place): (&Service, Option<ChatAddress<'_>>),
    (most, seconds): (usize, u64),
    refusal: fn() -> Response,
) {
    let notice = result("Hi");
    // Any login is out of the way after this.
    deliver(channel, &notice, None, place).await.unwrap();
    let window = Arc::new(Mutex::new(Window::default()));
    let seen = window.clone();
    service.limit(move |call| {
        let Window { now, taken } = &mut *seen.lock().unwrap();
        taken.retain(|at| *at + Duration::from_secs(seconds) > *now);
        if call.line.starts_with("POST") {
            taken.push(*now);
            return (taken.len() > most).then(refusal);
        }
        None
    });
    for _ in 0..=most + 1 {
        deliver(channel, &notice, None, place).await.unwrap();
        window.lock().unwrap().now += channel.pace().unwrap();
    }
    let mut faults = Vec::new();
    while faults.is_empty() && window.lock().unwrap().taken.len() <= most {
        faults.extend(deliver(channel, &notice, None, place).await.err());
    }
    assert!(faults[0].passes, "{faults:?}");
}
