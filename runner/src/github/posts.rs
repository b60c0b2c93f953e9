//! The text of what orchd posts.

/// Opens the hidden last line of each review and answer, by which a later attempt knows it.
pub const MARKER: &str = "<!-- orchd ";

/// `text` cut to a number of characters, since GitHub refuses long titles and bodies.
pub fn clipped(text: &str, characters: usize) -> String {
    text.trim().chars().take(characters).collect()
}

/// A model's text as the start of a post. It cannot pass for a marker.
pub fn postable(text: &str) -> String {
    clipped(&text.replace(MARKER, "&lt;!-- orchd "), 60_000)
}
