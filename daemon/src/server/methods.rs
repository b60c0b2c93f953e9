//! The table of methods, and how their errors look on the wire.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use jsonrpsee::types::error::{INTERNAL_ERROR_CODE, INVALID_PARAMS_CODE};
use jsonrpsee::types::{ErrorObject, ErrorObjectOwned, Params};
use jsonrpsee::{Methods, PendingSubscriptionSink, RpcModule};
use orchd_proto::envelope::TRY_NEXT_DAEMON;
use orchd_proto::rpc::{self, Change, DaemonStatus, DaemonStop, HookEvent, Method};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::broadcast::error::RecvError;

use super::params::{parse, refuse_unknown};
use super::{Shared, events, log};
use crate::engine::{self, Call, CallVisitor};
use crate::error::{Error, Result};

pub fn calls(shared: &Arc<Shared>) -> Methods {
    let mut table = Table(RpcModule::from_arc(shared.clone()));
    engine::each_call(&mut table);
    table.add(HookEvent::NAME, events::receive);
    // Every command asks this first, so it waits for no project's spool.
    table.add(DaemonStatus::NAME, |DaemonStatus {}, shared| Ok(shared.status.clone()));
    table.add(DaemonStop::NAME, |DaemonStop {}, shared| {
        shared.stop("asked to");
        Ok(shared.status.clone())
    });
    table.add("rpc.discover", |_: serde_json::Value, _| Ok(crate::discover::document()));
    table.0.into()
}

pub fn subscriptions(shared: &Arc<Shared>) -> anyhow::Result<Methods> {
    let mut module = RpcModule::from_arc(shared.clone());
    module.register_subscription(
        rpc::SUBSCRIBE,
        rpc::CHANGE_NOTIFICATION,
        rpc::UNSUBSCRIBE,
        |_, pending, shared, _| forward_changes(pending, shared),
    )?;
    Ok(module.into())
}

struct Table(RpcModule<Shared>);

type Answerer = dyn Fn(&Params, &Shared) -> Result<Box<RawValue>> + Send + Sync;

impl CallVisitor for Table {
    fn visit<C: Call>(&mut self) {
        self.add(C::NAME, |params: C, shared| {
            events::catch_up(shared, &params);
            params.call(&shared.engine)
        });
    }
}

impl Table {
    fn add<P, R>(&mut self, name: &'static str, handler: fn(P, &Shared) -> Result<R>)
    where
        P: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + 'static,
    {
        let known = OnceLock::new();
        let answer = move |params: &Params, shared: &Shared| -> Result<Box<RawValue>> {
            let parsed = parse(params)?;
            refuse_unknown::<P>(name, params, &known)?;
            let result = handler(parsed, shared)?;
            Ok(to_raw_value(&result).context("cannot write the result as JSON")?)
        };
        self.register(name, Box::new(answer));
    }

    /// Not generic, so that the binary holds this code once, and not once for each method.
    fn register(&mut self, name: &'static str, answer: Box<Answerer>) {
        let callback = move |params: Params, shared: &Shared, _: &_| {
            // The work stays on this thread, which saves a hook two wake-ups.
            let result = tokio::task::block_in_place(|| guarded(shared, || answer(&params, shared)));
            result.map_err(|error| on_the_wire(name, error, shared))
        };
        self.0.register_method(name, callback).expect("each method has a name of its own");
    }
}

/// Turns a panic into an error, and stops the daemon if `work` met a corrupt database.
pub fn guarded<T>(shared: &Shared, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(work));
    if shared.engine.database.is_corrupt() {
        shared.stop("the database is corrupt");
    }
    result.unwrap_or_else(|_| Err(anyhow::anyhow!("orchd met a bug, which its log describes").into()))
}

fn on_the_wire(method: &str, error: Error, shared: &Shared) -> ErrorObjectOwned {
    let code = match error {
        Error::Invalid(_) => INVALID_PARAMS_CODE,
        Error::NotFound(_) => rpc::NOT_FOUND,
        Error::Conflict(_) => rpc::CONFLICT,
        Error::Storage(_) if method == HookEvent::NAME && *shared.stopping.borrow() => TRY_NEXT_DAEMON,
        Error::Storage(_) => INTERNAL_ERROR_CODE,
    };
    if let Error::Storage(_) = error {
        tracing::error!(method, "{}", log::safe(&error));
    } else {
        tracing::debug!(method, code, "refused");
    }
    // A hook writes the message to its own log.
    let message = if method == HookEvent::NAME { log::safe(&error) } else { error.to_string() };
    ErrorObject::owned(code, message, None::<()>)
}

/// Only this task waits for a slow subscriber, who loses the oldest changes and is told so.
async fn forward_changes(pending: PendingSubscriptionSink, shared: Arc<Shared>) {
    let mut changes = shared.engine.changes.subscribe();
    let Ok(sink) = pending.accept().await else { return };
    loop {
        let change = tokio::select! {
            () = sink.closed() => return,
            received = changes.recv() => match received {
                Ok(change) => change,
                Err(RecvError::Lagged(missed)) => lagged(missed),
                Err(RecvError::Closed) => return,
            },
        };
        let Ok(message) = to_raw_value(&change) else { continue };
        if sink.send(message).await.is_err() {
            return;
        }
    }
}

fn lagged(missed: u64) -> Change {
    Change {
        time: jiff::Timestamp::now(),
        event: "events.lagged".into(),
        project: None,
        session_id: None,
        run_id: None,
        summary: format!("{missed} changes were skipped, because this subscriber fell behind"),
    }
}
