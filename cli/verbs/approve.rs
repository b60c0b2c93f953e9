use std::process::ExitCode;

use crate::headless::answer::{AnswerFlags, Verdict, answer};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: AnswerFlags,
}

pub fn run(Args { flags }: Args) -> anyhow::Result<ExitCode> {
    answer(flags, Verdict::Approve)
}
