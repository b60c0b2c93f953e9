//! Links the binaries smaller on Linux, with each option that this machine's linker and loader accept.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// `orch-hook` exits in its panic hook, so it never unwinds and needs no tables for that.
const NO_UNWIND_TABLES: &str =
    "SECTIONS { /DISCARD/ : { *(.eh_frame .gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;";
const PROBE: &str = "fn main() { std::panic::set_hook(Box::new(|_| std::process::exit(0))); panic!() }";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if !variable("TARGET").ends_with("linux-gnu") || variable("TARGET") != variable("HOST") {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let (script, probe) = (folder.join("no_unwind_tables.ld"), folder.join("probe.rs"));
    fs::write(&script, NO_UNWIND_TABLES)?;
    fs::write(&probe, PROBE)?;

    let script = format!("-T{}", script.display());
    let mut accepted = Vec::new();
    let (hook_only, both) = ("rustc-link-arg-bin=orch-hook", "rustc-link-arg-bins");
    let options =
        [(hook_only, script.as_str()), (both, "-Wl,-z,pack-relative-relocs"), (both, "-Wl,--icf=all")];
    for (instruction, option) in options {
        if links_and_runs(&probe, &[&accepted[..], &[option]].concat()) {
            println!("cargo::{instruction}={option}");
            accepted.push(option);
        }
    }
    Ok(())
}

fn links_and_runs(source: &Path, options: &[&str]) -> bool {
    let program = source.with_extension("");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(source).arg("-o").arg(&program);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(options.iter().map(|option| format!("-Clink-arg={option}")));
    [rustc, Command::new(program)]
        .iter_mut()
        .all(|step| step.output().is_ok_and(|done| done.status.success()))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
