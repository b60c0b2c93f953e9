//! Telling the user, once for each outage, that hooks are not reaching the daemon.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use orchd_hosts::claude::NAME;
use orchd_hosts::claude::hook::notice;
use orchd_proto::envelope::Envelope;
use orchd_proto::home::Home;

/// The output that tells the user, unless they have been told.
pub fn announce(home: &Home, envelope: &Envelope, reason: &str, spooled: bool) -> Option<String> {
    let reaches_user = envelope.worker.is_none() && notice::is_shown(envelope.payload.get());
    if !reaches_user || !is_first(home) {
        return None;
    }
    let events = if spooled { "Events are kept for later" } else { "Events are not recorded" };
    let message =
        format!("orchd is not working: {reason}. {events}, and {NAME} carries on. Run `orchd doctor`.");
    notice::output(&message.replace(char::is_control, " "))
}

pub fn end(home: &Home) {
    for marker in markers(home) {
        _ = fs::remove_file(marker);
    }
}

/// With nowhere to leave a marker it says no: silence is better than a message at every event.
fn is_first(home: &Home) -> bool {
    let markers = markers(home);
    if markers.iter().any(|marker| marker.exists()) {
        return false;
    }
    for marker in markers {
        match home.create_for(&marker).map(|()| File::create_new(&marker)) {
            Ok(Ok(_)) => return true,
            Ok(Err(error)) if error.kind() == ErrorKind::AlreadyExists => return false,
            _ => {}
        }
    }
    false
}

/// The second serves when the state folder is the trouble.
fn markers(home: &Home) -> [PathBuf; 2] {
    [home.dir().join("outage"), home.outside("outage")]
}
