//! The blocking connection of the `orchd` command.

use std::time::{Duration, Instant};

use orchd_proto::VERSION;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Change, DaemonStatus, DaemonStop, Method, SUBSCRIBE, Status};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{self, Wire};
use crate::{Error, Result, StartLock, launch, spool};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// For each spooled event.
const REPLAY_TIMEOUT: Duration = Duration::from_millis(5);

/// Connects to the user's daemon, and starts it if none runs.
pub fn connect() -> Result<Connection> {
    Connection::open(&Home::from_env().map_err(Error::NoHome)?)
}

/// A connection that outlives a daemon goes on with the next one.
pub struct Connection {
    home: Home,
    /// `None` after a failure, which may have left half a message on the socket.
    wire: Option<Wire>,
    starts_daemon: bool,
    timeout: Option<Duration>,
}

impl Connection {
    /// Starts the daemon if none runs, and replaces one of an older release.
    pub fn open(home: &Home) -> Result<Self> {
        let mut connection = Self::new(home, None, true);
        let running = match connection.greet() {
            // It was on its way out.
            Err(Error::Closed) => connection.greet(),
            answer => answer,
        }?;
        if is_older(&running.version, VERSION) {
            // Without the lock, an older release's hook could fill the gap.
            let lock = StartLock::wait(home, Instant::now() + DEFAULT_TIMEOUT)?;
            if let Some(mut old) = Self::existing(home)?
                && old.call(&DaemonStatus {})?.pid == running.pid
            {
                old.stop()?;
            }
            drop(lock);
            connection.wire = Some(connection.dial()?);
        }
        Ok(connection)
    }

    /// Never starts or replaces a daemon.
    pub fn existing(home: &Home) -> Result<Option<Self>> {
        Ok(Wire::connect(home)?.map(|wire| Self::new(home, Some(wire), false)))
    }

    /// The first call has a short limit, so that a hung daemon does not leave a command silent.
    fn greet(&mut self) -> Result<Status> {
        self.wire = Some(self.dial()?);
        // The daemon replays the spool before it answers.
        let limit = GREETING_TIMEOUT + REPLAY_TIMEOUT * spool::count(&self.home) as u32;
        let limit = limit.max(wire::chosen_deadline().unwrap_or_default());
        let usual = self.timeout.replace(limit);
        let status = self.call(&DaemonStatus {});
        self.timeout = usual;
        status.map_err(|error| if matches!(error, Error::Timeout) { Error::Hung } else { error })
    }

    fn new(home: &Home, wire: Option<Wire>, starts_daemon: bool) -> Self {
        Self { home: home.clone(), wire, starts_daemon, timeout: Some(DEFAULT_TIMEOUT) }
    }

    /// How long a call may take: a minute by default, and without end for `None`.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Output> {
        self.exchange(M::NAME, params)
    }

    pub fn call_raw(&mut self, method: &str, params: Value) -> Result<Value> {
        self.exchange(method, &params)
    }

    /// Every change from now on. When the daemon stops, the last item is an error.
    pub fn subscribe(mut self) -> Result<impl Iterator<Item = Result<Change>> + use<>> {
        #[derive(Deserialize)]
        struct Notification {
            params: Params,
        }
        #[derive(Deserialize)]
        struct Params {
            result: Change,
        }
        self.call_raw(SUBSCRIBE, serde_json::json!({}))?;
        Ok(std::iter::from_fn(move || {
            let mut wire = self.wire.take()?;
            wire.set_deadline(None);
            let notification = wire.receive::<Notification>();
            self.wire = notification.is_ok().then_some(wire);
            Some(notification.map(|notification| notification.params.result))
        }))
    }

    /// Stops the daemon, and waits until it has let go of its files.
    pub fn stop(mut self) -> Result<Status> {
        let status = self.call(&DaemonStop {})?;
        match self.wire.as_mut().map(Wire::receive::<IgnoredAny>) {
            Some(Err(Error::Timeout)) => Err(Error::Timeout),
            _ => Ok(status),
        }
    }

    fn exchange<T: DeserializeOwned>(&mut self, method: &str, params: &impl Serialize) -> Result<T> {
        let request = wire::request(method, params)?;
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let send = |mut wire: Wire| {
            wire.set_deadline(deadline);
            wire.send(&request).map(|()| wire)
        };
        let mut wire = match self.wire.take().map(send) {
            // A request that could not be written was not carried out, so it is safe to repeat.
            None | Some(Err(Error::Closed)) => send(self.dial()?),
            Some(sent) => sent,
        }?;
        let result = wire.result();
        self.wire = matches!(result, Ok(_) | Err(Error::Rpc { .. })).then_some(wire);
        result
    }

    fn dial(&self) -> Result<Wire> {
        match Wire::connect(&self.home)? {
            Some(wire) => Ok(wire),
            None if self.starts_daemon => launch::start(&self.home, Instant::now() + DEFAULT_TIMEOUT),
            None => Err(Error::Closed),
        }
    }
}

/// Compares two releases of orchd. A version that cannot be read is never taken for older.
pub fn is_older(version: &str, than: &str) -> bool {
    let parse = semver::Version::parse;
    matches!((parse(version), parse(than)), (Ok(version), Ok(than)) if version.cmp_precedence(&than).is_lt())
}
