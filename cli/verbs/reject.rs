use std::process::ExitCode;

use crate::headless::answer::{AnswerFlags, Verdict, answer};

#[derive(clap::Args)]
pub struct Args {
    /// What to change. The steps that are done again get it as feedback
    #[arg(long, short, value_name = "TEXT")]
    message: String,
    #[command(flatten)]
    flags: AnswerFlags,
}

pub fn run(Args { message, flags }: Args) -> anyhow::Result<ExitCode> {
    answer(flags, Verdict::Reject { message })
}
