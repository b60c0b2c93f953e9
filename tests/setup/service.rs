use serde_json::{Value, json};

use super::*;
use crate::sandbox::stdout_of;

/// Stands in for `systemctl` and `launchctl`: it logs its calls, and remembers a start.
const MANAGER: &str = r#"echo "$*" >> "$HOME/calls"
case "$*" in
  *' enable '* | bootstrap*) touch "$HOME/active" ;;
  *disable* | bootout*) rm -f "$HOME/active" ;;
  *is-active* | print*/orchd) test -e "$HOME/active" ;;
  list) test ! -e "$HOME/active" || printf '412\t0\torchd\n' ;;
esac"#;

/// A `launchctl` whose job takes three looks to start, and as many to go.
const SLOW_LAUNCHD: &str = r#"cd "$HOME"
look() {
  state=$(head -n 1 states 2>/dev/null)
  case $state in
    '' | gone) rm -f states; return 113 ;;
    starting | stopping) tail -n +2 states > later; mv later states ;;
  esac
}
case "$*" in
  bootstrap*)
    if test -s states; then echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; fi
    printf '%s\n' starting starting running > states ;;
  bootout*) printf '%s\n' stopping stopping gone > states ;;
  print*/orchd) look ;;
  list)
    printf 'PID\tStatus\tLabel\n77\t0\torchd.work\n'
    look || exit 0
    case $state in running | stopping) pid=412 ;; *) pid=- ;; esac
    printf '%s\t0\torchd\n' "$pid" ;;
esac"#;

fn status(sandbox: &Sandbox, manager: &str) -> (bool, Value) {
    let output = sandbox.try_orchd(&["service", "status", "--json", "--manager", manager]);
    (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn install_status_and_uninstall_drive_the_manager() {
    for (manager, program, start) in [
        ("systemd", "systemctl", "--user enable --now orchd.socket"),
        ("launchd", "launchctl", "bootstrap gui/"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.install_script(program, MANAGER);
        assert!(!status(&sandbox, manager).0);

        sandbox.orchd(&["service", "install", "--manager", manager]);
        sandbox.orchd(&["service", "install", "--manager", manager]);
        assert_eq!(sandbox.read(sandbox.home.join("calls")).matches(start).count(), 2);
        let (is_active, state) = status(&sandbox, manager);
        assert!(is_active && state["current"] == true, "{state}");
        let file = state["files"][0].as_str().unwrap();
        assert!(sandbox.orchd(&["service", "print", "--manager", manager]).contains(&sandbox.read(file)));

        sandbox.write(file, "from an older release");
        assert_eq!(status(&sandbox, manager).1["current"], false);
        sandbox.orchd(&["service", "uninstall", "--manager", manager]);
        assert!(!Path::new(file).exists() && !sandbox.home.join("active").exists());
    }
}

#[test]
fn launchd_is_waited_for_and_a_loaded_job_is_not_taken_for_a_running_one() {
    let sandbox = Sandbox::new();
    sandbox.install_script("launchctl", SLOW_LAUNCHD);
    let (install, states) = (["service", "install", "--manager", "launchd"], sandbox.home.join("states"));
    for _ in 0..2 {
        assert!(sandbox.orchd(&install).contains("Documents"));
        assert_eq!(sandbox.read(&states), "running\n");
    }

    sandbox.write(&states, "stopped\n");
    assert!(!status(&sandbox, "launchd").0);
    sandbox.orchd(&install);
    assert!(status(&sandbox, "launchd").0);

    sandbox.orchd(&["service", "uninstall", "--manager", "launchd"]);
    assert!(!states.exists());
}

#[test]
fn without_a_manager_nothing_is_installed() {
    let sandbox = Sandbox::new();
    sandbox.install_script("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    let error = sandbox.orchd_error(&["service", "install", "--manager", "systemd"]);
    assert!(error.contains("Failed to connect to bus") && error.contains("starts itself"), "{error}");
    assert!(!sandbox.home.join(".config").exists());
}

#[test]
fn the_plist_parses_whatever_the_paths_hold() {
    let mut sandbox = Sandbox::new();
    let state = sandbox.root.join("R&D <@PROGRAM@>");
    sandbox.env.push(("ORCHD_HOME".into(), state.display().to_string()));
    let orchd = install_binaries(&sandbox, AWKWARD_FOLDER);
    let printed =
        sandbox.command(&orchd).args(["service", "print", "--manager", "launchd"]).output().unwrap();
    let agent: Value = plist::from_bytes(stdout_of(printed).as_bytes()).unwrap();
    assert_eq!(agent["ProgramArguments"], json!([orchd, "serve", "--replace"]));
    assert_eq!(agent["EnvironmentVariables"], json!({"ORCHD_HOME": state}));
    assert_eq!(agent["KeepAlive"], json!({"SuccessfulExit": false}));
}

#[cfg(target_os = "linux")]
mod systemd {
    use std::os::unix::net::UnixDatagram;
    use std::process::Stdio;

    use super::*;
    use crate::sandbox::eventually;

    /// Installs the units, and returns their folder.
    fn install(sandbox: &Sandbox, orchd: &Path) -> PathBuf {
        sandbox.install_script("systemctl", MANAGER);
        stdout_of(sandbox.command(orchd).args(["service", "install"]).output().unwrap());
        sandbox.home.join(".config/systemd/user")
    }

    #[test]
    fn the_units_verify_whatever_the_paths_hold() {
        for folder in ["100% of my tools", AWKWARD_FOLDER] {
            let mut sandbox = Sandbox::new();
            let state = sandbox.root.join("my 100%h \"state\"");
            sandbox.env.push(("ORCHD_HOME".into(), state.display().to_string()));
            let units = install(&sandbox, &install_binaries(&sandbox, folder));
            let verify = |log_level| {
                let mut command = sandbox.command("systemd-analyze");
                command.env("XDG_RUNTIME_DIR", &sandbox.root).env("SYSTEMD_LOG_LEVEL", log_level);
                command
                    .args(["--user", "verify"])
                    .args(["orchd.socket", "orchd.service"].map(|u| units.join(u)));
                command.output().expect("this test needs systemd")
            };
            let output = verify("info");
            assert!(
                output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("orchd."),
                "{output:?}"
            );
            // At this level, it prints the units as it understood them.
            let understood = stdout_of(verify("debug")).replace("\\\"", "\"");
            let state = state.display();
            assert!(understood.contains(&format!("ListenStream: {state}/orchd.sock\n")), "{understood}");
            assert!(understood.contains(&format!("Environment: ORCHD_HOME={state}\n")), "{understood}");
        }
    }

    #[test]
    fn an_activated_daemon_takes_over_from_one_that_started_itself() {
        let sandbox = Sandbox::new();
        let self_started = sandbox.call("daemon.status", json!({}))["pid"].take();
        let units = install(&sandbox, Path::new(ORCHD));
        let setting = |unit, key| {
            let text = sandbox.read(units.join(unit));
            shlex::split(text.lines().find_map(|line| line.strip_prefix(key)).unwrap()).unwrap()
        };
        let notify = sandbox.root.join("notify");
        let notifications = UnixDatagram::bind(&notify).unwrap();
        notifications.set_nonblocking(true).unwrap();
        let log = sandbox.root.join("activate.log");
        let mut service = sandbox
            .command("systemd-socket-activate")
            .args(["--listen", &setting("orchd.socket", "ListenStream=")[0]])
            .args(["--setenv", &setting("orchd.service", "Environment=")[0]])
            .args(["--setenv", &format!("NOTIFY_SOCKET={}", notify.display())])
            .args(setting("orchd.service", "ExecStart="))
            .stdout(Stdio::null())
            .stderr(fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        eventually("the socket", || sandbox.read(&log).contains("Listening on").then_some(()));

        let activated = sandbox.call("daemon.status", json!({}))["pid"].take();
        assert_eq!(activated, service.id());
        assert_ne!(activated, self_started);
        eventually("readiness", || {
            let mut message = [0; 256];
            let length = notifications.recv(&mut message).ok()?;
            String::from_utf8_lossy(&message[..length]).contains("READY=1").then_some(())
        });
        sandbox.orchd(&["stop"]);
        assert!(service.wait().unwrap().success(), "systemd would restart it");
    }
}
