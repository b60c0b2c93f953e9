//! Measuring and cutting text. Lengths are in characters, as the host's limits are.

use twox_hash::XxHash3_64;

pub fn length(text: &str) -> usize {
    text.chars().count()
}

pub fn head(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

pub fn tail(text: &str, limit: usize) -> &str {
    &text[text.char_indices().rev().take(limit).last().map_or(text.len(), |(start, _)| start)..]
}

/// At most `limit` characters, ending in an ellipsis if any were cut.
pub fn clip(text: &str, limit: usize) -> String {
    if head(text, limit).len() == text.len() {
        return text.to_owned();
    }
    match limit {
        0 => String::new(),
        _ => format!("{}…", head(text, limit - 1).trim_end()),
    }
}

/// The start of `text`, on one line.
pub fn gist(text: &str, limit: usize) -> String {
    clip(&text.split_whitespace().take(limit).collect::<Vec<_>>().join(" "), limit)
}

/// The text with a full stop, unless it ends in such a mark already.
pub fn as_sentence(text: &str) -> String {
    let has_mark = text.ends_with(['.', '?', '!', '…', '。', '？', '！']);
    if has_mark { text.to_owned() } else { format!("{text}.") }
}

/// The first sentence that is no heading, on one line. A longer one than `limit` is cut between words.
pub fn first_sentence(text: &str, limit: usize) -> String {
    let is_prose = |line: &&str| !line.starts_with('#') && line.contains(char::is_alphanumeric);
    let line = text.lines().map(str::trim).find(is_prose).unwrap_or(text);
    // A stop after the first word or two is that of a label or an abbreviation.
    let end =
        line.match_indices(". ").map(|(at, _)| at + 1).find(|&end| line[..end].matches(' ').count() > 1);
    let sentence = gist(&line[..end.unwrap_or(line.len())], limit);
    match sentence.strip_suffix('…').and_then(|cut| cut.rsplit_once(' ')) {
        Some((whole_words, _)) => format!("{whole_words} …"),
        None => sentence,
    }
}

/// Divides a budget among texts of these lengths: short ones stay whole, and long ones share the rest.
pub fn fair_shares(lengths: &[usize], budget: usize) -> Vec<usize> {
    let mut shortest_first: Vec<_> = (0..lengths.len()).collect();
    shortest_first.sort_by_key(|&index| lengths[index]);
    let (mut shares, mut left) = (vec![0; lengths.len()], budget);
    for (served, index) in shortest_first.into_iter().enumerate() {
        shares[index] = lengths[index].min(left / (lengths.len() - served));
        left -= shares[index];
    }
    shares
}

/// Each line with its line end, and whether it belongs to a fenced code block.
pub fn lines_with_code_flag(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut inside = false;
    text.split_inclusive('\n').map(move |line| {
        let is_fence = ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        inside ^= is_fence;
        (line, inside || is_fence)
    })
}

/// Whether `phrase` occurs as whole words, in any letter case and spacing.
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    let spaced = |text: &str| {
        let words: Vec<_> =
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!(" {} ", words.join(" ").to_lowercase())
    };
    let phrase = spaced(phrase);
    !phrase.trim().is_empty() && spaced(text).contains(&phrase)
}

/// A hash that stays the same across releases, since it is stored.
pub fn digest(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

/// An id made from what it names, so that a repeated event arrives at the same id.
pub fn derived_id(prefix: &str, parts: &[&str]) -> String {
    format!("{prefix}-{:012x}", digest(&parts.join("\0")) >> 16)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    #[test]
    fn a_sentence_ends_in_one_mark() {
        assert_eq!(
            ["It failed", "It failed.", "Which?"].map(as_sentence),
            ["It failed.", "It failed.", "Which?"]
        );
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn cuts_keep_to_their_limit(text in "\\PC{0,40}", limit in 0..50usize) {
            prop_assert!(length(&clip(&text, limit)) <= limit);
            prop_assert!(text.starts_with(head(&text, limit)) && text.ends_with(tail(&text, limit)));
            prop_assert_eq!(length(tail(&text, limit)), limit.min(length(&text)));
        }

        #[test]
        fn shares_fit_the_budget_and_cut_only_when_they_must(
            lengths in prop::collection::vec(0..500usize, 0..8),
            budget in 0..2000usize,
        ) {
            let shares = fair_shares(&lengths, budget);
            prop_assert!(shares.iter().sum::<usize>() <= budget);
            prop_assert_eq!(shares == lengths, lengths.iter().sum::<usize>() <= budget);
        }
    }
}
