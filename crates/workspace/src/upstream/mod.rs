//! What an update reads of other stacks, kept as digests so that a later change shows.

pub(crate) mod previews;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use purlin_core::json::Cipher;
use purlin_core::{Properties, StackRef, lock};
use purlin_state::{Part, UsedStack};

use self::previews::{PreviewedStack, UpstreamPreviews};

#[derive(Default)]
pub struct Readings(Mutex<BTreeMap<(StackRef, Part), Properties>>);

impl Readings {
    /// The first reading counts. If the stack changes meanwhile, this one is then rightly stale.
    pub fn note(&self, stack: &StackRef, part: Part, values: impl FnOnce() -> Properties) {
        lock(&self.0).entry((stack.clone(), part)).or_insert_with(values);
    }

    /// The stacks whose outputs have been read.
    pub fn links(&self) -> Vec<UsedStack> {
        let readings = lock(&self.0);
        let read = readings.keys().filter(|(_, part)| *part == Part::Outputs);
        read.map(|(stack, part)| UsedStack::link(stack, *part)).collect()
    }

    /// `cipher` is the reading stack's.
    pub fn digests(&self, cipher: &dyn Cipher) -> Vec<UsedStack> {
        let readings = lock(&self.0);
        readings
            .iter()
            .map(|((stack, part), values)| UsedStack::of(stack, *part, values, Some(cipher)))
            .collect()
    }
}

/// How a deployment sees the stacks that it reads. By default, as the backend has them.
#[derive(Clone, Default)]
pub struct Upstream {
    /// Present in the previews of a run over many stacks.
    pub previews: Option<Arc<UpstreamPreviews>>,
    pub readings: Arc<Readings>,
}

impl Upstream {
    pub fn preview_of(&self, stack: &StackRef) -> Option<Arc<PreviewedStack>> {
        self.previews.as_ref()?.of(stack)
    }
}
