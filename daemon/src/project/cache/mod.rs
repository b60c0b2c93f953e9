//! Keeps what was read until a file behind it changes. The check runs on each use, so that an edit is seen
//! by the very next call, and an idle daemon needs no thread or timer.

mod inputs;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use inputs::Inputs;
use parking_lot::Mutex;

/// Tells one load from every other, so that what was built on it can notice a reload.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Edition(u64);

impl Edition {
    pub fn next() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

pub struct Cached<T>(Mutex<Option<(Edition, Inputs, Arc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Cached<T> {
    pub fn get(&self, load: impl FnOnce(&mut Inputs) -> T) -> Arc<T> {
        self.get_built_on(Edition::default(), load)
    }

    /// Also loads again when `base` is not the one that the kept value was built on.
    pub fn get_built_on(&self, base: Edition, load: impl FnOnce(&mut Inputs) -> T) -> Arc<T> {
        let mut kept = self.0.lock();
        if let Some((built_on, inputs, value)) = &*kept
            && *built_on == base
            && inputs.are_unchanged()
        {
            return value.clone();
        }
        // Free the old value first: it may be large.
        *kept = None;
        let mut inputs = Inputs::default();
        let value = Arc::new(load(&mut inputs));
        *kept = Some((base, inputs, value.clone()));
        value
    }
}

/// A few values, the last used first.
pub struct Recent<K, V>(Vec<(K, V)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq + Clone, V: Clone> Recent<K, V> {
    pub fn get_or_insert(&mut self, key: &K, make: impl FnOnce() -> V) -> V {
        match self.0.iter().position(|(kept, _)| kept == key) {
            Some(index) => self.0[..=index].rotate_right(1),
            None => self.0.insert(0, (key.clone(), make())),
        }
        self.0[0].1.clone()
    }

    /// Keeps the `count` values that were used last.
    pub fn truncate(&mut self, count: usize) {
        self.0.truncate(count);
    }

    /// Keeps the heaviest value, and beside it as many as weigh at most `limit`, the last used first.
    /// So a light value never pushes out a heavy one that is used in turn with it, nor the other way round.
    pub fn trim(&mut self, limit: usize, weight: impl Fn(&V) -> usize) {
        let (mut total, mut heaviest) = (0, 0);
        self.0.retain(|(_, value)| {
            let weight = weight(value);
            if total + weight - heaviest.max(weight) > limit {
                return false;
            }
            total += weight;
            heaviest = heaviest.max(weight);
            true
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses values of these weights in this order, and returns those that had to be loaded.
    fn loads(uses: &[usize]) -> Vec<usize> {
        let (mut recent, mut loaded) = (Recent::default(), Vec::new());
        for &weight in uses {
            recent.get_or_insert(&weight, || {
                loaded.push(weight);
                weight
            });
            recent.trim(16, |&weight| weight);
        }
        loaded
    }

    #[test]
    fn one_heavy_value_and_light_ones_are_each_loaded_once() {
        assert_eq!(loads(&[29, 0, 29, 0, 3, 29, 3, 0]), [29, 0, 3]);
    }

    #[test]
    fn two_heavy_values_push_out_only_each_other() {
        assert_eq!(loads(&[1, 29, 28, 29, 1]), [1, 29, 28, 29]);
    }
}
