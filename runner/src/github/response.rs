//! Reads what `gh api --include` prints: a status line, headers and a body.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::text::one_line;

/// What GitHub asks for when a limit names no time.
const DEFAULT_LIMIT_PAUSE: Duration = Duration::from_secs(60);

pub struct Response {
    pub status: u16,
    /// By their names in lower case.
    headers: HashMap<String, String>,
    pub body: String,
}

impl Response {
    /// None if no server answered.
    pub fn parse(printed: &str) -> Option<Self> {
        let mut lines = printed.split_inclusive('\n');
        let status = lines.next()?.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let mut headers = HashMap::new();
        for line in lines.by_ref() {
            let Some((name, value)) = line.split_once(':') else { break };
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        Some(Self { status, headers, body: lines.collect() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The API's path to the next page of a listing.
    pub fn next_page(&self) -> Option<String> {
        let mut links = self.header("link")?.split('<').filter_map(|link| link.split_once('>'));
        let (url, _) = links.find(|(_, parameters)| parameters.contains("rel=\"next\""))?;
        api_path(url)
    }

    /// The API's path to which a redirect leads.
    pub fn location(&self) -> Option<String> {
        api_path(self.header("location")?)
    }

    /// GraphQL reports its rate limit among the errors of a 200.
    pub fn is_limited_query(&self) -> bool {
        let answer: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let mut kinds = answer["errors"].as_array().into_iter().flatten().map(|error| &error["type"]);
        kinds.any(|kind| kind == "RATE_LIMITED" || kind == "RATE_LIMIT")
    }

    /// How long to wait, if a rate limit is why the request was refused.
    pub fn limit_pause(&self, now: Timestamp) -> Option<Duration> {
        if !matches!(self.status, 403 | 429) && !self.is_limited_query() {
            return None;
        }
        let number = |name| self.header(name)?.parse::<u32>().ok();
        if let Some(seconds) = number("retry-after") {
            return Some(Duration::from_secs(seconds.into()));
        }
        if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
            let seconds = (i64::from(reset) - now.as_second()).max(0);
            return Some(Duration::from_secs(seconds.unsigned_abs() + 1));
        }
        if self.status == 429 || self.reason().contains("rate limit") {
            return Some(DEFAULT_LIMIT_PAUSE);
        }
        None
    }

    /// Why GitHub refused, on one line.
    pub fn reason(&self) -> String {
        let Ok(answer) = serde_json::from_str::<Value>(&self.body) else { return one_line(&self.body, 200) };
        let details: Vec<_> = match &answer["errors"] {
            Value::Array(errors) => errors.iter().map(describe_error).collect(),
            Value::Null => Vec::new(),
            error => vec![describe_error(error)],
        };
        let details = details.join("; ");
        let parts = [answer["message"].as_str().unwrap_or_default(), &details];
        one_line(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": "), 600)
    }
}

/// An error is a string, has a `message`, or has only a `resource`, a `field` and a `code`.
fn describe_error(error: &Value) -> String {
    if let Some(text) = error.as_str().or(error["message"].as_str()) {
        return text.to_owned();
    }
    let subject: Vec<_> = ["resource", "field"].iter().filter_map(|name| error[name].as_str()).collect();
    match error["code"].as_str() {
        Some(code) => format!("{} ({})", subject.join("."), code.replace('_', " ")),
        None => error.to_string(),
    }
}

/// The host is left out, so that no answer can send a request, and the token, anywhere else.
fn api_path(url: &str) -> Option<String> {
    let (_, path) = url.split_once("://")?.1.split_once('/')?;
    if path.contains("://") {
        return None;
    }
    Some(path.strip_prefix("api/v3/").unwrap_or(path).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, headers: &str, body: &str) -> Response {
        Response::parse(&format!("HTTP/2.0 {status} Words\n{headers}\r\n{body}")).unwrap()
    }

    #[test]
    fn every_shape_of_error_gives_its_reason() {
        for (errors, expected) in [
            (
                r#"[{"resource": "PullRequest", "field": "base", "code": "invalid"}]"#,
                "PullRequest.base (invalid)",
            ),
            (r#"["Line is not in the diff", "Too long"]"#, "Line is not in the diff; Too long"),
            (r#"[{"code": "custom", "message": "No commits"}]"#, "No commits"),
            (r#""Body is blank""#, "Body is blank"),
        ] {
            let body = format!(r#"{{"message": "Validation Failed", "errors": {errors}}}"#);
            assert_eq!(response(422, "", &body).reason(), format!("Validation Failed: {expected}"));
        }
        assert_eq!(response(502, "", "<html>\nBad gateway").reason(), "<html> Bad gateway");
    }

    #[test]
    fn a_limit_is_told_from_a_missing_right() {
        let now = Timestamp::from_second(1000).unwrap();
        for (status, headers, body, expected) in [
            (403, "Retry-After: 7\r\n", "{}", Some(7)),
            (403, "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1090\r\n", "{}", Some(91)),
            (403, "", r#"{"message": "You have exceeded a secondary rate limit."}"#, Some(60)),
            (429, "", "{}", Some(60)),
            (200, "Retry-After: 7\r\n", r#"{"errors": [{"type": "RATE_LIMITED"}]}"#, Some(7)),
            (403, "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 1090\r\n", "{}", None),
            (200, "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1090\r\n", "{}", None),
        ] {
            let pause = response(status, headers, body).limit_pause(now);
            assert_eq!(pause, expected.map(Duration::from_secs), "{status} {headers}");
        }
    }

    #[test]
    fn the_next_page_is_a_path_on_the_same_host() {
        for start in ["https://api.github.com", "https://git.example.com/api/v3"] {
            let link = format!(
                "Link: <{start}/a?l=x,y&page=1>; rel=\"prev\", <{start}/a?l=x,y&page=3>; rel=\"next\"\r\n"
            );
            assert_eq!(response(200, &link, "[]").next_page().unwrap(), "a?l=x,y&page=3");
        }
        assert_eq!(
            response(200, "Link: <https://api.github.com/a>; rel=\"prev\"\r\n", "[]").next_page(),
            None
        );
    }
}
