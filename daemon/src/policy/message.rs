//! What orchd says to models. The texts are in builtin/messages/.

use std::collections::HashMap;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::Environment;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/builtin/messages");

static MESSAGES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut texts: HashMap<String, String> = HashMap::new();
    for file in FILES.files().filter_map(|file| file.contents_utf8()) {
        texts.extend(toml::from_str::<HashMap<_, _>>(file).expect("the built-in messages are valid"));
    }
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
