//! The formats of secret that are redacted. docs/values.md lists them for users.

use super::lookalikes;

/// What may stand before a key: anything but a letter or digit, unless that ends a JSON escape,
/// a percent escape or a terminal colour.
const BOUNDARY: &str = r"^|[^A-Za-z0-9]|\\[nrtbf]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]*[mK]";

/// No `secret` matches a quote or a part of an escape, so JSON stays valid.
pub struct Format {
    /// The pattern is compiled and run only for a text that holds one of these.
    pub hints: &'static [&'static str],
    /// What stands before the secret, and is kept.
    pub lead: &'static str,
    pub secret: &'static str,
    /// What follows the secret, and is kept.
    pub trail: &'static str,
    /// Whether a match holds no secret after all. It also gets the text after the trail.
    pub is_lookalike: fn(&str, &str) -> bool,
}

const fn key(hints: &'static [&'static str], secret: &'static str) -> Format {
    Format { hints, lead: BOUNDARY, secret, trail: "", is_lookalike: lookalikes::of_key }
}

const PASSWORD_HINTS: &[&str] = &["PASSW", "PASSPHRASE", "SECRET"];

/// Formats that can hold another format's key come first, and those known only by a label come last.
pub const FORMATS: &[Format] = &[
    // A PEM private key, whole or cut short.
    Format {
        hints: &["PRIVATE KEY"],
        lead: "",
        secret: concat!(
            r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:",
            r#"(?:[\r\n]|\\+[nr]| ?[A-Za-z0-9+/]{16})(?:[^"\\-]|-[^"\\-]|\\+[nrt/])*-?"#,
            r"-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
            r"|(?:(?:[ \t\r\n]|\\+[nrt])+[A-Za-z0-9+/=]{16,})+)",
        ),
        trail: "",
        is_lookalike: lookalikes::never,
    },
    // A token where a URL has its user.
    Format {
        hints: &["@"],
        lead: "https?://",
        secret: "[[:word:]-]{20,}",
        trail: "(?::|:x-oauth-basic)?@",
        is_lookalike: lookalikes::of_token,
    },
    // A password in a URL, but not a placeholder such as `$PASSWORD`.
    Format {
        hints: &["@"],
        lead: r#":(?://|\\/\\/)[^[:space:]:/?#"\\\[\]]*:"#,
        secret: r#"[^[:space:]/?"\\\[\]$<{@][^[:space:]/?,"\\\[\]]*"#,
        trail: "@",
        is_lookalike: lookalikes::of_url_password,
    },
    // An AWS secret key, which only its label tells from other base64.
    Format {
        hints: &["secret_access_key", "SECRET_ACCESS_KEY", "ecretAccessKey"],
        lead: r#"(?i-u:secret_?access_?key)[\\"' ]*[=: ][\\"' ]*"#,
        secret: "[A-Za-z0-9/+]{40,}",
        trail: "",
        is_lookalike: lookalikes::never,
    },
    // An Azure storage key.
    Format {
        hints: &["AccountKey="],
        lead: "AccountKey=",
        secret: "[A-Za-z0-9/+]{40,}=*",
        trail: "",
        is_lookalike: lookalikes::never,
    },
    // A Slack webhook.
    Format {
        hints: &["hooks.slack.com"],
        lead: r"hooks\.slack\.com/services/",
        secret: "T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}",
        trail: "",
        is_lookalike: lookalikes::never,
    },
    // A JSON web token.
    key(&["eyJ"], r"eyJ[[:word:]-]{8,}\.eyJ[[:word:]-]{8,}\.[[:word:]-]*"),
    // Anthropic, OpenAI and OpenRouter.
    key(&["sk-"], "sk-(?:(?:ant|proj|svcacct|admin|or-v1)-[[:word:]-]{20,}|[A-Za-z0-9]{32,})"),
    // GitHub.
    key(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "gh[pousr]_[A-Za-z0-9]{30,}"),
    key(&["github_pat_"], "github_pat_[[:word:]]{30,}"),
    // GitLab.
    key(
        &["glpat-", "gldt-", "glrt-", "glptt-"],
        r"gl(?:pat|dt|rt|ptt)-[[:word:]-]{20,}(?:\.[0-9a-z]{2}\.[0-9a-z]{9,})?",
    ),
    // An AWS access key's id.
    key(&["AKIA", "ASIA"], r"A[KS]IA[A-Z0-9]{16}(?-u:\b)"),
    // Google.
    key(&["AIza", "GOCSPX-", "ya29."], r"AIza[[:word:]-]{35,}|(?:GOCSPX-|ya29\.)[[:word:]-]{24,}"),
    // Slack.
    key(&["xox", "xapp-"], "(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{8,}"),
    // Stripe.
    key(&["k_live_", "k_test_", "whsec_"], "(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}"),
    // npm, PyPI, Hugging Face, Groq, DigitalOcean and SendGrid.
    key(&["npm_"], "npm_[A-Za-z0-9]{36,}"),
    key(&["pypi-Ag"], "pypi-Ag[[:word:]-]{40,}"),
    key(&["hf_"], "hf_[A-Za-z0-9]{30,}"),
    key(&["gsk_"], "gsk_[A-Za-z0-9]{48,}"),
    key(&["_v1_"], "do[opr]_v1_[a-f0-9]{64}[A-Za-z0-9]*"),
    key(&["SG."], r"SG\.[[:word:]-]{22}\.[[:word:]-]{43,}"),
    // The credentials in an HTTP header.
    Format {
        hints: &["uthorization", "UTHORIZATION"],
        lead: r#"(?i-u:authorization[\\"']* *[:=] *[\\"']*(?:bearer|basic|token) +)"#,
        secret: "[[:word:].~+/-]{5,}[[:word:]~+/-]=*",
        trail: "",
        is_lookalike: lookalikes::of_credentials,
    },
    // A variable that is named as a password, as a shell or an env file sets it. Neither pattern starts
    // with what may follow the closing quote of a JSON string.
    Format {
        hints: PASSWORD_HINTS,
        lead: r#"(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|SECRET_KEY)=\\*["']"#,
        secret: r#"[^[:space:]"'\\,:\]}][^"'\\\r\n]*"#,
        trail: r#"\\*["']"#,
        is_lookalike: lookalikes::of_password,
    },
    Format {
        hints: PASSWORD_HINTS,
        lead: "(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|SECRET_KEY)=",
        secret: r#"[^[:space:]"'`\\=\x1b](?:[^[:space:]"'`\\\x1b]*[^[:space:]"'`\\\x1b,;.)])?"#,
        trail: "",
        is_lookalike: lookalikes::of_password,
    },
    // The same in JSON, YAML or code, and a variable that is named as a token. Such names also label
    // messages and counts, so only a value that looks random is taken.
    Format {
        hints: &["PASSW", "PASSPHRASE", "SECRET", "TOKEN", "_KEY"],
        lead: concat!(
            r#"(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|(?:API|SECRET|ACCESS|PRIVATE)_KEY)"#,
            r#"(?:(?:=| = |: )(?:\\*["'])?|\\*["'] *[:=] *\\*["'])"#,
        ),
        secret: "[[:word:]][[:word:].~+/@!#-]{5,}[[:word:]~+/@!#-]=*",
        trail: "",
        is_lookalike: lookalikes::of_token,
    },
];
