//! A second stack, which uses every resource of the first as a shared one.

use std::collections::HashSet;
use std::sync::Arc;

use purlin_engine::{EngineOptions, Operation};
use purlin_planner::sharing::{Peer, Selection, Sharing};

use crate::cloud::handle_in;
use crate::world::{Weather, World};

#[derive(Default)]
pub struct User(World);

fn peer(name: &str, world: &World) -> Arc<Peer> {
    Arc::new(Peer::new(name.into(), world.facts().state.clone(), HashSet::new()))
}

fn everything() -> Sharing {
    Sharing { selection: Selection::new(&["*".into()]).unwrap(), ..Sharing::default() }
}

impl User {
    /// The shared stack's part.
    pub fn shared_record_of(&self) -> Sharing {
        Sharing { is_owner: true, peers: vec![peer("user", &self.0)], ..everything() }
    }

    pub fn run(&self, owner: &World, operation: Operation, weather: Weather) {
        let sharing = Sharing { owner: Some(peer("shared", owner)), ..everything() };
        let mut facts = self.0.facts();
        (facts.region, facts.weather) = (owner.facts().region.clone(), weather);
        drop(facts);
        self.0.attempt(operation, EngineOptions { sharing, ..EngineOptions::default() });
        assert_eq!(self.0.calls(), "", "a stack that only uses objects has changed one");
    }

    /// After a run of the shared stack.
    pub fn check_is_unharmed(&self, owner: &World) {
        let (has_table, owner, user) = (owner.has_table(), owner.facts(), self.0.facts());
        for (_, deleted) in owner.mutations.iter().filter(|(verb, _)| *verb == "delete") {
            let is_used = user
                .state
                .records
                .iter()
                .any(|record| record.shared && handle_in(record) == handle_in(deleted));
            let is_unseen =
                !has_table && owner.cloud.overwritten_unseen.contains(handle_in(deleted).unwrap());
            assert!(!is_used || is_unseen, "{} was deleted while another stack used it", deleted.urn.name());
        }
    }
}
