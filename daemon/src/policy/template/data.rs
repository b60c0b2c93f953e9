//! Hands JSON values to the engine and takes them back, with numbers as they were printed.
//!
//! The engine can only compute with its own numbers, which know no spelling. So reading a number notes how
//! it was printed, and printing one looks that up. Data without such numbers takes none of this way.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, ValueKind};
use minijinja::{Error, ErrorKind};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::policy::output::numbers;

const UNAVAILABLE: &str = "$orchd::unavailable";

/// Stands for a value that cannot be given. Only a template that reads it fails, with this reason.
pub fn unavailable(reason: &str) -> Value {
    json!({UNAVAILABLE: reason})
}

fn why_unavailable(value: &Value) -> Option<&str> {
    value.get(UNAVAILABLE)?.as_str()
}

/// What a template sees.
pub struct Data {
    pub root: minijinja::Value,
    /// About its size as JSON.
    pub bytes: usize,
    pub printer: Printer,
}

/// Turns the engine's values into text or JSON.
#[derive(Clone, Default)]
pub struct Printer {
    /// `None` if the data is plain JSON.
    spellings: Option<Spellings>,
}

/// By a number's bits, how it was printed where it was last read.
type Spellings = Arc<Mutex<HashMap<u64, Arc<str>>>>;

impl Data {
    pub fn new(values: &Value) -> Self {
        let (mut bytes, mut is_plain) = (0, true);
        let mut waiting = vec![values];
        while let Some(value) = waiting.pop() {
            bytes += 8;
            match value {
                Value::String(text) => bytes += text.len(),
                Value::Array(items) => waiting.extend(items),
                Value::Object(members) => {
                    is_plain &= numbers::spelling(value).is_none() && why_unavailable(value).is_none();
                    bytes += members.keys().map(String::len).sum::<usize>();
                    waiting.extend(members.values());
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
        }
        if is_plain {
            return Self { root: Serde(values).into(), bytes, printer: Printer::default() };
        }
        let spellings = Spellings::default();
        let root = Slot::new(values, &spellings).read(&spellings);
        Self { root, bytes, printer: Printer { spellings: Some(spellings) } }
    }
}

impl Printer {
    pub fn knows_spellings(&self) -> bool {
        self.spellings.is_some()
    }

    /// A string is itself, nothing is empty, and anything else is JSON.
    pub fn text(&self, value: &minijinja::Value) -> Result<String, Error> {
        Ok(match value.kind() {
            ValueKind::String => value.to_string(),
            ValueKind::None | ValueKind::Undefined => String::new(),
            _ if self.knows_spellings() => numbers::to_text(&self.json(value)?),
            _ => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
        })
    }

    pub fn json(&self, value: &minijinja::Value) -> Result<Value, Error> {
        let fault = |detail: String| Error::new(ErrorKind::InvalidOperation, detail);
        let plainly = || serde_json::to_value(value).map_err(|error| fault(error.to_string()));
        let Some(spellings) = &self.spellings else { return plainly() };
        match value.kind() {
            ValueKind::Number if value.is_integer() => Ok(numbers::number(&value.to_string())),
            ValueKind::Number => match spellings.lock().get(&f64::try_from(value.clone())?.to_bits()) {
                Some(text) => Ok(numbers::number(text)),
                None => plainly(),
            },
            ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(|item| self.json(&item)).collect(),
            ValueKind::Map => {
                let mut members = Map::new();
                for name in value.try_iter()? {
                    members.insert(name.to_string(), self.json(&value.get_item(&name)?)?);
                }
                Ok(Value::Object(members))
            }
            ValueKind::Invalid => Err(fault(value.to_string())),
            _ => plainly(),
        }
    }
}

#[derive(Debug)]
enum Slot {
    Float { number: f64, text: Arc<str> },
    Other(minijinja::Value),
}

impl Slot {
    fn new(value: &Value, spellings: &Spellings) -> Self {
        if let Some(text) = numbers::spelling(value) {
            return Self::of_number(text);
        }
        if let Some(reason) = why_unavailable(value) {
            return Self::Other(Error::new(ErrorKind::InvalidOperation, reason.to_owned()).into());
        }
        Self::Other(match value {
            Value::Number(number) if number.is_f64() => return Self::of_number(&number.to_string()),
            Value::Array(items) => {
                let slots = items.iter().map(|item| Self::new(item, spellings)).collect();
                minijinja::Value::from_object(List { slots, spellings: Arc::clone(spellings) })
            }
            Value::Object(members) => {
                let slots = members.iter().map(|(name, value)| (name.clone(), Self::new(value, spellings)));
                minijinja::Value::from_object(Members {
                    slots: slots.collect(),
                    spellings: Arc::clone(spellings),
                })
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => Serde(value).into(),
        })
    }

    fn of_number(text: &str) -> Self {
        match text.parse::<i128>() {
            // An integer has no `-0`.
            Ok(integer) if integer != 0 => Self::Other(integer.into()),
            Ok(_) | Err(_) => Self::Float { number: text.parse().unwrap_or(f64::NAN), text: text.into() },
        }
    }

    fn read(&self, spellings: &Spellings) -> minijinja::Value {
        match self {
            Self::Float { number, text } => {
                spellings.lock().insert(number.to_bits(), Arc::clone(text));
                (*number).into()
            }
            Self::Other(value) => value.clone(),
        }
    }
}

#[derive(Debug)]
struct List {
    slots: Vec<Slot>,
    spellings: Spellings,
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, index: &minijinja::Value) -> Option<minijinja::Value> {
        Some(self.slots.get(index.as_usize()?)?.read(&self.spellings))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.slots.len())
    }
}

#[derive(Debug)]
struct Members {
    slots: BTreeMap<String, Slot>,
    spellings: Spellings,
}

impl Object for Members {
    fn get_value(self: &Arc<Self>, name: &minijinja::Value) -> Option<minijinja::Value> {
        Some(self.slots.get(name.as_str()?)?.read(&self.spellings))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.slots.keys().map(|name| name.as_str().into()).collect())
    }
}
