//! The calls to providers that are under way, so that a run can say what it waits for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::lock;

#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `plan`.
    pub method: &'static str,
    /// A resource's name, or a function's token.
    pub about: String,
    pub seconds: u64,
}

/// By numbers that rise in the order of their starts.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<BTreeMap<u64, Call>>>);

/// The call counts as under way until this is dropped.
pub struct OpenCall(Calls, u64);

impl Calls {
    pub fn open(&self, method: &'static str, about: &str) -> OpenCall {
        let mut open = lock(&self.0);
        let number = open.last_key_value().map_or(0, |(last, _)| last + 1);
        open.insert(number, Call { method, about: about.to_owned(), seconds: 0 });
        OpenCall(self.clone(), number)
    }

    /// Call it once a second.
    pub fn tick(&self) {
        lock(&self.0).values_mut().for_each(|call| call.seconds += 1);
    }

    /// The oldest first.
    pub fn list(&self) -> Vec<Call> {
        lock(&self.0).values().cloned().collect()
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}
