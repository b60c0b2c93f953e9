//! A branch's rules on GitHub. A dry run of a push sends nothing, and so meets none of them.

use anyhow::bail;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{GitHub, escaped};
use crate::git::{git, lookup};
use crate::process::CommandRunner;
use crate::text::one_line;

/// The REST API shows classic branch protection only to administrators.
const PROTECTION: &str = "query($owner: String!, $name: String!, $branch: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $branch) { refUpdateRule { viewerCanPush requiresSignatures } }
  }
}";
const NEEDS_SIGNATURES: &str = "takes only signed commits, and git's commit.gpgSign is not on";

/// An active rule of a ruleset.
#[derive(Deserialize)]
pub struct Rule {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub parameters: Value,
    ruleset_id: Option<u64>,
}

#[derive(Deserialize)]
struct Ruleset {
    name: String,
    current_user_can_bypass: Option<String>,
}

/// The first push of a run.
pub struct Push<'a> {
    pub repository: &'a str,
    pub branch: &'a str,
    pub creates_branch: bool,
}

/// How git would make the run's commits.
struct Commits {
    are_signed: bool,
    author_email: String,
    committer_email: String,
}

impl Rule {
    /// The branch need not exist. A plan without rulesets, or an older server, has none.
    pub fn all(github: &GitHub, repository: &str, branch: &str) -> anyhow::Result<Vec<Self>> {
        github.list_optional(&format!("repos/{repository}/rules/branches/{}", escaped(branch)), "")
    }

    /// Why it refuses the push, if that is certain before any commit is made.
    fn objection(&self, push: &Push, commits: &Commits) -> Option<String> {
        let is_new = push.creates_branch;
        let spares_new_branches = self.parameters["do_not_enforce_on_create"] == true;
        let reason = match self.kind.as_str() {
            "creation" if is_new => "lets nobody create it",
            "update" if !is_new => "lets nobody push to it",
            "pull_request" | "merge_queue" if !is_new => "takes changes only through a pull request",
            "required_status_checks" | "workflows" if !(is_new && spares_new_branches) => {
                "takes only commits that have passed checks elsewhere"
            }
            "required_signatures" if !commits.are_signed => NEEDS_SIGNATURES,
            "branch_name_pattern" if is_new => return self.mismatch("a branch's name", push.branch),
            "commit_author_email_pattern" => {
                return self.mismatch("an author's address", &commits.author_email);
            }
            "committer_email_pattern" => {
                return self.mismatch("a committer's address", &commits.committer_email);
            }
            _ => return None,
        };
        Some(reason.to_owned())
    }

    fn mismatch(&self, subject: &str, value: &str) -> Option<String> {
        let pattern = self.parameters["pattern"].as_str()?;
        let (verb, matches) = match self.parameters["operator"].as_str()? {
            "starts_with" => ("start with", value.starts_with(pattern)),
            "ends_with" => ("end with", value.ends_with(pattern)),
            "contains" => ("contain", value.contains(pattern)),
            "regex" => ("match", Regex::new(pattern).ok()?.is_match(value)),
            _ => return None,
        };
        let is_negated = self.parameters["negate"] == true;
        if matches != is_negated {
            return None;
        }
        let must = if is_negated { "must not" } else { "must" };
        Some(format!("says that {subject} {must} {verb} `{}`, and this is {value}", one_line(pattern, 200)))
    }
}

impl Push<'_> {
    /// Fails if a rule that binds the signed-in user would refuse it.
    pub fn check_rules(&self, commands: &CommandRunner, github: &GitHub) -> anyhow::Result<()> {
        let (Self { repository, branch, .. }, commits) = (self, Commits::of(commands)?);
        for rule in Rule::all(github, repository, branch)? {
            let (Some(reason), Some(id)) = (rule.objection(self, &commits), rule.ruleset_id) else {
                continue;
            };
            let ruleset: Option<Ruleset> =
                github.find_optional(&format!("repos/{repository}/rulesets/{id}"))?;
            if let Some(Ruleset { name, current_user_can_bypass }) = ruleset
                && matches!(current_user_can_bypass.as_deref(), Some("never" | "pull_requests_only"))
            {
                let name = one_line(&name, 100);
                bail!("{repository} would refuse a push to {branch}: its ruleset \"{name}\" {reason}");
            }
        }
        if let Some(reason) = self.objection_of_protection(github, &commits)? {
            bail!("{repository} would refuse a push to {branch}: its branch protection {reason}");
        }
        Ok(())
    }

    fn objection_of_protection(&self, github: &GitHub, commits: &Commits) -> anyhow::Result<Option<&str>> {
        // GitHub tells nothing of a branch that does not exist, and an app is no viewer.
        if self.creates_branch || github.viewer()?.is_none() {
            return Ok(None);
        }
        let branch = format!("refs/heads/{}", self.branch);
        let found = github.query(PROTECTION, self.repository, json!({"branch": branch}))?;
        let protection = &found["ref"]["refUpdateRule"];
        if protection["viewerCanPush"] == false {
            return Ok(Some("does not let you push to it"));
        }
        Ok((protection["requiresSignatures"] == true && !commits.are_signed).then_some(NEEDS_SIGNATURES))
    }
}

impl Commits {
    fn of(commands: &CommandRunner) -> anyhow::Result<Self> {
        let email = |variable| -> anyhow::Result<String> {
            let identity = git(commands, &["var", variable])?;
            Ok(identity.split(['<', '>']).nth(1).unwrap_or_default().to_owned())
        };
        let signs = lookup(commands, &["config", "--type=bool", "commit.gpgSign"])?;
        Ok(Self {
            are_signed: signs.as_deref() == Some("true"),
            author_email: email("GIT_AUTHOR_IDENT")?,
            committer_email: email("GIT_COMMITTER_IDENT")?,
        })
    }
}
