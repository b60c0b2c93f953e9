//! What orchd says to models. The texts are in builtin/messages.toml.

use std::collections::HashMap;
use std::sync::LazyLock;

use minijinja::Environment;

static MESSAGES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let texts: HashMap<String, String> =
        toml::from_str(include_str!("../../builtin/messages.toml")).expect("the built-in messages are valid");
    let mut environment = Environment::new();
    // Each is compiled on first use, which keeps a cold start short.
    environment.set_loader(move |name| Ok(texts.get(name).cloned()));
    environment
});

pub fn render(name: &str, values: serde_json::Value) -> String {
    let rendered = MESSAGES.get_template(name).and_then(|text| text.render(minijinja::value::Serde(values)));
    rendered.unwrap_or_else(|error| panic!("the built-in message {name} is invalid: {error}"))
}

/// `message!("name", "key": value, ...)` renders a built-in message.
macro_rules! message {
    ($name:expr $(, $($values:tt)*)?) => {
        $crate::policy::message::render($name, serde_json::json!({$($($values)*)?}))
    };
}
pub(crate) use message;
