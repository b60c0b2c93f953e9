//! The process and its socket: locks, JSON-RPC, and the spool's replay.

mod dispatch;
mod events;
mod http;
mod instance;
mod lines;
mod log;
mod methods;
mod params;
mod process;
mod retention;
mod spool;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jsonrpsee::types::ErrorObject;
use orchd_proto::envelope::MAX_PAYLOAD_BYTES;
use orchd_proto::home::Home;
use orchd_proto::rpc::Status;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use self::dispatch::Dispatcher;
use self::instance::Instance;
pub use self::process::detach;
use self::spool::Spool;
use crate::engine::Engine;
use crate::store::Database;

const MAX_CONNECTIONS: usize = 512;
/// A payload, and room for its envelope.
const MAX_REQUEST_BYTES: usize = MAX_PAYLOAD_BYTES + (64 << 10);
/// How long the requests in progress may take to finish, once the daemon is stopping.
const GRACE: Duration = Duration::from_secs(5);

/// What every connection shares.
struct Shared {
    engine: Engine,
    spool: Spool,
    pruning: retention::Schedule,
    status: Status,
    /// Each connection holds a receiver until it has sent its last answer.
    stopping: tokio::sync::watch::Sender<bool>,
}

impl Shared {
    fn stop(&self, why: &str) {
        if !self.stopping.send_replace(true) {
            tracing::info!("stopping: {why}");
        }
    }
}

/// The one daemon of a state folder, with its database open and its socket listening.
pub struct Daemon {
    instance: Instance,
    listener: UnixListener,
    shared: Arc<Shared>,
    runtime: tokio::runtime::Runtime,
}

impl Daemon {
    pub fn start(home: &Home) -> anyhow::Result<Self> {
        process::prepare();
        let mut instance = Instance::lock(home)?;
        log::start(home);
        let database = Database::open(home).inspect_err(|error| tracing::error!("{error}"))?;
        let status = Status {
            pid: std::process::id(),
            version: orchd_proto::VERSION.into(),
            started_at: jiff::Timestamp::now(),
            home: home.dir().into(),
            socket: home.socket(),
            host_dir: crate::host::paths::user_dir(),
        };

        let shared = Arc::new(Shared {
            engine: Engine::new(database, home),
            spool: Spool::new(home),
            pruning: Default::default(),
            status,
            stopping: tokio::sync::watch::Sender::new(false),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            // Retiring idle threads would take a timer.
            .thread_keep_alive(Duration::from_secs(u32::MAX.into()))
            .thread_stack_size(8 << 20)
            .enable_all()
            .build()?;
        let listener = runtime.block_on(async {
            stop_on_signals(&shared)?;
            anyhow::Ok(UnixListener::from_std(instance.listen()?)?)
        })?;
        Ok(Self { instance, listener, shared, runtime })
    }

    /// Answers requests until a signal, `daemon.stop` or the loss of its files stops it.
    pub fn serve(self) -> anyhow::Result<()> {
        let Self { instance, listener, shared, runtime } = self;
        tracing::info!(version = shared.status.version, pid = shared.status.pid, "serving");
        let accepting = runtime.spawn(accept(listener, Arc::new(Dispatcher::new(&shared)?), shared.clone()));
        _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
        runtime.spawn(retention::keep_pruning(shared.clone()));
        runtime.spawn_blocking({
            let shared = shared.clone();
            move || shared.engine.database.keep_checkpointing()
        });
        runtime.block_on(async {
            let mut stopping = shared.stopping.subscribe();
            tokio::select! {
                _ = stopping.wait_for(|stopping| *stopping) => {}
                lost = watch::first_lost(instance.files()) => shared.stop(&format!("{} was removed or replaced", lost.display())),
            }
            drop(stopping);
            _ = sd_notify::notify(&[sd_notify::NotifyState::Stopping]);
            instance.unlink_socket();
            accepting.abort();
            _ = tokio::time::timeout(GRACE, shared.stopping.closed()).await;
        });
        let closed = shared.engine.database.close().context("cannot close the database");
        drop(instance);
        // Connections close only now, which tells `orchd stop` that the files are free.
        runtime.shutdown_background();
        closed.inspect_err(|error| tracing::error!("{error:#}"))
    }
}

fn stop_on_signals(shared: &Arc<Shared>) -> std::io::Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signals, shared) = (signal(kind)?, shared.clone());
        tokio::spawn(async move {
            signals.recv().await;
            shared.stop(&format!("signal {}", kind.as_raw_value()));
        });
    }
    // With a handler, passing a limit on file size is a failed write, like a full disk.
    signal(SignalKind::from_raw(nix::libc::SIGXFSZ)).map(drop)
}

async fn accept(listener: UnixListener, dispatcher: Arc<Dispatcher>, shared: Arc<Shared>) {
    let (places, user) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), nix::unistd::geteuid().as_raw());
    loop {
        let mut stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        if !stream.peer_cred().is_ok_and(|peer| peer.uid() == user) {
            tracing::warn!("refused a connection from another user");
            continue;
        }
        let (place, dispatcher) = (places.clone().try_acquire_owned(), dispatcher.clone());
        let stopping = shared.stopping.subscribe();
        tokio::spawn(async move {
            if let Ok(_place) = place {
                converse(stream, dispatcher, stopping).await;
            } else {
                let message = format!("the daemon has its limit of {MAX_CONNECTIONS} connections");
                let busy =
                    ErrorObject::owned(jsonrpsee::types::error::SERVER_IS_BUSY_CODE, message, None::<()>);
                _ = stream.write_all((dispatch::refusal(busy) + "\n").as_bytes()).await;
            }
        });
    }
}

async fn converse(
    stream: UnixStream,
    dispatcher: Arc<Dispatcher>,
    mut stopping: tokio::sync::watch::Receiver<bool>,
) {
    let mut stream = BufReader::new(stream);
    let is_http = tokio::select! {
        biased;
        start = stream.fill_buf() => start.is_ok_and(http::starts_request),
        _ = stopping.wait_for(|stopping| *stopping) => return,
    };
    if is_http {
        http::converse(stream, dispatcher, stopping).await;
    } else {
        _ = lines::converse(stream, &dispatcher, stopping).await;
    }
}
