//! Every view of the sample, on a phone and a desktop, and in both themes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Page, pipeline, run};
use crate::check::assert_holds;
use crate::sandbox::{Sandbox, stdout_of};
use crate::views::browser::{ENTER, ESCAPE};

/// The accessibility checker, at the version that the page's lock file pins.
fn axe() -> String {
    let pinned = Path::new(env!("CARGO_MANIFEST_DIR")).join("cli/ui");
    let folder = tempfile::tempdir().unwrap();
    let script = "node_modules/axe-core/axe.min.js";
    if let Ok(installed) = fs::read_to_string(pinned.join(script)) {
        return installed;
    }
    for file in ["package.json", "package-lock.json"] {
        fs::copy(pinned.join(file), folder.path().join(file)).unwrap();
    }
    let mut install = Command::new("npm");
    install.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(&folder);
    stdout_of(install.output().expect("this test needs npm, to install axe"));
    fs::read_to_string(folder.path().join(script)).unwrap()
}

/// Checks the page as it is now, in each theme on a desktop and on a phone.
#[track_caller]
fn assert_accessible(page: &Page) {
    let serious = "axe.run({resultTypes: ['violations']}).then(({violations}) => violations
        .filter(({impact}) => impact === 'serious' || impact === 'critical')
        .map(({id, nodes}) => [id, nodes.slice(0, 3).map(node => [node.html, node.failureSummary])]))";
    for (theme, width) in [("light", 1280), ("dark", 1280), ("light", 360), ("dark", 360)] {
        page.prefer(theme);
        page.resize(width);
        page.wait_until("the page to fit", || page.of("html", "it.scrollWidth - it.clientWidth") == 0);
        assert_eq!(
            page.evaluate(serious),
            json!([]),
            "{} in the {theme} theme at {width} px",
            page.text("h1")
        );
    }
}

#[test]
fn every_view_of_the_sample_is_reached_by_keyboard_and_passes_axe() {
    let sandbox = Sandbox::new();
    let page = Page::acting(&sandbox, &["demo", "--ui", "--speed", "1000"], "");
    page.ui.line_with("What orchd recorded");
    page.run(&axe());
    let shows = |selector, text| {
        page.wait_for(selector, text);
        assert_accessible(&page);
    };
    page.wait_for("#notices", "sample");
    shows(".request", "needs approval");
    page.press(&format!("j{ENTER}"));
    page.wait_for(".edge.back.warn", "is done again");
    page.tab_to("Reject");
    page.press(ENTER);
    shows(".question", "asks for your approval");

    page.press("2");
    shows("table", "4 of 4");
    page.press("3");
    shows("table", "shop");
    page.press("/charged");
    page.wait_for(".card-head", "1 session");
    page.press(&format!("{ESCAPE}j{ENTER}"));
    shows("[data-depth='1']", "Explore");
    assert_holds(&page.text("table"), &["src/checkout/config.ts"]);
    page.click("a.lane");
    shows(".report", "idempotency");
    page.press("4");
    shows(".edge.good", "checkout-specialist → test-generator");
    page.press("5");
    shows(".series.final", "100% final");
    page.press("6");
    shows("table", "CardPicker");

    let background = || page.of("body", "getComputedStyle(it).backgroundColor");
    let before = background();
    page.press("t");
    assert_ne!(background(), before);
    assert_eq!(page.errors(), json!([]));
    page.go("run/missing");
    page.wait_for(".empty", "missing");
}

#[test]
fn a_failed_run_with_items_logs_and_a_diff_passes_axe() {
    let sandbox = Sandbox::new();
    sandbox.write("cart.txt", "dollars\n");
    let steps = "
worktree: true
steps:
  - {id: edit, run: echo cents > cart.txt}
  - {id: docs, needs: [edit], when: false, run: 'true'}
  - {id: port, needs: [docs], for_each: [a, b, c], run: 'seq 99; test {{ item }} = a'}
  - {id: ship, needs: [port], run: 'true'}
";
    pipeline(&sandbox, "job", steps);
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Add a cart"]);
    let id = run(&sandbox, &["job"]);
    let page = Page::acting(&sandbox, &["ui"], &format!("run/{id}?step=port[1]"));
    page.run(&axe());
    page.wait_for(".patch", "+cents");
    page.wait_for(".log", "99");
    page.click(".cancel > summary");
    assert_accessible(&page);
    page.go("inbox");
    page.wait_for(".request .error", "99");
    assert_accessible(&page);
}
