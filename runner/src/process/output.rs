//! Follows a child process to its end, and hands on its output in whole lines.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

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
    let mut exited_at: Option<Instant> = None;
    loop {
        let mut watched: Vec<_> =
            pipes.iter().filter(|pipe| pipe.is_open).map(|pipe| pipe.reader.as_fd()).collect();
        let patience = match exited_at {
            None => {
                watched.push(exit_reader.as_fd());
                Duration::MAX
            }
            Some(time) if watched.is_empty() || time.elapsed() > BACKGROUND_LIMIT => break,
            Some(_) => BACKGROUND_SILENCE,
        };
        let is_ready = deadline.wait_for(&watched, patience)?;
        if !is_ready.contains(&true) {
            break;
        }
        if exited_at.is_none() && is_ready.last() == Some(&true) {
            exited_at = Some(Instant::now());
        }
        for (pipe, is_ready) in pipes.iter_mut().filter(|pipe| pipe.is_open).zip(is_ready) {
            if is_ready {
                pipe.read(&mut buffer, on_lines)?;
            }
        }
    }

    for mut pipe in pipes {
        pipe.flush(on_lines)?;
        if pipe.is_open {
            // A server in the background must be able to keep writing.
            thread::spawn(move || io::copy(&mut pipe.reader, &mut io::sink()));
        }
    }
    Ok(waiter.join().map_err(|_| anyhow!("the child's exit status was lost"))??)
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
