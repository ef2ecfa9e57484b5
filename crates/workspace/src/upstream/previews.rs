//! What the previews of other stacks have planned, for the previews that come after them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use purlin_core::{Result, Snapshot, StackRef, Urn, lock};
use purlin_environments::producers::Delivery;
use purlin_environments::{DryRun, Environments, Name, Reader};
use purlin_state::{Part, part_of};

#[derive(Default)]
pub struct UpstreamPreviews {
    stacks: Mutex<HashMap<StackRef, Arc<PreviewedStack>>>,
    /// Several stacks may publish to one environment.
    environments: Mutex<BTreeMap<Name, (Vec<Delivery>, DryRun)>>,
}

/// A stack before and after its preview, with secrets in clear.
pub struct PreviewedStack {
    pub before: Snapshot,
    pub after: Snapshot,
    pub predicted: HashSet<Urn>,
}

impl UpstreamPreviews {
    pub fn note(&self, stack: &StackRef, forecast: PreviewedStack) {
        lock(&self.stacks).insert(stack.clone(), Arc::new(forecast));
    }

    pub fn of(&self, stack: &StackRef) -> Option<Arc<PreviewedStack>> {
        lock(&self.stacks).get(stack).cloned()
    }

    pub fn expects_change(&self, stack: &StackRef, part: Part) -> bool {
        self.of(stack).is_some_and(|stack| part_of(&stack.before, part) != part_of(&stack.after, part))
    }

    /// Fails if the write would be refused.
    pub fn dry_run(&self, environments: &Environments, name: &Name, delivery: Delivery) -> Result<()> {
        let mut rehearsed = lock(&self.environments);
        let (dry_run, verdict) = environments.dry_run(name, |draft| {
            let earlier = rehearsed.get(name).into_iter().flat_map(|(deliveries, _)| deliveries);
            earlier.chain([&delivery]).try_for_each(|delivery| draft.deliver(delivery).map(drop))
        })?;
        verdict?;
        let mut deliveries = rehearsed.remove(name).map(|(deliveries, _)| deliveries).unwrap_or_default();
        deliveries.push(delivery);
        rehearsed.insert(name.clone(), (deliveries, dry_run));
        Ok(())
    }

    pub fn inform(&self, reader: &mut Reader<'_>) {
        lock(&self.environments).values().for_each(|(_, dry_run)| reader.suppose(dry_run));
    }
}
