//! Learns from inotify whether anything in a set of folders has changed.
//!
//! The kernel queues an event before the write that caused it returns, so draining the queue on demand
//! misses nothing. One descriptor serves the process: a user gets only 128, and closing one is slow.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::sys::statfs::statfs;
use parking_lot::Mutex;

/// NFS, FUSE, 9P, SMB, CIFS, SMB2, Ceph and VirtualBox shares, where other machines write unreported.
const SHARED_FILE_SYSTEMS: [u32; 8] =
    [0x6969, 0x6573_5546, 0x0102_1997, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x00C3_6400, 0x786F_4256];

static QUEUE: LazyLock<Option<Mutex<Queue>>> = LazyLock::new(|| {
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
    Some(Mutex::new(Queue { inotify, listeners: HashMap::new() }))
});

struct Queue {
    inotify: Inotify,
    listeners: HashMap<WatchDescriptor, Vec<Arc<AtomicBool>>>,
}

impl Queue {
    fn drain(&self) {
        let fire = |listener: &Arc<AtomicBool>| listener.store(true, Ordering::Relaxed);
        let fire_all = || self.listeners.values().flatten().for_each(fire);
        loop {
            let events = match self.inotify.read_events() {
                Ok(events) => events,
                Err(Errno::EAGAIN) => return,
                Err(_) => return fire_all(),
            };
            for event in events {
                if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                    fire_all();
                } else if !event.name.is_some_and(|name| name.as_encoded_bytes().ends_with(b".swp")) {
                    // Vim writes its swap file every few keys.
                    self.listeners.get(&event.wd).into_iter().flatten().for_each(fire);
                }
            }
        }
    }
}

#[derive(Default)]
pub struct Watches {
    folders: Vec<WatchDescriptor>,
    fired: Arc<AtomicBool>,
}

impl Watches {
    /// Returns false when the folder cannot be watched.
    pub fn add(&mut self, folder: &Path) -> bool {
        let is_local = statfs(folder)
            .is_ok_and(|found| !SHARED_FILE_SYSTEMS.contains(&(found.filesystem_type().0 as u32)));
        if !is_local {
            return false;
        }
        let Some(queue) = QUEUE.as_ref() else { return false };
        let mut queue = queue.lock();
        // What happened before now is no news to this listener.
        queue.drain();
        let changes = AddWatchFlags::IN_MODIFY
            | AddWatchFlags::IN_ATTRIB
            | AddWatchFlags::IN_CREATE
            | AddWatchFlags::IN_DELETE
            | AddWatchFlags::IN_MOVE
            | AddWatchFlags::IN_DELETE_SELF
            | AddWatchFlags::IN_MOVE_SELF;
        let Ok(watch) = queue.inotify.add_watch(folder, changes) else { return false };
        queue.listeners.entry(watch).or_default().push(self.fired.clone());
        self.folders.push(watch);
        true
    }

    pub fn fired(&self) -> bool {
        if let Some(queue) = self.queue() {
            queue.lock().drain();
        }
        self.fired.load(Ordering::Relaxed)
    }

    fn queue(&self) -> Option<&'static Mutex<Queue>> {
        if self.folders.is_empty() { None } else { QUEUE.as_ref() }
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        let Some(queue) = self.queue() else { return };
        let mut queue = queue.lock();
        for watch in &self.folders {
            let Some(listeners) = queue.listeners.get_mut(watch) else { continue };
            listeners.retain(|listener| !Arc::ptr_eq(listener, &self.fired));
            if listeners.is_empty() {
                queue.listeners.remove(watch);
                // The kernel has already removed the watch on a deleted folder.
                _ = queue.inotify.rm_watch(*watch);
            }
        }
    }
}
