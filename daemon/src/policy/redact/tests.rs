use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::policy::seeded;

/// Made-up keys, put together here so that secret scanners pass this file.
fn keys() -> Vec<String> {
    let key = |prefix: &str, length| format!("{prefix}{}", &"a1B2c3D4".repeat(12)[..length]);
    let pem = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
    vec![
        key("sk-ant-api03-", 90),
        key("sk-proj-", 60),
        key("sk-", 48),
        key("ghp_", 36),
        key("ghs_", 36),
        key("github_pat_", 82),
        key("glpat-", 20),
        key("AKIA", 16).to_uppercase(),
        key("AIza", 35),
        key("ya29.", 60),
        key("xoxb-1234567890-", 24),
        key("sk_live_", 24),
        key("rk_test_", 24),
        key("whsec_", 32),
        key("npm_", 36),
        key("pypi-Ag", 60),
        key("hf_", 34),
        key("gsk_", 52),
        format!("dop_v1_{}", "0f".repeat(32)),
        format!("{}.{}", key("SG.", 22), key("", 43)),
        format!("{}.{}.{}", key("eyJ", 17), key("eyJ", 30), key("", 43)),
        format!("{}\n{}\r\n{}==\n{}", pem("BEGIN"), key("", 64), key("", 6), pem("END")),
        format!("{}\nDEK-Info: AES-128-CBC,0F\n\n{}\n{}", pem("BEGIN"), key("", 64), pem("END")),
        format!("{}\n{}\n{}", pem("BEGIN"), key("", 64), key("", 30)),
    ]
}

#[test]
fn keys_are_redacted_in_text_and_in_json() {
    for key in keys() {
        for before in ["", "KEY=", "a\n", "\t", "\"", "\u{1}", "é", "%3D", "\u{1b}[32m"] {
            let (text, expected) = (format!("{before}{key}\" end"), format!("{before}[redacted]\" end"));
            assert_eq!(redact(&text), expected);
            assert_eq!(redact(&json!(text).to_string()), json!(expected).to_string());
        }
        assert_eq!(redact(&format!("{key},{key}")), "[redacted],[redacted]");
    }
}

#[test]
fn a_secret_known_by_its_place_keeps_its_surroundings() {
    let secret = "a1B2c3D4".repeat(5);
    for text in [
        "postgres://app:SECRET@db:5432/shop",
        "docker://me:SECRET@example.com/alpine:3.19@sha256:abcd",
        "redis://:SECRET@cache",
        "aws_secret_access_key = SECRET",
        r#"{\"SecretAccessKey\": \"SECRET\"}"#,
        "AccountName=a;AccountKey=SECRET;",
        r"postgres:\/\/app:SECRET@db",
        "git clone https://SECRET@example.com/a.git https://SECRET:x-oauth-basic@example.com",
        "curl -H 'Authorization: Bearer SECRET' -H \"authorization: basic SECRET\".",
        r#"{"Authorization": "token SECRET"}"#,
        "DB_PASSWORD=SECRET\nPGPASSWORD='SECRET' psql; export NPM_TOKEN=\"SECRET\"",
        r#"{"API_KEY": "SECRET", "a": "DB_PASSWORD=\"SECRET\""}"#,
        "  POSTGRES_PASSWORD: SECRET\nAPI_KEY = 'SECRET'",
    ] {
        assert_eq!(redact(&text.replace("SECRET", &secret)), text.replace("SECRET", MARK));
    }
    assert_eq!(redact("DB_PASSWORD=pw, then"), "DB_PASSWORD=[redacted], then");
    assert_eq!(redact("SECRET=/a1B2/c3D4 SECRET=12"), "SECRET=[redacted] SECRET=[redacted]");
    assert_eq!(redact("JWT_SECRET='two words' x"), "JWT_SECRET='[redacted]' x");
    assert_eq!(
        redact("postgres://app:%40pw@db mysql://a:1234@db"),
        "postgres://app:[redacted]@db mysql://a:[redacted]@db"
    );
    assert_eq!(redact("https://me:p@ss@example.com/a@b"), "https://me:[redacted]@example.com/a@b");
}

#[test]
fn colours_hide_no_key() {
    let rest = "a1B2".repeat(9);
    for text in [
        format!("\u{1b}[01;31m\u{1b}[Kghp_\u{1b}[m\u{1b}[K{rest}"),
        format!("\u{1b}(Bghp_{rest}"),
        format!("\u{1b}[1mDB_PASSWORD\u{1b}[0m={rest}"),
    ] {
        assert!(!redact(&text).contains(&rest), "{text:?}");
        let in_json: String = serde_json::from_str(&redact(&json!(text).to_string())).unwrap();
        assert!(!in_json.contains(&rest), "{text:?}");
    }
}

#[test]
fn lookalikes_are_left_alone() {
    for text in [
        "task-1234567890abcdef1234567890abcdef1234567890abcdef",
        "risk-assessment-for-the-third-quarter-of-2026",
        "disk-proj-0123456789012345678901234",
        "sk-admin-dashboard-redesign-notes",
        "da39a3ee5e6b4b0d3255bfef95601890afd80709 550e8400-e29b-41d4-a716-446655440000",
        "npm_config_registry hf_hub_download network_test_0123456789abcdefghijklmn",
        "ASIAPACIFICREGIONALOFFICES",
        "http://localhost:8080/@me http://host:80?to=a@example.com ssh://git@example.com:22/a",
        "docker://alpine:3.19@sha256:abcd",
        "postgres://app:${PASSWORD}@db",
        "postgres://%s:%s@%s postgres://%(user)s:%(password)s@db postgres://USER:PASSWORD@db redis://:***@db",
        "http://localhost:3000&email=a@example.com (http://localhost:3000)a@example.com",
        "https://a-long-name-of-a-user-2026@example.com https://git@example.com",
        "Authorization: Bearer $TOKEN, Authorization: Bearer <token>, Authorization: Bearer YOUR_TOKEN",
        "Send Authorization: Bearer authentication. Authorization: Basic Authentication",
        "DB_PASSWORD= DB_PASSWORD=$PW DB_PASSWORD=\"${PW}\" DB_PASSWORD='{{ vars.pw }}' DB_PASSWORD=... `DB_PASSWORD=`",
        "DB_PASSWORD=os.environ['A'] SECRET=getenv(\"A\") SECRET=settings.secret SECRET=None SECRET==1",
        "USE_SECRET=yes USE_SECRET=Off SECRET=1 SECRET_KEY=/run/secrets/key",
        "MAX_TOKEN=4096 EOS_TOKEN=12345678 CSRF_TOKEN=csrftoken API_KEY=your-key-1234abcd API_KEY = base64encode(a)",
        r#"{"a":"DB_PASSWORD=","b":"c","INVALID_PASSWORD":"Wrong password","RESET_TOKEN":"auth/reset"}"#,
        "\u{1b}[32mpassed\u{1b}[0m",
        r#"{"url":"http://host:80","to":"a@example.com"}"#,
        "from -----BEGIN PRIVATE KEY----- to -----END PRIVATE KEY-----",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn json_stays_valid_and_a_second_pass_changes_nothing() {
    let glue = "[\\\\\"\n\r :@/a_-]|://|pm_a{36}|k_live_1{24}|secret_access_key=|PASSWORD=|TOKEN: |Authorization: Bearer |\\PC";
    let piece = prop_oneof![1 => prop::sample::select(keys()), 3 => glue];
    proptest!(seeded(256), |(texts in prop::collection::vec(prop::collection::vec(piece, 0..12), 2))| {
        let texts: Vec<_> = texts.iter().map(|pieces| pieces.concat()).collect();
        let once = redact(&json!(texts).to_string()).into_owned();
        prop_assert_eq!(serde_json::from_str::<Vec<Value>>(&once)?.len(), 2);
        prop_assert_eq!(&redact(&once), &once);
    });
}
