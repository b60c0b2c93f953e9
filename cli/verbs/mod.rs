//! The subcommands, one file each.

use std::process::ExitCode;

mod agents;
mod approve;
mod backup;
mod call;
mod cancel;
mod capability;
mod completions;
mod compliance;
mod config;
mod decisions;
mod demo;
mod doctor;
mod export;
mod forget;
mod handoffs;
mod inbox;
mod init;
mod logs;
mod mcp;
mod notes;
mod off;
mod on;
mod pipelines;
mod reject;
mod resume;
mod run;
mod runs;
mod serve;
mod service;
mod show;
mod status;
mod statusline;
mod stop;
mod ui;
mod uninstall;
mod watch;
mod work;
mod worktrees;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Register orchd's hooks, slash commands and MCP server with Claude Code
    Init(init::Args),
    /// Remove what `init` added
    Uninstall(uninstall::Args),
    /// Play a sample conversation, and show what each agent received
    Demo(demo::Args),
    /// Show what needs you, then running agents, runs, loops and compliance
    Status(status::Args),
    /// Check the installation, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Follow events as they happen
    Watch(watch::Args),
    /// Serve the dashboard on loopback
    Ui(ui::Args),
    /// Print one line for Claude Code's status line
    Statusline(statusline::Args),
    /// List the known agents, and any problems in their files
    Agents(agents::Args),
    /// List, find and register capabilities
    Capability(capability::Args),
    /// Show how many subagents ran with agent context
    Compliance(compliance::Args),
    /// List handoffs, or draw them as a graph
    Handoffs(handoffs::Args),
    /// List or search the decision log
    Decisions(decisions::Args),
    /// Print what an agent was sent and what it answered
    Show(show::Args),
    /// Read and write a blackboard
    Notes(notes::Args),
    /// List, show and check pipelines
    Pipelines(pipelines::Args),
    /// Drive a pipeline with nobody watching
    Run(run::Args),
    /// Drive the queued runs of every project
    Work(work::Args),
    /// List the runs that need a person, why, and the command
    Inbox(inbox::Args),
    /// Print or follow the logs of a run's steps
    Logs(logs::Args),
    /// Go on with a run where it stopped
    Resume(resume::Args),
    /// List runs, or show one
    Runs(runs::Args),
    /// Approve a step that waits for a person
    Approve(approve::Args),
    /// Reject a step that waits for a person, and say what to change
    Reject(reject::Args),
    /// Cancel a run or a loop
    Cancel(cancel::Args),
    /// List the worktrees of runs, or remove those that are done with
    Worktrees(worktrees::Args),
    /// Show and check the settings
    Config(config::Args),
    /// Switch orchd off
    Off(off::Args),
    /// Switch orchd on again
    On(on::Args),
    /// Run the daemon in the foreground
    Serve(serve::Args),
    /// Stop the daemon
    Stop(stop::Args),
    /// Run the daemon as a user service
    Service(service::Args),
    /// Serve orchd's tools to a model over MCP
    Mcp(mcp::Args),
    /// Call an RPC method, and print its result
    Call(call::Args),
    /// Write what is stored as JSON Lines
    Export(export::Args),
    /// Copy the database to a file
    Backup(backup::Args),
    /// Delete what is stored about a session or project
    Forget(forget::Args),
    /// Print completions for a shell
    Completions(completions::Args),
}

impl Verb {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Init(args) => init::run(args),
            Self::Uninstall(args) => uninstall::run(args),
            Self::Demo(args) => demo::run(args),
            Self::Status(args) => status::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Watch(args) => watch::run(args),
            Self::Ui(args) => ui::run(args),
            Self::Statusline(args) => statusline::run(args),
            Self::Agents(args) => agents::run(args),
            Self::Capability(args) => capability::run(args),
            Self::Compliance(args) => compliance::run(args),
            Self::Handoffs(args) => handoffs::run(args),
            Self::Decisions(args) => decisions::run(args),
            Self::Show(args) => show::run(args),
            Self::Notes(args) => notes::run(args),
            Self::Pipelines(args) => pipelines::run(args),
            Self::Run(args) => run::run(args),
            Self::Work(args) => work::run(args),
            Self::Inbox(args) => inbox::run(args),
            Self::Logs(args) => logs::run(args),
            Self::Resume(args) => resume::run(args),
            Self::Runs(args) => runs::run(args),
            Self::Approve(args) => approve::run(args),
            Self::Reject(args) => reject::run(args),
            Self::Cancel(args) => cancel::run(args),
            Self::Worktrees(args) => worktrees::run(args),
            Self::Config(args) => config::run(args),
            Self::Off(args) => off::run(args),
            Self::On(args) => on::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Stop(args) => stop::run(args),
            Self::Service(args) => service::run(args),
            Self::Mcp(args) => mcp::run(args),
            Self::Call(args) => call::run(args),
            Self::Export(args) => export::run(args),
            Self::Backup(args) => backup::run(args),
            Self::Forget(args) => forget::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
