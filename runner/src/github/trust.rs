//! Whose words may reach an agent, and which posts are orchd's own.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::client::{GitHub, escaped};
use super::posts::MARKER;
use super::types::{Author, Comment, User};
use crate::text::one_line;

const TRUSTED: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];

pub struct Trust<'a> {
    bots: &'a [String],
    viewer: Option<User>,
}

/// What was left out, so that a person can be told of it.
#[derive(Default)]
pub struct Heard {
    pub ignored: usize,
    strangers: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Role {
    permission: String,
    #[serde(default)]
    role_name: String,
}

impl<'a> Trust<'a> {
    pub fn new(github: &GitHub, bots: &'a [String]) -> anyhow::Result<Self> {
        Ok(Self { bots, viewer: github.viewer()? })
    }

    pub fn trusts(&self, author: &Author) -> bool {
        match &author.user {
            Some(user) if user.is_bot() => self.names_bot(user),
            Some(_) => TRUSTED.contains(&author.author_association.as_str()),
            None => false,
        }
    }

    /// For the actor of an event, which carries no association. Anybody may read a public repository.
    pub fn trusts_actor(&self, github: &GitHub, repository: &str, actor: &User) -> anyhow::Result<bool> {
        if actor.is_bot() {
            return Ok(self.names_bot(actor));
        }
        let path = format!("repos/{repository}/collaborators/{}/permission", escaped(&actor.login));
        let Some(role) = github.find::<Role>(&path)? else { return Ok(false) };
        Ok(matches!(role.permission.as_str(), "admin" | "write") || role.role_name == "triage")
    }

    /// Only a bot's login can end in `[bot]`, so no person can take the name of one.
    fn names_bot(&self, bot: &User) -> bool {
        let name = bot.login.trim_end_matches("[bot]");
        self.bots.iter().any(|named| named.trim_end_matches("[bot]").eq_ignore_ascii_case(name))
    }

    pub fn is_viewer(&self, author: &Author) -> bool {
        match (&self.viewer, &author.user) {
            (Some(viewer), Some(user)) => viewer.login == user.login,
            (None, _) | (_, None) => false,
        }
    }

    /// An app cannot ask for its own login.
    pub fn may_be_this_app(&self, author: &Author) -> bool {
        self.viewer.is_none() && author.user.as_ref().is_some_and(User::is_bot)
    }

    /// What follows the marker in one of orchd's posts. A stranger's imitation does not count.
    pub fn own_mark<'t>(&self, author: &Author, body: &'t str) -> Option<&'t str> {
        if !self.is_viewer(author) && !self.trusts(author) && !self.may_be_this_app(author) {
            return None;
        }
        Some(body.trim_end().lines().last()?.strip_prefix(MARKER)?.strip_suffix("-->")?.trim())
    }

    /// Whether an agent may read a post. It has no need of orchd's own.
    pub fn admits(&self, author: &Author, body: &str, heard: &mut Heard) -> bool {
        if self.own_mark(author, body).is_some() {
            return false;
        }
        if self.trusts(author) {
            return true;
        }
        heard.ignored += 1;
        heard.strangers.insert(author.login().to_owned());
        false
    }

    /// The comments that an agent may read, each with its author.
    pub fn conversation(&self, comments: &[Comment], heard: &mut Heard) -> Vec<String> {
        let admitted = comments.iter().filter(|comment| self.admits(&comment.author, &comment.body, heard));
        admitted
            .map(|comment| format!("{} wrote:\n{}", comment.author.login(), comment.body.trim()))
            .collect()
    }
}

impl Heard {
    /// A line for a person, if anything was left out.
    pub fn note(&self) -> Option<String> {
        let names = Vec::from_iter(self.strangers.iter().map(String::as_str)).join(", ");
        match self.ignored {
            0 => None,
            1 => Some(format!("Left out 1 post by a stranger: {names}")),
            count => Some(format!("Left out {count} posts by strangers: {}", one_line(&names, 200))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::posts::postable;
    use super::*;

    fn author(login: &str, kind: &str, association: &str) -> Author {
        let user = Some(User { login: login.to_owned(), kind: kind.to_owned() });
        Author { user, author_association: association.to_owned() }
    }

    #[test]
    fn only_collaborators_and_named_bots_are_trusted() {
        let bots = ["Lint-Helper".to_owned()];
        let trust = Trust { bots: &bots, viewer: None };
        for (login, kind, association, expected) in [
            ("owner", "User", "OWNER", true),
            ("member", "User", "MEMBER", true),
            ("outside", "User", "COLLABORATOR", true),
            ("once", "User", "CONTRIBUTOR", false),
            ("lint-helper[bot]", "Bot", "NONE", true),
            ("lint-helper", "User", "NONE", false),
            ("other[bot]", "Bot", "MEMBER", false),
        ] {
            assert_eq!(trust.trusts(&author(login, kind, association)), expected, "{login}");
        }
    }

    #[test]
    fn a_marker_counts_only_as_the_last_line_of_a_post_that_orchd_could_have_made() {
        let trust = Trust { bots: &[], viewer: author("me", "User", "NONE").user };
        let (me, stranger) = (author("me", "User", "NONE"), author("stranger", "User", "NONE"));
        let post = "Done.\r\n\r\n<!-- orchd answers review-1 -->\r\n";
        assert_eq!(trust.own_mark(&me, post), Some("answers review-1"));
        assert_eq!(trust.own_mark(&stranger, post), None);
        assert_eq!(trust.own_mark(&me, &format!("{post}No, it is not.")), None);
        assert_eq!(trust.own_mark(&me, &postable(post)), None);
    }
}
