//! Going through a graph in order, with independent nodes at the same time.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, mpsc};

use crate::runtime::STACK_SIZE;

/// For each node, those that it waits for.
pub type Graph = [Vec<usize>];

pub fn reversed(graph: &Graph) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (node, needs) in graph.iter().enumerate() {
        needs.iter().for_each(|need| reversed[*need].push(node));
    }
    reversed
}

/// Each node after those that it waits for. What is in a cycle or behind one is left out.
pub fn sorted(graph: &Graph) -> Vec<usize> {
    let (followers, mut waiting) = (reversed(graph), Vec::from_iter(graph.iter().map(Vec::len)));
    let mut order = Vec::from_iter((0..graph.len()).filter(|node| waiting[*node] == 0));
    let mut done = 0;
    while let Some(&node) = order.get(done) {
        for follower in &followers[node] {
            waiting[*follower] -= 1;
            order.extend((waiting[*follower] == 0).then_some(*follower));
        }
        done += 1;
    }
    order
}

/// Each of its nodes waits for the next, and the last for the first.
pub fn find_cycle(graph: &Graph) -> Option<Vec<usize>> {
    let mut is_stuck = vec![true; graph.len()];
    sorted(graph).into_iter().for_each(|node| is_stuck[node] = false);
    let mut path = vec![is_stuck.iter().position(|stuck| *stuck)?];
    loop {
        let next = *graph[*path.last()?].iter().find(|need| is_stuck[**need])?;
        match path.iter().position(|node| *node == next) {
            Some(start) => return Some(path.split_off(start)),
            None => path.push(next),
        }
    }
}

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
    fn a_cycle_is_named_without_what_only_leads_to_it() {
        assert_eq!(find_cycle(&[vec![1], vec![4, 2], vec![3], vec![1], vec![]]), Some(vec![1, 2, 3]));
        assert_eq!(find_cycle(&[vec![0]]), Some(vec![0]));
        assert_eq!(find_cycle(&[vec![], vec![0, 0], vec![0, 1]]), None);
    }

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
