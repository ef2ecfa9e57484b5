//! Going through a graph in order, with independent nodes at the same time.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use purlin_core::graph::{Graph, reversed};

use crate::runtime::STACK_SIZE;

/// Calls `work` for each node, on a thread of its own, once that has returned for all that it waits for.
pub fn walk(graph: &Graph, most_at_once: usize, work: impl Fn(usize) + Sync) -> std::io::Result<()> {
    let (followers, mut waiting) = (reversed(graph), Vec::from_iter(graph.iter().map(Vec::len)));
    let mut ready = VecDeque::from_iter((0..graph.len()).filter(|node| waiting[*node] == 0));
    let ((sender, finished), mut running) = (mpsc::channel(), 0);
    std::thread::scope(|scope| {
        loop {
            for node in ready.drain(..ready.len().min(most_at_once - running)) {
                let (sender, work) = (sender.clone(), &work);
                let report = move || _ = sender.send((node, catch_unwind(AssertUnwindSafe(|| work(node)))));
                std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, report)?;
                running += 1;
            }
            let Some((node, result)) = (running > 0).then(|| finished.recv().ok()).flatten() else {
                return Ok(());
            };
            // The scope lets the others finish first.
            result.unwrap_or_else(|panic| resume_unwind(panic));
            running -= 1;
            for follower in &followers[node] {
                waiting[*follower] -= 1;
                ready.extend((waiting[*follower] == 0).then_some(*follower));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use super::*;

    #[test]
    fn independent_nodes_run_together_and_the_others_wait() {
        let (meeting, seen) = (Barrier::new(2), Mutex::new(Vec::new()));
        let work = |node| {
            if matches!(node, 1 | 2) {
                meeting.wait();
            }
            seen.lock().unwrap().push(node);
        };
        walk(&[vec![1, 2], vec![3], vec![3], vec![]], 2, work).unwrap();
        let seen = seen.into_inner().unwrap();
        assert_eq!((seen.len(), seen[0], seen[3]), (4, 3, 0));
    }
}
