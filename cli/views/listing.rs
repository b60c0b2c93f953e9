//! Listings that the daemon hands out a page at a time.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use orchd_client::Connection;
use orchd_proto::rpc::{Page, Run, RunList, Session, SessionList};

const LARGEST_PAGE: u32 = 1000;

#[derive(clap::Args, Clone, Copy)]
pub struct Limit {
    /// Show at most this many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(LARGEST_PAGE)))]
    limit: u32,
    /// Skip this many first
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: u32,
}

impl Limit {
    pub fn page(self) -> Page {
        Page { limit: Some(self.limit), offset: Some(self.offset) }
    }

    /// How to see the next page of a listing whose total is known.
    pub fn rest(self, total: u64) -> String {
        let next = u64::from(self.offset) + u64::from(self.limit);
        if next >= total {
            return String::new();
        }
        format!("For the other {}, add --offset {next}", total - next)
    }

    /// What to say of an empty page. `nothing` is true only of the first.
    pub fn empty(self, nothing: String) -> String {
        if self.offset == 0 { nothing } else { format!("There is nothing past --offset {}.", self.offset) }
    }
}

/// All pages. A record that is added meanwhile pushes one onto the next page, so `id` drops repeats.
pub fn every<T>(mut fetch: impl FnMut(Page) -> Result<Vec<T>>, id: impl Fn(&T) -> &String) -> Result<Vec<T>> {
    let (mut records, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
    loop {
        let page = fetch(Page { limit: Some(LARGEST_PAGE), offset: Some(offset) })?;
        let is_last = page.len() < LARGEST_PAGE as usize;
        records.extend(page.into_iter().filter(|record| seen.insert(id(record).clone())));
        if is_last {
            return Ok(records);
        }
        offset += LARGEST_PAGE;
    }
}

/// The sessions of a project or of all, the last active first.
pub fn sessions(daemon: &mut Connection, cwd: Option<PathBuf>) -> Result<Vec<Session>> {
    every(
        |page| Ok(daemon.call(&SessionList { cwd: cwd.clone(), page, ..SessionList::default() })?.sessions),
        |session| &session.session_id,
    )
}

/// The runs of a project or of all, newest first.
pub fn runs(daemon: &mut Connection, cwd: Option<PathBuf>) -> Result<Vec<Run>> {
    every(|page| Ok(daemon.call(&RunList { cwd: cwd.clone(), page })?.runs), |run| &run.run_id)
}
