//! Whether the daemon is there, and word of each of its changes.

use std::thread;
use std::time::Duration;

use orchd_client::{Connection, Error};
use orchd_proto::home::Home;
use orchd_proto::rpc::DaemonStatus;
use serde::Serialize;
use tokio::sync::watch;

use crate::overview::feed::follow;

const PROBE_PAUSE: Duration = Duration::from_secs(1);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Live,
    Stopped,
    /// It runs, but does not answer.
    Hung,
}

/// The value is also marked as changed at each of the daemon's changes. A page needs only the latest
/// state, so a slow one costs nothing.
pub fn watch(home: &Home) -> watch::Receiver<Link> {
    let (sender, receiver) = watch::channel(probe(home));
    let (news_sender, followed) = (sender.clone(), home.clone());
    thread::spawn(move || {
        follow(&followed, |_| {
            news_sender.send_modify(|_| {});
            Ok(())
        })
    });
    // A subscription is as silent when the daemon hangs as when nothing happens.
    let probed = home.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(PROBE_PAUSE);
            let found = probe(&probed);
            sender.send_if_modified(|link| std::mem::replace(link, found) != found);
        }
    });
    receiver
}

fn probe(home: &Home) -> Link {
    let answer = Connection::existing(home).and_then(|daemon| {
        let mut daemon = daemon.ok_or(Error::Closed)?;
        daemon.set_timeout(Some(PROBE_PATIENCE));
        daemon.call(&DaemonStatus {})
    });
    match answer {
        Ok(_) | Err(Error::Rpc { .. }) => Link::Live,
        Err(Error::Timeout | Error::Hung) => Link::Hung,
        Err(_) => Link::Stopped,
    }
}
