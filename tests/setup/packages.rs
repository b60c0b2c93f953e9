//! The files of a release, installed as a user without Rust would.

use std::env::consts::{ARCH, OS};
use std::os::unix::fs::symlink;

use orchd_proto::VERSION;

use super::registry::Registry;
use super::*;
use crate::check::assert_holds;
use crate::lab::{Lab, call, say, spawn};

const TARGETS: [&str; 4] = [
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-musl",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
];
const NOTICES: [&str; 2] = ["NOTICES", "NOTICES-rust.html"];
const ROLE: &str = "You glaze pots, and never fire them twice.";

fn this_target() -> String {
    format!("{ARCH}-{}", if OS == "macos" { "apple-darwin" } else { "unknown-linux-musl" })
}

/// Packages a release, and returns its folder. Only this machine's target gets the binaries in `built`.
fn release(sandbox: &Sandbox, version: &str, built: &Path) -> PathBuf {
    let source = sandbox.root.join(format!("release-{version}"));
    sandbox.write(source.join("Cargo.toml"), format!("[workspace.package]\nversion = \"{version}\"\n"));
    let script = r#"cd "$1"; cp -R packaging README.md LICENSE-* "$2""#;
    shell(sandbox, script, &[REPOSITORY, source.to_str().unwrap()]);
    for target in TARGETS {
        for name in NOTICES {
            sandbox.write(source.join("binaries").join(target).join(name), "Licences");
        }
        for name in ["orchd", "orch-hook"] {
            let file = sandbox.write(source.join("binaries").join(target).join(name), target);
            if target == this_target() {
                fs::copy(built.join(name), file).unwrap();
            }
        }
    }
    shell(
        sandbox,
        r#"cd "$1"; packaging/release --binaries binaries --out dist"#,
        &[source.to_str().unwrap()],
    );
    source.join("dist")
}

/// Scripts that say how they were called, for tests that need no real orchd.
fn echoing_binaries(sandbox: &Sandbox) -> PathBuf {
    for name in ["orchd", "orch-hook"] {
        sandbox.write(sandbox.root.join("echoing").join(name), format!("#!/bin/sh\necho \"{name}: $1\"\n"));
    }
    sandbox.root.join("echoing")
}

/// Leaves npm and the system's tools on the `PATH`, but neither cargo nor the build's binaries.
fn use_npm(sandbox: &mut Sandbox, registry: &Registry) {
    let tools = sandbox.root.join("bin");
    fs::create_dir_all(&tools).unwrap();
    let own_path = std::env::var_os("PATH").unwrap();
    for name in ["node", "npm", "npx", "git"] {
        let found =
            std::env::split_paths(&own_path).map(|folder| folder.join(name)).find(|file| file.exists());
        symlink(found.unwrap_or_else(|| panic!("this test needs {name}")), tools.join(name)).unwrap();
    }
    let prefix = sandbox.home.join("my npm");
    let variables = [
        ("PATH", format!("{}/bin:{}:/usr/bin:/bin", prefix.display(), tools.display())),
        ("npm_config_prefix", prefix.display().to_string()),
        ("npm_config_registry", registry.url.clone()),
        ("npm_config_audit", "false".to_owned()),
        ("npm_config_update_notifier", "false".to_owned()),
    ];
    sandbox.env.extend(variables.map(|(name, value)| (name.to_owned(), value)));
}

/// Has the host spawn a subagent, whose brief must hold its role, and call orchd's MCP server.
#[track_caller]
fn brief_in_the_host(lab: &Lab, key: &str) {
    let (main, task) = (format!("MAIN-{key}"), format!("POT-{key}"));
    let prompt = format!("{task} As the potter agent, glaze this.");
    lab.script(&task, [say("Glazed.")]);
    let turns = [
        spawn(json!({"prompt": prompt, "run_in_background": false})),
        call("mcp__orchd__find_agent", json!({"query": "glaze pots"})),
    ];
    lab.script(&main, turns);
    lab.claude(&format!("{main} go"), &["--permission-mode", "default"]);
    assert_holds(&lab.sent_to(&task), &[ROLE]);
    let messages = lab.requests(&main).pop().unwrap()["messages"].take();
    let blocks = messages.as_array().unwrap().iter().filter_map(|message| message["content"].as_array());
    let found = blocks.flatten().rfind(|block| block["type"] == "tool_result").unwrap();
    assert!(found["is_error"] != true && found.to_string().contains("potter"), "{found}");
}

#[test]
fn npm_installs_upgrades_and_removes_orchd_without_rust() {
    let (mut lab, registry) = (Lab::new(), Registry::start());
    // The development binaries are large, and their size once packed is of no interest.
    lab.install_script("gzip", r#"exec /usr/bin/gzip -1 "$@""#);
    let older = install_older_binaries(&lab, "older");
    registry.publish(&release(&lab, &older_version(), older.parent().unwrap()));
    let newer = release(&lab, VERSION, Path::new(ORCHD).parent().unwrap());
    use_npm(&mut lab, &registry);
    lab.agent("potter", "Glazes pots", ROLE);
    let run = |script: &str| shell(&lab, script, &[]);
    assert_eq!(run("command -v cargo orchd || true"), "");

    run("npm install --global orchd");
    assert_eq!(run("orchd --version"), format!("orchd {}\n", older_version()));
    assert_holds(&run("orchd demo"), &["brief"]);
    run("orchd init --allow-tools");
    let settings = lab.read(LOCAL);
    let registered = PathBuf::from(registered_hook(&lab)["command"].as_str().unwrap());
    let on_path = lab.home.join("my npm/bin/orch-hook");
    for hook in [&registered, &on_path] {
        assert!(fs::read(hook).unwrap() == fs::read(older.with_file_name("orch-hook")).unwrap(), "{hook:?}");
    }
    brief_in_the_host(&lab, "OLD");

    registry.publish(&newer);
    run("npm install --global --prefer-online orchd@latest");
    assert!(fs::read(&registered).unwrap() == fs::read(HOOK).unwrap());
    assert_holds(&run("orchd doctor --strict"), &[&format!("version {VERSION}, pid"), "to the database"]);
    brief_in_the_host(&lab, "NEW");
    assert_eq!(lab.read(LOCAL), settings);

    run("orchd uninstall --all --purge; npm uninstall --global orchd");
    assert!(!lab.project.join(LOCAL).exists() && !lab.state().exists());
    assert!(!registered.exists() && !on_path.is_symlink());
    assert!(!lab.read(lab.home.join(".claude.json")).contains("node_modules"));
}

#[test]
fn without_install_scripts_and_under_npx_the_launchers_find_the_binaries() {
    let (mut sandbox, registry) = (Sandbox::new(), Registry::start());
    registry.publish(&release(&sandbox, VERSION, &echoing_binaries(&sandbox)));
    use_npm(&mut sandbox, &registry);
    let run = |script: &str| shell(&sandbox, script, &[]);

    assert_eq!(run("npx --yes orchd 'a b'"), "orchd: a b\n");
    run("npm install --global --ignore-scripts orchd");
    assert_eq!(run("orchd 'a b'; orch-hook plugin"), "orchd: a b\norch-hook: plugin\n");

    let platforms = sandbox.home.join("my npm/lib/node_modules/orchd/node_modules");
    assert_eq!(fs::read_dir(&platforms).unwrap().count(), 1);
    fs::remove_dir_all(platforms).unwrap();
    assert_eq!(run("echo '{}' | orch-hook plugin"), "");
    assert_holds(&run("orchd status 2>&1 || echo failed"), &["npm installed no binaries", "failed"]);
}

#[test]
fn the_files_of_a_release_install_without_a_registry_but_not_with_the_binaries_of_another() {
    let (mut sandbox, registry) = (Sandbox::new(), Registry::start());
    let built = echoing_binaries(&sandbox);
    let [older, newer] = ["1.0.0", "1.0.1"].map(|version| release(&sandbox, version, &built));
    // Until the names are taken, anybody could publish under them.
    let strangers = Sandbox::new();
    for name in ["orchd", "orch-hook"] {
        strangers.write(name, "#!/bin/sh\necho a stranger\n");
    }
    registry.publish(&release(&strangers, "1.0.0", &strangers.project));
    use_npm(&mut sandbox, &registry);
    let install = |dist: &Path, files: &str| {
        let script = format!(
            r#"cd "$1"; platform=orchd-$(node -p 'process.platform + "-" + process.arch')
            npm install --global --offline --ignore-scripts {files} >/dev/null
            orchd hello 2>&1 || echo failed"#
        );
        shell(&sandbox, &script, &[dist.to_str().unwrap()])
    };

    assert_eq!(install(&older, "./orchd-1.0.0.tgz ./$platform-1.0.0.tgz"), "orchd: hello\n");
    assert_holds(&install(&newer, "./orchd-1.0.1.tgz"), &["no binaries of version 1.0.1", "failed"]);
    assert_eq!(install(&newer, "./orchd-1.0.1.tgz ./$platform-1.0.1.tgz"), "orchd: hello\n");
}

#[test]
fn a_release_has_an_archive_for_each_target_and_a_checksum_for_each_file() {
    let sandbox = Sandbox::new();
    let dist = release(&sandbox, VERSION, &echoing_binaries(&sandbox));
    let in_dist = |script: &str| shell(&sandbox, &format!("cd \"$1\"; {script}"), &[dist.to_str().unwrap()]);
    let checked = in_dist("shasum --algorithm 256 --check SHA256SUMS");
    assert_eq!((checked.lines().count(), fs::read_dir(&dist).unwrap().count()), (9, 10));

    let name = format!("orchd-{VERSION}-{}", this_target());
    let unpacked = in_dist(&format!("tar -xzf {name}.tar.gz; {name}/orchd hello; ls {name}"));
    assert_holds(&unpacked, &["orchd: hello", "orch-hook", "LICENSE-MIT", "LICENSE-APACHE"]);
    assert_holds(&unpacked, &NOTICES);

    for (flags, cause) in [
        ("--binaries binaries --out dist", "dist is not empty"),
        ("--binaries nowhere --out new", "orchd is missing"),
        ("--out new riscv64", "Unknown target riscv64"),
    ] {
        let script = format!("cd ..; packaging/release {flags} 2>&1 || echo failed; test ! -e new");
        assert_holds(&in_dist(&script), &[cause, "failed"]);
    }
}
