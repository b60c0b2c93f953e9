//! Follows a child process to its end, and hands on its output in whole lines.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Child, ExitStatus};
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::clock::AwakeInstant;
use super::stop::Deadline;

/// A longer line arrives in pieces.
const MAX_LINE_BYTES: usize = 32 << 20;
/// As much as a pipe holds on Linux.
const READ_BYTES: usize = 64 << 10;
/// A process that the child left in the background may hold the pipes open. Its output is read
/// until it has been silent for this long,
const BACKGROUND_SILENCE: Duration = Duration::from_secs(1);
/// and at most for this long.
const BACKGROUND_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// Takes one or more lines of a stream. An error ends the child.
pub type OnLines<'a> = dyn FnMut(Stream, &str) -> anyhow::Result<()> + 'a;

struct OutputPipe {
    stream: Stream,
    reader: PipeReader,
    /// The start of a line whose end has not arrived.
    partial_line: Vec<u8>,
    is_open: bool,
}

pub fn follow(mut child: Child, deadline: Deadline, on_lines: &mut OnLines) -> anyhow::Result<ExitStatus> {
    let mut pipes = [
        OutputPipe::new(Stream::Out, child.stdout.take().context("the child has no stdout")?.into()),
        OutputPipe::new(Stream::Err, child.stderr.take().context("the child has no stderr")?.into()),
    ];
    // The thread turns the child's exit into the closing of a pipe, which can be awaited with the others.
    let (exit_reader, exit_writer) = io::pipe()?;
    let waiter = thread::spawn(move || {
        let status = child.wait();
        drop(exit_writer);
        status
    });

    let mut buffer = vec![0; READ_BYTES];
    loop {
        let mut watched = open_ends(&pipes);
        watched.push(exit_reader.as_fd());
        let is_ready = match deadline.wait_for(&watched, Duration::MAX) {
            Ok(is_ready) => is_ready,
            // A child that has finished keeps its result, whatever came before the worker looked.
            Err(_) if readable(&[exit_reader.as_fd()], Duration::ZERO)? == [true] => break,
            Err(error) => return Err(error),
        };
        read_ready(&mut pipes, &is_ready, &mut buffer, on_lines)?;
        if is_ready.last() == Some(&true) {
            break;
        }
    }
    let status = waiter.join().map_err(|_| anyhow!("the child's exit status was lost"))??;
    if !status.success() && deadline.is_stopped() {
        // The signal that stops the worker may have reached the child too.
        deadline.check()?;
    }

    let exited_at = AwakeInstant::now();
    loop {
        let watched = open_ends(&pipes);
        if watched.is_empty() {
            break;
        }
        let is_ready = readable(&watched, BACKGROUND_SILENCE)?;
        read_ready(&mut pipes, &is_ready, &mut buffer, on_lines)?;
        let limit = if deadline.is_stopped() { BACKGROUND_SILENCE } else { BACKGROUND_LIMIT };
        if !is_ready.contains(&true) || exited_at.elapsed() > limit {
            break;
        }
    }
    for mut pipe in pipes {
        pipe.flush(on_lines)?;
        if pipe.is_open {
            // A server in the background must be able to keep writing.
            thread::spawn(move || io::copy(&mut pipe.reader, &mut io::sink()));
        }
    }
    Ok(status)
}

fn open_ends(pipes: &[OutputPipe]) -> Vec<BorrowedFd<'_>> {
    pipes.iter().filter(|pipe| pipe.is_open).map(|pipe| pipe.reader.as_fd()).collect()
}

/// `is_ready` starts with a flag for each open pipe.
fn read_ready(
    pipes: &mut [OutputPipe],
    is_ready: &[bool],
    buffer: &mut [u8],
    on_lines: &mut OnLines,
) -> anyhow::Result<()> {
    for (pipe, &is_ready) in pipes.iter_mut().filter(|pipe| pipe.is_open).zip(is_ready) {
        if is_ready {
            pipe.read(buffer, on_lines)?;
        }
    }
    Ok(())
}

/// Waits until one of `ends` can be read, with no regard to a deadline.
fn readable(ends: &[BorrowedFd], patience: Duration) -> anyhow::Result<Vec<bool>> {
    let mut watched: Vec<_> = ends.iter().map(|end| PollFd::new(*end, PollFlags::POLLIN)).collect();
    loop {
        match poll(&mut watched, PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX)) {
            Ok(_) => return Ok(watched.iter().map(|end| end.any() != Some(false)).collect()),
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

impl OutputPipe {
    fn new(stream: Stream, pipe: OwnedFd) -> Self {
        Self { stream, reader: pipe.into(), partial_line: Vec::new(), is_open: true }
    }

    /// Reads once, and hands on all the lines that are complete together, so that a flood costs little.
    fn read(&mut self, buffer: &mut [u8], on_lines: &mut OnLines) -> anyhow::Result<()> {
        let bytes = match self.reader.read(buffer) {
            Ok(count) => &buffer[..count],
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            Err(error) => return Err(error).context("cannot read the child's output"),
        };
        if bytes.is_empty() {
            self.is_open = false;
            return self.flush(on_lines);
        }
        let mut rest = bytes;
        if let Some(last_break) = bytes.iter().rposition(|byte| *byte == b'\n') {
            self.partial_line.extend_from_slice(&bytes[..=last_break]);
            self.flush(on_lines)?;
            rest = &bytes[last_break + 1..];
        }
        self.partial_line.extend_from_slice(rest);
        if self.partial_line.len() >= MAX_LINE_BYTES {
            self.flush(on_lines)?;
        }
        Ok(())
    }

    fn flush(&mut self, on_lines: &mut OnLines) -> anyhow::Result<()> {
        if self.partial_line.is_empty() {
            return Ok(());
        }
        // Checking first is much faster than the lossy conversion of text that is valid.
        match str::from_utf8(&self.partial_line) {
            Ok(lines) => on_lines(self.stream, lines)?,
            Err(_) => on_lines(self.stream, &String::from_utf8_lossy(&self.partial_line))?,
        }
        self.partial_line.clear();
        Ok(())
    }
}
