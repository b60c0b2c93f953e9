//! JSON-RPC as lines on a socket, where no step outlasts its deadline.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};
use orchd_proto::home::Home;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Error, Result};

const MAX_ANSWER_BYTES: u64 = 256 << 20;
/// A daemon that is starting or dying also refuses, but not for this long.
const PATIENCE_WHILE_REFUSED: Duration = Duration::from_millis(500);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(5);

/// `ORCHD_DEADLINE_MS`, which makes clients more patient on a slow machine.
pub fn chosen_deadline() -> Option<Duration> {
    let millis: u32 = std::env::var("ORCHD_DEADLINE_MS").ok()?.parse().ok()?;
    Some(Duration::from_millis(millis.into()))
}

/// A descriptor whose reads and writes fail once the deadline has passed.
pub struct Timed<T> {
    pub inner: T,
    pub deadline: Option<Instant>,
}

impl<T: AsFd> Timed<T> {
    fn wait(&self, readiness: PollFlags) -> io::Result<()> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX));
        match poll(&mut [PollFd::new(self.inner.as_fd(), readiness)], timeout)? {
            0 => Err(ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }
}

impl<T: AsFd> Read for Timed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(PollFlags::POLLIN)?;
        Ok(nix::unistd::read(&self.inner, buffer)?)
    }
}

impl Write for Timed<UnixStream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.inner.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait(PollFlags::POLLOUT)?,
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Wire(BufReader<Timed<UnixStream>>);

impl Wire {
    /// `None` if no daemon listens.
    pub fn connect(home: &Home) -> Result<Option<Self>> {
        let path = home.socket();
        let deadline = Instant::now() + PATIENCE_WHILE_REFUSED.max(chosen_deadline().unwrap_or_default());
        loop {
            let error = match connect_at_once(&path) {
                Ok(inner) => return Ok(Some(Self(BufReader::new(Timed { inner, deadline: None })))),
                Err(error) => error,
            };
            match error.raw_os_error().map(Errno::from_raw) {
                // On macOS a full backlog is a refusal too, so only the lock tells a hung daemon from a dead one.
                Some(Errno::ECONNREFUSED) if daemon_lives(home) => {}
                Some(Errno::ENOENT | Errno::ECONNREFUSED | Errno::ENOTSOCK) => return Ok(None),
                Some(Errno::EAGAIN) => return Err(Error::Timeout),
                _ => return Err(Error::io("connect to", &path)(error)),
            }
            if Instant::now() >= deadline {
                return Err(Error::Timeout);
            }
            thread::sleep(PAUSE_AFTER_REFUSAL);
        }
    }

    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.0.get_mut().deadline = deadline;
    }

    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        match self.0.get_mut().write_all(request).map_err(lost) {
            // A daemon at one of its limits says so and closes, without reading the request.
            Err(Error::Closed) => match self.result::<IgnoredAny>() {
                Err(refusal @ Error::Rpc { .. }) => Err(refusal),
                _ => Err(Error::Closed),
            },
            sent => sent,
        }
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        self.0.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).map_err(lost)?;
        match line.last() {
            Some(b'\n') => Ok(serde_json::from_slice(&line)?),
            _ if line.len() as u64 == MAX_ANSWER_BYTES => Err(Error::Garbled("an endless answer".into())),
            _ => Err(Error::Closed),
        }
    }

    /// The result of the request that was sent last.
    pub fn result<T: DeserializeOwned>(&mut self) -> Result<T> {
        #[derive(Deserialize)]
        struct Response {
            result: Option<Box<RawValue>>,
            error: Option<Refusal>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            code: i32,
            message: String,
        }
        match self.receive()? {
            Response { error: Some(Refusal { code, message }), .. } => Err(Error::Rpc { code, message }),
            Response { result, .. } => {
                Ok(serde_json::from_str(result.as_deref().map_or("null", RawValue::get))?)
            }
        }
    }
}

/// One request, with its line's end.
pub fn request(method: &str, params: &impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Request<'a, P> {
        jsonrpc: &'static str,
        id: u8,
        method: &'a str,
        params: P,
    }
    let mut line =
        serde_json::to_vec(&Request { jsonrpc: "2.0", id: 1, method, params }).map_err(|error| {
            // JSON can say anything in a request but a path that is not UTF-8.
            let cause = format!("{error}; orchd works only in folders whose names are UTF-8");
            Error::io("send", Path::new(method))(io::Error::new(ErrorKind::InvalidInput, cause))
        })?;
    // Raw JSON keeps its layout. A line feed in it can only stand between tokens.
    if line.contains(&b'\n') {
        line.retain(|byte| *byte != b'\n');
    }
    line.push(b'\n');
    Ok(line)
}

fn daemon_lives(home: &Home) -> bool {
    File::open(home.daemon_lock())
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The standard library's `connect` would wait without end on a stopped daemon's full backlog.
fn connect_at_once(path: &Path) -> io::Result<UnixStream> {
    let descriptor = socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?;
    fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let stream = UnixStream::from(descriptor);
    stream.set_nonblocking(true)?;
    socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?;
    if peer_uid(&stream)? != nix::unistd::geteuid().as_raw() {
        return Err(io::Error::other("another user listens there"));
    }
    Ok(stream)
}

#[cfg(target_os = "linux")]
fn peer_uid(stream: &UnixStream) -> nix::Result<u32> {
    Ok(socket::getsockopt(stream, socket::sockopt::PeerCredentials)?.uid())
}

#[cfg(not(target_os = "linux"))]
fn peer_uid(stream: &UnixStream) -> nix::Result<u32> {
    Ok(nix::unistd::getpeereid(stream)?.0.as_raw())
}

fn lost(error: io::Error) -> Error {
    if error.kind() == ErrorKind::TimedOut { Error::Timeout } else { Error::Closed }
}
