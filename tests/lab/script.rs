//! What the scripted model replies.

use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use super::PATIENCE;

/// One reply of the model.
#[derive(Clone)]
pub struct Turn(Arc<dyn Fn(&Value) -> Reply + Send + Sync>);

/// Content blocks, or an error.
pub(super) type Reply = Result<Vec<Value>, Fault>;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Status(u16),
    /// A subscription's limit, with the second since the epoch at which it resets.
    UsageLimit(i64),
}

impl Turn {
    pub(super) fn reply(&self, request: &Value) -> Reply {
        self.0(request)
    }

    fn block(block: Value) -> Self {
        Self(Arc::new(move |_| Ok(vec![block.clone()])))
    }
}

pub fn say(text: impl AsRef<str>) -> Turn {
    Turn::block(json!({"type": "text", "text": text.as_ref()}))
}

pub fn call(tool: &str, input: Value) -> Turn {
    Turn::block(json!({"type": "tool_use", "name": tool, "input": input}))
}

/// An `Agent` call. The host runs it in the background unless `run_in_background` is false.
pub fn spawn(mut input: Value) -> Turn {
    input.as_object_mut().unwrap().entry("description").or_insert(json!("scripted task"));
    call("Agent", input)
}

/// One reply with the blocks of several, such as parallel calls.
pub fn together(turns: impl IntoIterator<Item = Turn>) -> Turn {
    let turns: Vec<_> = turns.into_iter().collect();
    Turn(Arc::new(move |request| {
        let replies: Result<Vec<_>, _> = turns.iter().map(|turn| turn.reply(request)).collect();
        Ok(replies?.concat())
    }))
}

/// A reply computed from the request. It may block without holding up other conversations.
pub fn turn(compute: impl Fn(&Value) -> Turn + Send + Sync + 'static) -> Turn {
    Turn(Arc::new(move |request| compute(request).reply(request)))
}

pub fn api_error(status: u16) -> Turn {
    Turn(Arc::new(move |_| Err(Fault::Status(status))))
}

/// The host reads this as a usage limit only after `Lab::use_subscription`.
pub fn usage_limit(resets_at_second: i64) -> Turn {
    Turn(Arc::new(move |_| Err(Fault::UsageLimit(resets_at_second))))
}

/// The same reply, at the cost of this many output tokens.
pub fn costing(output_tokens: u64, reply: Turn) -> Turn {
    together([reply, Turn::block(json!({"type": "usage", "output_tokens": output_tokens}))])
}

/// Lets one script, or the test, wait for another. Clones are the same gate, and it stays open.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        let (open, changed) = &*self.0;
        *open.lock().unwrap() = true;
        changed.notify_all();
    }

    #[track_caller]
    pub fn wait(&self) {
        let (open, changed) = &*self.0;
        let opened = *changed.wait_timeout_while(open.lock().unwrap(), PATIENCE, |open| !*open).unwrap().0;
        assert!(opened, "the gate was never opened");
    }

    /// A turn that waits for the gate, and then replies with `next`.
    pub fn wait_then(&self, next: Turn) -> Turn {
        let gate = self.clone();
        turn(move |_| {
            gate.wait();
            next.clone()
        })
    }

    /// A turn that opens the gate, and then replies with `next`.
    pub fn open_then(&self, next: Turn) -> Turn {
        let gate = self.clone();
        turn(move |_| {
            gate.open();
            next.clone()
        })
    }
}
