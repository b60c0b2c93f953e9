//! Tells the user, once, that their database was set aside or has gone.

use std::fs;
use std::os::unix::fs::MetadataExt;

use orchd_proto::home::Home;
use parking_lot::Mutex;

use crate::store::Database;

pub struct StorageNotice {
    home: Home,
    pending: Mutex<Option<String>>,
}

impl StorageNotice {
    /// The database must be open.
    pub fn new(home: &Home) -> Self {
        let path = Database::notice_path(home);
        if is_another_database(home) == Some(true) && !path.exists() {
            _ = fs::write(
                &path,
                format!(
                    "orchd's database was deleted or replaced. It goes on with {}.",
                    home.database().display()
                ),
            );
        }
        Self { home: home.clone(), pending: Mutex::new(fs::read_to_string(path).ok()) }
    }

    pub fn take(&self) -> Option<String> {
        self.pending.lock().take().inspect(|_| _ = fs::remove_file(Database::notice_path(&self.home)))
    }
}

/// The last file's identity is kept outside the state folder, so that it outlives that.
fn is_another_database(home: &Home) -> Option<bool> {
    let (file, record) = (home.database().metadata().ok()?, home.outside("database"));
    let identity = format!("{} {:?}", file.ino(), file.created().ok());
    home.create_for(&record).ok()?;
    let earlier = fs::read_to_string(&record).ok();
    if earlier.as_ref() != Some(&identity) {
        fs::write(&record, &identity).ok()?;
    }
    earlier.map(|earlier| earlier != identity)
}
