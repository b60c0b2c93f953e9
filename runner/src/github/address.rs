//! Reads the URLs of remotes, issues and pull requests.

use anyhow::{Context, bail};

pub const PUBLIC_HOST: &str = "github.com";
const OTHER_FORGES: [&str; 4] = ["gitlab.com", "bitbucket.org", "codeberg.org", "dev.azure.com"];

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// None for a path, or for a short name from the user's SSH settings.
    pub host: Option<String>,
    /// `OWNER/NAME`.
    pub repository: String,
}

/// An issue or a pull request, as a person names it.
#[derive(Debug, PartialEq)]
pub struct Reference {
    pub address: Option<Address>,
    pub number: u64,
}

#[derive(Clone, Copy)]
pub enum Section {
    Issues,
    Pulls,
}

impl Address {
    /// Reads a repository's URL in any form that git takes.
    pub fn parse(url: &str) -> Option<Self> {
        let url = url.trim_end_matches('/').trim_end_matches(".git");
        let (authority, path) = match (url.split_once("://"), url.split_once(':')) {
            (Some((_, rest)), _) => rest.split_once('/')?,
            (None, Some((authority, path))) if !authority.contains('/') => (authority, path),
            (None, _) => ("", url),
        };
        let mut parts = path.rsplit('/');
        let (name, owner) = (parts.next()?, parts.next()?);
        let is_plain = |part: &str| {
            !part.is_empty()
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        if !is_plain(owner) || !is_plain(name) {
            return None;
        }
        Some(Self { host: host_in(authority), repository: format!("{owner}/{name}") })
    }

    pub fn is(&self, repository: &str) -> bool {
        self.repository.eq_ignore_ascii_case(repository)
    }
}

fn host_in(authority: &str) -> Option<String> {
    let host = authority.rsplit('@').next()?.split(':').next()?.to_ascii_lowercase();
    // `ssh.github.com` serves SSH on port 443, and `github.com-work` is how people name a second key.
    if host.ends_with(".github.com") || host.starts_with("github.com-") {
        return Some(PUBLIC_HOST.to_owned());
    }
    if host.contains('.') { Some(host) } else { None }
}

pub fn refuse_other_forge(host: &str) -> anyhow::Result<()> {
    if OTHER_FORGES.contains(&host) || host.starts_with("gitlab.") {
        bail!("only GitHub is supported, and {host} is not GitHub");
    }
    Ok(())
}

impl Reference {
    /// Reads `228`, `#228` or a URL, which also names a repository.
    pub fn parse(input: &str, section: Section) -> anyhow::Result<Self> {
        let input = input.trim();
        if let Ok(number) = input.trim_start_matches('#').parse() {
            return Ok(Self { address: None, number });
        }
        let url = if input.contains("://") { input.to_owned() } else { format!("https://{input}") };
        let url = url.split(['#', '?']).next().unwrap_or_default();
        let parts: Vec<_> = url.split('/').skip(2).collect();
        let host = parts.first().and_then(|authority| host_in(authority));
        if let Some(host) = &host {
            refuse_other_forge(host)?;
            // GitLab, on any host, parts a project's path from its pages with a dash.
            if parts.iter().skip(3).any(|part| *part == "-") {
                bail!("only GitHub is supported, and that is a GitLab address");
            }
        }
        let (word, example) = match section {
            Section::Issues => ("issues", "an issue's"),
            Section::Pulls => ("pull", "a pull request's"),
        };
        let read = || match parts[..] {
            [authority, owner, name, found, number, ..] if found == word => {
                let address = Address::parse(&format!("https://{authority}/{owner}/{name}"))?;
                Some(Self { address: Some(address), number: number.parse().ok()? })
            }
            _ => None,
        };
        read().with_context(|| format!("give {example} number or URL, such as 228, not {input:?}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn other_forges_are_named_as_such() {
        for url in ["https://gitlab.com/acme/shop/-/issues/7", "https://code.example.com/a/b/c/-/issues/7"] {
            let refusal = Reference::parse(url, Section::Issues).unwrap_err().to_string();
            assert!(refusal.starts_with("only GitHub is supported"), "{refusal}");
        }
    }

    #[test]
    fn aliases_and_paths_name_no_host_of_their_own() {
        for (url, host) in [
            ("git@github.com-work:acme/shop.git", Some(PUBLIC_HOST)),
            ("ssh://git@ssh.github.com:443/acme/shop", Some(PUBLIC_HOST)),
            ("work:acme/shop", None),
            ("/srv/git.example.com/acme/shop.git", None),
            ("file:///srv/acme/shop.git", None),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!((address.host.as_deref(), address.repository.as_str()), (host, "acme/shop"), "{url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_issue_is_read_from_its_number_or_its_url(
            repository in "(issues|[a-zA-Z0-9-]{1,8})/(issues|[a-z][a-z0-9_-]{0,8})",
            number: u64,
            sign in " ?#?",
            end in "(|/|#issuecomment-12|\\?from=/a/b/issues/2)\n?",
        ) {
            let bare = Reference::parse(&format!("{sign}{number} "), Section::Issues).unwrap();
            prop_assert_eq!(bare, Reference { address: None, number });
            let url = format!("https://Git.Example.com/{repository}/issues/{number}{end}");
            let address = Some(Address { host: Some("git.example.com".to_owned()), repository });
            prop_assert_eq!(Reference::parse(&url, Section::Issues).unwrap(), Reference { address, number });
            prop_assert!(Reference::parse(&url, Section::Pulls).is_err());
        }

        #[test]
        fn every_form_of_a_remote_gives_its_host_and_repository(
            start in "https://(user:key@)?example\\.com/|git@example\\.com:|ssh://git@example\\.com:22/",
            repository in "[a-zA-Z0-9-]{1,8}/[a-z0-9_-]{1,8}(\\.js|\\.github\\.io)?",
            end in "(\\.git)?/?",
        ) {
            let found = Address::parse(&format!("{start}{repository}{end}"));
            prop_assert_eq!(found, Some(Address { host: Some("example.com".to_owned()), repository }));
        }
    }
}
