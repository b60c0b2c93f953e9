//! The project acme/shop, with a bare remote, an open issue and a model that knows how to resolve it.

use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::github::{GitHub, TOKEN};
use crate::lab::{Lab, Turn, call, say, together};
use crate::sandbox::Sandbox;

pub const START: [&str; 3] = ["run", "issue-to-pr", "228"];
pub const BRANCH: &str = "feat-228-add-a-cart";
pub const PLAN_FILE: &str = "docs/specs/feat-228-add-a-cart.md";
pub const ALL_ONCE: &str = "plan: completed; build: completed; pr: completed; review: completed";

// The opening words of each step's prompt.
pub const PLAN: &str = "Plan the work";
pub const BUILD: &str = "Carry out the plan";
pub const PR: &str = "Write the title";
pub const REVIEW: &str = "Review pull request";

pub struct Shop {
    pub github: GitHub,
    pub lab: Lab,
}

/// Makes the sandbox's project a clone of acme/shop.
pub fn host_on_github(sandbox: &mut Sandbox) -> GitHub {
    let bare = sandbox.root.join("acme/shop.git");
    sandbox.git(&["init", "-q", "--bare", bare.to_str().unwrap()]);
    // `gh` sees GitHub's address, while git's "ssh" runs the command here.
    let local_ssh = format!("sh -c 'cd {} && eval \"$2\"' ssh", sandbox.root.display());
    sandbox.git(&["config", "core.sshCommand", &local_ssh]);
    sandbox.git(&["config", "ssh.variant", "simple"]);
    sandbox.git(&["remote", "add", "origin", "git@github.com:acme/shop.git"]);
    sandbox.git(&["commit", "-qm", "Open the shop", "--allow-empty"]);
    sandbox.git(&["push", "-q", "origin", "main"]);
    sandbox.configure("[runs]\nbackoff_ms = 1\nchecks = { tests = 'grep total cart.txt' }\n");
    let env = [("GH_TOKEN", TOKEN), ("GH_NO_UPDATE_NOTIFIER", "1")];
    sandbox.env.extend(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let github = GitHub::start(sandbox, bare);
    github.data().add_issue(228, "open", "Add a cart", Some("It shows the total."));
    github
}

impl Shop {
    pub fn new() -> Self {
        let mut lab = Lab::new();
        let shop = Self { github: host_on_github(&mut lab), lab };
        [PLAN, BUILD, PR, REVIEW].into_iter().for_each(|key| shop.mend(key));
        shop
    }

    /// Has the model do a step well.
    pub fn mend(&self, key: &str) {
        let turns = match key {
            PLAN => vec![write(PLAN_FILE, "# Plan"), answer(json!({"plan_file": PLAN_FILE}))],
            BUILD => vec![
                write("cart.txt", "total"),
                bash("git add cart.txt && git commit -m 'feat(cart): show the total'"),
                answer(json!({"lint": "pass", "tests": "pass"})),
            ],
            PR => vec![answer(json!({"title": "feat(cart): add a cart", "body": "Adds the cart."}))],
            _ => {
                vec![answer(json!({"review_status": "approved", "comment_count": 1, "findings": "- Tidy."}))]
            }
        };
        self.script(key, turns);
    }

    pub fn worktree(&self) -> PathBuf {
        self.state().join("worktrees/acme/shop").join(BRANCH)
    }
}

impl Deref for Shop {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

pub fn write(path: &str, content: &str) -> Turn {
    call("Write", json!({"file_path": path, "content": content}))
}

pub fn bash(command: &str) -> Turn {
    call("Bash", json!({"command": command}))
}

pub fn answer(output: Value) -> Turn {
    together([say("That is done."), call("StructuredOutput", json!({"status": "done", "output": output}))])
}
