//! Which repository on GitHub a checkout belongs to, and where its pushes go.

use std::env;

use anyhow::{Context, bail, ensure};

use super::address::{Address, refuse_other_forge};
use super::client::{GitHub, UnknownRepository, default_host};
use super::types::Repository;
use crate::git::{git, try_git};
use crate::process::CommandRunner;

/// The URLs are as the user wrote them, since `insteadOf` may send git to a mirror.
#[derive(Clone)]
struct Remote {
    name: String,
    url: String,
    push_url: Option<String>,
}

pub struct Checkout {
    pub host: String,
    pub repository: Repository,
    /// The remote that the repository's branches are fetched from.
    pub base_remote: String,
    remotes: Vec<Remote>,
}

/// What git is given to reach the repository that holds a pull request's branch.
pub struct HeadRemote {
    pub fetch_from: String,
    pub push_to: String,
}

impl Remote {
    /// `origin` comes first.
    fn all(commands: &CommandRunner) -> anyhow::Result<Vec<Self>> {
        let listing = try_git(commands, &["config", "--get-regexp", r"^remote\..*\.(push)?url$"])?.stdout;
        let entries = || listing.lines().filter_map(|line| line.strip_prefix("remote.")?.split_once(' '));
        let mut remotes = Vec::new();
        for (key, url) in entries() {
            let Some(name) = key.strip_suffix(".url") else { continue };
            let push_url = entries().find(|(key, _)| key.strip_suffix(".pushurl") == Some(name));
            let push_url = push_url.map(|(_, url)| url.to_owned());
            remotes.push(Self { name: name.to_owned(), url: url.to_owned(), push_url });
        }
        remotes.sort_by_key(|remote| remote.name != "origin");
        Ok(remotes)
    }

    fn fetches(&self, repository: &str) -> bool {
        Address::parse(&self.url).is_some_and(|address| address.is(repository))
    }

    fn push_address(&self) -> Option<Address> {
        Address::parse(self.push_url.as_ref().unwrap_or(&self.url))
    }
}

impl Checkout {
    /// `named` is the repository in a URL that the user gave.
    pub fn locate(commands: &CommandRunner, named: Option<&Address>) -> anyhow::Result<Self> {
        let remotes = Remote::all(commands)?;
        let origin = remotes.iter().find(|remote| remote.name == "origin").with_context(|| {
            let dir = commands.dir.display();
            format!("{dir} is no git repository with a remote `origin`; run `git remote add origin URL`")
        })?;
        let host = choose_host(&remotes, named)?;
        let github = GitHub::new(commands, &host);
        // `gh` misses a remote that `insteadOf` sends to a mirror.
        let on_host = Address::parse(&origin.url).filter(|address| address.host.as_ref() == Some(&host));
        let repository = find_repository(&github, named.or(on_host.as_ref()))?;
        let name = &repository.full_name;
        if let Some(named) = named.filter(|named| !named.is(name)) {
            // A link from before a rename leads to the same repository.
            let found: Option<Repository> = github.find(&format!("repos/{}", named.repository))?;
            let is_same = found.is_some_and(|found| found.full_name == *name);
            ensure!(is_same, "that belongs to {}, but this project is {name}", named.repository);
        }
        ensure!(!repository.archived, "{name} is archived, so it takes no pushes or pull requests");
        let base_remote = remotes.iter().find(|remote| remote.fetches(name)).unwrap_or(origin).name.clone();
        Ok(Self { host, repository, base_remote, remotes })
    }

    /// The remote that git would push a new branch to, and the repository that it reaches.
    pub fn push_target(&self, commands: &CommandRunner) -> anyhow::Result<(String, String)> {
        let chosen = try_git(commands, &["config", "--get", "remote.pushDefault"])?.stdout;
        let name = chosen.lines().next().unwrap_or("origin");
        let remote = self.remotes.iter().find(|remote| remote.name == name);
        let remote =
            remote.with_context(|| format!("git's remote.pushDefault is {name}, which is no remote"))?;
        let mut fork: Option<Repository> = None;
        if let Some(address) = remote.push_address().filter(|address| !address.is(&self.repository.full_name))
        {
            if let Some(other) = address.host.as_ref().filter(|host| **host != self.host) {
                bail!("the remote {name} pushes to {other}, but the pull request would be on {}", self.host);
            }
            // GitHub redirects a URL from before a rename, so that is not taken for a fork.
            fork = GitHub::new(commands, &self.host).find(&format!("repos/{}", address.repository))?;
            ensure!(
                fork.is_some() || address.host.is_none(),
                "the remote {name} pushes to {}, which GitHub does not have, or your sign-in may not see",
                address.repository
            );
        }
        let head = fork.as_ref().unwrap_or(&self.repository);
        ensure!(!head.archived, "{} is archived, so it takes no pushes", head.full_name);
        ensure!(
            !head.refuses_pushes(),
            "you have no right to push to {}. Work from a fork:\n  gh repo fork --remote",
            head.full_name
        );
        Ok((name.to_owned(), head.full_name.clone()))
    }
}

impl HeadRemote {
    /// `base_remote` is the remote of `base`, to which the pull request goes.
    pub fn find(commands: &CommandRunner, head: &str, base: &str, base_remote: &str) -> anyhow::Result<Self> {
        let remotes = Remote::all(commands)?;
        let pushes_to_head = |remote: &&Remote| remote.push_address().is_some_and(|address| address.is(head));
        if let Some(Remote { name, push_url, .. }) = remotes.iter().find(pushes_to_head) {
            return Ok(Self { fetch_from: push_url.as_ref().unwrap_or(name).clone(), push_to: name.clone() });
        }
        let remote = remotes.iter().find(|remote| remote.name == base_remote);
        let remote = remote.with_context(|| format!("the remote {base_remote} is gone"))?;
        // A fork is reached in the way that the user reaches the repository.
        let url = match Address::parse(&remote.url).and_then(|it| remote.url.rsplit_once(&it.repository)) {
            _ if head == base => remote.url.clone(),
            Some((start, end)) => format!("{start}{head}{end}"),
            None => bail!("no remote leads to {head}; add one with `git remote add NAME URL`"),
        };
        Ok(Self { fetch_from: url.clone(), push_to: url })
    }

    /// The commit at which a branch stands there.
    pub fn tip(&self, commands: &CommandRunner, branch: &str) -> anyhow::Result<Option<String>> {
        let wanted = format!("refs/heads/{branch}");
        let listing = git(commands, &["ls-remote", &self.fetch_from, &wanted])?;
        let found =
            listing.lines().filter_map(|line| line.split_once('\t')).find(|(_, name)| *name == wanted);
        Ok(found.map(|(commit, _)| commit.to_owned()))
    }
}

/// Has git sign in for a push and send nothing, since its key need not be the one that `gh` has.
pub fn check_push(commands: &CommandRunner, remote: &str) -> anyhow::Result<()> {
    let args = ["push", "--quiet", "--dry-run", "--no-verify", remote, "HEAD:refs/heads/orchd-dry-run"];
    git(commands, &args).context("git could not push the work")?;
    Ok(())
}

fn choose_host(remotes: &[Remote], named: Option<&Address>) -> anyhow::Result<String> {
    let chosen = env::var("GH_REPO").ok().and_then(|name| Address::parse(&format!("https://{name}"))?.host);
    let of_remotes = remotes.iter().filter_map(|remote| Address::parse(&remote.url)?.host);
    let mut hosts: Vec<_> = chosen.into_iter().chain(of_remotes).collect();
    if let Some(host) = named.and_then(|address| address.host.as_ref()) {
        // `gh` would send an Enterprise token to any host that a link names.
        let is_known = hosts.contains(host) || *host == default_host();
        ensure!(is_known, "that is on {host}, where this project has no remote");
        return Ok(host.clone());
    }
    let usual = default_host();
    // A project that is also on the usual host has its issues there, whatever mirrors it has.
    hosts.sort_by_key(|host| *host != usual);
    let host = hosts.into_iter().next().unwrap_or(usual);
    refuse_other_forge(&host)?;
    Ok(host)
}

/// The repository that `gh` picks from the remotes or GH_REPO, else `fallback`.
fn find_repository(github: &GitHub, fallback: Option<&Address>) -> anyhow::Result<Repository> {
    let found = match (github.find("repos/{owner}/{repo}"), fallback) {
        (Err(error), Some(address)) if error.is::<UnknownRepository>() => {
            github.find(&format!("repos/{}", address.repository))
        }
        (Err(error), None) if error.is::<UnknownRepository>() => {
            bail!("{error}. Give a URL in place of the number, or run:\n  export GH_REPO=OWNER/NAME")
        }
        (found, _) => found,
    };
    found?.context("GitHub does not have this project's repository, or your sign-in may not see it")
}
