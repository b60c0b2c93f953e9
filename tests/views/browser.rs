//! Headless Chromium, driven over WebDriver. `chromedriver` must be on the `PATH`.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Running, http};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";

const PATIENCE: Duration = Duration::from_secs(90);

pub struct Browser {
    session: String,
    _driver: Running,
    _profile: TempDir,
}

impl Browser {
    pub fn open(address: &str) -> Self {
        let is_installed = Command::new("chromedriver").arg("--version").output().is_ok();
        assert!(is_installed, "install Chromium and its driver: apt-get install chromium chromium-driver");
        let driver = Running::start(Command::new("chromedriver").arg("--port=0"));
        let started = driver.line_with("started successfully on port");
        let port = started.rsplit(' ').next().unwrap().trim_end_matches('.');

        let profile = tempfile::tempdir().unwrap();
        let mut flags = format!(
            "--headless --window-size=1280,900 --disable-gpu --disable-quic --no-first-run --disable-sync \
             --disable-background-networking --disable-component-update --disable-dev-shm-usage \
             --user-data-dir={}",
            profile.path().display()
        );
        if nix::unistd::geteuid().is_root() {
            flags += " --no-sandbox";
        }
        let options = json!({
            "goog:chromeOptions": {"args": flags.split(' ').collect::<Vec<_>>()},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let created = post(&sessions, json!({"capabilities": {"alwaysMatch": options}})).unwrap();
        let session = format!("{sessions}/{}", created["sessionId"].as_str().unwrap());
        let browser = Self { session, _driver: driver, _profile: profile };
        browser.visit(address);
        browser
    }

    pub fn visit(&self, address: &str) {
        self.send("url", json!({"url": address})).unwrap();
    }

    pub fn resize(&self, width: u32) {
        let params = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", params);
    }

    /// Sets the system's theme to `light` or `dark`.
    pub fn prefer(&self, theme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": theme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    /// Moves to the time zone in which it is about noon, so that no test runs across the end of "today".
    pub fn move_to_noon(&self) {
        let utc_hour = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).hour();
        // These zones count the hours that they are behind UTC.
        let zone = format!("Etc/GMT{:+}", utc_hour - 12);
        self.devtools("Emulation.setTimezoneOverride", json!({"timezoneId": zone}));
    }

    pub fn back(&self) {
        self.send("back", json!({})).unwrap();
    }

    pub fn reload(&self) {
        self.send("refresh", json!({})).unwrap();
    }

    /// Clicks a Copy button, and returns what is then on the clipboard.
    #[track_caller]
    pub fn copy(&self, button: &str) -> String {
        self.copied_by(button, || self.click(button))
    }

    /// The same, for any way to press the button.
    #[track_caller]
    pub fn copied_by(&self, button: &str, press: impl FnOnce()) -> String {
        self.wait_until("the button to be at rest", || self.text(button).lines().next() == Some("Copy"));
        // The button confirms only briefly, so a poll could miss it.
        self.run(&format!(
            "window.wasCopied = false;
             const observer = new MutationObserver(() => {{
               if (document.querySelector({})?.textContent !== 'Copied') return;
               window.wasCopied = true;
               observer.disconnect();
             }});
             observer.observe(document.body, {{subtree: true, childList: true, characterData: true}});",
            json!(button)
        ));
        press();
        self.wait_until("the button to confirm", || self.evaluate("window.wasCopied") == true);
        self.send("permissions", json!({"descriptor": {"name": "clipboard-read"}, "state": "granted"}))
            .unwrap();
        self.evaluate("navigator.clipboard.readText()").as_str().unwrap().to_owned()
    }

    /// Runs a script of several statements.
    pub fn run(&self, script: &str) {
        self.send("execute/sync", json!({"script": script, "args": []})).unwrap();
    }

    /// Evaluates an expression in which `it` is the first match of `selector`.
    #[track_caller]
    pub fn of(&self, selector: &str, expression: &str) -> Value {
        self.evaluate(&format!("(it => {expression})(document.querySelector({}))", json!(selector)))
    }

    pub fn count(&self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap()
    }

    /// Whether all of the first match is on the screen, with nothing over its middle.
    #[track_caller]
    pub fn is_in_view(&self, selector: &str) -> bool {
        let check = "(({left, right, top, bottom}) => left >= 0 && top >= 0 && right <= innerWidth \
            && bottom <= innerHeight && it.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2)))\
            (it.getBoundingClientRect())";
        self.of(selector, check) == true
    }

    #[track_caller]
    pub fn assert_fits_the_screen(&self) {
        let overflow = self.of("html", "it.scrollWidth - it.clientWidth");
        assert_eq!(overflow, 0, "{} is wider than the screen", self.text("h1"));
    }

    /// Presses Tab until the focus is on a control whose label or text starts with `label`.
    #[track_caller]
    pub fn tab_to(&self, label: &str) {
        for _ in 0..60 {
            self.press(TAB);
            let focused = self.of(":focus", "it?.ariaLabel ?? it?.textContent ?? ''");
            if focused.as_str().unwrap().starts_with(label) {
                return;
            }
        }
        panic!("Tab does not reach {label}");
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.send("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap()
    }

    /// The text of all that `selector` matches, one match a line.
    pub fn text(&self, selector: &str) -> String {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.evaluate(&format!("{all}.map(node => node.textContent).join('\\n')"))
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        self.wait_until(&format!("{text:?} in {selector}"), || self.text(selector).contains(text));
    }

    /// A failure tells what the page showed instead.
    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds() {
            let shown = || self.of("body", "it.innerText").as_str().unwrap().to_owned();
            assert!(Instant::now() < deadline, "gave up waiting for {what}:\n{}\n{}", shown(), self.errors());
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        let click = || {
            let found = self.send("element", json!({"using": "css selector", "value": selector})).ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.send(&format!("element/{id}/click"), json!({})).ok()
        };
        self.wait_until(&format!("{selector} to click"), || click().is_some());
    }

    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.send("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Script errors, failed requests and breaches of the page's security policy.
    pub fn errors(&self) -> Value {
        self.send("se/log", json!({"type": "browser"})).unwrap()
    }

    fn devtools(&self, command: &str, params: Value) {
        self.send("goog/cdp/execute", json!({"cmd": command, "params": params})).unwrap();
    }

    fn send(&self, command: &str, body: Value) -> Result<Value, Value> {
        post(&format!("{}/{command}", self.session), body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = http().delete(&self.session).call();
    }
}

fn post(url: &str, body: Value) -> Result<Value, Value> {
    let mut response = http().post(url).send_json(body).unwrap();
    let value = response.body_mut().read_json::<Value>().unwrap()["value"].take();
    if response.status().is_success() { Ok(value) } else { Err(value) }
}
